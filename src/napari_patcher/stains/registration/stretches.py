"""A stretch of band that the user has marked by clicking its two ends on both slides."""

import numpy as np
from skimage.graph import route_through_array

from napari_patcher.geometry import Grid, Points, distances_along
from napari_patcher.slides.regions import blurred, distance_to, shrunk
from napari_patcher.stains.registration.piece_images import BAND, TISSUE, PieceImage, nearest_piece
from napari_patcher.stains.transforms.grids import coordinate_map

RADIUS_PX = 96
OUTLINE_COST, OTHER_COST = 4.0, 16.0
"""A step along the band's middle costs 1. Where the mask has no band, the outline is followed."""
NEAR_THE_BAND_RADII = 0.06
POINTS_PER_RADIUS = 16


def stretches_of(fixed: PieceImage, moving: PieceImage, hints: Points, own: Points) -> list[Points]:
    """Return the stretches from the first hint to the second, the third to the fourth, and so on.

    Only those count whose ends are both among `own`, the hints that join these two pieces.
    """
    ends = _ends_of(hints)
    here = (ends[:, :, None] == own).all((3, 4)).any(2).all(1)
    found = (_stretch_between(fixed, moving, pair) for pair in ends[here])
    return [stretch for stretch in found if stretch is not None]


def ends_to_join(
    fixed: list[PieceImage], moving: list[PieceImage], hints: Points
) -> tuple[list[Points], list[Points]]:
    """Return, for each slide, the ends of stretches that are whole only on the other."""
    joins: tuple[list[Points], list[Points]] = [], []
    for ends in _ends_of(hints) if fixed and moving else ():
        ours, theirs = (
            [nearest_piece(pieces, point) for point in ends[:, side]]
            for side, pieces in enumerate((fixed, moving))
        )
        broken = [first is not second for first, second in (ours, theirs)]
        if sum(broken) == 1 and all(map(_is_on_band, ours, ends[:, 0])):
            joins[broken.index(True)].append(ends[:, broken.index(True)])
    return joins


def _ends_of(hints: Points) -> Points:
    return hints[: len(hints) // 2 * 2].reshape(-1, 2, 2, 2)


def _is_on_band(piece: PieceImage, point: Points) -> bool:
    if not len(piece.stations):
        return False
    distance, nearest = piece.stations.tree.query(point)
    return bool(distance <= piece.stations.thickness[nearest] + NEAR_THE_BAND_RADII * piece.radius)


def _stretch_between(fixed: PieceImage, moving: PieceImage, ends: Points) -> Points | None:
    """Return pairs of points at equal shares of the way from one hint to another, along the band.

    There are none unless both hints lie on the fixed piece's band.
    """
    if not all(_is_on_band(fixed, point) for point in ends[:, 0]):
        return None
    paths = _path_along_band(fixed, ends[:, 0]), _path_along_band(moving, ends[:, 1])
    count = 2 + round(POINTS_PER_RADIUS * distances_along(paths[0])[-1] / fixed.radius)
    return np.stack([_evenly_spaced(path, count) for path in paths], 1)


def _path_along_band(piece: PieceImage, ends: Points) -> Points:
    grid = Grid.over(piece.box.grown(0.05 * piece.radius), piece.radius / RADIUS_PX)
    channels = piece.sample(coordinate_map(grid, 4, np.asarray), grid.step)
    tissue, band = channels[..., TISSUE] > 0.5, channels[..., BAND] > 0.25
    costs = np.where(tissue & ~shrunk(tissue, 3), OUTLINE_COST, OTHER_COST)
    costs[band] = 1 + 1 / distance_to(~band)[band]
    last = np.subtract(grid.shape, 1)
    start, end = np.rint(grid.from_slide(ends)[:, ::-1]).astype(int).clip(0, last)
    route = np.array(route_through_array(costs, tuple(start), tuple(end))[0], np.float32)
    # A path from pixel to pixel is longer on the slant, unless it is smoothed.
    smooth = np.column_stack([blurred(axis[:, None], 2)[:, 0] for axis in route.T[::-1]])
    return np.vstack([ends[0], grid.to_slide(smooth[2:-2]), ends[1]])


def _evenly_spaced(path: Points, count: int) -> Points:
    along = distances_along(path)
    at = np.linspace(0, along[-1], count)
    return np.column_stack([np.interp(at, along, axis) for axis in path.T])
