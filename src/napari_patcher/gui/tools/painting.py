"""The tools that correct the mask."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from qtpy.QtCore import QPointF, Qt, QTimer
from qtpy.QtGui import QCursor, QPainter, QPixmap

from napari_patcher.geometry import Box, Points
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BLACK, WHITE
from napari_patcher.gui.tools.base import Pointer, Tool
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.drawing import on_screen, outline_with_halo, pen, polygon
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks import region_tools
from napari_patcher.masks.model import EPITHELIUM, GLASS, Mask
from napari_patcher.masks.painting import Area, Draft, brush_area, painted, polygon_area

COMMIT_MS = 900
"""A long stroke is committed this often, so that a crash loses little of it."""
CLOSING_PIXELS = 8


@dataclass
class Paint:
    """What the tools paint with."""

    label: int = EPITHELIUM
    diameter: int = 24
    """On the screen, so that zooming in makes the brush finer."""
    inside_tissue: bool = False


class PaintTool(Tool):
    title = ""

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        self.app, self.display, self.settings = app, display, paint

    def cursor(self) -> QCursor:
        return QCursor(Qt.CursorShape.CrossCursor)

    def _apply(self, mask: Mask) -> None:
        self.app.set_mask(self.title, mask)


class Brush(PaintTool):
    title = "Brush"

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._draft: Draft | None = None
        self._base: Mask | None = None
        self._last = np.zeros(2)
        self._timer = QTimer(app, singleShot=True, interval=COMMIT_MS)
        self._timer.timeout.connect(app.guarded(self.commit))
        self._begun = False
        app.about_to_change.connect(self._interrupt)

    @property
    def label(self) -> int:
        return self.settings.label

    @property
    def diameter(self) -> int:
        return self.settings.diameter

    def cursor(self) -> QCursor:
        return _ring(self.diameter, self.display.canvas.widget.devicePixelRatioF())

    def press(self, pointer: Pointer) -> bool:
        if not self.app.has_mask:
            return False
        self._last, self._begun = pointer.point, False
        self.drag(pointer)
        return True

    def drag(self, pointer: Pointer) -> None:
        if self._draft is None:
            self._base, self._draft = self.app.mask, Draft(self.app.mask)
            self._timer.start()
        box, area = self._area(pointer)
        self._draft.paint(box, area, self.label, inside_tissue=self.settings.inside_tissue)
        self._last = pointer.point
        self.display.mask.preview(self._draft.mask, box)

    def release(self, pointer: Pointer) -> None:
        self.commit()

    def abandon(self) -> None:
        if self._draft:
            self._draft = None
            self.display.mask.preview(None)

    def _interrupt(self) -> None:
        if self._draft:
            self.commit()
        self._begun = False  # the rest of the stroke is an undo step of its own

    def commit(self) -> None:
        draft, self._draft = self._draft, None
        self._timer.stop()
        try:
            # If the mask was replaced under the stroke, the draft would bring the old one back.
            if draft and self._base is self.app.mask and (mask := draft.finish()) is not self._base:
                self.app.set_mask(self.title, mask, undoable=not self._begun)
                self._begun, draft = True, None
        finally:
            if draft:
                self.display.mask.preview(None)

    def _area(self, pointer: Pointer) -> tuple[Box, Area]:
        return brush_area(self._last, pointer.point, self.diameter / 2 / pointer.zoom)


class Eraser(Brush):
    title = "Eraser"

    @property
    def label(self) -> int:
        return GLASS


class Wand(Brush):
    title = "Wand"

    @property
    def diameter(self) -> int:
        return min(3 * self.settings.diameter, 240)

    def _area(self, pointer: Pointer) -> tuple[Box, Area]:
        radius = self.diameter / 2 / pointer.zoom
        return region_tools.wand_area(self.app.slide, pointer.x, pointer.y, radius)


class Fill(PaintTool):
    title = "Fill"

    def click(self, pointer: Pointer) -> None:
        if self.app.has_mask:
            self._apply(region_tools.fill(self.app.mask, pointer.x, pointer.y, self.settings.label))


class RemoveIsland(PaintTool):
    title = "Remove spot"

    def click(self, pointer: Pointer) -> None:
        if self.app.has_mask:
            self._apply(region_tools.remove_island(self.app.mask, pointer.x, pointer.y))

    def double_click(self, pointer: Pointer) -> None:
        """A second click would remove what the island has just joined."""


class Polygon(PaintTool):
    """Click corners or drag freehand; the first corner, a double click or Enter closes it."""

    title = "Polygon"

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._corners: list[Points] = []
        self._pointer = np.zeros(2)
        self._freehand = False

    def press(self, pointer: Pointer) -> bool:
        if not self.app.has_mask:
            return False
        if len(self._corners) > 2 and any(self._near(pointer, self._corners[i]) for i in (0, -1)):
            self.confirm()
        else:
            self._freehand = not self._corners
            self._corners.append(pointer.point)
        self.hover(pointer)
        return True

    def drag(self, pointer: Pointer) -> None:
        if self._corners and not self._near(pointer, self._corners[-1]):
            self._corners.append(pointer.point)
        self.hover(pointer)

    def release(self, pointer: Pointer) -> None:
        if self._freehand and len(self._corners) > 3:
            self.confirm()

    def hover(self, pointer: Pointer) -> None:
        self._pointer = pointer.point
        if self._corners:
            self.display.canvas.update()

    def right_click(self, pointer: Pointer) -> None:
        del self._corners[-1:]

    def confirm(self) -> None:
        corners = np.array(self._corners)
        self.abandon()
        if len(corners) > 2:
            label, inside = self.settings.label, self.settings.inside_tissue
            self._apply(painted(self.app.mask, *polygon_area(corners), label, inside_tissue=inside))

    def abandon(self) -> None:
        self._corners = []
        self.display.canvas.update()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if self._corners:
            outline = polygon(on_screen(np.array([*self._corners, self._pointer]), viewport))
            outline_with_halo(painter, outline, BLACK, 1.5)
            painter.drawEllipse(outline[0], CLOSING_PIXELS / 2, CLOSING_PIXELS / 2)

    @staticmethod
    def _near(pointer: Pointer, corner: Points) -> bool:
        return bool(np.hypot(*(pointer.point - corner)) * pointer.zoom < CLOSING_PIXELS)


@lru_cache(maxsize=4)
def _ring(diameter: int, sharpness: float) -> QCursor:
    side = diameter + 6
    pixmap = QPixmap(round(side * sharpness), round(side * sharpness))
    pixmap.setDevicePixelRatio(sharpness)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in ((WHITE, 3), (BLACK, 1)):
            painter.setPen(pen(colour, width))
            painter.drawEllipse(QPointF(side / 2, side / 2), diameter / 2, diameter / 2)
    return QCursor(pixmap)
