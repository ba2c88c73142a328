"""Regrouping: one larger square in place of several that cut the band.

In a lump, a fork or a hairpin, no square can show the whole thickness by a small move of its own.
"""

import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Points, rotation
from napari_patcher.patchers.algorithms.full_thickness.local_search import LocalSearch, PlacedSquare
from napari_patcher.patchers.algorithms.full_thickness.scoring import WINDOW_SIDE
from napari_patcher.patchers.band.stations import STATIONS_PER_THICKNESS
from napari_patcher.patchers.constraints.targets import PLACING
from napari_patcher.patchers.squares.coverage import COVERED, FULL_THICKNESS
from napari_patcher.patchers.squares.sampling import RotatedGrid
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.progress import Progress, each

LEAST_CUT = 0.06
"""A square is regrouped if the epithelium that only it shows, and cut, is this share of it, and
of the mean square."""
GROWTHS = 1.1, 1.5, 2.1
SWALLOWED = 0.55
"""A neighbour goes if the larger square covers this share of it."""
POOR_VIEW_PENALTY, THREAD = 1.0, 0.15
"""For a pixel of band that is askew in its square, or thinner than this share of its side."""
TURN_DEG, SHIFT, JUDGING_SAMPLES = 12, 8, 128


def regroup(search: LocalSearch, progress: Progress) -> None:
    if search.rules.sizes:  # a few given sizes leave no larger square worth the time
        return
    growing = (
        placed for placed in search.squares if placed.patch.side_px < search.rules.largest_px
    )
    cuts = {placed: _cut_part(search, placed)[0] for placed in growing}
    worst_first = sorted(cuts, key=lambda placed: -cuts[placed])
    for placed, _ in each(worst_first, progress, PLACING):
        least = LEAST_CUT * max(placed.patch.side_px**2, search.mean_area)
        if cuts[placed] < least or placed not in search.squares:
            continue
        area, (x, y) = _cut_part(search, placed)
        best_gain, best = 0.0, None
        for growth in GROWTHS if area >= least else ():
            side = float(search.rules.side_for(growth * placed.patch.side_px))
            start = square(x, y, side, search.band_at(x, y).angle_deg)
            gone, come = _tried(search, placed, start)
            if come and (gain := _gain(search, gone, come)) > best_gain:
                best_gain, best = gain, (gone, come)
        if best:
            _exchange(search, *best)
            for new in best[1]:
                search.mark_unsettled(new.box)


def _cut_part(search: LocalSearch, placed: PlacedSquare) -> tuple[float, Points]:
    """Return the area and the middle of what a square cuts and no other shows whole."""
    cut, grid = placed.coverage == COVERED, placed.grid
    for other in search.near(placed.box) if cut.any() else ():
        cut &= grid.resample(other.grid, other.coverage) != FULL_THICKNESS
    row, column = np.argwhere(cut).mean(0) + 0.5 if cut.any() else (0, 0)
    return np.count_nonzero(cut) * grid.step**2, np.array(grid.to_slide(column, row))


def _tried(
    search: LocalSearch, placed: PlacedSquare, start: Patch
) -> tuple[list[PlacedSquare], list[PlacedSquare]]:
    """Return the squares that a larger one would replace, and their successors. Nothing changes."""
    search.remove(placed)
    large = search.best_near(start, TURN_DEG, WINDOW_SIDE, yielding=True)
    search.add(placed)
    if large is None:
        return [], []
    shares = {
        near: _share_under(near, large) for near in search.near(large.box) if near in search.squares
    }
    gone = [near for near, share in shares.items() if share > 0.03 or near is placed]
    come = [large, *(near for near in gone if shares[near] < SWALLOWED and near is not placed)]
    _exchange(search, gone, come)
    for _ in range(2):
        for old in come[::-1]:
            search.remove(old)
            new = search.best_near(old.patch, TURN_DEG / 2, SHIFT)
            _exchange(search, [], [new] if new else [])
            come[come.index(old) : come.index(old) + 1] = [new] if new else []
    _exchange(search, come, gone)
    return gone, come


def _share_under(placed: PlacedSquare, large: PlacedSquare) -> float:
    return float((placed.grid.resample(large.grid, large.coverage) > 0).mean())


def _exchange(search: LocalSearch, gone: list[PlacedSquare], come: list[PlacedSquare]) -> None:
    for placed in gone:
        search.remove(placed)
    for placed in come:
        search.add(placed)


def _gain(search: LocalSearch, gone: list[PlacedSquare], come: list[PlacedSquare]) -> float:
    box = Box.around([placed.box.corners for placed in (*gone, *come)])
    grid = RotatedGrid.of_grid(Grid.over(box, max(box.width, box.height) / JUDGING_SAMPLES))
    staying = [near for near in search.near(box) if near not in gone]
    before, after = (search.score_of(grid, [*staying, *own]) for own in (gone, come))
    return (
        after
        - before
        - POOR_VIEW_PENALTY * (_shown_poorly(search, come) - _shown_poorly(search, gone))
    )


def _shown_poorly(search: LocalSearch, squares: list[PlacedSquare]) -> float:
    """Return the area of band that squares show on its side, upside down, or as a mere thread."""
    bands, area = search.bands, 0.0
    for patch in (placed.patch for placed in squares):
        near = np.array(bands.station_tree.query_ball_point((patch.x, patch.y), patch.side_px), int)
        offsets = (bands.centres[near] - (patch.x, patch.y)) @ rotation(-patch.angle_deg)
        near = near[(np.abs(offsets) < patch.side_px / 2).all(1)]
        poor = search.is_askew(near, patch.angle_deg) | (
            bands.thickness[near] < THREAD * patch.side_px
        )
        area += float((bands.thickness[near[poor]] ** 2).sum()) / STATIONS_PER_THICKNESS
    return area
