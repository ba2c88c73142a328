"""Deformable registration of two point sets, by annealed optimal transport.

Each round shares every point's mass out among the like points near it, and fits a smooth
displacement field to where the mass went. The reach shrinks from round to round.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from napari_patcher.geometry import Grid, Points
from napari_patcher.stains.registration.piece_images import TISSUE, PieceImage
from napari_patcher.stains.registration.point_sets import ON_BAND, ON_CLUMP, point_set_of
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.gaussian_fields import Complex, Kernel, as_complex, as_points
from napari_patcher.stains.transforms.grids import pixel_centres

KIND_AFFINITY = np.array([[1, 0, 0, 0], [0, 1, 0.3, 0], [0, 0.3, 1, 0], [0, 0, 0, 1]], np.float32)
"""A surface may meet a cut edge, since one section can lose its band, or its mask miss it."""
NORMAL_CONCENTRATION = 2.0
THICKNESS_SIGMA = 0.8
"""Of the natural logarithm of the ratio of two thicknesses."""
OUTLIER_DENSITY = 0.05
"""A point stays unmatched unless its partners are denser than this share of a perfect line's."""
SINKHORN_ROUNDS, BALANCE = 4, 0.5
"""At a balance of 1 every point would have to be matched in full, even if a piece's end is lost."""
EVIDENCE_PER_MASS = 4.0
"""How many independent observations a radius of band is worth."""
SIMILARITY_SIGMAS = 0.3, 0.15
"""Of the shift in radii, and of the turn and the scale, away from the start."""
HINT_SIGMA = 0.015
ENERGY_WEIGHT = 0.03
BASIS_PRECISION = 1e-5


@dataclass(frozen=True)
class Stage:
    """One resolution of the matching. Lengths are in radii."""

    spacing: float
    reaches: Sequence[float]
    kernel: Kernel


@dataclass(frozen=True, eq=False)
class PointFit:
    """A transform, with how well the two point sets meet under it."""

    transform: DeformableTransform
    band_shares: tuple[float, float]
    outline_shares: tuple[float, float]
    """Of the fixed piece and of the moving one: how much has a like point opposite it."""
    energy: float
    """How unlikely the deformation is: half its squared Mahalanobis length."""
    thickness_ratio: float
    """The root mean square of the logarithm of the matched bands' ratio of thickness."""

    @property
    def quality(self) -> float:
        """A quick score, to choose among the fits of one pair."""
        return sum(self.band_shares) + sum(self.outline_shares) / 2 - ENERGY_WEIGHT * self.energy


