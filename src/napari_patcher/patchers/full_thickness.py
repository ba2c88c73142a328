"""Full thickness: place, size and tilt chosen together, to show the band from surface to base."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely

from napari_patcher.geometry import Grid, Patch, Points, corners_of, sample_nearest
from napari_patcher.patchers import stretches
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.line import STATIONS_PER_THICKNESS
from napari_patcher.patchers.measures import overlap_of
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.search import Search, Square
from napari_patcher.patchers.squares import Layer, polygons_of, square
from napari_patcher.patchers.targets import DOING, left_open, lines_to_patch, speck_area
from napari_patcher.patchers.tilts import TILTS
from napari_patcher.patchers.window import SIZE
from napari_patcher.progress import Progress, each, part

ROUNDS_DEG = ((8.0, 4.0), (6.0, 3.0), (2.0,))
"""The turns that the sweeps try. Gaps are filled between rounds."""
REACH = 6
"""How many of its window's cells a square may move at once."""
SETTLING_REACH = 2
"""The last sweep moves a square by this many cells at most, so that its tilt still fits."""
OVERLAP_AIM = 0.75
"""The search keeps to this share of the overlap limit, if a higher price is enough for that."""
SQUEEZE, LOOSE_SQUEEZE = 0.95, 0.82
"""See `stretches.cover`."""
GENTLE_STRICTNESS = (1.4, 2, 3)
FIRM_STRICTNESS = (4, 6, 9, 14, 25, 50, 100, 200, 400)
"""Factors on the price of overlap, tried one after another while there is too much of it."""
CLEAR_STRICTNESS = 25
"""From here on, squares keep a little apart."""
SHORTEST_RUN = STATIONS_PER_THICKNESS // 3
"""Fewer open stations than this, between patches to keep, are a sliver."""
GAP_SIDE = 0.12
"""A gap narrower than this share of the band's thickness gets no patch of its own."""


