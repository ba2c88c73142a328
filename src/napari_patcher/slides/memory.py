"""A slide whose pixels are all in memory."""

from functools import cached_property
from pathlib import Path

import numpy as np

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Pixels
from napari_patcher.slides.base import Slide
from napari_patcher.slides.identity import pixels_fingerprint
from napari_patcher.slides.scale import checked_mpp


class ArraySlide(Slide):
    """An 8-bit RGB or RGBA array as a slide. The array is neither copied nor changed."""

    has_file = False

    def __init__(self, pixels: Pixels, mpp: float | None = None, name: str = "image") -> None:
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)) or not pixels.size:
            found = f"{pixels.dtype} of the shape {pixels.shape}"
            raise SettingError(f"pixels must be uint8 of the shape (rows, columns, 3), not {found}")
        self.pixels = pixels
        super().__init__(Path(name), name, [(pixels.shape[1], pixels.shape[0])], checked_mpp(mpp))

    @cached_property
    def fingerprint(self) -> str:
        return pixels_fingerprint(self.pixels)

    @cached_property
    def former_fingerprints(self) -> tuple[str, ...]:
        return ()

    def _read_stored(self, stored: int, x: int, y: int, width: int, height: int) -> Pixels:
        return self.pixels[y : y + height, x : x + width].copy()
