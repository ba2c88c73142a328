"""The Patcher panel: the slide's name, one page for each step, and progress."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QScrollArea

from napari_patcher.errors import PatcherError
from napari_patcher.gui.controls import Panel, plain_tip
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.footer import Footer
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.export.step import ExportStep
from napari_patcher.gui.steps.mask.step import MaskStep
from napari_patcher.gui.steps.open import OpenStep
from napari_patcher.gui.steps.patch.step import PatchStep
from napari_patcher.gui.steps.review.step import ReviewStep
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.steps.stains.step import StainsStep
from napari_patcher.gui.style import follow_theme
from napari_patcher.gui.tools.base import Tool
from napari_patcher.gui.view.layers import warm_up_napari
from napari_patcher.gui.view.stage import Stage
from napari_patcher.gui.worklist import Worklist

if TYPE_CHECKING:
    import napari

WIDTH = 344


class PatcherWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(Desk())
        # napari hands a proxy that wraps all it returns; layers must keep their identity here.
        viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        desk = self.desk
        desk.attach(self)
        self.stage = stage = Stage(viewer, desk)
        self.opener = Opener(desk, [self, stage.canvas.widget, stage.canvas.window])
        opening, masking = OpenStep(desk, stage, self.opener), MaskStep(desk, stage)
        self.partners = partners = PartnerSlides(desk)
        patching, reviewing = PatchStep(desk, stage), ReviewStep(desk, stage, partners)
        matching = StainsStep(desk, stage, partners, reviewing)
        exporting = ExportStep(desk, stage, patching, partners)
        steps = [opening, masking, patching, reviewing, matching, exporting]
        self.steps: dict[str, Step] = {step.name: step for step in steps}
        self.open_step = opening
        self.step: Step = opening
        self.worklist = Worklist(desk, stage, self.opener)
        self.opener.load_mask = masking.jobs.load
        self._add_header()
        self._add_pages()
        self._add_footer()
        self.setMinimumWidth(WIDTH)
        follow_theme(self, viewer)
        desk.step_asked.connect(self.go_to)
        desk.opened.connect(partial(self.go_to, "Open"))
        desk.changed.connect(self._stay_possible)
        stage.canvas.window.installEventFilter(self)
        self.go_to("Open")
        desk.tasks.after_all(warm_up_napari)
        stage.layers.adopt_slide()

    def go_to(self, name: str) -> None:
        before, step = self.step, self.steps[name]
        if step is not before and not step.welcomes():
            step, name = before, before.name
        before.active = False
        before.leave()
        self.stage.canvas.use(Tool())
        self.step, step.active, self.desk.step = step, True, name
        self.tabs.button(list(self.steps).index(name)).setChecked(True)
        for each in self.steps.values():
            self._pages[each].setVisible(each is step)
            if each.companion and each.companion is not step.companion:
                each.companion.hide()
        if step.companion:
            step.companion.show()
        self.stage.canvas.widget.setFocus()
        if self.desk.work:
            with self.desk.reporting():
                step.enter()
        self.desk.refreshed.emit()

    def put_away(self) -> bool:
        """Save and close the slide, and return True; unless the user would rather stay."""
        desk = self.desk
        exporting = "An export is still being written. Closing now will cancel it."
        if desk.tasks.writing and not desk.ask(exporting, "Close anyway"):
            return False
        try:
            desk.put(None)
        except PatcherError as error:
            if not desk.ask(f"Your latest work is not saved. {error}", "Close without it"):
                return False
            desk.put(None, discard=True)
        desk.list_cohort([])
        desk.tasks.stop()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close and not self.put_away():
            event.ignore()
            return True
        return False

    def changeEvent(self, event: QEvent) -> None:
        """When its dock is closed for good, napari takes the panel out of the window."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None and self.put_away():
            self.stage.canvas.window.removeEventFilter(self)
            self.opener.close()
            self.stage.close()

    def _add_header(self) -> None:
        desk = self.desk
        name = self.label(
            lambda: desk.slide.name if desk.work else "No slide is open", kind="title"
        )
        name.setWordWrap(False)
        undo = self.button(
            "Undo",
            "",
            desk.undo,
            when=lambda: desk.work and desk.work.history.undoable and not self.step.holds(),
            key="Ctrl+Z",
        )
        redo = self.button(
            "Redo",
            "",
            desk.redo,
            when=lambda: desk.work and desk.work.history.redoable and not self.step.holds(),
            key="Ctrl+Shift+Z",
        )
        self.key("Ctrl+Y", redo.click)
        self.row(name, undo, redo, stretch=0)

        def tips() -> None:
            history = desk.work.history if desk.work else None
            undo.setToolTip(plain_tip(f"Undo: {(history and history.undoable) or 'nothing'}"))
            redo.setToolTip(plain_tip(f"Redo: {(history and history.redoable) or 'nothing'}"))
            name.setToolTip(plain_tip(name.text()))

        self.on_refresh(tips)
        canvas = self.stage.canvas
        self.held_key("Space", partial(setattr, canvas, "panning"))
        self.key("Home", canvas.look_at_slide)

    def _add_pages(self) -> None:
        names = list(self.steps)
        self.tabs = self.choices(
            [(step.name, step.tip, f"Ctrl+{n}") for n, step in enumerate(self.steps.values(), 1)],
            lambda: self.go_to(names[self.tabs.checkedId()]),
            when=lambda: True,
        )
        self.row(*self.tabs.buttons()).layout().setSpacing(1)
        self._pages: dict[Step, QScrollArea] = {}
        self.on_refresh(self._enable_tabs)
        for step in self.steps.values():
            page = self._pages[step] = QScrollArea(widgetResizable=True)
            page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            step.column.setContentsMargins(0, 4, 2, 0)
            page.setWidget(step)
            self.column.addWidget(page, 1)

    def _add_footer(self) -> None:
        self.footer = Footer(self.desk)
        self.column.addWidget(self.footer)
        self.next = self.button(
            lambda: f"Next: {self._following().name}  ›",
            "Go on to the next step",
            lambda: self.go_to(self._following().name),
            when=lambda: self._reachable(self._following()),
        )
        self.column.addWidget(self.next)
        self.on_refresh(
            lambda: self.next.setVisible(self.desk.idle and self._following() is not self.step)
        )

    def _reachable(self, step: Step) -> bool:
        return step.available() and (step is self.step or not self.step.holds())

    def _enable_tabs(self) -> None:
        for button, step in zip(self.tabs.buttons(), self.steps.values(), strict=True):
            button.setEnabled(self._reachable(step))

    def _following(self) -> Step:
        steps = list(self.steps.values())
        later = steps[steps.index(self.step) + 1 :]
        return next((step for step in later if step.applies()), self.step)

    def _stay_possible(self) -> None:
        """After an undo, go back to a step that still has what it needs."""
        if not self.step.available():
            self.go_to("Mask" if self.desk.has_mask else "Open")
