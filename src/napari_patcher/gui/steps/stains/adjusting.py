"""Dragging, resizing and turning the selected patch's match in another stain's pane."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QPainter

from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.steps.stains.frames import in_fixed_frame, in_moving_frame, rigid_view
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.reviewing import LEAST_FOR_HANDLES, Select
from napari_patcher.gui.view.canvas import CLICK_PIXELS, Canvas
from napari_patcher.gui.view.panes import Pane
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.stains.alignment import Pair
from napari_patcher.work.partners import Partner
from napari_patcher.workspace.match_review import partner_in

Adjust = Callable[[Partner, Callable[[Patch], Patch]], object]


class MatchHandles(Select):
    """Review's handles, on a match as its pane shows it. It takes the pane's mouse as needed."""

    def __init__(self, app: AppState, canvas: Canvas, fingerprint: str, adjust: Adjust) -> None:
        super().__init__(app, canvas)
        self._fingerprint, self._adjust = fingerprint, adjust
        self._pane: Pane | None = None
        self._mouse: _Mouse | None = None

    def attach(self, pane: Pane | None) -> None:
        """Take this pane's mouse, in place of any other's."""
        if pane is not self._pane:
            if self._mouse:
                self._mouse.detach()
            self._pane, self._mouse = pane, _Mouse(pane, self) if pane else None

    def press(self, pointer: Pointer) -> bool:
        return not pointer.shift and super().press(pointer)

    def drag(self, pointer: Pointer) -> None:
        far = np.hypot(*(pointer.point - self._start)) * pointer.zoom > CLICK_PIXELS
        if self._change and (shown := self._adjustable(pointer.zoom)) and (far or self._dragged):
            self._dragged = self._change(shown, self._start, pointer.point)

    def release(self, pointer: Pointer) -> None:
        dragged, found = self._dragged, self._selected()
        self.abandon()
        if dragged and found:
            partner, pair, match = found
            new, shown = in_moving_frame(dragged, pair), in_fixed_frame(match, pair)
            # A side that was not dragged must not change by being rounded in two frames.
            side = match.side_px if dragged.side_px == shown.side_px else new.side_px
            self._adjust(partner, lambda _: replace(new, side_px=side))
        elif not dragged:
            self.click(pointer)

    def click(self, pointer: Pointer) -> None:
        if self._pane:
            self._pane.scene.clicked(pointer.x, pointer.y)

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        """Draw only the handles: the selection lies elsewhere in this stain."""
        self.paint_handles(painter, viewport)

    def _adjustable(self, zoom: float) -> Patch | None:
        found = self._selected()
        shown = in_fixed_frame(found[2], found[1]) if found else None
        return shown if shown and shown.side_px * zoom >= LEAST_FOR_HANDLES else None

    def _selected(self) -> tuple[Partner, Pair, Patch] | None:
        app = self.app
        partner, entry = partner_in(app.state, self._fingerprint), app.current
        if not (partner and entry and self._pane) or len(app.selection) > 1:
            return None
        match, view = partner.by_source.get(entry.patch), self._pane.viewport
        pair = rigid_view(partner.aligned, view.x, view.y).pair_at(entry.patch.x, entry.patch.y)
        return (partner, pair, match.patch) if match and match.patch and pair else None


class _Mouse(QObject):
    def __init__(self, pane: Pane, tool: MatchHandles) -> None:
        super().__init__()
        self._pane, self._tool, self._dragging = pane, tool, False
        pane.setMouseTracking(True)
        pane.installEventFilter(self)

    def detach(self) -> None:
        with suppress(RuntimeError):  # the pane has gone already
            self._pane.removeEventFilter(self)
            self._pane.setMouseTracking(False)
            self._pane.unsetCursor()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        view, tool, kind = self._pane.viewport, self._tool, event.type()
        pointer, taken = (
            Pointer(*view.to_slide(QPointF(event.position())), view.zoom),
            self._dragging,
        )
        with tool.app.reporting():
            if kind == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
                taken = self._dragging = tool.press(pointer)
            elif kind == QEvent.Type.MouseButtonRelease and taken:
                self._dragging = False
                tool.release(pointer)
            elif kind == QEvent.Type.MouseMove and taken:
                tool.drag(pointer)
            elif kind == QEvent.Type.MouseMove and event.buttons() == Qt.MouseButton.NoButton:
                tool.hover(pointer)
                self._pane.setCursor(tool.cursor())
                return True
        if taken:
            self._pane.update()
        return taken
