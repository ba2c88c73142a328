"""A slide whose levels are arrays that another reader has opened, and may load lazily."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from skimage.util import img_as_ubyte

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Pixels
from napari_patcher.slides.base import Slide


class LevelsSlide(Slide):
    """RGB or RGBA levels, the largest first. They may be of NumPy, dask, Zarr or the like."""

    has_file = False

    def __init__(self, levels: Sequence[Any], mpp: float | None, name: str) -> None:
        if tuple(levels[0].shape[2:]) not in ((3,), (4,)):
            raise SettingError(f"{name} is not a colour image of rows and columns.")
        self._levels = list(levels)
        super().__init__(Path(name), name, [(a.shape[1], a.shape[0]) for a in levels], mpp)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the size and of samples of the pixels, so that saved work is found again."""
        digest = hashlib.sha256(f"{self.width} {self.height}".encode())
        last = self.levels[-1]
        for pixels in (
            self.read(len(self.levels) - 1, 0, 0, last.width, last.height),
            *self.samples(),
        ):
            digest.update(np.ascontiguousarray(pixels).data)
        return digest.hexdigest()[:32]

    def _read_stored(self, stored: int, x: int, y: int, width: int, height: int) -> Pixels:
        pixels = np.array(self._levels[stored][y : y + height, x : x + width])
        return img_as_ubyte(pixels.clip(0, 1) if pixels.dtype.kind == "f" else pixels)
