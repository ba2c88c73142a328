"""Step 2: correct the mask, and check it."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QLabel, QMenu, QSlider

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.mask.actions import Finder, MaskActions
from napari_patcher.gui.steps.mask.checking import CheckingPanel
from napari_patcher.gui.steps.mask.proposal import ProposalPanel
from napari_patcher.gui.steps.mask.thresholds import ThresholdsPanel
from napari_patcher.gui.steps.patch.running import outdated_notice
from napari_patcher.gui.tools import painting
from napari_patcher.gui.tools.base import Tool
from napari_patcher.gui.tools.mending import Mend
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.mask_picture import COLOURS, Highlight
from napari_patcher.gui.view.navigator import Navigator
from napari_patcher.masks import region_tools
from napari_patcher.masks.changes import Change
from napari_patcher.masks.files.formats import ENDINGS
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.proposals import disagreements, look_alikes

LABELS = EPITHELIUM, STROMA, GLASS
BRUSH_SIZES = 3, 120
MASK_FILES = f"Masks (*{' *'.join(ENDINGS)});;All files (*)"


class MaskStep(Step):
    name, tip = "Mask", "Correct the mask of epithelium, stroma and glass"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self.mask_actions = MaskActions(app)
        self.paint = painting.Paint()
        self._doubt: Highlight | None = None
        self._navigator = Navigator(app, display.canvas)
        self._add_tools()
        self._add_whole_mask()
        self._add_checking()
        self._own = [self.column.itemAt(i).widget() for i in range(self.column.count())]
        self.thresholds = ThresholdsPanel(app, display, self._close_panel)
        self.proposal = ProposalPanel(app, display, self._close_panel)
        self._panel: ThresholdsPanel | ProposalPanel | None = None
        """What is shown in place of the step's own controls."""
        for panel in self.thresholds, self.proposal:
            panel.hide()
            self.column.addWidget(panel)
        self.column.addStretch()
        self.held_key("H", lambda held: display.mask.fade(0 if held else self._opacity()))
        self.key("Return", lambda: display.canvas.tool.confirm())
        self.key("Enter", lambda: display.canvas.tool.confirm())
        self.key(
            "Escape", lambda: self._close_panel() if self._panel else display.canvas.tool.abandon()
        )
        app.opened.connect(self._forget_doubt)
        app.opened.connect(self._take_first_tool)
        app.changed.connect(self._on_changed)

    def available(self) -> bool:
        return self.app.has_mask

    def holds(self) -> bool:
        return self._panel is not None

    def enter(self) -> None:
        self._choose_tool()
        self._restyle()

    def leave(self) -> None:
        self._close_panel()
        self._forget_doubt()

    def _add_tools(self) -> None:
        app, usable = self.app, self._usable
        self.labels = self.choices(
            [
                ("Epithelium", "Paint epithelium", "1"),
                ("Stroma", "Paint stroma", "2"),
                ("Glass", "Paint glass: also for loose keratin, ink and debris", "3"),
            ],
            self._choose_label,
            when=usable,
        )
        for button, label in zip(self.labels.buttons(), LABELS, strict=True):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor.fromRgbF(*COLOURS.get(label, (0.9, 0.9, 0.9, 1))[:3]))
            button.setIcon(QIcon(swatch))
        self.row(*self.labels.buttons())
        kinds: list[tuple[type[painting.PaintTool], str, str, str]] = [
            (Mend, "Mend", "Draw inside a mistake, and all of it takes the chosen label", "M"),
            (painting.Brush, "Brush", "Paint exactly what you drag over", "B"),
            (painting.Polygon, "Polygon", "Click the corners, or drag around an area", "P"),
            (painting.Eraser, "Eraser", "Drag to turn anything into glass", "E"),
            (painting.Wand, "Wand", "Paint only what looks like the tissue at the centre", "W"),
            (painting.Fill, "Fill", "Click a region to give it the chosen label", "F"),
            (
                painting.RemoveIsland,
                "Remove spot",
                "Click a spot to give it the label of what is around it",
                "I",
            ),
        ]
        self._tools = [kind(app, self.display, self.paint) for kind, *_ in kinds]
        self.tools = self.choices(
            [options[1:] for options in kinds], self._choose_tool, when=usable
        )
        self.row(*self.tools.buttons()[:4])
        self.row(*self.tools.buttons()[4:])
        self.brush_size = self._slider(
            "Brush size", "Its size on the screen (keys: [ and ])", *BRUSH_SIZES
        )
        self.brush_size.setValue(self.paint.diameter)
        self.brush_size.valueChanged.connect(self._on_size)
        self.key("[", lambda: self.brush_size.setValue(round(self.brush_size.value() / 1.25)))
        self.key("]", lambda: self.brush_size.setValue(round(self.brush_size.value() * 1.25)))
        self.opacity = self._slider(
            "Mask colour", "Hold H to see the tissue under the mask", 0, 100
        )
        self.opacity.setValue(80)
        self.opacity.valueChanged.connect(lambda: self.display.mask.fade(self._opacity()))
        self.inside = self.check(
            "Stay inside the tissue",
            "Never paint on what the mask has as glass",
            lambda: setattr(self.paint, "inside_tissue", self.inside.isChecked()),
            key="T",
        )
        self.patches = self.check("Show patches", "Dotted ones are out of date", self._restyle)
        self.row(self.inside, self.patches, stretch=0)
        self.on_refresh(lambda: self.patches.setEnabled(bool(app.entries)))
        self.note(
            lambda: (
                f"{kinds[self.tools.checkedId()][2]}. Hold H to see under the mask, and the "
                "space bar to move."
            )
        )

    def _add_whole_mask(self) -> None:
        actions, ready = self.mask_actions, self._ready
        self.heading("The whole mask")
        self.row(
            self.button(
                "Unsure places",
                "Show where the model is least sure, and go to the next such place",
                self._next_unsure,
                when=ready,
                key="U",
            ),
            self.button(
                "Find look-alikes",
                "Propose the same correction wherever the tissue looks like what you painted",
                partial(self._propose, "Look-alikes", look_alikes),
                when=self._usable,
                key="L",
            ),
        )
        self.key("Shift+U", partial(self._navigator.step, -1))
        self.row(
            self.button(
                "Fill holes",
                "Close small gaps inside the epithelium",
                partial(actions.relabel, "Fill holes", region_tools.without_holes),
                when=ready,
            ),
            self.button(
                "Smooth",
                "Even out ragged borders",
                partial(actions.relabel, "Smooth", region_tools.smoothed),
                when=ready,
            ),
            self.menu("More ▾", "Thresholds, files and earlier masks", self._fill_menu, when=ready),
        )

    def _add_checking(self) -> None:
        self.checking = CheckingPanel(self.app, self.display)
        self.column.addWidget(self.checking)
        self.note(self._outdated, kind="notice")

    def _usable(self) -> bool:
        return self.app.has_mask and not self._panel

    def _ready(self) -> bool:
        return self._usable() and self.app.idle

    def _fill_menu(self, menu: QMenu) -> None:
        actions = self.mask_actions
        self.item(menu, "Colour thresholds…", self._show_thresholds)
        self.item(
            menu,
            "Show where the model disagrees…",
            partial(self._propose, "The model's own labels", disagreements),
        )
        self.item(menu, "Guess again, keeping my strokes", actions.guess_again)
        menu.addSeparator()
        self.item(menu, "Load a mask or annotations…", self._load)
        self.item(menu, "Save the mask as an image or for QuPath…", self._save)
        earlier = menu.addMenu("Restore an earlier mask")
        with self.app.reporting():
            for text, restore in actions.earlier_masks():
                self.item(earlier, text, restore)
        earlier.setEnabled(not earlier.isEmpty())

    def _load(self) -> None:
        if path := self.ask_file("Load a mask", MASK_FILES):
            self.mask_actions.load(path)

    def _save(self) -> None:
        kinds = "QuPath annotations (*.geojson);;Label image (*.png);;Label TIFF (*.tif)"
        if path := self.ask_file("Save the mask", kinds, save_as=f"{self.app.slide.name}_mask"):
            self.mask_actions.save(path)

    def _slider(self, text: str, tip: str, least: int, most: int) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal, minimum=least, maximum=most, toolTip=tip)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        label = QLabel(text, minimumWidth=95)
        self.row(label, slider, stretch=1)
        return slider

    def _opacity(self) -> float:
        return self.opacity.value() / 100

    def _restyle(self) -> None:
        if self.active:
            self.display.mask.style(editing=True, opacity=self._opacity(), highlight=self._doubt)
            shown = [self.app.state.chosen_key] if self.patches.isChecked() else []
            self.display.patches.show(shown, by_status=True)

    def _choose_label(self) -> None:
        self.paint.label = LABELS[self.labels.checkedId()]
        if isinstance(self.display.canvas.tool, painting.Eraser | painting.RemoveIsland):
            self.tools.button(0).click()

    def _choose_tool(self) -> None:
        self.display.canvas.use(self._tools[self.tools.checkedId()])
        self.refresh()

    def _take_first_tool(self) -> None:
        for group in self.tools, self.labels:
            group.button(0).setChecked(True)
        self.paint.label = LABELS[0]

    def _on_size(self, diameter: int) -> None:
        self.paint.diameter = diameter
        self._choose_tool()

    def _show_thresholds(self) -> None:
        self._open_panel(self.thresholds)
        self.thresholds.begin()

    def _propose(self, title: str, find: Finder) -> None:
        def show(changes: list[Change]) -> None:
            if self.active and not self._panel:
                self._open_panel(self.proposal)
                self.proposal.begin(title, changes)

        self.mask_actions.find_changes(title, find, show)

    def _open_panel(self, panel: ThresholdsPanel | ProposalPanel) -> None:
        self._forget_doubt()
        self.display.canvas.use(Tool())
        self._panel = panel
        self._swap(panel, shown=True)

    def _close_panel(self) -> None:
        panel, self._panel = self._panel, None
        if panel:
            panel.end()
            self._swap(panel, shown=False)
            self._restyle()
            self._choose_tool()

    def _swap(self, panel: Panel, *, shown: bool) -> None:
        for widget in self._own:
            widget.setVisible(not shown)
        panel.setVisible(shown)
        self.display.canvas.widget.setFocus()
        self.app.refreshed.emit()

    def _next_unsure(self) -> None:
        if self._doubt:
            self._navigator.step(1)
        else:
            self.mask_actions.find_doubt(self._show_doubt)

    def _show_doubt(self, highlight: Highlight, places: list[tuple[Box, str]]) -> None:
        self._doubt = highlight
        self._restyle()
        self._navigator.begin(places, none="The mask is sure everywhere.")

    def _forget_doubt(self) -> None:
        self._doubt = None
        self._navigator.end()
        self._restyle()

    def _on_changed(self) -> None:
        self._close_panel()
        painting_now = self.app.editor and self.app.editor.history.undoable in _BY_HAND
        if self._doubt and not painting_now:
            self._forget_doubt()

    def _outdated(self) -> str:
        notice = "" if self._panel else outdated_notice(self.app)
        return notice and f"{notice} Update them in the Patch step."


_BY_HAND = {
    kind.title
    for kind in (
        Mend,
        painting.Brush,
        painting.Wand,
        painting.Eraser,
        painting.Polygon,
        painting.Fill,
    )
}
