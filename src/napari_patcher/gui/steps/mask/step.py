"""Step 2: correct the mask, by hand and by teaching it."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QLabel, QMenu, QSlider

from napari_patcher.geometry import Box
from napari_patcher.gui.desk import Desk
from napari_patcher.gui.steps.base import Step
from napari_patcher.gui.steps.mask.actions import MaskActions
from napari_patcher.gui.steps.mask.thresholds import ThresholdsPanel
from napari_patcher.gui.steps.patch.running import outdated_notice
from napari_patcher.gui.tools import painting
from napari_patcher.gui.tools.base import Tool
from napari_patcher.gui.view.mask_picture import COLOURS, Highlight
from napari_patcher.gui.view.stage import Stage
from napari_patcher.gui.view.tour import Tour
from napari_patcher.masks import regions
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.work.lessons import other_lessons

LABELS = EPITHELIUM, STROMA, GLASS
BRUSH_SIZES = 3, 120
MASK_FILES = "Masks (*.png *.tif *.tiff *.geojson *.json *.xml);;All files (*)"


class MaskStep(Step):
    name, tip = "Mask", "Correct the mask of epithelium, stroma and glass"

    def __init__(self, desk: Desk, stage: Stage) -> None:
        super().__init__(desk, stage)
        self.jobs = MaskActions(desk)
        self.paint = painting.Paint(applied=self._after_stroke)
        self._doubt: Highlight | None = None
        self._tour = Tour(desk, stage.canvas)
        self._add_tools()
        self._add_learning()
        self._add_whole_mask()
        self.thresholds = ThresholdsPanel(desk, stage, self._show_thresholds)
        self.thresholds.hide()
        self._own = [self.column.itemAt(i).widget() for i in range(self.column.count())]
        self.column.addWidget(self.thresholds)
        self.column.addStretch()
        self.held_key("H", lambda held: stage.mask.fade(0 if held else self._opacity()))
        self.key("Return", lambda: stage.canvas.tool.confirm())
        self.key("Enter", lambda: stage.canvas.tool.confirm())
        self.key("Escape", lambda: stage.canvas.tool.abandon())
        desk.opened.connect(self._forget_doubt)
        desk.changed.connect(self._on_changed)

    def available(self) -> bool:
        return self.desk.has_mask

    def holds(self) -> bool:
        return not self.thresholds.isHidden()

    def enter(self) -> None:
        self._choose_tool()
        self._restyle()
        self.jobs.prepare()

    def leave(self) -> None:
        self._show_thresholds(False)
        self._forget_doubt()

    def _add_tools(self) -> None:
        desk, usable = self.desk, self.available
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
            (painting.Brush, "Brush", "Drag to paint. Drag with the right button to move.", "B"),
            (painting.Wand, "Wand", "Paint only what looks like the tissue at the centre", "W"),
            (painting.Eraser, "Eraser", "Drag to turn anything into glass", "E"),
            (painting.Polygon, "Polygon", "Click the corners, or drag around an area", "P"),
            (painting.Fill, "Fill", "Click a region to give it the chosen label", "F"),
            (
                painting.RemoveIsland,
                "Island",
                "Click an island to merge it with what is around",
                "I",
            ),
        ]
        self._tools = [kind(desk, self.stage, self.paint) for kind, *_ in kinds]
        self.tools = self.choices(
            [options[1:] for options in kinds], self._choose_tool, when=usable
        )
        self.row(*self.tools.buttons()[:3])
        self.row(*self.tools.buttons()[3:])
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
        self.opacity.valueChanged.connect(lambda: self.stage.mask.fade(self._opacity()))
        self.inside = self.check(
            "Stay inside the tissue",
            "Never paint on what the mask has as glass",
            lambda: setattr(self.paint, "inside_tissue", self.inside.isChecked()),
            key="T",
        )
        self.row(self.inside)
        self.note("Hold H to see under the mask. Hold the space bar, or the right button, to move.")

    def _add_learning(self) -> None:
        desk = self.desk

        def ready() -> bool:
            return desk.has_mask and desk.idle

        self.heading("Let it learn")
        learn = self.button(
            "Learn from my strokes",
            "Scribble on a few wrong places; the rest follows, and your paint always stays",
            self.jobs.learn,
            when=lambda: desk.has_mask and desk.state.mask_source == "user",
            key="L",
            main=True,
        )
        unsure = self.button(
            "Unsure places",
            "Show where the mask is least sure, and go to the next such place",
            self._next_unsure,
            when=ready,
            key="U",
        )
        self.row(learn, unsure, stretch=0)
        self.key("Shift+U", partial(self._tour.step, -1))
        self.always = self.check("Learn after every stroke", "No need to press the button")
        self.row(self.always)

    def _add_whole_mask(self) -> None:
        desk, actions = self.desk, self.jobs

        def ready() -> bool:
            return desk.has_mask and desk.idle

        self.heading("The whole mask")
        self.row(
            self.button(
                "Fill holes",
                "Close small gaps inside the epithelium",
                partial(actions.redo_pieces, "Fill holes", regions.without_holes),
                when=ready,
            ),
            self.button(
                "Smooth",
                "Even out ragged borders",
                partial(actions.redo_pieces, "Smooth", regions.smoothed),
                when=ready,
            ),
            self.menu("More ▾", "Thresholds, files and earlier masks", self._fill_menu, when=ready),
        )
        self.patches = self.check("Show the patches", "Dotted ones are out of date", self._restyle)
        self.row(self.patches)
        self.on_refresh(lambda: self.patches.setEnabled(bool(desk.entries)))
        self.note(self._outdated, kind="notice")

    def _fill_menu(self, menu: QMenu) -> None:
        actions, others = self.jobs, len(other_lessons(self.desk.slide))
        self.item(menu, "Colour thresholds…", partial(self._show_thresholds, True))
        self.item(
            menu,
            "Use what was learnt on other slides of this stain",
            partial(actions.learn, from_others=True),
            enabled=others,
        )
        self.item(menu, "Guess again, keeping my strokes", actions.guess_again)
        menu.addSeparator()
        self.item(menu, "Load a mask or annotations…", self._load)
        self.item(menu, "Save the mask as an image or for QuPath…", self._save)
        earlier = menu.addMenu("Restore an earlier mask")
        with self.desk.reporting():
            for text, restore in actions.earlier_masks():
                self.item(earlier, text, restore)
        earlier.setEnabled(not earlier.isEmpty())

    def _load(self) -> None:
        if path := self.ask_file("Load a mask", MASK_FILES):
            self.jobs.load(path)

    def _save(self) -> None:
        kinds = "QuPath annotations (*.geojson);;Label image (*.png);;Label TIFF (*.tif)"
        if path := self.ask_file("Save the mask", kinds, save_as=f"{self.desk.slide.name}_mask"):
            self.jobs.save(path)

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
            self.stage.mask.style(editing=True, opacity=self._opacity(), highlight=self._doubt)
            shown = [self.desk.state.chosen_key] if self.patches.isChecked() else []
            self.stage.patches.show(shown, by_status=True)

    def _choose_label(self) -> None:
        self.paint.label = LABELS[self.labels.checkedId()]
        if isinstance(self.stage.canvas.tool, painting.Eraser | painting.RemoveIsland):
            self.tools.button(0).click()

    def _choose_tool(self) -> None:
        self.stage.canvas.use(self._tools[self.tools.checkedId()])

    def _on_size(self, diameter: int) -> None:
        self.paint.diameter = diameter
        self._choose_tool()

    def _after_stroke(self) -> None:
        if self.always.isChecked():
            self.jobs.learn()

    def _show_thresholds(self, shown: bool) -> None:
        if shown == self.thresholds.isHidden():
            for widget in self._own:
                widget.setVisible(not shown)
            self.thresholds.setVisible(shown)
            self.desk.refreshed.emit()
            self.thresholds.begin() if shown else self.thresholds.end()
            self.stage.canvas.use(Tool()) if shown else self._choose_tool()

    def _next_unsure(self) -> None:
        if self._doubt:
            self._tour.step(1)
        else:
            self.jobs.find_doubt(self._show_doubt)

    def _show_doubt(self, highlight: Highlight, places: list[tuple[Box, str]]) -> None:
        self._doubt = highlight
        self._restyle()
        self._tour.begin(places, none="The mask is sure everywhere.")

    def _forget_doubt(self) -> None:
        self._doubt = None
        self._tour.end()
        self._restyle()

    def _on_changed(self) -> None:
        painting_now = self.desk.work and self.desk.work.history.undoable in _BY_HAND
        if self._doubt and not painting_now:
            self._forget_doubt()

    def _outdated(self) -> str:
        notice = "" if self.thresholds.isVisible() else outdated_notice(self.desk)
        return notice and f"{notice} Update them in the Patch step."


_BY_HAND = {
    kind.title
    for kind in (painting.Brush, painting.Wand, painting.Eraser, painting.Polygon, painting.Fill)
}
