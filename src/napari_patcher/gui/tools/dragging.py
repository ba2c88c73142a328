"""A tool that drags out a box or a line."""

from collections.abc import Callable

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QCursor, QPainter, QPolygonF

from napari_patcher.geometry import Box, Points
from napari_patcher.gui.colours import BLACK
from napari_patcher.gui.tools.base import Pointer, Tool
from napari_patcher.gui.view.canvas import CLICK_PIXELS, Canvas
from napari_patcher.gui.view.drawing import on_screen, outline_with_halo, polygon, rectangle
from napari_patcher.gui.view.viewport import Viewport


class Drag(Tool):
    def __init__(
        self, canvas: Canvas, done: Callable[[Points, Points], object], *, box: bool
    ) -> None:
        self._canvas, self._done, self._box = canvas, done, box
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
            self._done(*ends)

    def abandon(self) -> None:
        self._ends = []

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if self._ends:
            line = polygon(on_screen(np.array(self._ends), viewport))
            box = QPolygonF(rectangle(Box.around(self._ends), viewport))
            outline_with_halo(painter, box if self._box else line, BLACK, 1.5)
