"""The labels and tools of the Mask step, with their settings."""

from functools import partial
from typing import NamedTuple

from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QButtonGroup, QComboBox, QLabel, QSizePolicy, QSlider, QToolButton

from napari_patcher.gui import icons
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import LABEL_COLOURS, annotation_colour
from napari_patcher.gui.controls import Panel, with_key
from napari_patcher.gui.style import theme_colours
from napari_patcher.gui.tools.boundaries import DragBoundary, DrawJunction
from napari_patcher.gui.tools.clicking import Fill, RemoveSpot, SelectRegion
from napari_patcher.gui.tools.mending import Mend
from napari_patcher.gui.tools.painting import Brush, Eraser, Paint, PaintTool
from napari_patcher.gui.tools.polygons import AnnotationBrush, ForgetStrokes, Polygon
from napari_patcher.gui.tools.wand import WandBrush
from napari_patcher.gui.view.display import Display
from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA

LABELS = EPITHELIUM, STROMA, GLASS
LEAVE_OUT, CLASS = 3, 4
"""The places of the annotations' buttons, after those of the labels."""
BRUSH_SIZES, TOLERANCES = (3, 120), (4, 45)
ANNOTATING = "Drag around the area. Shift-drag takes from one, and a right click removes it"
FORGETTING = "Drag around the strokes that are to be forgotten"


class Offer(NamedTuple):
    kind: type[PaintTool]
    key: str
    hint: str
    takes_label: bool = True


OFFERS = (
    Offer(Mend, "M", "Draw inside a mistake, and all of it takes the chosen label"),
    Offer(SelectRegion, "S", "Click to add the striped region. A click on the label takes from it"),
    Offer(
        DrawJunction,
        "J",
        "Draw the right base line, and the band follows. With Shift, the surface",
        False,
    ),
    Offer(DragBoundary, "D", "Take hold of a boundary, and drag it to its place", False),
    Offer(Brush, "B", "Paint exactly what you drag over"),
    Offer(Polygon, "P", "Drag around an area; or click its corners, move them, and press Enter"),
    Offer(WandBrush, "W", "Paint only what looks like the place where the stroke begins"),
    Offer(Fill, "F", "Click to give the striped region the chosen label"),
    Offer(RemoveSpot, "I", "Click to give the striped spot the label around it", False),
    Offer(Eraser, "E", "Drag to turn anything into glass", False),
)
BRUSH, POLYGON = ([offer.kind for offer in OFFERS].index(kind) for kind in (Brush, Polygon))


