"""The tools that outline an area: to paint it, to annotate it, or to forget its strokes."""

from dataclasses import replace

import numpy as np
import shapely
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter, QPen

from napari_patcher.geometry import Points
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BLACK, WHITE
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.painting import Paint, PaintTool
from napari_patcher.gui.view.canvas import CLICK_PIXELS
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.drawing import draw_line, pen, polygon
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks import annotations
from napari_patcher.masks.model import Mask
from napari_patcher.masks.painting import painted, polygon_area, without_strokes

CORNER_PIXELS = 8


class Polygon(PaintTool):
    """Click corners or drag freehand. A corner can be dragged until the polygon is closed, which
    a click on its first or last corner does, and Enter."""

    title, icon = "Polygon", "polygon"

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._corners: list[Points] = []
        self._pointer = np.zeros(2)
        self._freehand = self._moved = self._erasing = False
        self._held: int | None = None
        """The corner that the mouse went down on."""

    def press(self, pointer: Pointer) -> bool:
        if not self.app.has_mask:
            return False
        self._held, self._moved = self._corner_at(pointer), False
        self._freehand = not self._corners
        if self._freehand:
            self._erasing = pointer.shift
        if self._held is None:
            self._corners.append(pointer.point)
        self._pointer = pointer.point
        return True

    def drag(self, pointer: Pointer) -> None:
        if not self._corners:
            return
        far = np.hypot(*(pointer.point - self._pointer)) * pointer.zoom > CLICK_PIXELS
        if self._held is not None and (far or self._moved):
            self._corners[self._held], self._moved = pointer.point, True
        elif self._held is None and far:
            self._corners.append(pointer.point)
        else:
            return
        self.hover(pointer)

    def release(self, pointer: Pointer) -> None:
        closes = not self._moved and self._held in (0, len(self._corners) - 1)
        if len(self._corners) > 2 + self._freehand and (closes or self._freehand):
            self.confirm()
        self._held, self._freehand = None, False

    def hover(self, pointer: Pointer) -> None:
        self._pointer = pointer.point
        if self._corners:
            self.display.canvas.update()

    def right_click(self, pointer: Pointer) -> None:
        if self._corners:
            corner = self._corner_at(pointer)
            del self._corners[-1 if corner is None else corner]
        elif self.settings.annotation is not None:
            remove_annotation_at(self.app, pointer)

    def confirm(self) -> None:
        corners = np.array(self._corners)
        self.abandon()
        if len(corners) > 2:
            self._apply(corners)

    def abandon(self) -> None:
        self._corners, self._held = [], None
        self.display.canvas.update()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if not self._corners:
            return
        corners, pointer = viewport.on_screen(self._corners), viewport.on_screen(self._pointer)
        on_corner = np.hypot(*(corners - pointer).T).min() < CORNER_PIXELS
        draw_line(painter, np.vstack([corners, *[pointer] * (not on_corner), corners[0]]))
        painter.setPen(pen(BLACK, 1))
        painter.setBrush(QColor(WHITE))
        for corner in polygon(corners[: 1 if self._freehand else None]):
            painter.drawEllipse(corner, CORNER_PIXELS / 2, CORNER_PIXELS / 2)

    def _apply(self, corners: Points) -> None:
        app, paint = self.app, self.settings
        if paint.annotation is not None:
            annotate(app, paint.annotation, annotations.area_within(corners), erase=self._erasing)
        else:
            area = polygon_area(corners)
            app.set_mask(
                self.title, painted(app.mask, *area, paint.label, inside_tissue=paint.inside_tissue)
            )

    def _corner_at(self, pointer: Pointer) -> int | None:
        away = [np.hypot(*(pointer.point - corner)) * pointer.zoom for corner in self._corners]
        return int(np.argmin(away)) if away and min(away) < CORNER_PIXELS else None


class ForgetStrokes(Polygon):
    title, icon = "Forget strokes", "eraser"

    def _apply(self, corners: Points) -> None:
        forget_strokes(self.app, without_strokes(self.app.mask, *polygon_area(corners)))


class AnnotationBrush(PaintTool):
    icon, has_size = "brush", True

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._line: list[Points] = []

    @property
    def diameter(self) -> int:
        return self.settings.diameter

    def press(self, pointer: Pointer) -> bool:
        self._line = [pointer.point, pointer.point]
        return self.app.has_mask

    def drag(self, pointer: Pointer) -> None:
        if self._line:
            self._line.append(pointer.point)
            self.display.canvas.update()

    def release(self, pointer: Pointer) -> None:
        line, self._line = self._line, []
        if line and self.settings.annotation is not None:
            shape = shapely.LineString(line).buffer(self.diameter / 2 / pointer.zoom)
            shape = shape.simplify(0.5 / pointer.zoom)
            annotate(self.app, self.settings.annotation, shape, erase=pointer.shift)

    def right_click(self, pointer: Pointer) -> None:
        remove_annotation_at(self.app, pointer)

    def abandon(self) -> None:
        self._line = []

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if self._line:
            wide = QPen(QColor(64, 64, 64, 130), self.diameter)
            wide.setCapStyle(Qt.PenCapStyle.RoundCap)
            wide.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setPen(wide)
            painter.drawPolyline(polygon(viewport.on_screen(self._line)))


def annotate(app: AppState, name: str, shape: shapely.Geometry, *, erase: bool) -> None:
    changed = (annotations.erased if erase else annotations.annotated)(
        app.mask.annotations, name, shape
    )
    if changed != app.mask.annotations:
        title = f"{'Remove from' if erase else 'Mark as'} {name or 'left out'}"
        app.set_mask(title, replace(app.mask, annotations=changed))


def remove_annotation_at(app: AppState, pointer: Pointer) -> None:
    if part := annotations.part_at(app.mask.annotations, pointer.x, pointer.y):
        annotate(app, part.name, part.shape, erase=True)


def forget_strokes(app: AppState, mask: Mask) -> None:
    found = mask is not app.mask
    app.set_mask("Forget strokes", mask)
    app.say(
        "Those strokes are forgotten. Their labels stay until Guess again or a tool changes them."
        if found
        else "There are no strokes there."
    )
