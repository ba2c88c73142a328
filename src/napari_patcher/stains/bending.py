"""Bending a map, at one scale, until the two stains' features lie on each other.

Each cell of the fixed piece scores every small shift of the moving one. The cells then pull on a
stiff sheet, first towards any good shift nearby and then only towards the nearest, so that a cell
with a wrong favourite is outvoted by its neighbours.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.cells import REACH, SHIFTS, Cells
from napari_patcher.stains.field import Field, centres_of
from napari_patcher.stains.views import View

SPREADS = (3.0, 1.8, 1.0)
"""How far from the sheet a cell looks, round by round, in pixels of the scale at work."""
PULLS = 4
DAMPING = 0.3
"""Much less than this, and the sheet overshoots."""
CONFIDENCE = 14.0
"""The log-odds that a score of 1 in a cell is worth."""
TAUTNESS = 0.02
"""The cost of stretching, beside that of bending."""
HINT_WEIGHT = 10.0
HINT_SLACK = 0.03
"""How far off a click may be, in radii, before it pulls."""


def bend(field: Field, cells: Cells, moving: View, stiffness: float, hints: Points) -> Field:
    """Return `field` after the cells and the hints have pulled on it."""
    grid, step = cells.grid, cells.step
    scores = CONFIDENCE * cells.compare(field, moving).scores.reshape(-1, len(SHIFTS))
    likelihoods = np.exp(scores - scores.max(1, keepdims=True))
    grip = np.minimum(1, np.ptp(scores, axis=1) + 0.002)
    offsets = start = field.offsets_at(centres_of(grid)).reshape(-1, 2) / step
    pins, slack = _weights_at(grid, hints[:, 0]), HINT_SLACK * cells.radius
    pinned = (field.pose.inverse(hints[:, 1]) - hints[:, 0]) / step
    for spread in SPREADS:
        held = np.where(_beyond(pinned - pins @ offsets, slack).any(1), HINT_WEIGHT, 0)
        sheet = _Sheet(grid.shape, stiffness, grip * (DAMPING / spread**2) + held @ pins)
        for _ in range(PULLS):
            by_hints = pins.T @ (held[:, None] * _beyond(pinned - pins @ offsets, slack))
            offsets = sheet.moved(offsets, _pull(likelihoods, offsets - start, spread) + by_hints)
    bent = Field(field.pose, grid, offsets.reshape(*grid.shape, 2) * step)
    return bent.refitted(cells.tissue > 0.25)


class _Sheet:
    """A thin plate over the cells, damped at each cell by `weights`."""

    def __init__(self, shape: tuple[int, int], stiffness: float, weights: Points) -> None:
        # The solver's time grows with the square of a row's length, so rows run the short way.
        order = np.arange(math.prod(shape)).reshape(shape)
        self._order = (order.T if shape[1] > shape[0] else order).ravel()
        bands = stiffness * _plate(max(shape), min(shape))
        bands[0] += weights[self._order]
        self._factor = cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)
        self._weights = weights[:, None]

    def moved(self, offsets: Points, force: Points) -> Points:
        load = (self._weights * offsets + force)[self._order]
        result = np.empty_like(offsets)
        result[self._order] = cho_solve_banded((self._factor, True), load, check_finite=False)
        return result


@lru_cache(maxsize=2)
def _plate(rows: int, columns: int) -> Points:
    """Return the lower bands of the matrix of a plate's energy."""

    def cost(count: int, order: int) -> sparse.csr_array:
        differences = np.diff(np.eye(count), order, axis=0)
        return sparse.csr_array(differences.T @ differences)

    terms = {(2, 0): 1, (0, 2): 1, (1, 1): 2, (1, 0): TAUTNESS, (0, 1): TAUTNESS}
    matrix = sum(
        w * sparse.kron(cost(rows, a), cost(columns, b), "csr") for (a, b), w in terms.items()
    )
    lower = sparse.tril(matrix, format="coo")
    bands = np.zeros((2 * columns + 1, rows * columns), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return bands


def _pull(likelihoods: Floats, moved: Points, spread: float) -> Points:
    """Return each cell's pull towards the good shifts within about `spread` of where it is."""
    shifts = SHIFTS.astype(np.float32)
    moved = (moved - _beyond(moved, REACH)).astype(np.float32)
    nearness = np.exp((moved @ shifts.T - 0.5 * (shifts**2).sum(1)) / spread**2)
    chances = nearness * likelihoods
    # Taking off the pull of a blank cell keeps the edge of the search from pulling inwards.
    blank = nearness @ shifts / nearness.sum(1, keepdims=True)
    return (chances @ shifts / chances.sum(1, keepdims=True) - blank) / spread**2


def _beyond(misses: Points, slack: float) -> Points:
    length = np.linalg.norm(misses, axis=1, keepdims=True)
    return misses * (1 - slack / np.maximum(length, slack))


def _weights_at(cells: Grid, points: Points) -> Points:
    """Return, for each point, the share that each cell has in it."""
    x, y = np.clip(cells.from_slide(points), 0, (cells.columns - 1, cells.rows - 1)).T
    across = np.maximum(0, 1 - np.abs(x[:, None] - np.arange(cells.columns)))
    down = np.maximum(0, 1 - np.abs(y[:, None] - np.arange(cells.rows)))
    return (down[:, :, None] * across[:, None]).reshape(len(points), cells.rows * cells.columns)
