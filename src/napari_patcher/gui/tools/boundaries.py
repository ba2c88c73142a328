"""The tools that move a boundary: by drawing the right junction, or by dragging."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtGui import QPainter

from napari_patcher.geometry import Points
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.painting import Paint, PaintTool
from napari_patcher.gui.tools.preview import Preview
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.drawing import draw_line
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks import boundaries
from napari_patcher.masks.changes import Change, with_paint
from napari_patcher.masks.model import GLASS, STROMA, Mask

JUNCTION_REACH = 260
"""In screen pixels: how far from the drawn line the band follows it."""
GRIP_PIXELS, LONGEST_DRAG_REACH = 14, 400


class BoundaryTool(PaintTool):
    """While the mouse is down it shows a line and the changes, which are made on release."""

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self.preview = Preview(app, display.canvas)
        self._line: list[Points] = []

    def abandon(self) -> None:
        self._line = []
        self.preview.clear()
        self.display.canvas.update()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        self.preview.paint(painter, viewport)
        if self._line:
            draw_line(painter, viewport.on_screen(self._line))

    def _finish(self, find: Callable[[Mask], list[Change]], nothing: str) -> None:
        app, self._line = self.app, []

        def done(changes: list[Change]) -> None:
            app.about_to_change.emit()
            self.preview.clear()
            app.set_mask(self.title, with_paint(app.mask, changes))
            app.say("" if changes else nothing)

        self.preview.task.forget()
        app.tasks.run(self.title, lambda _: find(app.mask), done)


class DrawJunction(BoundaryTool):
    title, icon = "Junction", "junction"

    def press(self, pointer: Pointer) -> bool:
        self._line = [pointer.point]
        return self.app.has_mask

    def drag(self, pointer: Pointer) -> None:
        if self._line and np.hypot(*(pointer.point - self._line[-1])) * pointer.zoom >= 2:
            self._line.append(pointer.point)
            # The preview need be no finer than the screen.
            mask = replace(self.app.mask, step=max(self.app.mask.step, round(1 / pointer.zoom)))
            self.preview.ask(pointer, partial(self._finder(pointer), mask))
            self.display.canvas.update()

    def release(self, pointer: Pointer) -> None:
        if self._line:
            self._finish(self._finder(pointer), "Draw along the base of the epithelium.")

    def _finder(self, pointer: Pointer) -> Callable[[Mask], list[Change]]:
        line, reach = np.array(self._line), JUNCTION_REACH / pointer.zoom
        return partial(
            boundaries.to_line, line=line, reach=reach, beyond=GLASS if pointer.shift else STROMA
        )


class DragBoundary(BoundaryTool):
    title, icon, has_size = "Drag", "drag", True

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._held: boundaries.Boundary | None = None
        self._offset = np.zeros(2)

    def hover(self, pointer: Pointer) -> None:
        near, before = self._boundary(pointer), self._line
        self._line = list(near.points[np.abs(near.along) < self._reach(pointer)]) if near else []
        if self._line or before:
            self.display.canvas.update()

    def leave(self) -> None:
        if not self._held:
            self.abandon()

    def press(self, pointer: Pointer) -> bool:
        self._held, self._line = self._boundary(pointer), []
        if self._held:
            self._offset = self._held.held_at - pointer.point
        return self._held is not None

    def drag(self, pointer: Pointer) -> None:
        if self._held:
            self.preview.ask(pointer, partial(self._finder(self._held, pointer), self.app.mask))

    def release(self, pointer: Pointer) -> None:
        held, self._held = self._held, None
        if held:
            self._finish(self._finder(held, pointer), "Drag the boundary to its right place.")

    def abandon(self) -> None:
        super().abandon()
        self._held = None

    def _reach(self, pointer: Pointer) -> float:
        return 3 * self.settings.diameter / pointer.zoom

    def _boundary(self, pointer: Pointer) -> boundaries.Boundary | None:
        if not self.app.has_mask:
            return None
        lengths = GRIP_PIXELS / pointer.zoom, LONGEST_DRAG_REACH / pointer.zoom
        return boundaries.boundary_near(self.app.mask, pointer.point, *lengths)

    def _finder(
        self, held: boundaries.Boundary, pointer: Pointer
    ) -> Callable[[Mask], list[Change]]:
        to = pointer.point + self._offset
        return partial(boundaries.dragged, boundary=held, to=to, reach=self._reach(pointer))
