"""Stepping through places on the slide, one after another."""

from collections.abc import Sequence

from qtpy.QtGui import QPainter

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BLACK
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.drawing import outline_with_halo, polygon
from napari_patcher.gui.view.viewport import Viewport

SURROUNDINGS = 0.8


class Navigator:
    def __init__(self, app: AppState, canvas: Canvas) -> None:
        self._app, self._canvas = app, canvas
        self._places: Sequence[tuple[Box, str]] = ()
        self._index, self._none = 0, ""
        canvas.painters.append(self.paint)

    @property
    def place(self) -> Box | None:
        return self._places[self._index][0] if self._places else None

    def drop_place(self) -> None:
        """Go on to the next place, and never come back to this one."""
        self._places = [place for n, place in enumerate(self._places) if n != self._index]
        self.step(0)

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
        if self.place:
            frame = viewport.on_screen(self.place.grown(8 / viewport.zoom).corners)
            outline_with_halo(painter, polygon(frame), BLACK, 1.2, dotted=True)
