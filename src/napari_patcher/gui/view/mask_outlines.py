"""The epithelium's outline and the annotations, drawn over the slide."""

from collections.abc import Iterator
from functools import lru_cache

from qtpy.QtCore import QPointF
from qtpy.QtGui import QPainter

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import LABEL_COLOURS, annotation_colour
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.drawing import draw_tag
from napari_patcher.gui.view.mask_layer import MaskLayer
from napari_patcher.gui.view.outlines import Outlined, Outlines
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask

LEAST_TAGGED = 40
"""An annotation has its name on it if it spans this many pixels on the screen."""


class MaskOutlines:
    def __init__(self, canvas: Canvas, layer: MaskLayer, app: AppState) -> None:
        self._layer, self._app = layer, app
        self._labels, self._annotations = Outlines(), Outlines()
        canvas.painters.append(self._paint)
        layer.redrawn.connect(canvas.update)

    def _paint(self, painter: QPainter, viewport: Viewport) -> None:
        layer, mask = self._layer, self._layer.shown
        if mask is None or layer.hidden:
            return
        if layer.editing:
            self._labels.draw(painter, viewport, layer.version, lambda: self._of_labels(mask))
        key = mask.annotations, self._app.preferences.classes
        self._annotations.draw(painter, viewport, key, lambda: self._of_annotations(mask))
        for annotation in mask.annotations:
            for part in annotation.shape.geoms:
                if part.length / 4 * viewport.zoom > LEAST_TAGGED:
                    edge = viewport.on_screen(part.exterior.coords)
                    at = QPointF(*edge[edge[:, 1].argmin()].tolist()) - QPointF(20, 18)
                    draw_tag(painter, at, annotation.title, self._colour(annotation.name))

    def _of_labels(self, mask: Mask) -> Iterator[Outlined]:
        render = lru_cache(1)(mask.render)
        if not self._layer.filled:
            colour = LABEL_COLOURS[STROMA]
            yield Outlined(mask.box, lambda g: render(g) != GLASS, colour, mask.step, halo=False)
        colour = LABEL_COLOURS[EPITHELIUM]
        yield Outlined(mask.box, lambda grid: render(grid) == EPITHELIUM, colour, mask.step)

    def _of_annotations(self, mask: Mask) -> Iterator[Outlined]:
        for one in mask.annotations:
            left_out = one.name == LEFT_OUT
            yield Outlined(
                one.box, one.on, self._colour(one.name), 0.25, 200 * left_out, striped=left_out
            )

    def _colour(self, name: str) -> str:
        return annotation_colour(name, self._app.preferences.classes)
