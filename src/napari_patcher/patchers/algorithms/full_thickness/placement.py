"""Full thickness: place, size and tilt chosen together, to show the band from surface to base."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Patch, Points, corners_of, sample_nearest
from napari_patcher.patchers.algorithms.full_thickness.local_search import LocalSearch, PlacedSquare
from napari_patcher.patchers.algorithms.full_thickness.partition import cover_line
from napari_patcher.patchers.algorithms.full_thickness.regrouping import regroup
from napari_patcher.patchers.algorithms.full_thickness.scoring import WINDOW_SIDE
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.stations import STATIONS_PER_THICKNESS
from napari_patcher.patchers.band.tilts import TILTS
from napari_patcher.patchers.constraints.targets import (
    PLACING,
    lines_to_patch,
    speck_area,
    uncovered_stations,
)
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.squares.overlaps import Overlaps, overlaps_of
from napari_patcher.patchers.squares.sampling import PlacedArray
from napari_patcher.patchers.squares.shapes import polygons_of, square
from napari_patcher.progress import Progress, each, part

SWEEP_TURNS_DEG = ((8.0, 4.0), (6.0, 3.0), (2.0,))
"""The turns that the sweeps try. Gaps are filled between rounds."""
MOST_SHIFT = 6
"""How many of its window's pixels a square may move at once."""
MOST_FINAL_SHIFT = 2
"""The last sweep moves a square by no more than this, so that its tilt still fits."""
OVERLAP_AIM = 0.57
"""The search keeps to this share of the overlap limit, if a higher penalty is enough for that."""
WIDTH_SHARE, LOOSE_WIDTH_SHARE = 0.95, 0.82
"""The share of a stretch's width that its first square spans; see `cover_line`."""
LOW_OVERLAP_FACTORS = (1.4, 2, 3)
HIGH_OVERLAP_FACTORS = (4, 6, 9, 14, 25, 50, 100, 200, 400)
"""Factors on the penalty for overlap, tried one after another while there is too much of it."""
CLEARANCE_FROM_FACTOR = 25
"""From here on, squares keep a little apart."""
SHORTEST_RUN = STATIONS_PER_THICKNESS // 3
"""Fewer uncovered stations than this, between patches to keep, are a sliver."""
LEAST_GAP_SHARE = 0.12
"""A gap narrower than this share of the band's thickness gets no patch of its own."""


