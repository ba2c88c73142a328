"""The fixed piece at one scale, in small cells, and how well the moving piece agrees with each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_patcher.geometry import Grid
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.features import features_of
from napari_patcher.stains.field import Field, places_on
from napari_patcher.stains.views import TISSUE, View

CELL = 8
"""A cell's side, in pixels of the scale at work."""
REACH = 4
"""The longest shift tried, in those pixels too."""
QUIET = 1.0
"""A cell whose features have much less energy than this has little say."""

_SQUARE = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T
SHIFTS = _SQUARE[(_SQUARE**2).sum(1) <= REACH * (REACH + 1)]
"""In x, y. Read backwards, they are their own opposites, so the middle one is no shift."""


class Cells:
    """A piece at the scale that gives it a radius of `radius` pixels."""

    def __init__(self, fixed: View, radius: float) -> None:
        self.radius, self.step = radius, fixed.radius / radius
        self.grid = grid = Grid.over(fixed.box.grown(CELL * self.step), CELL * self.step)
        self.pixels = Grid(grid.x, grid.y, CELL * grid.columns, CELL * grid.rows, self.step)
        layers = fixed.sample(places_on(self.pixels, CELL, np.asarray), self.step)
        self.features = features_of(layers)
        self.tissue = _shares_of_tissue(layers)
        self.energy = _products(self.features, self.features)

    def compare(self, field: Field, moving: View) -> "Comparison":
        layers = moving.sample(places_on(self.pixels, CELL, field), self.step * field.pose.scale)
        return Comparison(self, features_of(layers), _shares_of_tissue(layers))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The moving piece as a map lays it over the cells. Each result has a value for each cell."""

    cells: Cells
    features: Floats
    tissue: Floats

    @cached_property
    def shared(self) -> Floats:
        """The share of the cell that is tissue in both."""
        return np.minimum(self.cells.tissue, self.tissue)

    @cached_property
    def scores(self) -> Floats:
        """For each of `SHIFTS`, how well the features agree: from −1 to 1."""
        padded = np.pad(self.features, ((REACH, REACH), (REACH, REACH), (0, 0)))
        rows, columns = self.features.shape[:2]
        products = [
            _products(self.cells.features, padded[y : y + rows, x : x + columns])
            for x, y in SHIFTS + REACH
        ]
        energy = (self.cells.energy + _products(self.features, self.features)) / 2
        return np.divide(np.dstack(products), (energy + QUIET)[..., None])

    @property
    def sharpness(self) -> Floats:
        """How much worse the score gets for a slide in the most forgiving direction.

        Any two strips of tissue can be laid edge on edge, but then they slide along each other at
        no cost. Only the same structures lock in both directions.
        """
        scores = cv2.blur(self.scores, (3, 3))
        far = np.linalg.norm(SHIFTS, axis=1) >= 0.7 * REACH
        return scores[..., len(SHIFTS) // 2] - (scores + scores[..., ::-1])[..., far].max(2) / 2

    @property
    def correlation(self) -> Floats:
        """The features' correlation over the cell and its neighbours."""
        both = _products(self.cells.features, self.features)
        own = _products(self.features, self.features)
        both, own, other = (cv2.blur(part, (3, 3)) for part in (both, own, self.cells.energy))
        return both / np.sqrt(np.abs(own * other) + 1e-6)


def _products(first: Floats, second: Floats) -> Floats:
    """Return the mean over each cell of the sum of the channels' products."""
    rows, columns = first.shape[0] // CELL, first.shape[1] // CELL
    strips = np.einsum("rij,rij->rj", first.reshape(rows, CELL, -1), second.reshape(rows, CELL, -1))
    return strips.reshape(rows, columns, -1) @ np.full(CELL * first.shape[2], CELL**-2, np.float32)


def _shares_of_tissue(layers: Floats) -> Floats:
    tissue = cv2.extractChannel(layers, TISSUE)
    return cv2.resize(tissue, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
