"""Converting an alignment to and from the records of `alignment_format`, field by field."""

from collections.abc import Sequence

import numpy as np

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid
from napari_patcher.stains.alignment_format import (
    FORMAT,
    VERSION,
    AlignmentRecord,
    BoxRecord,
    GridRecord,
    Header,
    PairRecord,
    VerdictRecord,
    decode_array,
    encode_array,
)
from napari_patcher.stains.pairs import Hint, Pair, Verdict
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.similarity import SimilarityTransform

_VERDICT_RECORDS: dict[Verdict, VerdictRecord] = {
    Verdict.GOOD: "good",
    Verdict.LIKELY: "likely",
    Verdict.POOR: "poor",
}
_VERDICTS = {record: verdict for verdict, record in _VERDICT_RECORDS.items()}


def to_bytes(
    pairs: Sequence[Pair],
    fixed_alone: Sequence[Box],
    moving_alone: Sequence[Box],
    hints: Sequence[Hint],
) -> bytes:
    """Return an alignment's parts as JSON."""
    record = AlignmentRecord(
        format=FORMAT,
        version=VERSION,
        pairs=[_pair_record(pair) for pair in pairs],
        fixed_alone=[_box_record(box) for box in fixed_alone],
        moving_alone=[_box_record(box) for box in moving_alone],
        hints=list(hints),
    )
    return record.model_dump_json(exclude_defaults=True).encode()


def from_bytes(
    content: bytes,
) -> tuple[tuple[Pair, ...], tuple[Box, ...], tuple[Box, ...], tuple[Hint, ...]]:
    """Return the parts that `to_bytes` was given, in the same order."""
    try:
        header = Header.model_validate_json(content)
        if header.format != FORMAT:
            raise PatcherError("This is not an alignment.")
        if header.version > VERSION:
            raise PatcherError("This alignment was saved by a newer version of napari-patcher.")
        record = AlignmentRecord.model_validate_json(content)
        pairs = tuple(_pair(pair) for pair in record.pairs)
    except (ValueError, OSError) as error:
        raise PatcherError("This alignment is damaged.") from error
    return pairs, _boxes(record.fixed_alone), _boxes(record.moving_alone), tuple(record.hints)


def _pair_record(pair: Pair) -> PairRecord:
    transform, agreement = pair.transform, pair.band_agreement
    return PairRecord(
        matrix=transform.similarity.matrix.tolist(),
        shift=transform.similarity.shift.tolist(),
        offsets_grid=_grid_record(transform.grid),
        offsets=encode_array(np.moveaxis(transform.displacements, 2, 0) / transform.grid.step),
        verdict=_VERDICT_RECORDS[pair.verdict],
        unsure=pair.unsure,
        radius=pair.radius,
        grid=_grid_record(pair.grid),
        tissue=encode_array(pair.tissue),
        shared=encode_array(pair.shared),
        correlation=encode_array(pair.correlation),
        by_band=pair.by_band,
        band_agreement=None if agreement is None else encode_array(agreement),
        stretches=[stretch.round(1).tolist() for stretch in pair.stretches],
    )


def _pair(record: PairRecord) -> Pair:
    similarity = SimilarityTransform(matrix=np.array(record.matrix), shift=np.array(record.shift))
    nodes, blocks = _grid(record.offsets_grid), _grid(record.grid)
    displacements = np.dstack(list(decode_array(record.offsets, 2, *nodes.shape))) * nodes.step
    agreement = record.band_agreement
    pair = Pair(
        transform=DeformableTransform(similarity, nodes, displacements),
        verdict=_VERDICTS[record.verdict],
        unsure=record.unsure,
        radius=record.radius,
        grid=blocks,
        tissue=decode_array(record.tissue, *blocks.shape),
        shared=decode_array(record.shared, *blocks.shape),
        correlation=decode_array(record.correlation, *blocks.shape),
        by_band=record.by_band,
        band_agreement=decode_array(agreement, *blocks.shape) if agreement else None,
        stretches=tuple(np.array(stretch) for stretch in record.stretches),
    )
    if not pair.scale or pair.shared.min() < 0:
        raise ValueError("no registration gives these values")
    return pair


def _grid_record(grid: Grid) -> GridRecord:
    return grid.x, grid.y, grid.columns, grid.rows, grid.step


def _grid(record: GridRecord) -> Grid:
    x, y, columns, rows, step = record
    return Grid(x=x, y=y, columns=columns, rows=rows, step=step)


def _box_record(box: Box) -> BoxRecord:
    return box.left, box.top, box.right, box.bottom


def _boxes(records: Sequence[BoxRecord]) -> tuple[Box, ...]:
    return tuple(Box(left=x0, top=y0, right=x1, bottom=y1) for x0, y0, x1, y1 in records)