class Toolbox(Panel):
    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app)
        self._display = display
        self.paint = Paint()
        self._tools = [offer.kind(app, display, self.paint) for offer in OFFERS]
        self._annotation_brush = AnnotationBrush(app, display, self.paint)
        self._forgetting = ForgetStrokes(app, display, self.paint)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(4)
        self._add_labels()
        self._add_tools()
        self._add_sliders()
        self.note(self._hint)
        app.opened.connect(self._take_first_tool)

    @property
    def tool(self) -> PaintTool:
        if self.paint.annotation is not None and self.tools.checkedId() == BRUSH:
            return self._annotation_brush
        return self._tools[self.tools.checkedId()]

    def take_up(self) -> None:
        """Put the chosen tool in the user's hand."""
        self._display.canvas.use(self.tool)
        self.tool.follow_settings()
        self.refresh()

    def take_up_forgetting(self) -> None:
        self._display.canvas.use(self._forgetting)
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange:
            colour = theme_colours(self._display.viewer)["text"]
            for button, offer in zip(self.tools.buttons(), OFFERS, strict=True):
                button.setIcon(icons.icon(offer.kind.icon, colour, self.devicePixelRatioF()))

    def _add_labels(self) -> None:
        self.labels = self.choices(
            [
                ("Epithelium", "Paint epithelium", "1"),
                ("Stroma", "Paint stroma", "2"),
                ("Glass", "Paint glass: also for loose keratin, ink and debris", "3"),
                ("Leave out", "Mark a fold, cautery or blur. No patch is placed there", "4"),
                ("Class:", "Outline a lesion, and its patches get the class on the right", "5"),
            ],
            self._on_label,
            when=lambda: self.app.has_mask,
        )
        for button, label in zip(self.labels.buttons(), LABELS, strict=False):
            button.setIcon(_swatch(LABEL_COLOURS[label]))
        self.labels.button(LEAVE_OUT).setIcon(_swatch(annotation_colour(LEFT_OUT, ())))
        self.classes = QComboBox(toolTip="The classes are edited in the Review step")
        self.classes.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.classes.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.classes.activated.connect(lambda: self.labels.button(CLASS).click())
        self.on_refresh(self._list_classes)
        self.row(*self.labels.buttons()[:LEAVE_OUT])
        self.row(*self.labels.buttons()[LEAVE_OUT:], self.classes, stretch=2)
        self.labels.button(LEAVE_OUT).setMinimumWidth(106)

    def _add_tools(self) -> None:
        self.tools = QButtonGroup(self)
        for index, offer in enumerate(OFFERS):
            button = QToolButton(text=offer.kind.title, objectName="tool", checkable=True)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(icons.ICON_PIXELS, icons.ICON_PIXELS))
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setToolTip(with_key(offer.hint, offer.key))
            button.clicked.connect(self._on_tool)
            self.key(offer.key, button.click)
            self.tools.addButton(button, index)
        self.tools.button(0).setChecked(True)
        self.row(*self.tools.buttons()[:5])
        self.row(*self.tools.buttons()[5:])

    def _add_sliders(self) -> None:
        self.brush_size = self.slider("Size", "On the screen (keys: [ and ])", *BRUSH_SIZES)
        self.tolerance = self.slider(
            "Tolerance", "How unlike a place may look (keys: - and +)", *TOLERANCES
        )
        rows = [slider.parent() for slider in (self.brush_size, self.tolerance)]
        for row in rows:
            row.findChild(QLabel).setMinimumWidth(0)
        self.row(*rows)
        self.brush_size.setValue(self.paint.diameter)
        self.tolerance.setValue(self.paint.tolerance)
        for slider, less, more in (self.brush_size, "[", "]"), (self.tolerance, "-", "+="):
            slider.valueChanged.connect(self._on_slider)
            for key, factor in [(less, 1 / 1.25), *((key, 1.25) for key in more)]:
                self.key(key, partial(_scale, slider, factor))
        self.on_refresh(lambda: self.brush_size.parent().setEnabled(self.tool.has_size))
        self.on_refresh(lambda: self.tolerance.parent().setEnabled(self.tool.has_tolerance))

    def _hint(self) -> str:
        if self._display.canvas.tool is self._forgetting:
            return f"{FORGETTING}."
        annotating = self.paint.annotation is not None
        return f"{ANNOTATING if annotating else OFFERS[self.tools.checkedId()].hint}."

    def _list_classes(self) -> None:
        names = list(self.app.preferences.classes)
        if names != [self.classes.itemText(row) for row in range(self.classes.count())]:
            self.classes.clear()
            for name in names:
                self.classes.addItem(_swatch(annotation_colour(name, names)), name)
        self.labels.button(CLASS).setEnabled(bool(names) and self.app.has_mask)

    def _on_label(self) -> None:
        chosen, tool = self.labels.checkedId(), self.tools.checkedId()
        self.paint.annotation = {LEAVE_OUT: LEFT_OUT, CLASS: self.classes.currentText()}.get(chosen)
        if self.paint.annotation is None:
            self.paint.label = LABELS[chosen]
            tool = tool if OFFERS[tool].takes_label else 0
        elif tool != BRUSH:
            tool = POLYGON
        self.tools.button(tool).setChecked(True)
        self.take_up()

    def _on_tool(self) -> None:
        if self.tools.checkedId() not in (BRUSH, POLYGON):
            self.paint.annotation = None
            self.labels.button(LABELS.index(self.paint.label)).setChecked(True)
        self.take_up()

    def _on_slider(self) -> None:
        self.paint.diameter, self.paint.tolerance = self.brush_size.value(), self.tolerance.value()
        self.take_up()

    def _take_first_tool(self) -> None:
        for group in self.tools, self.labels:
            group.button(0).setChecked(True)
        self.paint.label, self.paint.annotation = LABELS[0], None


def _scale(slider: QSlider, factor: float) -> None:
    slider.setValue(round(slider.value() * factor))


def _swatch(colour: str) -> QIcon:
    swatch = QPixmap(12, 12)
    swatch.fill(QColor(colour))
    return QIcon(swatch)
