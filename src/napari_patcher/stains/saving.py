"""An alignment as JSON. Arrays are rounded, and packed as the steps from value to value."""

import bz2
from collections.abc import Sequence
from dataclasses import astuple
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from pydantic import Field as Limits

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid
from napari_patcher.stains.field import Field, Pose
from napari_patcher.stains.pairs import Pair, Verdict

FORMAT, VERSION = "napari-patcher alignment", 1
UNIT = 1 / 64
"""What arrays are rounded to. Offsets are counted in steps of their grid."""

Point = tuple[float, float]
Hint = tuple[Point, Point]
"""A point on the fixed slide, and the same place on the moving one."""

_Count = Annotated[int, Limits(gt=0)]
_Length = Annotated[float, Limits(gt=0)]
_Grid = tuple[float, float, _Count, _Count, _Length]
_Box = tuple[float, float, float, float]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class _Heading(_Record):
    format: str
    version: int


class _Pair(_Record):
    matrix: tuple[Point, Point]
    shift: Point
    offsets_grid: _Grid
    offsets: bytes
    verdict: Verdict
    unsure: bool
    radius: _Length
    grid: _Grid
    tissue: bytes
    shared: bytes
    correlation: bytes


class _Alignment(_Heading):
    pairs: list[_Pair]
    fixed_alone: list[_Box]
    moving_alone: list[_Box]
    hints: list[Hint]


def write(
    pairs: Sequence[Pair], fixed: Sequence[Box], moving: Sequence[Box], hints: Sequence[Hint]
) -> bytes:
    record = _Alignment(
        format=FORMAT,
        version=VERSION,
        pairs=[_packed(pair) for pair in pairs],
        fixed_alone=[astuple(box) for box in fixed],
        moving_alone=[astuple(box) for box in moving],
        hints=list(hints),
    )
    return record.model_dump_json().encode()


def read(
    content: bytes,
) -> tuple[tuple[Pair, ...], tuple[Box, ...], tuple[Box, ...], tuple[Hint, ...]]:
    try:
        heading = _Heading.model_validate_json(content)
        if heading.format != FORMAT:
            raise PatcherError("This is not an alignment.")
        if heading.version > VERSION:
            raise PatcherError("This alignment was saved by a newer version of napari-patcher.")
        record = _Alignment.model_validate_json(content)
        pairs = tuple(_unpacked(pair) for pair in record.pairs)
    except (ValueError, OSError) as error:
        raise PatcherError("This alignment is damaged.") from error
    fixed = tuple(Box(*box) for box in record.fixed_alone)
    return pairs, fixed, tuple(Box(*box) for box in record.moving_alone), tuple(record.hints)


def _packed(pair: Pair) -> _Pair:
    field = pair.field
    return _Pair(
        matrix=field.pose.matrix.tolist(),
        shift=field.pose.shift.tolist(),
        offsets_grid=astuple(field.grid),
        offsets=_bytes(np.moveaxis(field.offsets, 2, 0) / field.grid.step),
        verdict=pair.verdict,
        unsure=pair.unsure,
        radius=pair.radius,
        grid=astuple(pair.grid),
        tissue=_bytes(pair.tissue),
        shared=_bytes(pair.shared),
        correlation=_bytes(pair.correlation),
    )


def _unpacked(record: _Pair) -> Pair:
    pose = Pose(np.array(record.matrix), np.array(record.shift))
    nodes, cells = Grid(*record.offsets_grid), Grid(*record.grid)
    field = Field(
        pose, nodes, np.dstack(list(_array(record.offsets, 2, *nodes.shape))) * nodes.step
    )
    layers = (record.tissue, record.shared, record.correlation)
    tissue, shared, correlation = (_array(layer, *cells.shape) for layer in layers)
    if not pose.scale or shared.min() < 0 or record.verdict is Verdict.NOT_MATCHING:
        raise ValueError("no aligner gives these values")
    return Pair(
        field, record.verdict, record.unsure, record.radius, cells, tissue, shared, correlation
    )


def _bytes(array: NDArray[Any]) -> bytes:
    steps = np.diff(np.rint(array.ravel() / UNIT), prepend=0)
    return bz2.compress(steps.astype("<i4").tobytes())


def _array(content: bytes, *shape: int) -> NDArray[Any]:
    steps = np.frombuffer(bz2.decompress(content), "<i4")
    return steps.cumsum().reshape(shape) * UNIT