def place(bands: Bands, rules: PlacementRules, progress: Progress) -> list[Patch]:
    search = _optimised_layout(bands, rules, WIDTH_SHARE, part(progress, 0, 0.7))
    aim = rules.overlap * (1 if rules.keep else OVERLAP_AIM)
    _lower_overlap(search, aim, LOW_OVERLAP_FACTORS, part(progress, 0.7, 0.8))
    if _overlap_exceeds(search, rules.overlap) and not rules.sizes:
        # On tight bends the squares are wedged in, and only fewer of them can overlap less.
        search = _optimised_layout(bands, rules, LOOSE_WIDTH_SHARE, part(progress, 0.8, 0.9))
        _lower_overlap(search, aim, LOW_OVERLAP_FACTORS, part(progress, 0.9, 0.92))
    _lower_overlap(search, rules.overlap, HIGH_OVERLAP_FACTORS, part(progress, 0.92, 1))
    while _overlap_exceeds(search, rules.overlap):
        progress(1, PLACING)
        most_covered = sorted(_covered_shares(search), key=lambda pair: -pair[1])
        for placed, _ in most_covered[: 1 + len(most_covered) // 50]:
            search.remove(placed)
    if rules.tilt == "none":
        return [square(patch.x, patch.y, patch.side_px, 0) for patch in search.patches]
    return search.patches


def _optimised_layout(
    bands: Bands, rules: PlacementRules, width_share: float, progress: Progress
) -> LocalSearch:
    search = _first_layout(bands, rules, width_share, part(progress, 0, 0.1))
    for turns, step in each(SWEEP_TURNS_DEG, part(progress, 0.1, 0.95), PLACING):
        if turns != SWEEP_TURNS_DEG[0]:
            regroup(search, part(step, 0, 0.1))
            _fill_gaps(search, part(step, 0.1, 0.2))
        for turn, sweep in each(turns, part(step, 0.2, 1), PLACING):
            _sweep(search, turn, MOST_SHIFT, sweep)
    _straighten(search, part(progress, 0.95, 1))
    return search


def _first_layout(
    bands: Bands, rules: PlacementRules, width_share: float, progress: Progress
) -> LocalSearch:
    ups = {line: TILTS[rules.tilt](bands, line) for line in bands.lines}
    tolerances = np.concatenate([line.tolerance_deg for line in bands.lines])
    tolerances *= rules.tilt == "band"  # A tilt that the user chose is followed exactly.
    search = LocalSearch(bands, rules, np.vstack(list(ups.values())), tolerances)
    is_uncovered = uncovered_stations(bands, rules)
    for line, _ in each(lines_to_patch(bands, rules), progress, PLACING):
        changes = np.diff(is_uncovered[line], prepend=False, append=False)
        runs = np.flatnonzero(changes).reshape(-1, 2)
        for start, stop in runs[runs[:, 1] - runs[:, 0] >= min(len(line), SHORTEST_RUN)]:
            for patch in cover_line(line, ups[line], range(start, stop), rules, width_share):
                search.add(search.with_coverage(patch))
    areas = [patch.side_px**2 for patch in (*rules.keep, *search.patches)]
    search.mean_area = sum(areas) / max(len(areas), 1)
    return search


def _sweep(search: LocalSearch, turn_deg: float, most_shift: int, progress: Progress) -> None:
    search.look_up_band((patch.x, patch.y) for patch in search.patches)
    for placed, _ in each(list(search.squares), progress, PLACING):
        if not placed.settled:
            search.improve(placed, turn_deg, most_shift)


def _straighten(search: LocalSearch, progress: Progress) -> None:
    """Turn back the squares that have moved to where the band runs another way."""
    search.look_up_band((patch.x, patch.y) for patch in search.patches)
    for placed, _ in each(list(search.squares), progress, PLACING):
        if not placed.settled and search.is_misaligned(placed.patch):
            search.improve(placed, 0, MOST_FINAL_SHIFT)


def _fill_gaps(search: LocalSearch, progress: Progress) -> None:
    """Try a new square on each stretch of epithelium that is still uncovered."""
    rules = search.rules
    for filled, step in each(search.bands.filled_epithelium, progress, PLACING):
        for ((x, y), extent), _ in each(list(_gaps(filled, search)), step, PLACING):
            band = search.band_at(x, y)
            narrowest = LEAST_GAP_SHARE * min(band.thickness, rules.largest_px)
            if search.covers(x, y) or extent < narrowest:
                continue
            patch = square(x, y, float(rules.side_for(1.2 * extent)), band.angle_deg)
            if found := search.best_near(patch, 0, WINDOW_SIDE):
                search.add(found)
                search.mark_unsettled(found.box)


def _gaps(filled: PlacedArray, search: LocalSearch) -> Iterator[tuple[Points, float]]:
    """Yield the deepest point of each gap, and the gap's extent."""
    bands, (fine, array) = search.bands, filled
    typical = min(search.rules.largest_px, float(np.median(bands.thickness)))
    grid = Grid.over(fine.box, max(fine.step, typical / 8))
    uncovered = sample_nearest(array, fine.box, grid)
    whole = grid.box.grown(grid.step)
    near = [*search.rules.keep, *(one.patch for one in search.squares if one.box.meets(whole))]
    for corners in np.round(grid.from_slide(corners_of(near)) * 16).astype(np.int32):
        cv2.fillConvexPoly(uncovered, corners, 0, shift=4)
    for contour in cv2.findContours(uncovered, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        gap = np.zeros((height + 2, width + 2), np.uint8)
        cv2.fillPoly(gap, [contour], 1, offset=(1 - x, 1 - y))
        gap[1:-1, 1:-1] &= uncovered[y : y + height, x : x + width]
        area = cv2.countNonZero(gap)
        if area * grid.step**2 < speck_area(search.rules.least_px):
            continue
        _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(gap, cv2.DIST_L2, 3))
        extent = min(np.sqrt(area) * 1.2, 4 * depth) * grid.step
        yield grid.to_slide((x + column - 1, y + row - 1)), extent


def _overlap_exceeds(search: LocalSearch, limit: float) -> bool:
    """Return whether the overlap is over `limit`, and over that of the kept patches alone."""
    keep = search.rules.keep
    limit = max(limit, Overlaps(polygons_of(keep)).share) if keep else limit
    return overlaps_of((*keep, *search.patches)).exceed(limit + 1e-9)


def _lower_overlap(
    search: LocalSearch, limit: float, factors: Sequence[float], progress: Progress
) -> None:
    for overlap_factor, step in each(factors, progress, PLACING):
        if not _overlap_exceeds(search, limit):
            return
        search.overlap_factor = overlap_factor
        if overlap_factor >= CLEARANCE_FROM_FACTOR:
            search.add_clearance()
        for placed, share in _covered_shares(search):
            placed.settled = share <= 1.2 * limit
        _sweep(search, 0, 2 * MOST_FINAL_SHIFT, part(step, 0, 0.8))
        _straighten(search, part(step, 0.8, 1))


def _covered_shares(search: LocalSearch) -> list[tuple[PlacedSquare, float]]:
    """Return each square with the share of it that others cover."""
    keep = search.rules.keep
    shares = overlaps_of((*keep, *search.patches)).covered_shares[len(keep) :]
    return list(zip(search.squares, shares.tolist(), strict=True))
