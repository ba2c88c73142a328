"""The simple way to a mask: colour thresholds on sliders, with a live preview."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from magicgui.widgets import Container, Slider

from napari_patcher.geometry import Pixels
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Panel
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.display import Display
from napari_patcher.masks.model import Mask
from napari_patcher.progress import Progress, each
from napari_patcher.segmentation.thresholds import Thresholds, apply_thresholds, suggest_thresholds

SLIDERS = {
    "tissue": ("Tissue", "Tissue is darker than this; the rest is glass"),
    "epithelium": (
        "Epithelium",
        "Epithelium is darker than this; the rest of the tissue is stroma",
    ),
    "smoothing": ("Smoothing", "How much the colours are blurred first"),
}


class ThresholdsPanel(Panel):
    def __init__(self, app: AppState, display: Display, close: Callable[[], object]) -> None:
        super().__init__(app)
        self._display = display
        self._pixels: dict[int, Pixels] = {}
        self._mask: Mask | None = None
        self._preview = LatestTask(self)
        self._preview.ready.connect(display.mask.preview)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.heading("Colour thresholds")
        self.note("The mask follows the sliders. What you painted stays as it is.")
        self.form = Container(
            widgets=[
                Slider(name=name, label=label, tooltip=tip, min=0, max=100)
                for name, (label, tip) in SLIDERS.items()
            ]
        )
        self.form.changed.connect(self._update)
        self.column.addWidget(self.form.native)
        self.row(
            self.button(
                "Use this mask", "Keep it", self._apply, when=lambda: self._pixels, main=True
            ),
            self.button("Cancel", "Go back to the mask as it was", close),
        )

    def begin(self) -> None:
        slide, mask = self.app.slide, self.app.mask
        self._mask = mask

        def read(progress: Progress) -> tuple[dict[int, Pixels], Thresholds]:
            pieces = each(mask.included, progress, "Reading the tissue")
            pixels = {piece.number: slide.read_grid(piece.grid, share) for piece, share in pieces}
            largest = max(pixels.values(), key=np.size, default=None)
            return pixels, Thresholds() if largest is None else suggest_thresholds(largest)

        def done(outcome: tuple[dict[int, Pixels], Thresholds]) -> None:
            if self._mask is mask:
                self._pixels = outcome[0]
                self.form.update({name: round(value) for name, value in asdict(outcome[1]).items()})
                self._update()

        self.app.tasks.run("Reading the tissue", read, done)

    def end(self) -> None:
        self._pixels, self._mask = {}, None
        self._preview.forget()
        self._display.mask.preview(None)

    def _thresholded(self) -> Callable[[], Mask]:
        mask, pixels, thresholds = self.app.mask, self._pixels, Thresholds(**self.form.asdict())
        return lambda: mask.with_labels(
            {number: apply_thresholds(rgb, thresholds) for number, rgb in pixels.items()}
        )

    def _update(self) -> None:
        if self._pixels:
            self._preview.ask(self._thresholded())

    def _apply(self) -> None:
        app, before, compute = self.app, self.app.mask, self._thresholded()

        segmenter = app.workspace.segmenter

        def step(progress: Progress) -> Mask:
            return segmenter().rate_all(compute(), progress)

        def done(mask: Mask) -> None:
            if app.mask is before:
                app.set_mask("Colour thresholds", mask)

        app.tasks.run("Applying the thresholds", step, done)
