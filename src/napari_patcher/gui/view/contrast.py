"""Brightness and contrast of the slide's layer. They are for the view only."""

from functools import partial

import numpy as np

from napari_patcher.geometry import Box, Grid
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.layers import Layers
from napari_patcher.slides.base import Slide

DARKEST_SHOWN = 2.2
"""The grey level that becomes black, for each step of the contrast."""


class ContrastPanel(Panel):
    def __init__(self, app: AppState, layers: Layers) -> None:
        super().__init__(app)
        self._layers = layers
        self.brightness = self.slider("Brightness", "Of the tissue; glass stays white", -50, 50)
        self.contrast = self.slider("Contrast", "Deepens a pale stain", 0, 100)
        for slider in self.brightness, self.contrast:
            slider.valueChanged.connect(self._apply)
        self.row(
            self.button("Automatic", "Suit the contrast to the tissue in view", self._suit),
            self.button("Reset", "Show the slide's own colours", self._reset),
        )
        self.setMinimumWidth(260)
        self.finder = LatestTask(self)
        self.finder.ready.connect(self.contrast.setValue)
        app.opened.connect(self._on_opened)

    def _apply(self) -> None:
        if layer := self._layers.slide:
            low, high = layer.contrast_limits_range
            black = low + (high - low) * self.contrast.value() * DARKEST_SHOWN / 255
            layer.contrast_limits, layer.gamma = (black, high), 2 ** (-self.brightness.value() / 50)

    def _suit(self) -> None:
        self.finder.ask(partial(_contrast_for, self.app.slide, self._layers.canvas.slide_in_view))

    def _reset(self) -> None:
        self.finder.forget()
        self.brightness.setValue(0)
        self.contrast.setValue(0)

    def _on_opened(self) -> None:
        self.finder.forget()
        for slider in self.brightness, self.contrast:
            slider.blockSignals(True)  # the layer of another reader keeps the look that it has
            slider.setValue(0)
            slider.blockSignals(False)


def _contrast_for(slide: Slide, box: Box) -> int:
    darkest = slide.read_grid(Grid.over(box, max(1, box.width / 300, box.height / 300))).min(2)
    tissue = darkest[darkest < min(slide.glass) - 12]
    # A chromogen may go black; the counterstain is what has to be seen.
    level = np.percentile(tissue, 15) if tissue.size else 255
    return round((255 - 1.8 * (255 - level)) / DARKEST_SHOWN)
