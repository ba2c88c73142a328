"""The menu that takes napari's layers in, and hands ours out as ordinary ones."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QMenu

from napari_patcher.errors import PatcherError
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.opening import Opener
from napari_patcher.gui.steps.mask.actions import MaskActions
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.editable_mask import EditableMask
from napari_patcher.gui.view.placement import Placement
from napari_patcher.gui.view.plain_layers import MOST_PIXELS, patches_as_shapes, tops_as_vectors
from napari_patcher.masks.arrays import mask_from_array


class LayerMenu:
    def __init__(self, panel: Panel, display: Display, opener: Opener, masks: MaskActions) -> None:
        self._panel, self._app, self._display = panel, panel.app, display
        self._opener, self._masks = opener, masks
        self.editable = EditableMask(panel.app, display.viewer.layers)

    def fill(self, menu: QMenu) -> None:
        app, item = self._app, partial(self._panel.item, menu)
        others = [
            layer for layer in self._display.viewer.layers if layer not in self._display.layers
        ]
        for layer in others:
            if isinstance(layer, Image) and layer is not app.image_layer:
                item(f"Use “{layer.name}” as the slide", partial(self._opener.open_layer, layer))
            elif isinstance(layer, Labels) and layer is not self.editable.layer:
                use = partial(self._use_labels, layer)
                item(f"Use “{layer.name}” as the mask", use, enabled=app.editor)
        menu.addSeparator()
        item("Edit the mask as a Labels layer", self.editable.show, enabled=app.has_mask)
        item("Copy the patches to a Shapes layer", self._copy_patches, enabled=app.entries)

    def _use_labels(self, layer: Any) -> None:
        app, slide, name = self._app, self._app.slide, layer.name
        if layer.ndim != 2:
            raise PatcherError(f"The layer {name} has {layer.ndim} dimensions; a mask has two.")
        levels = list(layer.data) if layer.multiscale else [layer.data]
        box = app.placement.box_of(Placement.of_layer(layer), levels[0].shape)
        if not box.meets(slide.box):
            raise PatcherError(f"The layer {name} does not lie on the slide.")
        data = next((level for level in levels if level.size <= 4 * MOST_PIXELS), levels[-1])
        self._masks.take(
            name, lambda classes, _: mask_from_array(np.asarray(data), slide, classes, box, name)
        )

    def _copy_patches(self) -> None:
        app, result = self._app, self._app.state.chosen
        assert result is not None
        name = f"Patches of {app.state.title(result)}"
        for data in (
            patches_as_shapes(result, app.placement, app.slide.mpp, name),
            tops_as_vectors(result, app.placement, f"{name}, top sides"),
        ):
            self._display.viewer.layers.append(Layer.create(*data))
