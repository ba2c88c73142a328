"""Stepping through places on the slide, one after another."""

from collections.abc import Sequence

from qtpy.QtGui import QPainter, QPolygonF

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BLACK
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.drawing import outline_with_halo, rectangle
from napari_patcher.gui.view.viewport import Viewport

SURROUNDINGS = 0.8


class Navigator:
    def __init__(self, app: AppState, canvas: Canvas) -> None:
        self._app, self._canvas = app, canvas
        self._places: Sequence[tuple[Box, str]] = ()
        self._index, self._none = 0, ""
        canvas.painters.append(self.paint)

    def begin(self, places: Sequence[tuple[Box, str]], *, none: str) -> None:
        """Go to the first of the places, each of which comes with what to say of it."""
        self._places, self._index, self._none = places, 0, none
        self.step(0)

    def step(self, by: int) -> None:
        if not self._places:
            self._app.say(self._none)
            return
        self._index = (self._index + by) % len(self._places)
        box, text = self._places[self._index]
        self._canvas.look_at(box, SURROUNDINGS)
        self._app.say(f"{self._index + 1} of {len(self._places)}: {text}")

    def end(self) -> None:
        self._places, self._none = (), ""
        self._canvas.update()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        if self._places:
            frame = rectangle(self._places[self._index][0], viewport).adjusted(-8, -8, 8, 8)
            outline_with_halo(painter, QPolygonF(frame), BLACK, 1.2, dotted=True)
