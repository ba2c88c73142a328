"""The whole slide's mask as one Labels layer, drawn on demand from its pieces."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.napari_private import drop_painting_overlays, redraw_labels, save_layer_as
from napari_patcher.gui.view.layers import Layers
from napari_patcher.gui.view.mask_picture import COLOURS, Highlight, mask_picture
from napari_patcher.gui.view.plain_layers import mask_as_labels
from napari_patcher.masks.model import Mask
from napari_patcher.work.state import State

SOON_MS = 5
SMALLEST_LEVEL = 64
"""napari may keep a copy of the smallest level, so it is made too small to be shown."""


class MaskLayer(QObject):
    redrawn = Signal()

    def __init__(self, layers: Layers, app: AppState) -> None:
        super().__init__(app)
        self._layers, self._app = layers, app
        self.layer: Labels | None = None
        self._levels: list[_Level] = []
        self._draft: Mask | None = None
        self._highlight: Highlight | None = None
        self.editing, self.filled, self.hidden, self._opacity = True, True, False, 1.0
        self.version = 0
        """It counts the changes to what is shown, a draft's too."""
        self._soon = QTimer(self, singleShot=True, interval=SOON_MS, timeout=self._add)
        layers.blank_added.connect(self._soon.start)
        app.opened.connect(self._on_opened)
        app.changed.connect(self._on_changed)

    @property
    def shown(self) -> Mask | None:
        return self._draft or self._app.state.mask

    def style(
        self,
        *,
        editing: bool,
        opacity: float,
        highlight: Highlight | None = None,
        filled: bool = True,
    ) -> None:
        """Show stroma, strokes and the outline only when `editing`."""
        redraw = (editing, highlight, filled) != (self.editing, self._highlight, self.filled)
        self.editing, self._highlight, self.filled = editing, highlight, filled
        self.fade(opacity)
        if redraw:
            self._redraw()

    def highlight(self, highlight: Highlight | None) -> None:
        self._highlight = highlight
        self._redraw()

    def fade(self, opacity: float) -> None:
        self._opacity = opacity
        if self.layer is not None:
            self.layer.opacity = 0 if self.hidden else opacity

    def hide(self, hidden: bool) -> None:
        """Show the bare tissue: no colour, outline or annotation."""
        self.hidden = hidden
        self.fade(self._opacity)
        self.redrawn.emit()

    def preview(self, draft: Mask | None, changed: Box | None = None) -> None:
        """Show a mask that is not committed, or with None the real one again."""
        self._draft = draft
        if self.layer is None or changed is None:
            self._redraw()
            return
        (top, left), (bottom, right) = self.layer.corner_pixels
        level = self._levels[self.layer.data_level].grid
        shown = level.cropped((slice(top, bottom + 1), slice(left, right + 1)))
        rows, columns = window = shown.window(changed.grown(level.step))
        if rows.stop > rows.start and columns.stop > columns.start:
            pixels = self._render(shown.cropped(window))
            redraw_labels(self.layer, pixels, [rows.start, columns.start])
        self._count_change()

    def _render(self, grid: Grid) -> Pixels:
        mask = self.shown
        if mask is None:
            return np.zeros(grid.shape, np.uint8)
        return mask_picture(mask, grid, self._highlight, strokes=self.editing, filled=self.filled)

    def _redraw(self) -> None:
        if self.layer is not None:
            self.layer.refresh(thumbnail=False, highlight=False, extent=False)
        self._count_change()

    def _count_change(self) -> None:
        self.version += 1
        self.redrawn.emit()

    def _on_opened(self) -> None:
        self._draft = self._highlight = None
        if self.layer not in self._layers:
            self.layer = None
        elif self.layer is not None and not self.layer.visible:
            self.layer.visible = True
        self._fit()

    def _on_changed(self, before: State, now: State) -> None:
        if now.mask is not before.mask:
            self._draft = None
            if before.mask and now.mask and before.mask.step == now.mask.step:
                self._redraw()
            else:
                self._fit()

    def _fit(self) -> None:
        """Give the layer the mask's size. It is added in a turn of its own, after the slide's."""
        if self.layer is None:
            self._soon.start()
        else:
            mask = self._mask_or_empty()
            self._levels = self._levels_of(mask)
            self._layers.refill(self.layer, self._levels, mask.step)
            self._layers.place(self.layer)
        self._count_change()

    def _mask_or_empty(self) -> Mask:
        app = self._app
        width, height = (app.slide.width, app.slide.height) if app.editor else (1, 1)
        return app.state.mask or Mask(width, height, SMALLEST_LEVEL, [])

    def _levels_of(self, mask: Mask) -> list["_Level"]:
        longest = max(mask.width, mask.height) / mask.step
        halvings = max(1, math.ceil(math.log2(longest / SMALLEST_LEVEL)))
        # Every level spans the same area exactly, so napari's scale for each is a power of two.
        box = Grid.over(mask.box, mask.step * 2**halvings).box
        grids = [Grid.over(box, mask.step * 2**level) for level in range(halvings + 1)]
        return [_Level(grid, self._render) for grid in grids]

    def _add(self) -> None:
        app, mask = self._app, self._mask_or_empty()
        if self._layers.slide is None or (app.editor and not app.has_mask):
            return
        if self._layers.canvas.paused:
            self._soon.start()
            return
        self._levels = self._levels_of(mask)
        colours = defaultdict(lambda: (0.0, 0.0, 0.0, 0.0), COLOURS)
        self.layer = Labels(
            self._levels,
            name="Mask",
            multiscale=True,
            opacity=0 if self.hidden else self._opacity,
            colormap=DirectLabelColormap(color_dict=colours),
            **(app.placement.layer_options(mask.step) if app.editor else {}),
        )
        save_layer_as(
            self.layer, lambda: mask_as_labels(self._mask_or_empty(), app.placement, "Mask")
        )
        drop_painting_overlays(self.layer)
        self._layers.add(self.layer, mask.step)


class _Level:
    """A lazy array over `grid`."""

    dtype = np.dtype(np.uint8)
    ndim = 2

    def __init__(self, grid: Grid, render: Callable[[Grid], Pixels]) -> None:
        self.grid, self._render = grid, render
        self.shape, self.size = grid.shape, grid.rows * grid.columns

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return self._render(self.grid)

    def __getitem__(self, key: Any) -> Pixels:
        keys = (*(key if isinstance(key, tuple) else (key,)), slice(None), slice(None))[:2]
        rows, columns = (np.arange(n)[k] for n, k in zip(self.shape, keys, strict=True))
        if not rows.size or not columns.size:
            return np.zeros(rows.shape + columns.shape, np.uint8)
        top, left = rows.min(), columns.min()
        window = slice(top, rows.max() + 1), slice(left, columns.max() + 1)
        pixels = self._render(self.grid.cropped(window))
        if pixels.shape == rows.shape + columns.shape:
            return pixels
        return pixels.take(columns - left, 1).take(rows - top, 0)
