"""Our layers in napari's list: the slide's, and what all of them have in common.

Layers are views. Whatever napari's own tools do to one, the work is untouched and the view is
put right. Adding or removing a layer holds the Qt thread, so one slide's pass on to the next.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from napari.layers import Image, Layer
from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.napari_private import choose_finer_levels, draw_levels_from, without_slicing
from napari_patcher.gui.reader import SLIDE_LOOKS, SLIDE_PATH, image_options
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.tiles import Tiles
from napari_patcher.gui.view.viewport import Viewport

LEAST_SHARPNESS = 0.75
"""The slide has at least so many pixels for each of a high-resolution screen's, a side."""


class Layers(QObject):
    blank_added = Signal()
    _loaded = Signal()

    def __init__(self, canvas: Canvas, app: AppState) -> None:
        super().__init__(app)
        self.canvas, self._app, self._list = canvas, app, canvas.viewer.layers
        self._steps: dict[Layer, float] = {}
        self._tiles: Tiles | None = None
        self._repair = QTimer(self, singleShot=True, interval=0, timeout=self._put_back)
        self._list.events.removing.connect(self._on_removing)
        self._list.events.inserted.connect(self._on_inserted)
        app.opened.connect(self._show_slide)
        app.rescaled.connect(self._rescale)
        app.recoloured.connect(self._recolour)

    def __contains__(self, layer: Layer) -> bool:
        return layer in self._steps

    @property
    def settled(self) -> bool:
        """Whether the slide has been drawn as sharp as it can be."""
        return self.canvas.widget.updatesEnabled() and (self._tiles is None or self._tiles.settled)

    @property
    def slide(self) -> Image | None:
        """The layer that shows the slide: ours, or another reader's."""
        ours = (layer for layer in self._steps if isinstance(layer, Image))
        return next(ours, self._app.image_layer)

    def warm_up(self) -> None:
        """Load what napari needs for its first layers, and add a blank one for the first slide."""
        self._loaded.connect(self._add_blank)
        self._app.tasks.after_all(_load_libraries)
        self._app.tasks.after_all(self._loaded.emit)

    def add(self, layer: Layer, step: float = 1) -> None:
        """Show a layer whose pixels are `step` slide pixels wide."""
        layer.locked, layer.editable = True, False
        self._steps[layer] = step
        self._list.append(layer)
        self.canvas.pause(new_layer=True)

    def refill(self, layer: Layer, levels: Sequence[Any], step: float = 1) -> None:
        """Have a multiscale layer show the open slide's `levels`."""
        self._steps[layer] = step
        layer.data, layer.editable = levels, False

    def remove(self, layer: Layer) -> None:
        del self._steps[layer]
        if layer in self._list:
            layer.locked = False
            self._list.remove(layer)

    def expect(self, view: Viewport) -> None:
        """Have the slide read ahead for the view that is likely to come after the present one."""
        if self._tiles:
            step = min(view.box.width / view.width, view.box.height / view.height)
            self._tiles.expect(view.box, step / self._sharpness())

    def adopt_slide(self) -> None:
        """Take over a slide that napari opened through our reader."""
        for layer in reversed(list(self._list)):
            if layer not in self._steps and SLIDE_PATH in layer.metadata:
                self._list.remove(layer)
                self._app.open_asked.emit([layer.metadata[SLIDE_PATH]])
                return

    def close(self) -> None:
        self._list.events.inserted.disconnect(self._on_inserted)
        self._list.events.removing.disconnect(self._on_removing)
        self._repair.stop()

    def _show_slide(self) -> None:
        app, theirs, before = self._app, self._app.image_layer, self._tiles
        ours = next((layer for layer in self._steps if isinstance(layer, Image)), None)
        tiles = self._tiles = self._new_tiles() if app.editor and theirs is None else None
        if ours and tiles:
            _draw_from(tiles, ours)
            self.refill(ours, tiles.levels)
            options = image_options(app.slide) | {"gamma": 1, "opacity": 1, "visible": True}
            for name in "name", "contrast_limits", "gamma", "opacity", "visible":
                _set(ours, name, options[name])
        else:
            for layer in reversed(list(self._steps)):
                self.remove(layer)
            if theirs is not None:
                for event in theirs.events.scale, theirs.events.translate:
                    event.connect(self._on_moved)
            elif tiles:
                self.add(self._new_slide_layer(tiles))
        if before:
            app.tasks.after_all(before.close())
        if app.editor:
            self._rescale()
            self.canvas.pause()

    def _add_blank(self) -> None:
        if self.canvas.window.isVisible() and self._app.idle and not self._list:
            levels = [np.zeros((side, side, 3), np.uint8) for side in (2, 1)]
            layer = Image(levels, name="No slide", opacity=0, **SLIDE_LOOKS)
            choose_finer_levels(layer, self._sharpness)
            self.add(layer)
            self.blank_added.emit()

    def _new_tiles(self) -> Tiles:
        tiles = Tiles(self._app.slide, self._app.icc, self)
        tiles.improved.connect(self._redraw_slide)
        tiles.failed.connect(self._app.complain)
        self.canvas.photographing.connect(tiles.finish)
        return tiles

    def _new_slide_layer(self, tiles: Tiles) -> Image:
        # A visible layer would read its smallest level as it is made.
        layer = Image(tiles.levels, visible=False, **image_options(self._app.slide))
        _draw_from(tiles, layer)
        layer.visible = True
        choose_finer_levels(layer, self._sharpness)
        return layer

    def _sharpness(self) -> float:
        return max(1, LEAST_SHARPNESS * self.canvas.widget.devicePixelRatioF())

    def _redraw_slide(self) -> None:
        if (layer := self.slide) is not None:
            layer.refresh(highlight=False, extent=False)

    def _recolour(self) -> None:
        if self._tiles:
            self._tiles.forget()
            self._redraw_slide()

    def _rescale(self) -> None:
        for layer in self._steps:
            self.place(layer)
        self.canvas.look_at_slide()

    def place(self, layer: Layer) -> None:
        """Lay one of our layers on the slide, at its present scale."""
        with without_slicing(layer):
            for name, value in self._app.placement.layer_options(self._steps[layer]).items():
                _set(layer, name, value)

    def _on_moved(self, event: Any) -> None:
        if event.source is self._app.image_layer:
            self._app.rescaled.emit()

    def _on_inserted(self, event: Any) -> None:
        if SLIDE_PATH in event.value.metadata:
            self._repair.start()

    def _on_removing(self, event: Any) -> None:
        # napari flushes the layer's OpenGL commands, which can crash without a current context.
        self.canvas.widget.makeCurrent()
        if self._list[event.index] in (*self._steps, self._app.image_layer):
            self._repair.start()

    def _put_back(self) -> None:
        if self._app.image_layer not in (None, *self._list):
            with self._app.reporting():
                self._app.close_slide()
        for index, layer in enumerate(self._steps):
            if layer not in self._list:
                self._list.insert(index, layer)
        self.adopt_slide()


def _load_libraries() -> None:
    for module in ("scipy.ndimage", "pandas", "dask.array", "bermuda"):
        import_module(module)
    import_module("pint").get_application_registry().Unit("um")


def _draw_from(tiles: Tiles, layer: Image) -> None:
    draw_levels_from(layer, tiles.levels, tiles.picture, lambda: tiles.smallest)


def _set(layer: Layer, name: str, value: object) -> None:
    """Change a layer only if need be: napari redraws it for each value that is set."""
    if not np.array_equal(getattr(layer, name), value):  # type: ignore[arg-type]
        setattr(layer, name, value)
