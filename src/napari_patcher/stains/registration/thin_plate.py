"""Fitting a displacement field to block matches and hints, with thin-plate regularisation.

Each block has a likelihood for every small shift. A Gaussian prior around the current displacement
narrows round by round, so that a block with a wrong best match is outvoted by its neighbours.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded

from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.registration.block_matching import SEARCH_RADIUS, SHIFTS, FixedBlocks
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import pixel_centres

PRIOR_SIGMAS = (3.0, 1.8, 1.0)
"""The prior's sigma, round by round, in pixels of the current pyramid level."""
SOLVES_PER_SIGMA = 4
DAMPING = 0.3
"""Much less than this, and the fit overshoots."""
LOG_ODDS_PER_SCORE = 14.0
"""The log-odds that a block's score of 1 is worth."""
MEMBRANE_WEIGHT = 0.02
"""The weight of stretching energy, where bending energy has 1."""
HINT_WEIGHT = 10.0
HINT_TOLERANCE_RADII = 0.03
"""How far the transform may miss a hint, in radii, before the hint exerts a force."""


def fit_thin_plate(
    transform: DeformableTransform,
    blocks: FixedBlocks,
    moving: PieceImage,
    stiffness: float,
    hints: Points,
    *,
    bent: bool = False,
) -> DeformableTransform:
    """Return `transform` fitted to the block matches and the hints, at one pyramid level.

    A `bent` plate is at rest in the shape that it has, so only changes to it cost energy.
    """
    grid, step = blocks.grid, blocks.step
    scores = LOG_ODDS_PER_SCORE * blocks.compare(transform, moving).scores.reshape(-1, len(SHIFTS))
    likelihoods = np.exp(scores - scores.max(1, keepdims=True))
    block_weights = np.minimum(1, np.ptp(scores, axis=1) + 0.002)
    displacements = start = transform.displacements_at(pixel_centres(grid)).reshape(-1, 2) / step
    rest = start * bent
    at_hints, tolerance = _bilinear_weights(grid, hints[:, 0]), HINT_TOLERANCE_RADII * blocks.radius
    hinted = (transform.similarity.inverse(hints[:, 1]) - hints[:, 0]) / step

    def hint_errors(displacements: Points) -> Points:
        return _soft_thresholded(hinted - at_hints @ displacements, tolerance)

    for sigma in PRIOR_SIGMAS:
        hint_weights = np.where(hint_errors(displacements).any(1), HINT_WEIGHT, 0)
        damping = block_weights * (DAMPING / sigma**2) + hint_weights @ at_hints
        plate = _ThinPlate(grid.shape, stiffness, damping)
        for _ in range(SOLVES_PER_SIGMA):
            hint_forces = at_hints.T @ (hint_weights[:, None] * hint_errors(displacements))
            block_forces = _block_forces(likelihoods, displacements - start, sigma)
            displacements = rest + plate.solve(displacements - rest, block_forces + hint_forces)
    field = displacements.reshape(*grid.shape, 2) * step
    return DeformableTransform(transform.similarity, grid, field).refitted(blocks.tissue > 0.25)


class _ThinPlate:
    """The factorised equations of a thin plate, damped at each block by `weights`."""

    def __init__(self, shape: tuple[int, int], stiffness: float, weights: Points) -> None:
        # The solver's time grows with the square of a row's length, so rows run the short way.
        order = np.arange(math.prod(shape)).reshape(shape)
        self._order = (order.T if shape[1] > shape[0] else order).ravel()
        bands = stiffness * _energy_bands(max(shape), min(shape))
        bands[0] += weights[self._order]
        self._factor = cholesky_banded(bands, overwrite_ab=True, lower=True, check_finite=False)
        self._weights = weights[:, None]

    def solve(self, displacements: Points, force: Points) -> Points:
        """Return the displacements after one step under `force`."""
        load = (self._weights * displacements + force)[self._order]
        result = np.empty_like(displacements)
        result[self._order] = cho_solve_banded((self._factor, True), load, check_finite=False)
        return result


@lru_cache(maxsize=2)
def _energy_bands(rows: int, columns: int) -> Points:
    """Return the lower bands of the matrix of a plate's energy."""

    def cost(count: int, order: int) -> sparse.csr_array:
        differences = np.diff(np.eye(count), order, axis=0)
        return sparse.csr_array(differences.T @ differences)

    terms = {(2, 0): 1, (0, 2): 1, (1, 1): 2, (1, 0): MEMBRANE_WEIGHT, (0, 1): MEMBRANE_WEIGHT}
    matrix = sum(
        w * sparse.kron(cost(rows, a), cost(columns, b), "csr") for (a, b), w in terms.items()
    )
    lower = sparse.tril(matrix, format="coo")
    bands = np.zeros((2 * columns + 1, rows * columns), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return bands


def _block_forces(likelihoods: Floats, current: Points, sigma: float) -> Points:
    """Return the force on each block: towards its posterior mean shift, from where it is now."""
    shifts = SHIFTS.astype(np.float32)
    current = (current - _soft_thresholded(current, SEARCH_RADIUS)).astype(np.float32)
    prior = np.exp((current @ shifts.T - 0.5 * (shifts**2).sum(1)) / sigma**2)
    posterior = prior * likelihoods
    # Taking off the prior's own mean keeps the edge of the search from biasing the force inwards.
    prior_mean = prior @ shifts / prior.sum(1, keepdims=True)
    return (posterior @ shifts / posterior.sum(1, keepdims=True) - prior_mean) / sigma**2


def _soft_thresholded(vectors: Points, tolerance: float) -> Points:
    """Return `vectors`, each shortened by `tolerance`, or 0 where it is shorter than that."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors * (1 - tolerance / np.maximum(length, tolerance))


def _bilinear_weights(grid: Grid, points: Points) -> Points:
    """Return the matrix that interpolates values on `grid` at `points`."""
    x, y = np.clip(grid.from_slide(points), 0, (grid.columns - 1, grid.rows - 1)).T
    across = np.maximum(0, 1 - np.abs(x[:, None] - np.arange(grid.columns)))
    down = np.maximum(0, 1 - np.abs(y[:, None] - np.arange(grid.rows)))
    return (down[:, :, None] * across[:, None]).reshape(len(points), grid.rows * grid.columns)
