"""The reader of TIFF, OME-TIFF and SVS, which are decoded a tile or a strip at a time."""

import logging
import math
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
from tifffile import TIFF, TiffFile, TiffPageSeries

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.slides.base import Slide
from napari_patcher.slides.chunks import MEGABYTE, ChunkCache, mosaic
from napari_patcher.slides.limits import (
    MOST_PIXELS_AT_ONCE,
    MOST_PIXELS_WITHOUT_PYRAMID,
    check_size,
)
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.readers import Reader
from napari_patcher.slides.readers.colours import spare_bits
from napari_patcher.slides.readers.tiff_chunks import DECODING_ERRORS, TiffLevel
from napari_patcher.slides.readers.tiff_layout import find_images, find_levels, find_mpp
from napari_patcher.slides.scenes import join_scenes

_TILE_CACHE_BYTES, _STRIP_CACHE_BYTES = 64 * MEGABYTE, 128 * MEGABYTE
_STRIPS = ChunkCache(_STRIP_CACHE_BYTES)
"""For all open slides together: any read fills it, and the app opens a slide again to export it."""
_STITCHED = {"ndpi", "scn", "bif", "philips"}

# What tifffile would print about a broken file is said in plain words by the error instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path) -> Slide:
    """Open a TIFF with all its scenes; through OpenSlide if its tiles must be stitched."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TiffFile(path))
        if not file.pages:
            raise FileError(path, "is cut short: it holds no image")
        if not _is_stitched(file):
            slide = _open_scenes(path, file)
            on_failure.pop_all()
            return slide
    from napari_patcher.slides.readers.scanner import ScannerSlide

    return ScannerSlide(path)


def read_orientation(path: Path) -> int:
    """Return the Orientation tag of a photograph. Slide viewers and ImageJ obey none."""
    with TiffFile(path) as file:
        page = file.pages.first
        is_scan = page.is_tiled or page.flags & {"ome", "imagej", "svs"} or _is_stitched(file)
        return 1 if is_scan else int(page.tags.valueof("Orientation", 1))


READER = Reader(open_tiff, orientation=read_orientation)


def _is_stitched(file: TiffFile) -> bool:
    first = file.pages.first
    return bool(first.flags & _STITCHED) or first.software.startswith("MedScan")


def _open_scenes(path: Path, file: TiffFile) -> Slide:
    main, *rest = find_images(file)
    others = [
        ((s.keyframe.imagewidth, s.keyframe.imagelength), partial(TiffSlide, path, file, s))
        for s in rest
    ]
    return join_scenes(TiffSlide(path, file, main), others, scales_are_stated=file.is_ome)


class TiffSlide(Slide):
    """One image of a TIFF. Closing it closes the file."""

    def __init__(self, path: Path, file: TiffFile, series: TiffPageSeries) -> None:
        self._file = file
        file.filehandle.set_lock(True)
        self._stored = [TiffLevel(planes) for planes in find_levels(path, file, series)]
        for level in self._stored:
            _check_readable(path, level, file.filehandle.size)
        sizes, full = [level.size for level in self._stored], self._stored[0]
        check_size(path, *sizes[-1], MOST_PIXELS_WITHOUT_PYRAMID, "a slide without a pyramid")
        super().__init__(path, slide_name(path), sizes, find_mpp(path, file, series))
        self.icc_profile = full.page.iccprofile
        self.in_strips = not full.page.is_tiled
        self._cache = self._new_cache()
        self._spare_bits = spare_bits(self._peak()) if full.page.dtype == np.uint16 else 0

    def close(self) -> None:
        super().close()
        self._cache.clear()
        with self._file.filehandle.lock:
            self._file.close()

    def _new_cache(self) -> ChunkCache:
        """Return a cache in which even huge strips fit, or each read would decode them again."""
        needed = sum(
            4 * level.shape[1] * min(2 * level.shape[0], level.size[1]) for level in self._stored
        )
        if self.in_strips and needed <= _STRIP_CACHE_BYTES:
            return _STRIPS.share()
        return ChunkCache(max(needed, _TILE_CACHE_BYTES))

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
        except DECODING_ERRORS:
            self._record_damage(stored, x, y, width, height)
        return np.zeros((height, width, 4), np.uint8)

    def _peak(self) -> int:
        """Return the highest colour value in chunks from all over the smallest level."""
        level, peak = self._stored[-1], 0
        counts = (math.ceil(a / b) for a, b in zip(level.size[::-1], level.shape, strict=True))
        rows, columns = (np.unique(np.linspace(0, count - 1, 7, dtype=int)) for count in counts)
        for row in rows.tolist():
            for column in columns.tolist():
                with suppress(*DECODING_ERRORS):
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
    if not level.has_readable_chroma:
        raise FileError(path, "its colours are stored as subsampled YCbCr; save it as 8-bit RGB")
