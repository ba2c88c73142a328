"""Block matching: how well each block of the fixed piece agrees with the shifted moving piece."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_patcher.geometry import Grid
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.registration.features import features_of
from napari_patcher.stains.registration.piece_images import BAND, TISSUE, PieceImage
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import coordinate_map

BLOCK_SIDE = 8
"""A block's side, in pixels of the current pyramid level."""
SEARCH_RADIUS = 4
"""The longest shift tried, in those pixels too."""
ENERGY_FLOOR = 1.0
"""A block whose features have much less energy than this scores near 0 at every shift."""

_ALL_SHIFTS = (
    np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1]
    .reshape(2, -1)
    .T
)
SHIFTS = _ALL_SHIFTS[(_ALL_SHIFTS**2).sum(1) <= SEARCH_RADIUS * (SEARCH_RADIUS + 1)]
"""The shifts tried, as x, y. Reversing the order negates them, so the middle one is 0."""


class FixedBlocks:
    """The fixed piece's features in blocks, at the scale that gives it `radius` pixels."""

    def __init__(self, fixed: PieceImage, radius: float) -> None:
        self.radius, self.step = radius, fixed.radius / radius
        self.grid = grid = Grid.over(
            fixed.box.grown(BLOCK_SIDE * self.step), BLOCK_SIDE * self.step
        )
        self.pixel_grid = Grid(
            grid.x, grid.y, BLOCK_SIDE * grid.columns, BLOCK_SIDE * grid.rows, self.step
        )
        channels = fixed.sample(coordinate_map(self.pixel_grid, BLOCK_SIDE, np.asarray), self.step)
        self.features = features_of(channels)
        self.tissue = _block_means(cv2.extractChannel(channels, TISSUE))
        self._band = cv2.extractChannel(channels, BAND)
        self.energy = _block_products(self.features, self.features)

    def compare(self, transform: DeformableTransform, moving: PieceImage) -> "BlockComparison":
        """Return the comparison with the moving piece, warped by `transform`."""
        channels = self._warped(transform, moving)
        tissue = _block_means(cv2.extractChannel(channels, TISSUE))
        return BlockComparison(self, features_of(channels), tissue)

    def band_agreement(self, transform: DeformableTransform, moving: PieceImage) -> Floats:
        """Return each block's share of epithelium in both pieces, less that in the fixed alone."""
        both = np.minimum(self._band, self._warped(transform, moving)[..., BAND])
        return _block_means(2 * both - self._band)

    def _warped(self, transform: DeformableTransform, moving: PieceImage) -> Floats:
        points = coordinate_map(self.pixel_grid, BLOCK_SIDE, transform)
        return moving.sample(points, self.step * transform.similarity.scale)


@dataclass(frozen=True, eq=False)
class BlockComparison:
    """The warped moving piece, against the fixed one. Each result has a value a block."""

    blocks: FixedBlocks
    features: Floats
    tissue: Floats

    @cached_property
    def shared(self) -> Floats:
        """The share of the block that is tissue in both."""
        return np.minimum(self.blocks.tissue, self.tissue)

    @cached_property
    def scores(self) -> Floats:
        """The features' agreement, from −1 to 1, for each of `SHIFTS`."""
        padded = np.pad(
            self.features, ((SEARCH_RADIUS, SEARCH_RADIUS), (SEARCH_RADIUS, SEARCH_RADIUS), (0, 0))
        )
        rows, columns = self.features.shape[:2]
        products = [
            _block_products(self.blocks.features, padded[y : y + rows, x : x + columns])
            for x, y in SHIFTS + SEARCH_RADIUS
        ]
        energy = (self.blocks.energy + _block_products(self.features, self.features)) / 2
        return np.divide(np.dstack(products), (energy + ENERGY_FLOOR)[..., None])

    @property
    def sharpness(self) -> Floats:
        """The correlation peak's sharpness: the drop in score along its flattest direction.

        Any two strips of tissue can be laid edge on edge, but then they slide along each other at
        no cost. Only the same structures give a peak that is sharp in both directions.
        """
        scores = cv2.blur(self.scores, (3, 3))
        far = np.linalg.norm(SHIFTS, axis=1) >= 0.7 * SEARCH_RADIUS
        return scores[..., len(SHIFTS) // 2] - (scores + scores[..., ::-1])[..., far].max(2) / 2

    @property
    def correlation(self) -> Floats:
        """The features' correlation over the block and its neighbours."""
        both = _block_products(self.blocks.features, self.features)
        own = _block_products(self.features, self.features)
        both, own, other = (cv2.blur(part, (3, 3)) for part in (both, own, self.blocks.energy))
        return both / np.sqrt(np.abs(own * other) + 1e-6)


def _block_products(first: Floats, second: Floats) -> Floats:
    """Return the mean over each block of the sum of the channels' products."""
    rows, columns = first.shape[0] // BLOCK_SIDE, first.shape[1] // BLOCK_SIDE
    strips = np.einsum(
        "rij,rij->rj", first.reshape(rows, BLOCK_SIDE, -1), second.reshape(rows, BLOCK_SIDE, -1)
    )
    return strips.reshape(rows, columns, -1) @ np.full(
        BLOCK_SIDE * first.shape[2], BLOCK_SIDE**-2, np.float32
    )


def _block_means(image: Floats) -> Floats:
    return cv2.resize(
        image, None, fx=1 / BLOCK_SIDE, fy=1 / BLOCK_SIDE, interpolation=cv2.INTER_AREA
    )