class PointMatcher:
    """Fits transforms between two pieces at one stage. Each further start costs little."""

    def __init__(self, fixed: PieceImage, moving: PieceImage, stage: Stage, hints: Points) -> None:
        self._piece, self._stage, self._hints = fixed, stage, hints
        self._fixed = ours = point_set_of(fixed, stage.spacing)
        self._moving = theirs = point_set_of(moving, stage.spacing)
        self._affinity = KIND_AFFINITY[ours.kinds[:, None], theirs.kinds]
        self._is_band = np.outer(ours.kinds == ON_BAND, theirs.kinds == ON_BAND)
        self._nodes = self._in_radii(np.concatenate([ours.positions, hints[:, 0]]))
        values, vectors = linalg.eigh(stage.kernel.between(self._nodes, self._nodes))
        kept = values > BASIS_PRECISION * values[-1]
        self._to_coefficients = vectors[:, kept] / np.sqrt(values[kept])
        # A second point a little along each line shows how the line turns.
        self._ahead = ours.positions + stage.spacing * fixed.radius * ours.normals[:, ::-1] * (
            -1,
            1,
        )
        self._basis = self._basis_at(self._nodes)
        self._basis_ahead = self._basis_at(self._in_radii(self._ahead))

    def fit(self, start: DeformableTransform) -> PointFit:
        ours, theirs, similarity = self._fixed, self._moving, start.similarity
        count = len(ours.positions)

        def unmoved(points: Points) -> Complex:
            return self._in_radii(similarity.inverse(points))

        targets, hinted = unmoved(theirs.positions), unmoved(self._hints[:, 1])
        normals = as_complex(theirs.normals @ np.linalg.inv(similarity.matrix)) * similarity.scale
        base = unmoved(start(np.concatenate([ours.positions, self._hints[:, 0]])))
        base_ahead = unmoved(start(self._ahead))
        ratios = np.log(theirs.thickness / similarity.scale / ours.thickness[:, None])
        ratios *= self._is_band
        affinity = self._affinity * np.exp(-0.5 * (ratios / THICKNESS_SIGMA) ** 2, dtype=np.float32)
        weights = np.zeros(self._basis.shape[1], complex)

        def closeness(reach: float) -> NDArray[np.float32]:
            moved = (base + self._basis @ weights)[:count]
            along = (base_ahead + self._basis_ahead @ weights - moved) * ours.normals.any(1)
            facing = -1j * along / (np.abs(along) + 1e-9)
            return affinity * _gaussian(moved, facing, targets, normals, reach)

        for reach in self._stage.reaches:
            plan = _transport(closeness(reach) / reach, ours.masses, theirs.masses)
            sent = plan.sum(1) + 1e-12
            wanted = np.concatenate([plan @ targets / sent, hinted]) - base
            precisions = [EVIDENCE_PER_MASS * sent / reach**2, np.full(len(hinted), HINT_SIGMA**-2)]
            weighted = self._basis.conj().T * np.concatenate(precisions)
            weights = np.linalg.solve(
                weighted @ self._basis + np.eye(len(weights)), weighted @ wanted
            )
        near = closeness(self._stage.spacing)
        found = near.max(1), near.max(0)
        best = ratios[np.arange(count), near.argmax(1)]
        matched = found[0] * ours.masses * (ours.kinds == ON_BAND) + 1e-9

        def shares(band: bool) -> tuple[float, float]:
            masses = [
                s.masses * ((s.kinds == ON_BAND) == band) * (s.kinds != ON_CLUMP)
                for s in (ours, theirs)
            ]
            first, second = (f @ m / (m.sum() + 1e-9) for f, m in zip(found, masses, strict=True))
            return float(first), float(second)

        return PointFit(
            self._composed(start, weights),
            shares(True),
            shares(False),
            float(np.sum(np.abs(weights[2:]) ** 2) / 2),
            float(np.sqrt(np.average(best**2, weights=matched))),
        )

    def _in_radii(self, points: Points) -> Complex:
        return as_complex(points - self._piece.centre) / self._piece.radius

    def _basis_at(self, points: Complex) -> Complex:
        """Return the displacements that the weights stand for. Each weight has a prior of 1."""
        bends = self._stage.kernel.between(points, self._nodes) @ self._to_coefficients
        shift, turn = SIMILARITY_SIGMAS
        return np.column_stack([np.full(len(points), shift), turn * points, bends])

    def _composed(self, start: DeformableTransform, weights: Complex) -> DeformableTransform:
        piece, kernel = self._piece, self._stage.kernel
        step = piece.radius * min(width for width, _ in kernel.terms) / 3
        grid = Grid.over(piece.box.grown(0.2 * piece.radius), step)
        nodes, (shift, turn) = pixel_centres(grid), SIMILARITY_SIGMAS
        centres = self._nodes * piece.radius + as_complex(piece.centre)
        coefficients = self._to_coefficients @ weights[2:] / piece.radius
        field = kernel.scaled(piece.radius).field(grid, centres, coefficients)
        field += piece.radius * as_points(
            shift * weights[0] + turn * weights[1] * self._in_radii(nodes)
        )
        field += start.displacements_at(nodes)
        tissue = piece.sample(nodes, step)[..., TISSUE] > 0.25
        return DeformableTransform(start.similarity, grid, field).refitted(tissue)


def _gaussian(
    points: Complex, facing: Complex, targets: Complex, normals: Complex, reach: float
) -> NDArray[np.float32]:
    """Return how close each point is to each target, in place and in direction, from 0 to 1."""
    root = np.sqrt(NORMAL_CONCENTRATION)
    first, second = (
        np.hstack([as_points(place / reach), as_points(root * way)]).astype(np.float32)
        for place, way in ((points, facing), (targets, normals))
    )
    exponents = first @ second.T - 0.5 * (first**2).sum(1)[:, None] - 0.5 * (second**2).sum(1)
    return np.exp(np.maximum(exponents, -30))


def _transport(closeness: NDArray[np.float32], ours: Points, theirs: Points) -> Points:
    """Return how much mass goes from each point to each target, by unbalanced Sinkhorn scaling."""
    closeness, theirs_scaled = closeness.astype(float), theirs
    for _ in range(SINKHORN_ROUNDS):
        ours_scaled = ours / (closeness @ theirs_scaled + OUTLIER_DENSITY) ** BALANCE
        theirs_scaled = theirs / (ours_scaled @ closeness + OUTLIER_DENSITY) ** BALANCE
    return ours_scaled[:, None] * closeness * theirs_scaled
