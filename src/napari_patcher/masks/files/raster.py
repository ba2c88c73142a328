"""An opened image file, as each reader of label images returns it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid
from napari_patcher.masks.model import Mask

MOST_BYTES_AT_ONCE = 2_000_000_000
"""For what can only be decoded whole: a PNG, a JPEG, or a TIFF's strip or row of tiles."""
MOST_CLASSES = 32
BAND_PIXELS = 2**22
TRANSPARENT = -1
ORIENTATION_TAG = 274
"""The same tag in EXIF and in TIFF."""
TRANSPOSED = (5, 6, 7, 8)
"""The orientations that swap rows and columns."""


@dataclass(frozen=True)
class Raster:
    """An image the way up that viewers show it. Nothing is decoded until `bands` is read."""

    width: int
    height: int
    bands: Iterator[NDArray[Any]]
    """Whole rows, from the top."""
    in_colour: bool
    palette: NDArray[np.int32] | None
    """The packed colour of each index."""
    is_mask: bool | None
    """What the header says; None where only the colours can tell a mask from a slide."""


def pack(colours: NDArray[Any]) -> NDArray[np.int32]:
    """Return 8-bit RGB or RGBA colours as one number each."""
    packed = colours[..., 0].astype(np.int32) << 16
    packed |= colours[..., 1].astype(np.int32) << 8
    packed |= colours[..., 2]
    if colours.shape[-1] > 3:
        packed[colours[..., 3] < 128] = TRANSPARENT
    return packed


def bands_of(pixels: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the rows of `pixels`, a band at a time."""
    rows = max(1, BAND_PIXELS // pixels.shape[1])
    return (pixels[top : top + rows] for top in range(0, len(pixels), rows))


def whole_grid(mask: Mask) -> Grid:
    """Return the grid of a mask's label image.

    Stretching its rounded size over the slide moves no pixel's centre out of its mask pixel.
    """
    columns, rows = (max(1, round(side / mask.step)) for side in (mask.width, mask.height))
    return Grid(0, 0, columns, rows, mask.step)


def check_size(path: Path, byte_count: int) -> None:
    """Raise if so many bytes are too many to hold at once."""
    if byte_count > MOST_BYTES_AT_ONCE:
        cause = f"needs {byte_count / 1e9:,.1f} GB at once, over {MOST_BYTES_AT_ONCE / 1e9:g} GB"
        raise FileError(path, f"{cause}; use a smaller scale, a tiled TIFF or GeoJSON")
