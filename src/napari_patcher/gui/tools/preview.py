"""Showing what a tool would change, before it does."""

from collections.abc import Callable, Iterator
from functools import partial

from qtpy.QtCore import QPointF
from qtpy.QtGui import QPainter

from napari_patcher.geometry import describe_area, sample_nearest
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import LABEL_COLOURS
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.drawing import draw_tag
from napari_patcher.gui.view.outlines import Outlined, Outlines
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks.changes import Change
from napari_patcher.masks.model import LABEL_NAMES

TAG_OFFSET = QPointF(26, -26)


class Preview:
    """Changes that are worked out in the background, and drawn striped with their area."""

    def __init__(self, app: AppState, canvas: Canvas) -> None:
        self._app, self._canvas, self._outlines = app, canvas, Outlines()
        self.pointer: Pointer | None = None
        """Where the mouse was for the changes that are shown."""
        self.changes: list[Change] = []
        self._text = ""
        self.task = LatestTask(app)
        self.task.ready.connect(lambda found: self.show(*found))

    def ask(self, pointer: Pointer, find: Callable[[], list[Change]]) -> None:
        self.task.ask(lambda: (pointer, find()))

    def show(self, pointer: Pointer | None, changes: list[Change]) -> None:
        if changes or self.changes:
            self._canvas.update()
        self.pointer, self.changes = pointer, changes
        self._text = ", ".join(
            f"{describe_area(change.area_px, self._app.slide.mpp)} to {LABEL_NAMES[change.label]}"
            for change in changes
        )

    def clear(self) -> None:
        self.task.forget()
        self.show(None, [])

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        self._outlines.draw(painter, viewport, tuple(self.changes), self._outlined)
        if self.pointer and self.changes:
            at = viewport.to_screen(self.pointer.x, self.pointer.y) + TAG_OFFSET
            room = viewport.width - painter.fontMetrics().horizontalAdvance(self._text) - 14
            draw_tag(painter, QPointF(min(at.x(), room), max(at.y(), 2)), self._text)

    def _outlined(self) -> Iterator[Outlined]:
        for change in self.changes:
            box, colour = change.grid.box, LABEL_COLOURS[change.label]
            region = partial(sample_nearest, change.region, box)
            yield Outlined(box, region, colour, change.grid.step, fill=255, striped=True)
