"""The analysis that all patchers share: where the band runs, how thick it is, which way is up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from napari_patcher.geometry import Box, Patch, Points
from napari_patcher.masks.model import EPITHELIUM, GLASS, Mask
from napari_patcher.patchers.band.centre_line import CentreLine, centre_line_of
from napari_patcher.patchers.band.edges import SurfacePrior
from napari_patcher.patchers.band.outline import trace_outline
from napari_patcher.patchers.band.skeleton import find_paths
from napari_patcher.patchers.rules import default_least_px
from napari_patcher.patchers.settings import check_positive
from napari_patcher.patchers.squares.sampling import PlacedArray
from napari_patcher.patchers.squares.vectors import Indices, dot, length_of, to_the_right
from napari_patcher.progress import Progress, each, part, silent

FOLLOWING = "Following the epithelium"


@dataclass(frozen=True)
class Bands:
    """The band's analysis for a mask's included pieces. It holds until the mask is edited."""

    slide: Box
    labels: list[PlacedArray]
    filled_epithelium: list[PlacedArray]
    """For each piece, 1 in the epithelium and its small holes."""
    lines: list[CentreLine]
    """In reading order: piece by piece, and each from the end of the one before."""

    @cached_property
    def centres(self) -> Points:
        """The stations of all the lines."""
        return np.concatenate([np.empty((0, 2)), *(line.centres for line in self.lines)])

    @cached_property
    def thickness(self) -> Points:
        return np.concatenate([np.empty(0), *(line.thickness for line in self.lines)])

    @cached_property
    def station_tree(self) -> KDTree:
        return KDTree(self.centres)

    @cached_property
    def station_order(self) -> Indices:
        """Each station's index in reading order, in which the surface is on the left hand."""
        order, start = [], 0
        for line in self.lines:
            own = np.arange(start, start + len(line))
            order.append(own if _runs_rightwards(line) else own[::-1])
            start += len(line)
        return np.concatenate(order)

    def sort_keys(self, patches: Sequence[Patch]) -> list[tuple[int, float, float]]:
        """Return keys that sort patches along the band."""
        if not (patches and self.lines):
            return [(0, patch.x, patch.y) for patch in patches]
        nearest = self.station_tree.query([(patch.x, patch.y) for patch in patches])[1]
        order = self.station_order[nearest].tolist()
        return [(rank, patch.x, patch.y) for rank, patch in zip(order, patches, strict=True)]


def analyse(mask: Mask, mpp: float | None = None, progress: Progress = silent) -> Bands:
    """Return the band's centre lines in each included piece. Runs on one mask can share them."""
    if mpp is not None:
        check_positive("mpp", mpp)
    labels, filled_epithelium, lines = labels_to_patch(mask), [], []
    for piece, step in each(labels, progress, FOLLOWING):
        outline = trace_outline(piece, mask.box, default_least_px(mpp))
        if outline is None:
            continue
        step(0.2, FOLLOWING)
        prior = SurfacePrior(outline)
        paths = each(find_paths(outline), part(step, 0.6, 1), FOLLOWING)
        lines += _in_reading_order([centre_line_of(path, outline, prior) for path, _ in paths])
        filled_epithelium.append(outline.filled)
    return Bands(mask.box, labels, filled_epithelium, lines)


def labels_of(mask: Mask) -> list[PlacedArray]:
    """Return the labels of each included piece, with the grid that they lie on."""
    return [(piece.grid, np.ascontiguousarray(piece.labels)) for piece in mask.included]


def labels_to_patch(mask: Mask) -> list[PlacedArray]:
    """Return `labels_of(mask)` with glass in place of the epithelium that is left out."""
    placed, left_out = labels_of(mask), mask.left_out
    for index, (grid, labels) in enumerate(placed):
        if left_out and left_out.box.meets(grid.box):
            window, labels = grid.window(left_out.box), labels.copy()
            labels[window][left_out.on(grid.cropped(window)) & (labels[window] == EPITHELIUM)] = (
                GLASS
            )
            placed[index] = grid, labels
    return placed


def _runs_rightwards(line: CentreLine) -> bool:
    return dot(np.diff(line.centres, axis=0), to_the_right(line.up[1:])).sum() >= 0


def _in_reading_order(lines: list[CentreLine]) -> list[CentreLine]:
    """Return the largest line, then whichever starts nearest to the last one's end, and so on."""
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
