"""Going one way between two slides, where each pair of pieces has a map of its own."""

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
from napari_patcher.stains.field import centres_of, places_on

SWAY = 0.5
"""How far beyond its tissue a map is trusted, in radii."""
BESIDE = 0.1
"""Within this many radii of paired tissue, a point is not taken for part of a lone piece."""
_BLOCK, _STRIDE = 1024, 8


class NotMatching(PatcherError):
    """No piece of one slide is a section of any piece of the other."""


@dataclass(frozen=True, slots=True)
class Leg:
    """One pair's map, with points all over the tissue that it starts from."""

    place: Callable[[Points], Points]
    anchors: Points
    radius: float
    scale: float


class Way:
    """Each point takes the leg whose tissue is nearest. `alone` are the pieces that have none."""

    def __init__(self, legs: Sequence[Leg], alone: Sequence[Box]) -> None:
        self._legs, self._alone = legs, alone
        self._tree = KDTree(np.concatenate([np.zeros((0, 2)), *(leg.anchors for leg in legs)]))
        self._leg_of = np.repeat(np.arange(len(legs)), [len(leg.anchors) for leg in legs])
        self._radii = np.array([leg.radius for leg in legs])

    def convert(self, points: ArrayLike) -> Points:
        if not self._legs:
            raise NotMatching("The two slides are not matching: no piece of tissue is on both.")
        start = np.asarray(points, float)
        nearest, result = self._nearest(start)[0], np.empty_like(start)
        for index in np.unique(nearest):
            result[nearest == index] = self._legs[index].place(start[nearest == index])
        return result

    def owners(self, points: Points) -> NDArray[np.intp]:
        """Return the index of each point's leg, or −1 where none can be trusted."""
        if not self._legs:
            return np.full(points.shape[:-1], -1)
        nearest, radii = self._nearest(points)
        return np.where((radii <= SWAY) & ~self._is_alone(points, radii), nearest, -1)

    def on_lone_piece(self, points: Points) -> NDArray[np.bool_]:
        if not self._legs:
            return np.ones(points.shape[:-1], bool)
        return self._is_alone(points, self._nearest(points)[1])

    def paint(
        self,
        picture: Pixels,
        grid: Grid,
        read: Callable[[Grid], Pixels],
        interpolation: int,
        progress: Progress,
    ) -> None:
        """Fill `picture`, which lies on `grid`, with what `read` finds at the far end."""
        corners = list(product(range(0, grid.rows, _BLOCK), range(0, grid.columns, _BLOCK)))
        for (top, left), _ in each(corners, progress, "Laying one stain on the other"):
            bottom, right = min(top + _BLOCK, grid.rows), min(left + _BLOCK, grid.columns)
            window = slice(top, bottom), slice(left, right)
            self._paint_block(picture[window], grid.cropped(window), read, interpolation)

    def _paint_block(
        self, picture: Pixels, grid: Grid, read: Callable[[Grid], Pixels], interpolation: int
    ) -> None:
        columns, rows = -(-grid.columns // _STRIDE), -(-grid.rows // _STRIDE)
        coarse = Grid(grid.x, grid.y, columns, rows, grid.step * _STRIDE)
        owners = self.owners(centres_of(coarse))
        for index in np.unique(owners[owners >= 0]):
            leg, own = self._legs[index], sample_nearest(owners == index, coarse.box, grid)
            x, y, width, height = cv2.boundingRect(own.view(np.uint8))
            window = slice(y, y + height), slice(x, x + width)
            places = places_on(grid.cropped(window), _STRIDE, leg.place)
            step = grid.step * leg.scale
            box = Box.around(places[::_STRIDE, ::_STRIDE]).grown(3 * _STRIDE * step)
            source = Grid.over(box, step)
            indices = cv2.subtract(places, (*source.to_slide((0, 0)), 0, 0)) / np.float32(step)
            found = cv2.remap(
                read(source), indices, None, interpolation, None, cv2.BORDER_REPLICATE
            )
            picture[window] = cv2.copyTo(found, own[window].view(np.uint8), picture[window].copy())

    def _nearest(self, points: Points) -> tuple[NDArray[np.intp], Points]:
        """Return each point's nearest leg, and its distance in that leg's radii."""
        distances, anchors = self._tree.query(points)
        nearest = self._leg_of[anchors]
        return nearest, distances / self._radii[nearest]

    def _is_alone(self, points: Points, radii: Points) -> NDArray[np.bool_]:
        inside = np.zeros(points.shape[:-1], bool)
        for box in self._alone:
            inside |= ((points >= (box.left, box.top)) & (points <= (box.right, box.bottom))).all(
                -1
            )
        return inside & (radii > BESIDE)
