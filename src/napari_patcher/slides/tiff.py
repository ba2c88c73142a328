"""TIFF in all its forms, SVS and OME-TIFF, decoded a tile or a strip at a time."""

import logging
import math
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
from tifffile import TIFF, TiffFile

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.slides.base import Slide
from napari_patcher.slides.chunks import MEGABYTE, ChunkCache, mosaic
from napari_patcher.slides.colours import spare_bits
from napari_patcher.slides.limits import (
    MOST_PIXELS_AT_ONCE,
    MOST_PIXELS_WITHOUT_PYRAMID,
    check_size,
)
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.tiff_chunks import TiffLevel
from napari_patcher.slides.tiff_layout import find_levels, find_mpp

_TILE_CACHE_BYTES, _STRIP_CACHE_BYTES = 96 * MEGABYTE, 128 * MEGABYTE
_DECODING_ERRORS = (RuntimeError, ValueError, IndexError)
"""Every codec's own error is a RuntimeError."""
_STITCHED = {"ndpi", "scn", "bif", "philips"}

# What tifffile would print about a broken file is said in plain words by the error instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path) -> "TiffSlide | None":
    """Open a TIFF, or return None if it is a scanner's whose tiles OpenSlide must put together."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TiffFile(path))
        if not file.pages:
            raise FileError(path, "is cut short: it holds no image")
        first = file.pages.first
        if first.flags & _STITCHED or first.software.startswith("MedScan"):
            return None
        slide = TiffSlide(path, file)
        on_failure.pop_all()
        return slide


class TiffSlide(Slide):
    def __init__(self, path: Path, file: TiffFile) -> None:
        self._file = file
        file.filehandle.set_lock(True)
        self._stored = [TiffLevel(planes) for planes in find_levels(path, file)]
        for level in self._stored:
            _check_readable(path, level, file.filehandle.size)
        sizes, full = [level.size for level in self._stored], self._stored[0]
        check_size(path, *sizes[-1], MOST_PIXELS_WITHOUT_PYRAMID, "a slide without a pyramid")
        super().__init__(path, slide_name(path), sizes, find_mpp(path, file))
        self.has_icc_profile = "InterColorProfile" in full.page.tags
        self.in_strips = not full.page.is_tiled
        self._cache = ChunkCache(self._cache_bytes())
        self._spare_bits = spare_bits(self._peak()) if full.page.dtype == np.uint16 else 0

    def close(self) -> None:
        super().close()
        self._cache.clear()
        with self._file.filehandle.lock:
            self._file.close()

    def _cache_bytes(self) -> int:
        """Huge strips must still fit, or each read would decode them again."""
        needed = sum(
            4 * level.shape[1] * min(2 * level.shape[0], level.size[1]) for level in self._stored
        )
        return max(needed, _STRIP_CACHE_BYTES if self.in_strips else _TILE_CACHE_BYTES)

    def _read_stored(self, stored: int, x: int, y: int, width: int, height: int) -> Pixels:
        chunk = partial(self._cache.get, self._decode, stored)
        return mosaic(chunk, self._stored[stored].shape, x, y, width, height)

    def _decode(self, stored: int, row: int, column: int) -> Pixels:
        level = self._stored[stored]
        rows, columns = level.shape
        x, y = column * columns, row * rows
        width, height = min(columns, level.size[0] - x), min(rows, level.size[1] - y)
        try:
            samples = level.samples(row, column)
            if samples is not None:
                if samples.shape[0] < height or samples.shape[1] < width:
                    raise ValueError("the chunk is too small")
                return level.to_pixels(samples, self._spare_bits)
        except _DECODING_ERRORS:
            self._note_damage(stored, x, y, width, height)
        return np.zeros((height, width, 4), np.uint8)

    def _peak(self) -> int:
        """Return the highest colour value in chunks from all over the smallest level."""
        level, peak = self._stored[-1], 0
        counts = (math.ceil(a / b) for a, b in zip(level.size[::-1], level.shape, strict=True))
        rows, columns = (np.unique(np.linspace(0, count - 1, 7, dtype=int)) for count in counts)
        for row in rows.tolist():
            for column in columns.tolist():
                with suppress(*_DECODING_ERRORS):
                    if (samples := level.samples(row, column)) is not None:
                        peak = max(
                            peak, int(samples[..., : 3 if samples.shape[2] > 2 else 1].max())
                        )
                if spare_bits(peak) == 8:
                    return peak
        return peak or 2**16 - 1


def _check_readable(path: Path, level: TiffLevel, file_size: int) -> None:
    check_size(path, *level.shape[::-1], MOST_PIXELS_AT_ONCE, "one compressed strip or tile")
    if not level.is_complete(file_size):
        raise FileError(path, "is cut short: part of its image is missing; copy it again")
    if level.page.compression not in TIFF.DECOMPRESSORS:
        kind = getattr(level.page.compression, "name", level.page.compression)
        raise FileError(path, f"its compression ({kind}) is not supported")
