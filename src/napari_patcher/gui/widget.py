"""The Patcher panel: the slide's name, one page for each step, and progress."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QScrollArea

from napari_patcher.errors import PatcherError
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel, plain_tip
from napari_patcher.gui.footer import Footer
from napari_patcher.gui.grid.page import Grid
from napari_patcher.gui.layer_menu import LayerMenu
from napari_patcher.gui.napari_private import unwrapped
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.export.step import ExportStep
from napari_patcher.gui.steps.mask.step import MaskStep
from napari_patcher.gui.steps.open import OpenStep
from napari_patcher.gui.steps.patch.step import PatchStep
from napari_patcher.gui.steps.review.step import ReviewStep
from napari_patcher.gui.steps.stains.other_stain import OtherStain
from napari_patcher.gui.steps.stains.other_stain_controls import OtherStainControls
from napari_patcher.gui.steps.stains.partners import PartnerSlides
from napari_patcher.gui.steps.stains.step import StainsStep
from napari_patcher.gui.style import follow_theme
from napari_patcher.gui.tools.base import Tool
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.worklist.home import Home
from napari_patcher.gui.worklist.sidebar import Sidebar
from napari_patcher.gui.worklist.state import Worklist

if TYPE_CHECKING:
    import napari

WIDTH = 344


class PatcherWidget(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(AppState())
        viewer = unwrapped(napari_viewer)
        app = self.app
        app.attach(self)
        self.display = display = Display(viewer, app)
        self.opener = Opener(app, [self, display.canvas.widget, display.canvas.window])
        opening, masking = OpenStep(app, display, self.opener), MaskStep(app, display)
        self.partners = partners = PartnerSlides(app)
        patching, reviewing = PatchStep(app, display), ReviewStep(app, display, partners)
        matching = StainsStep(app, display, partners, reviewing)
        self.other_stain = OtherStain(app, display, partners)
        for step in masking, reviewing:
            OtherStainControls(app, self.other_stain).add_to(step)
        exporting = ExportStep(app, display, patching, partners)
        steps = [opening, masking, patching, reviewing, matching, exporting]
        self.steps: dict[str, Step] = {step.name: step for step in steps}
        self.open_step = opening
        self.step: Step = opening
        self.worklist = worklist = Worklist(app, self.opener)
        self.sidebar = Sidebar(app, display, worklist, self.opener)
        self.home = Home(app, display, worklist, self.opener, (opening, exporting))
        self.grid = Grid(app, display, worklist)
        self.opener.load_mask = masking.mask_actions.load
        self.layer_menu = LayerMenu(self, display, self.opener, masking.mask_actions)
        self._add_header()
        self._add_pages()
        self._add_footer()
        self.setMinimumWidth(WIDTH)
        follow_theme(self, viewer)
        app.step_asked.connect(self.go_to)
        app.opened.connect(partial(self.go_to, "Open"))
        app.changed.connect(self._stay_possible)
        display.canvas.window.installEventFilter(self)
        self.go_to("Open")
        display.layers.adopt_slide()

    def go_to(self, name: str) -> None:
        if self.steps[name] is not self.step and not self.steps[name].welcomes():
            name = self.step.name
        with self.display.canvas.drawn_once():
            self._show_step(name)

    def _show_step(self, name: str) -> None:
        before, step = self.step, self.steps[name]
        before.active = False
        before.leave()
        self.display.canvas.use(Tool())
        self.step, step.active, self.app.step = step, True, name
        self.tabs.button(list(self.steps).index(name)).setChecked(True)
        for each in self.steps.values():
            self._pages[each].setVisible(each is step)
            if each.companion and each.companion is not step.companion:
                each.companion.hide()
        if step.companion:
            step.companion.show()
        self.display.canvas.widget.setFocus()
        if self.app.editor:
            with self.app.reporting():
                step.enter()
        self.app.refreshed.emit()

    def put_away(self) -> bool:
        """Save and close the slide, and return True; unless the user would rather stay."""
        app = self.app
        exporting = "An export is still being written. Closing now will cancel it."
        if app.tasks.writing and not app.ask(exporting, "Close anyway"):
            return False
        try:
            app.close_slide()
        except PatcherError as error:
            if not app.ask(f"Your latest work is not saved. {error}", "Close without it"):
                return False
            app.close_slide(discard=True)
        app.list_cohort([])
        app.tasks.stop()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close and not self.put_away():
            event.ignore()
            return True
        return False

    def changeEvent(self, event: QEvent) -> None:
        """When its dock is closed for good, napari takes the panel out of the window."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None and self.put_away():
            self.display.canvas.window.removeEventFilter(self)
            self.opener.close()
            self.display.close()
            for page in self.home, self.grid:
                page.uncover()
                page.deleteLater()

    def _add_header(self) -> None:
        app = self.app
        name = self.label(
            lambda: app.slide.name if app.editor else "No slide is open", kind="title"
        )
        name.setWordWrap(False)
        undo = self.button(
            "Undo",
            "",
            app.undo,
            when=lambda: app.editor and app.editor.history.undoable and not self.step.holds(),
            key="Ctrl+Z",
        )
        redo = self.button(
            "Redo",
            "",
            app.redo,
            when=lambda: app.editor and app.editor.history.redoable and not self.step.holds(),
            key="Ctrl+Shift+Z",
        )
        self.key("Ctrl+Y", redo.click)
        self.layers_button = self.menu(
            "Layers ▾",
            "Work on napari's layers, or get the mask and the patches as ordinary ones",
            self.layer_menu.fill,
            when=lambda: app.idle and not self.step.holds(),
        )
        self.row(name, self.layers_button, undo, redo, stretch=0)

        def tips() -> None:
            history = app.editor.history if app.editor else None
            undo.setToolTip(plain_tip(f"Undo: {(history and history.undoable) or 'nothing'}"))
            redo.setToolTip(plain_tip(f"Redo: {(history and history.redoable) or 'nothing'}"))
            name.setToolTip(plain_tip(name.text()))

        self.on_refresh(tips)
        canvas = self.display.canvas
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
        self.footer = Footer(self.app)
        self.column.addWidget(self.footer)
        self.next = self.button(
            lambda: f"Next: {self._following().name}  ›",
            "Go on to the next step",
            lambda: self.go_to(self._following().name),
            when=lambda: self._reachable(self._following()),
        )
        self.column.addWidget(self.next)
        self.on_refresh(
            lambda: self.next.setVisible(self.app.idle and self._following() is not self.step)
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
            self.go_to("Mask" if self.app.has_mask else "Open")
