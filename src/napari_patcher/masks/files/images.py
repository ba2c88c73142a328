"""A label image's values, decoded a band of rows at a time and held as runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.masks.files.formats import FORMATS, ImageFormat, image_format
from napari_patcher.masks.files.raster import Raster, bands_of, pack
from napari_patcher.masks.files.runs import Runs, runs_in
from napari_patcher.progress import Progress, silent

MOST_RUNS = 20_000_000
MOST_VALUES = 30_000
"""Even a JPEG of a mask has fewer colours than this, so a photograph is given up early."""
NOT_A_MASK = "looks like a photograph, not a mask: it has too many colours"


@dataclass(frozen=True, eq=False)
class LabelImage:
    """An image's values: numbers, palette indices, or colours packed as 0xRRGGBB."""

    runs: Runs
    in_colour: bool
    palette: NDArray[np.int32] | None
    """The packed colour of each index."""
    is_exact: bool = False
    """Whether the values are known to be labels, and so are neither smoothed nor a photograph."""


def read_image(path: Path, progress: Progress = silent) -> LabelImage:
    """Return an image's values."""
    with _opened(path) as source:
        return LabelImage(_runs(path, source, progress), source.in_colour, source.palette)


def array_as_image(name: Path, labels: NDArray[Any]) -> LabelImage:
    """Return the values of an array of labels."""
    source = Raster(labels.shape[1], labels.shape[0], bands_of(labels), False, None, True)
    return LabelImage(_runs(name, source, silent), False, None, is_exact=True)


def image_size(path: Path) -> tuple[int, int]:
    """Return an image's width and height, without decoding it."""
    with _opened(path) as source:
        return source.width, source.height


def is_mask_by_header(path: Path) -> bool | None:
    """Return whether an image is a mask and no slide, or None where only its colours can tell."""
    with _opened(path) as source:
        return source.is_mask


@contextmanager
def _opened(path: Path) -> Iterator[Raster]:
    if (row := image_format(path)) is None:
        names = ", ".join(row.name for row in FORMATS if isinstance(row, ImageFormat))
        raise FileError(path, f"does not have the ending of a label image ({names})")
    with reading(path, "a label image"), row.open(path) as source:
        yield source


def _runs(path: Path, source: Raster, progress: Progress) -> Runs:
    starts, values, top, count = [], [], 0, 0
    seen: set[int] = set()
    for band in source.bands:
        progress(top / source.height, "Reading the mask")
        band_starts, band_values = runs_in(_one_value(band))
        seen.update(np.unique(band_values).tolist())
        count += len(band_starts)
        if len(seen) > MOST_VALUES:
            raise FileError(path, NOT_A_MASK)
        if count > MOST_RUNS:
            raise FileError(
                path, f"is too speckled for a mask: over {MOST_RUNS:,} changes of value"
            )
        starts.append(band_starts + top * source.width)
        values.append(band_values)
        top += len(band)
    if top != source.height:
        raise FileError(path, "is damaged or cut short")
    return Runs(source.width, source.height, np.concatenate(starts), np.concatenate(values))


def _one_value(band: NDArray[Any]) -> NDArray[Any]:
    if band.ndim == 2:
        return band
    if band.shape[2] == 1:
        return band[..., 0]
    if band.dtype == np.uint16:
        band = band >> 8
    return pack(band[..., [0, 0, 0, 1]] if band.shape[2] == 2 else band)
