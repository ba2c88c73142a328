"""The transform between two slides, in one direction: a separate one for each pair of pieces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid, Pixels, Points, sample_nearest
from napari_patcher.progress import Progress, each
from napari_patcher.stains.transforms.grids import coordinate_map, pixel_centres

TRUSTED_RADII = 0.5
"""How far beyond its tissue a piece's transform is trusted, in radii."""
NEAR_PAIRED_RADII = 0.1
"""Within this many radii of paired tissue, a point is never on an unpaired piece."""
_TILE_SIDE, _STRIDE = 1024, 8


class NotMatching(PatcherError):
    """No piece of one slide is a section of any piece of the other."""


@dataclass(frozen=True, slots=True)
class PieceTransform:
    """One piece's transform, with points all over the tissue that it starts from."""

    transform: Callable[[Points], Points]
    tissue_points: Points
    radius: float
    scale: float


class PiecewiseTransform:
    """A transform that maps each point as the nearest piece does. `unpaired` pieces have none."""

    def __init__(self, pieces: Sequence[PieceTransform], unpaired: Sequence[Box]) -> None:
        self._pieces, self._unpaired = pieces, unpaired
        points = [piece.tissue_points for piece in pieces]
        self._tree = KDTree(np.concatenate([np.zeros((0, 2)), *points]))
        self._piece_of_point = np.repeat(np.arange(len(pieces)), [len(own) for own in points])
        self._radii = np.array([piece.radius for piece in pieces])

    def map_points(self, points: ArrayLike) -> Points:
        if not self._pieces:
            raise NotMatching("The two slides are not matching: no piece of tissue is on both.")
        start = np.asarray(points, float)
        nearest, result = self._nearest(start)[0], np.empty_like(start)
        for index in np.unique(nearest):
            result[nearest == index] = self._pieces[index].transform(start[nearest == index])
        return result

    def nearest_piece(self, point: Points) -> int:
        return int(self._nearest(point)[0])

    def piece_indices(self, points: Points) -> NDArray[np.intp]:
        """Return the index of each point's piece, or −1 where no transform can be trusted."""
        if not self._pieces:
            return np.full(points.shape[:-1], -1)
        nearest, radii = self._nearest(points)
        trusted = (radii <= TRUSTED_RADII) & ~self._in_unpaired_box(points, radii)
        return np.where(trusted, nearest, -1)

    def on_unpaired_piece(self, points: Points) -> NDArray[np.bool_]:
        if not self._pieces:
            return np.ones(points.shape[:-1], bool)
        return self._in_unpaired_box(points, self._nearest(points)[1])

    def warp_into(
        self,
        image: Pixels,
        grid: Grid,
        read: Callable[[Grid], Pixels],
        interpolation: int,
        progress: Progress,
    ) -> None:
        """Fill `image`, which lies on `grid`, with what `read` returns at the mapped points."""
        corners = list(product(range(0, grid.rows, _TILE_SIDE), range(0, grid.columns, _TILE_SIDE)))
        for (top, left), _ in each(corners, progress, "Laying one stain on the other"):
            bottom, right = min(top + _TILE_SIDE, grid.rows), min(left + _TILE_SIDE, grid.columns)
            window = slice(top, bottom), slice(left, right)
            self._warp_tile(image[window], grid.cropped(window), read, interpolation)

    def _warp_tile(
        self, image: Pixels, grid: Grid, read: Callable[[Grid], Pixels], interpolation: int
    ) -> None:
        columns, rows = math.ceil(grid.columns / _STRIDE), math.ceil(grid.rows / _STRIDE)
        coarse = Grid(grid.x, grid.y, columns, rows, grid.step * _STRIDE)
        piece_indices = self.piece_indices(pixel_centres(coarse))
        for index in np.unique(piece_indices[piece_indices >= 0]):
            piece = self._pieces[index]
            own = sample_nearest(piece_indices == index, coarse.box, grid)
            x, y, width, height = cv2.boundingRect(own.view(np.uint8))
            window = slice(y, y + height), slice(x, x + width)
            coordinates = coordinate_map(grid.cropped(window), _STRIDE, piece.transform)
            step = grid.step * piece.scale
            box = Box.around(coordinates[::_STRIDE, ::_STRIDE]).grown(3 * _STRIDE * step)
            source = Grid.over(box, step)
            indices = cv2.subtract(coordinates, (*source.to_slide((0, 0)), 0, 0)) / np.float32(step)
            found = cv2.remap(
                read(source), indices, None, interpolation, None, cv2.BORDER_REPLICATE
            )
            image[window] = cv2.copyTo(found, own[window].view(np.uint8), image[window].copy())

    def _nearest(self, points: Points) -> tuple[NDArray[np.intp], Points]:
        """Return each point's nearest piece, and its distance in that piece's radii."""
        distances, indices = self._tree.query(points)
        nearest = self._piece_of_point[indices]
        return nearest, distances / self._radii[nearest]

    def _in_unpaired_box(self, points: Points, radii: Points) -> NDArray[np.bool_]:
        inside = np.zeros(points.shape[:-1], bool)
        for box in self._unpaired:
            within = (points >= (box.left, box.top)) & (points <= (box.right, box.bottom))
            inside |= within.all(-1)
        return inside & (radii > NEAR_PAIRED_RADII)
