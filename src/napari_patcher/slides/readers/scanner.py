"""The reader of scanners' own formats, through OpenSlide."""

from functools import partial
from pathlib import Path

import numpy as np
import openslide

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Pixels
from napari_patcher.slides.base import Slide
from napari_patcher.slides.chunks import MEGABYTE, ChunkCache, mosaic
from napari_patcher.slides.limits import MOST_PIXELS_WITHOUT_PYRAMID, check_size
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.readers import Reader
from napari_patcher.slides.scale import from_pixel_size

_CHUNK_PX = 256
_CACHE_BYTES = 64 * MEGABYTE


class ScannerSlide(Slide):
    """NDPI, MRXS, DICOM, SCN and whatever else OpenSlide reads."""

    def __init__(self, path: Path) -> None:
        file = _open_handle(path)
        self._file: openslide.OpenSlide | None = file
        sizes, properties = file.level_dimensions, dict(file.properties)
        self._downsamples = file.level_downsamples
        check_size(path, *sizes[-1], MOST_PIXELS_WITHOUT_PYRAMID, "a slide without a pyramid")
        across, down = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        super().__init__(path, slide_name(path), sizes, from_pixel_size(path, across, down))
        left, top = (int(properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
        width = int(properties.get("openslide.bounds-width", self.width))
        height = int(properties.get("openslide.bounds-height", self.height))
        self.origin, self.scanned = (left, top), Box(left, top, left + width, top + height)
        if "openslide.icc-size" in properties:
            self.icc_profile = file.read_region((0, 0), 0, (1, 1)).info.get("icc_profile")
        self._cache = ChunkCache(_CACHE_BYTES)

    def close(self) -> None:
        super().close()
        self._cache.clear()
        self._file = None  # the last reference closes it; closing it under a read would crash

    def _read_stored(self, stored: int, x: int, y: int, width: int, height: int) -> Pixels:
        chunk = partial(self._cache.get, self._decode, stored)
        return mosaic(chunk, (_CHUNK_PX, _CHUNK_PX), x, y, width, height)

    def _decode(self, stored: int, row: int, column: int) -> Pixels:
        x, y, size = column * _CHUNK_PX, row * _CHUNK_PX, (_CHUNK_PX, _CHUNK_PX)
        corner = round(x * self._downsamples[stored]), round(y * self._downsamples[stored])
        # After one error a handle fails for good, even on sound tiles: hence a second try.
        for _ in range(2):
            if (file := self._file) is None:
                raise FileError(self.path, "has been closed")
            try:
                rgba = np.asarray(file.read_region(corner, stored, size))
                return rgba[..., :3].copy() if rgba[..., 3].min() == 255 else rgba
            except openslide.OpenSlideError:
                self._file = self._file and _open_handle(self.path)
        self._record_damage(stored, x, y, *size)
        return np.zeros((*size, 4), np.uint8)


READER = Reader(ScannerSlide)


def _open_handle(path: Path) -> openslide.OpenSlide:
    try:
        return openslide.OpenSlide(path)
    except openslide.OpenSlideUnsupportedFormatError as error:
        cause = "is not a slide or image in a known format, or some of its files are missing"
        raise FileError(path, cause) from error
    except openslide.OpenSlideError as error:
        cause = f"is damaged, or is not a single brightfield image (OpenSlide says: {error})"
        if "compression is not supported" in str(error):
            cause = f"its {error}; export it as OME-TIFF, for instance from QuPath"
        raise FileError(path, cause) from error
