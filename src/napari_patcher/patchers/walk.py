"""Greedy placement along the band, which Dynamic width, Edge following and Static width share."""

from collections.abc import Callable

import numpy as np

from napari_patcher.geometry import Patch, Points, distances_along
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.centre_line import CentreLine
from napari_patcher.patchers.band.cross_section import CrossSection
from napari_patcher.patchers.band.tilts import TILTS
from napari_patcher.patchers.constraints.overlap_limit import OverlapLimit
from napari_patcher.patchers.constraints.targets import PLACING, lines_to_patch, uncovered_stations
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.squares.shapes import LEAST_ON_SLIDE, share_on_slide, square
from napari_patcher.patchers.squares.vectors import Indices, to_the_right
from napari_patcher.progress import Progress, each

FINEST_STRIDE = 0.05
"""The walk tries no two places closer than this share of the side."""
RESUME_OVERLAP = 0.05
"""The walk resumes where a square would reach this share of its side under the last one."""
LEAST_END_SHARE = 0.3
"""What is left at a band's end gets a square if it is this share of a side long."""


Proposer = Callable[[CrossSection], Patch | None]


def walk(bands: Bands, rules: PlacementRules, propose: Proposer, progress: Progress) -> list[Patch]:
    """Return the squares, proposed station by station, that the overlap limit allows."""
    limit, is_uncovered = OverlapLimit(bands, rules), uncovered_stations(bands, rules)

    def try_square(cross_section: CrossSection) -> Patch | None:
        patch = propose(cross_section)
        if patch is None:
            return None
        if rules.tilt == "none":
            patch = square(patch.x, patch.y, patch.side_px, 0)
        fits = share_on_slide(patch, bands.slide) >= LEAST_ON_SLIDE and limit.try_add(patch)
        return patch if fits else None

    for line, step in each(lines_to_patch(bands, rules), progress, PLACING):
        # An untilted square is sized across the band, which may run at any angle through it.
        ups = line.up if rules.tilt == "none" else TILTS[rules.tilt](bands, line)
        sides = rules.side_for(rules.with_margin(line.thickness))
        stations = np.flatnonzero(is_uncovered[line])
        reached = _walk_line(line, stations, ups, sides, try_square, step)
        if len(line) > 1 and not line.closed:
            _finish_line(line, ups[-1], sides[-1], reached, try_square)
    return limit.new


def _walk_line(
    line: CentreLine,
    stations: Indices,
    ups: Points,
    sides: Points,
    try_square: Proposer,
    progress: Progress,
) -> float:
    """Return how far the squares reach past the last station. `sides` are the least possible."""
    along = distances_along(line.centres)
    # The first square starts where the band does, and doesn't hang over its end.
    start = 0 if line.closed else min((sides[0] - line.thickness[0]) / 2, along[-1] / 2)
    first = np.searchsorted(along, max(start, 0), "right") - 1
    tried = reached = -np.inf
    for station in stations[stations >= first].tolist():
        at, side = along[station], sides[station]
        if at < tried + FINEST_STRIDE * side or at - side / 2 < reached - RESUME_OVERLAP * side:
            continue
        progress(station / len(line), PLACING)
        tried = at
        if patch := try_square(CrossSection.at(line, station, ups[station])):
            reached = at + patch.side_px / 2
    return reached - along[-1]


def _finish_line(
    line: CentreLine, up: Points, side: float, reached: float, try_square: Proposer
) -> None:
    """Try a square past the last station, since the centre line stops short of the band's end."""
    right, last = to_the_right(up), len(line) - 1
    onwards = right if right @ (line.centres[last] - line.centres[last - 1]) > 0 else -right
    end = ((line.edge_between(last - 2, last) - line.centres[last]) @ onwards).max(initial=0)
    nearest, farthest = (
        max(0, reached + side * (0.5 - RESUME_OVERLAP)),
        end + side * (0.5 - LEAST_END_SHARE),
    )
    for beyond in np.arange(nearest, farthest, 2 * FINEST_STRIDE * side):
        if try_square(CrossSection.at(line, last, up, beyond * onwards)):
            return
