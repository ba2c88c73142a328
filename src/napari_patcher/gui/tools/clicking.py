"""The tools that change a whole region with a click, which they show while the mouse is over it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtGui import QPainter

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tools.base import Pointer
from napari_patcher.gui.tools.painting import Paint, PaintTool
from napari_patcher.gui.tools.preview import Preview
from napari_patcher.gui.view.canvas import CLICK_PIXELS
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks import region_tools
from napari_patcher.masks.changes import Change, with_choice, with_paint
from napari_patcher.masks.model import Mask
from napari_patcher.segmentation.selection import selected_at

Find = Callable[[], list[Change]]


class ClickTool(PaintTool):
    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self.preview = Preview(app, display.canvas)
        self._hovering: Pointer | None = None
        app.changed.connect(lambda: self.preview.clear())

    def hover(self, pointer: Pointer) -> None:
        self._hovering = pointer
        if self.app.has_mask:
            self.preview.ask(pointer, self._finder(pointer))

    def follow_settings(self) -> None:
        self.preview.clear()
        if self._hovering:
            self.hover(self._hovering)

    def click(self, pointer: Pointer) -> None:
        shown = self.preview.pointer
        if shown and np.hypot(*(pointer.point - shown.point)) * pointer.zoom <= CLICK_PIXELS:
            self._apply(self.preview.changes)
        elif self.app.has_mask:
            find = self._finder(pointer)
            self.app.tasks.run(
                self.title, lambda _: find(), partial(self._on_unseen, pointer, self.app.mask)
            )

    def double_click(self, pointer: Pointer) -> None:
        """A second click would act on what the first has made, which nobody has seen yet."""

    def leave(self) -> None:
        self._hovering = None
        self.preview.clear()

    def abandon(self) -> None:
        self.leave()

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        self.preview.paint(painter, viewport)

    def _on_unseen(self, pointer: Pointer, mask: Mask, changes: list[Change]) -> None:
        """The click came before its preview. A sweeping change waits for another."""
        if mask is not self.app.mask:
            return
        if any(region_tools.is_sweeping(mask, change) for change in changes):
            self.preview.show(pointer, changes)
            self.app.say("That would change all of the striped area. Click again if it is right.")
        else:
            self._apply(changes)

    def _apply(self, changes: list[Change]) -> None:
        self.app.set_mask(self.title, with_paint(self.app.mask, changes))

    def _finder(self, pointer: Pointer) -> Find:
        raise NotImplementedError


class Fill(ClickTool):
    title, icon = "Fill", "fill"

    def _finder(self, pointer: Pointer) -> Find:
        return partial(region_tools.fill, self.app.mask, pointer.x, pointer.y, self.settings.label)


class RemoveSpot(ClickTool):
    title, icon = "Remove spot", "spot"

    def _finder(self, pointer: Pointer) -> Find:
        return partial(region_tools.remove_spot, self.app.mask, pointer.x, pointer.y)


class SelectRegion(ClickTool):
    title, icon, has_tolerance = "Select", "select", True

    def follow_settings(self) -> None:
        super().follow_settings()
        view = self.display.canvas.viewport
        if self._hovering is None:  # the networks' first run is slow, so it is made unseen
            self.app.tasks.after_all(self._finder(Pointer(view.x, view.y, view.zoom)))

    def _finder(self, pointer: Pointer) -> Find:
        segmenter, mask, paint = self.app.workspace.segmenter, self.app.mask, self.settings
        return lambda: selected_at(segmenter(), mask, pointer.point, paint.label, paint.tolerance)

    def _apply(self, changes: list[Change]) -> None:
        self.app.set_mask(self.title, with_choice(self.app.mask, changes))
