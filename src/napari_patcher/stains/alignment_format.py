"""The saved format of an alignment, version 1. It imports none of the classes that it stores.

Every field name and value here is in users' files. To change one, raise `VERSION`, and go on
reading the older versions.
"""

import bz2
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

FORMAT, VERSION = "napari-patcher alignment", 1
ARRAY_PRECISION = 1 / 64
"""What the values of an array are rounded to."""

_Count = Annotated[int, Field(gt=0)]
_Length = Annotated[float, Field(gt=0)]
_Point = tuple[float, float]

GridRecord = tuple[float, float, _Count, _Count, _Length]
"""x, y, columns, rows and step."""
BoxRecord = tuple[float, float, float, float]
"""Left, top, right and bottom."""
VerdictRecord = Literal["good", "likely", "poor"]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class Header(_Record):
    """The fields that every version has."""

    format: str
    version: int


class PairRecord(_Record):
    """One pair of pieces. A fixed point `p` goes to `(p + offset) @ matrix + shift`."""

    matrix: tuple[_Point, _Point]
    shift: _Point
    offsets_grid: GridRecord
    offsets: bytes
    """An array of the shape (2, rows, columns), x before y, in steps of `offsets_grid`."""
    verdict: VerdictRecord
    unsure: bool
    radius: _Length
    grid: GridRecord
    tissue: bytes
    shared: bytes
    correlation: bytes
    """Three arrays on `grid`."""
    by_band: bool = False
    band_agreement: bytes | None = None
    """Another array on `grid`."""
    stretches: list[Annotated[list[_Point], Field(min_length=2)]] = []


class AlignmentRecord(Header):
    """A whole file."""

    pairs: list[PairRecord]
    fixed_alone: list[BoxRecord]
    moving_alone: list[BoxRecord]
    hints: list[tuple[_Point, _Point]]


def encode_array(array: NDArray[Any]) -> bytes:
    """Return the array rounded, delta-encoded as little-endian int32, and compressed."""
    deltas = np.diff(np.rint(array.ravel() / ARRAY_PRECISION), prepend=0)
    return bz2.compress(deltas.astype("<i4").tobytes())


def decode_array(content: bytes, *shape: int) -> NDArray[Any]:
    """Return the array of `shape` that `encode_array` made `content` from."""
    deltas = np.frombuffer(bz2.decompress(content), "<i4")
    return deltas.cumsum().reshape(shape) * ARRAY_PRECISION
