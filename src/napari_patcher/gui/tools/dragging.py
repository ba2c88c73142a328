"""Tools that drag out a line or a box."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QCursor, QPainter

from napari_patcher.geometry import Box, Points
from napari_patcher.gui.colours import BLACK
from napari_patcher.gui.tools.base import Pointer, Tool
from napari_patcher.gui.view.canvas import CLICK_PIXELS, Canvas
from napari_patcher.gui.view.drawing import outline_with_halo, polygon
from napari_patcher.gui.view.viewport import Viewport


class DragLine(Tool):
    def __init__(self, canvas: Canvas, done: Callable[[Points], object]) -> None:
        self._canvas, self._done = canvas, done
        self._ends: list[Points] = []

    def cursor(self) -> QCursor:
        return QCursor(Qt.CursorShape.CrossCursor)

    def press(self, pointer: Pointer) -> bool:
        self._ends = [pointer.point, pointer.point]
        return True

    def drag(self, pointer: Pointer) -> None:
        if self._ends:
            self._ends[1] = pointer.point
            self._canvas.update()

    def release(self, pointer: Pointer) -> None:
        ends, self._ends = self._ends, []
        if ends and np.hypot(*(ends[1] - ends[0])) * pointer.zoom > CLICK_PIXELS:
            self._done(self._corners(np.array(ends)))

    def abandon(self) -> None:
        self._ends = []

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if self._ends:
            corners = viewport.on_screen(self._corners(np.array(self._ends)))
            outline_with_halo(painter, polygon(corners), BLACK, 1.5)

    def _corners(self, ends: Points) -> Points:
        return ends


class DragBox(DragLine):
    """The box is upright on the screen, however the view is turned."""

    def _corners(self, ends: Points) -> Points:
        viewport = self._canvas.viewport
        return viewport.on_slide(Box.around(viewport.on_screen(ends)).corners)