def place(bands: Bands, rules: Rules, progress: Progress) -> list[Patch]:
    search = _searched(bands, rules, SQUEEZE, part(progress, 0, 0.7))
    aim = rules.overlap * (1 if rules.keep else OVERLAP_AIM)
    _lower_overlap(search, aim, GENTLE_STRICTNESS, part(progress, 0.7, 0.8))
    if _exceeds(search, rules.overlap) and not rules.sizes:
        # On tight bends the squares are wedged in, and only fewer of them can overlap less.
        search = _searched(bands, rules, LOOSE_SQUEEZE, part(progress, 0.8, 0.9))
        _lower_overlap(search, aim, GENTLE_STRICTNESS, part(progress, 0.9, 0.92))
    _lower_overlap(search, rules.overlap, FIRM_STRICTNESS, part(progress, 0.92, 1))
    while _exceeds(search, rules.overlap):
        progress(1, DOING)
        most_covered = sorted(_covered_shares(search), key=lambda pair: -pair[1])
        for own, _ in most_covered[: 1 + len(most_covered) // 50]:
            search.remove(own)
    if rules.tilt == "none":
        return [square(patch.x, patch.y, patch.side_px, 0) for patch in search.patches]
    return search.patches


def _searched(bands: Bands, rules: Rules, squeeze: float, progress: Progress) -> Search:
    search = _first_layout(bands, rules, squeeze, part(progress, 0, 0.1))
    for turns, step in each(ROUNDS_DEG, part(progress, 0.1, 0.95), DOING):
        if turns != ROUNDS_DEG[0]:
            _fill_gaps(search, part(step, 0, 0.2))
        for turn, sweep in each(turns, part(step, 0.2, 1), DOING):
            _sweep(search, turn, REACH, sweep)
    _straighten(search, part(progress, 0.95, 1))
    return search


def _first_layout(bands: Bands, rules: Rules, squeeze: float, progress: Progress) -> Search:
    ups = {line: TILTS[rules.tilt](bands, line) for line in bands.lines}
    # A tilt that the user chose is followed exactly.
    slack = np.concatenate([line.slack_deg for line in bands.lines]) * (rules.tilt == "band")
    search, is_open = (
        Search(bands, rules, np.vstack(list(ups.values())), slack),
        left_open(bands, rules),
    )
    for line, _ in each(lines_to_patch(bands, rules), progress, DOING):
        runs = np.flatnonzero(np.diff(is_open[line], prepend=False, append=False)).reshape(-1, 2)
        for start, stop in runs[runs[:, 1] - runs[:, 0] >= min(len(line), SHORTEST_RUN)]:
            for patch in stretches.cover(line, ups[line], range(start, stop), rules, squeeze):
                search.add(search.square_of(patch))
    areas = [patch.side_px**2 for patch in (*rules.keep, *search.patches)]
    search.usual_area = sum(areas) / max(len(areas), 1)
    return search


def _sweep(search: Search, turn_deg: float, reach: int, progress: Progress) -> None:
    for own, _ in each(list(search.squares), progress, DOING):
        if not own.settled:
            search.improve(own, turn_deg, reach)


def _straighten(search: Search, progress: Progress) -> None:
    """Turn back the squares that have moved to where the band runs another way."""
    for own, _ in each(list(search.squares), progress, DOING):
        if not own.settled and search.strays(own.patch):
            search.improve(own, 0, SETTLING_REACH)


def _fill_gaps(search: Search, progress: Progress) -> None:
    """Try a new square on each stretch of epithelium that is still uncovered."""
    rules = search.rules
    for solid, step in each(search.bands.solids, progress, DOING):
        for ((x, y), extent), _ in each(list(_gaps(solid, search)), step, DOING):
            spot = search.spot(x, y)
            if search.covers(x, y) or extent < GAP_SIDE * min(spot.thickness, rules.largest):
                continue
            patch = square(x, y, float(rules.side_for(1.2 * extent)), spot.angle_deg)
            if found := search.best_near(patch, 0, SIZE):
                search.add(found)
                search.unsettle(found.box)


def _gaps(solid: Layer, search: Search) -> Iterator[tuple[Points, float]]:
    """Yield the deepest point of each gap, and the gap's extent."""
    bands, (fine, array) = search.bands, solid
    usual = min(search.rules.largest, float(np.median(bands.thickness)))
    grid = Grid.over(fine.box, max(fine.step, usual / 8))
    left = sample_nearest(array, fine.box, grid)
    for corners in grid.from_slide(corners_of([*search.rules.keep, *search.patches])):
        cv2.fillConvexPoly(left, np.round(corners * 16).astype(np.int32), 0, shift=4)
    for contour in cv2.findContours(left, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        own = np.zeros((height + 2, width + 2), np.uint8)
        cv2.fillPoly(own, [contour], 1, offset=(1 - x, 1 - y))
        own[1:-1, 1:-1] &= left[y : y + height, x : x + width]
        area = cv2.countNonZero(own)
        if area * grid.step**2 < speck_area(search.rules.least):
            continue
        _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(own, cv2.DIST_L2, 3))
        extent = min(np.sqrt(area) * 1.2, 4 * depth) * grid.step
        yield grid.to_slide((x + column - 1, y + row - 1)), extent


def _exceeds(search: Search, limit: float) -> bool:
    """Say whether the overlap is over `limit`, and over what the patches to keep have alone."""
    overlap = overlap_of(polygons_of([*search.rules.keep, *search.patches]))
    return overlap > limit + 1e-9 and overlap > overlap_of(polygons_of(search.rules.keep)) + 1e-9


def _lower_overlap(
    search: Search, limit: float, strictnesses: Sequence[float], progress: Progress
) -> None:
    for strictness, step in each(strictnesses, progress, DOING):
        if not _exceeds(search, limit):
            return
        search.strictness = strictness
        if strictness >= CLEAR_STRICTNESS:
            search.keep_clear()
        for own, share in _covered_shares(search):
            own.settled = share <= 1.2 * limit
        _sweep(search, 0, 2 * SETTLING_REACH, part(step, 0, 0.8))
        _straighten(search, part(step, 0.8, 1))


def _covered_shares(search: Search) -> list[tuple[Square, float]]:
    """Return each square with the share of it that others cover."""
    shapes, count = polygons_of([*search.patches, *search.rules.keep]), len(search.squares)
    first, second = shapely.STRtree(shapes).query(shapes[:count], "intersects")
    areas = shapely.area(shapely.intersection(shapes[first], shapes[second])) * (first != second)
    shares = np.bincount(first, areas, count) / shapely.area(shapes[:count])
    return list(zip(search.squares, shares.tolist(), strict=True))
