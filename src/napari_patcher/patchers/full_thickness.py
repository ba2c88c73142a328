"""Full thickness: place, size and tilt chosen together, to show the band from surface to base."""

from collections.abc import Iterator

import cv2
import numpy as np
import shapely

from napari_patcher.geometry import Grid, Patch, Points, corners_of, sample_nearest
from napari_patcher.patchers import stretches
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.line import STATIONS_PER_THICKNESS, Line
from napari_patcher.patchers.measures import overlap_of
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.search import Search
from napari_patcher.patchers.squares import Layer, polygons_of, square
from napari_patcher.patchers.tilts import TILTS
from napari_patcher.patchers.walk import DOING, lines_to_patch
from napari_patcher.patchers.window import SIZE
from napari_patcher.progress import Progress, each, part

ROUNDS_DEG = ((8.0, 4.0), (6.0, 3.0), (2.0,))
"""The turns that the sweeps try. Gaps are filled between rounds."""
REACH = 6
"""How many of its window's cells a square may move at once."""
SETTLING_REACH = 2
"""The last sweep moves a square by this many cells at most, so that its tilt still fits."""
OVERLAP_AIM = 0.78
"""The search keeps to this share of the overlap limit, if a higher price is enough for that."""
GAP_SIDE = 0.12
"""A gap narrower than this share of the band's thickness gets no patch of its own."""


def place(bands: Bands, rules: Rules, progress: Progress) -> list[Patch]:
    ups = {id(line): TILTS[rules.tilt](bands, line) for line in bands.lines}
    slack = np.concatenate([line.slack_deg for line in bands.lines]) * (rules.tilt == "band")
    search = Search(bands, rules, np.vstack(list(ups.values())), slack)
    for line, _ in each(lines_to_patch(bands, rules), part(progress, 0, 0.1), DOING):
        for stations in _open_runs(line, search):
            for patch in stretches.cover(line, ups[id(line)], stations, rules):
                search.add(search.square_of(patch))
    search.usual_area = float(np.mean([p.side_px**2 for p in (*rules.keep, *search.patches)] or 0))
    for turns, step in each(ROUNDS_DEG, part(progress, 0.1, 0.9), DOING):
        if turns != ROUNDS_DEG[0]:
            _fill_gaps(search, part(step, 0, 0.2))
        for turn, sweep in each(turns, part(step, 0.2, 1), DOING):
            _sweep(search, turn, REACH, sweep)
    _straighten(search, part(progress, 0.9, 0.95))
    _keep_overlap_limit(search, part(progress, 0.95, 1))
    if rules.tilt == "none":
        return [square(patch.x, patch.y, patch.side_px, 0) for patch in search.patches]
    return search.patches


def _open_runs(line: Line, search: Search) -> list[range]:
    """Return the runs of stations that the patches to keep leave open."""
    if not search.rules.keep:
        return [range(len(line))]
    uncovered = np.array([not search.covers(x, y) for x, y in line.centres.tolist()])
    bounds = np.flatnonzero(np.diff(uncovered, prepend=False, append=False)).reshape(-1, 2)
    least = min(len(line), STATIONS_PER_THICKNESS // 3)
    return [range(start, stop) for start, stop in bounds if stop - start >= least]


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
    side = min(float(search.rules.side_for(np.median(bands.thickness))), np.median(bands.thickness))
    grid = Grid.over(fine.box, max(fine.step, side / 8))
    left = sample_nearest(array, fine.box, grid)
    for corners in grid.from_slide(corners_of([*search.rules.keep, *search.patches])):
        cv2.fillConvexPoly(left, np.round(corners * 16).astype(np.int32), 0, shift=4)
    for contour in cv2.findContours(left, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        own = np.zeros((height + 2, width + 2), np.uint8)
        cv2.fillPoly(own, [contour], 1, offset=(1 - x, 1 - y))
        own[1:-1, 1:-1] &= left[y : y + height, x : x + width]
        area = cv2.countNonZero(own)
        if area * grid.step**2 < 0.1 * search.rules.least**2:
            continue
        _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(own, cv2.DIST_L2, 3))
        extent = min(np.sqrt(area) * 1.2, 4 * depth) * grid.step
        yield grid.to_slide((x + column - 1, y + row - 1)), extent


def _keep_overlap_limit(search: Search, progress: Progress) -> None:
    """Raise the price of overlap until the limit holds. As a last resort, drop squares."""
    rules = search.rules
    already = overlap_of(polygons_of(rules.keep))

    def exceeds(limit: float) -> bool:
        overlap = overlap_of(polygons_of([*rules.keep, *search.patches]))
        return overlap > max(limit, already) + 1e-9

    for factor, step in each((1.6, 1.6, 2, 2, 4, 4), progress, DOING):
        if not exceeds(rules.overlap * (1 if rules.keep else OVERLAP_AIM)):
            return
        search.repeat_price *= factor
        for own in search.squares:
            own.settled = False
        _sweep(search, 0, 2 * SETTLING_REACH, part(step, 0, 0.8))
        _straighten(search, part(step, 0.8, 1))
    while exceeds(rules.overlap):
        progress(1, DOING)
        _drop_most_covered(search)


def _drop_most_covered(search: Search) -> None:
    squares = list(search.squares)
    shapes = polygons_of([*search.patches, *search.rules.keep])
    first, second = shapely.STRtree(shapes).query(shapes[: len(squares)], "intersects")
    areas = shapely.area(shapely.intersection(shapes[first], shapes[second])) * (first != second)
    shares = np.bincount(first, areas) / shapely.area(shapes[: len(squares)])
    for index in np.argsort(-shares)[: 1 + len(shares) // 50]:
        search.remove(squares[index])
