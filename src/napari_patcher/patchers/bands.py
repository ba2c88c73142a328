"""The analysis that all patchers share: where the band runs, how thick it is, which way is up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_patcher.geometry import Box, Patch, Points
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.line import Line, Outside, follow
from napari_patcher.patchers.outline import trace_outline
from napari_patcher.patchers.rules import default_least_px
from napari_patcher.patchers.settings import check_positive
from napari_patcher.patchers.skeleton import Indices, find_paths
from napari_patcher.patchers.squares import Layer, dot, length_of, to_the_right
from napari_patcher.progress import Progress, each, part, silent

DOING = "Following the epithelium"


@dataclass(frozen=True)
class Bands:
    """The band in a mask's included pieces. It holds until the mask is edited."""

    slide: Box
    labels: list[Layer]
    solids: list[Layer]
    """1 in the epithelium and its small holes."""
    lines: list[Line]
    """In reading order: piece by piece, and each from the end of the one before."""

    @cached_property
    def centres(self) -> Points:
        """The stations of all the lines."""
        return np.concatenate([np.empty((0, 2)), *(line.centres for line in self.lines)])

    @cached_property
    def thickness(self) -> Points:
        return np.concatenate([np.empty(0), *(line.thickness for line in self.lines)])

    @cached_property
    def stations(self) -> KDTree:
        return KDTree(self.centres)

    @cached_property
    def _ranks(self) -> Indices:
        """The stations' places in reading order, in which the surface is on the left hand."""
        ranks, start = [], 0
        for line in self.lines:
            own = np.arange(start, start + len(line))
            ranks.append(own if _runs_rightwards(line) else own[::-1])
            start += len(line)
        return np.concatenate(ranks)

    def ranks(self, patches: Sequence[Patch]) -> list[tuple[int, float, float]]:
        """Return keys that sort patches along the band."""
        if not (patches and self.lines):
            return [(0, patch.x, patch.y) for patch in patches]
        nearest = self.stations.query([(patch.x, patch.y) for patch in patches])[1]
        ranks = self._ranks[nearest].tolist()
        return [(rank, patch.x, patch.y) for rank, patch in zip(ranks, patches, strict=True)]


def analyse(mask: Mask, mpp: float | None = None, progress: Progress = silent) -> Bands:
    """Follow the band in each included piece. Several runs on one mask can share the result."""
    if mpp is not None:
        check_positive("mpp", mpp)
    labels, solids, lines = labels_of(mask), [], []
    for layer, step in each(labels, progress, DOING):
        outline = trace_outline(layer, mask.box, default_least_px(mpp))
        if outline is None:
            continue
        step(0.2, DOING)
        outside = Outside(outline)
        paths = each(find_paths(outline), part(step, 0.6, 1), DOING)
        lines += _in_reading_order([follow(path, outline, outside) for path, _ in paths])
        solids.append(outline.solid)
    return Bands(mask.box, labels, solids, lines)


def labels_of(mask: Mask) -> list[Layer]:
    return [(piece.grid, np.ascontiguousarray(piece.labels)) for piece in mask.included]


def _runs_rightwards(line: Line) -> bool:
    return dot(np.diff(line.centres, axis=0), to_the_right(line.up[1:])).sum() >= 0


def _in_reading_order(lines: list[Line]) -> list[Line]:
    """Start with the largest line, and go on with whichever starts nearest to the last's end."""
    if not lines:
        return []
    ends = np.array(
        [line.centres[[0, -1] if _runs_rightwards(line) else [-1, 0]] for line in lines]
    )
    order = [int(np.argmax([line.area for line in lines]))]
    for _ in lines[1:]:
        ends[order[-1], 0] = np.inf
        order.append(int(np.argmin(length_of(ends[:, 0] - ends[order[-1], 1]))))
    return [lines[index] for index in order]
