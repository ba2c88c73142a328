"""Registering two pieces by their band, outline and clumps, where their texture differs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.registration.band_evidence import (
    band_evidence,
    measures_of,
)
from napari_patcher.stains.registration.band_snapping import AFTER_BAND, snap_to_band
from napari_patcher.stains.registration.block_matching import FixedBlocks
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.registration.point_matching import PointFit, PointMatcher, Stage
from napari_patcher.stains.registration.thin_plate import fit_thin_plate
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.gaussian_fields import Kernel
from napari_patcher.stains.transforms.grids import pixel_centres
from napari_patcher.stains.transforms.similarity import SimilarityTransform

COARSE = Stage(0.12, np.geomspace(0.2, 0.08, 8).tolist(), Kernel([(1, 0.2), (0.4, 0.06)]))
FINE = Stage(0.06, np.geomspace(0.12, 0.04, 7).tolist(), Kernel([(0.5, 0.08), (0.17, 0.03)]))
FINALISTS = 4
"""How many different coarse fits are refined and measured."""
DIFFERENT_RADII, RIVAL_RADII = 0.3, 0.8
"""How far apart two fits put the band, on average, if they differ, and if they lay the pieces on
each other in another way altogether."""
MIRROR_PRIOR = -2.0
"""The log-odds that a section was turned over on its way to the glass."""
TEXTURE_LEVELS = ((45, 8.0), (90, 8.0))
"""The piece's radius in pixels, and the stiffness, where texture refines the fit."""
DOING = "Following the band"


@dataclass(frozen=True, eq=False)
class BandMatch:
    """A registration of two pieces by their band, with the evidence that they match."""

    fixed: PieceImage
    moving: PieceImage
    hints: Points
    transform: DeformableTransform
    evidence: float
    margin: float
    """How much less evidence the best other way of laying the two on each other has."""


def register_by_band(
    fixed: PieceImage,
    moving: PieceImage,
    starts: Sequence[SimilarityTransform],
    scale: float | None,
    hints: Points,
    stretches: Sequence[Points],
    progress: Progress,
) -> BandMatch:
    """Return the registration with the most evidence, of those from `starts`."""
    # The points along a stretch only start the fit; the band's own shape then places them.
    coarse = PointMatcher(fixed, moving, COARSE, np.concatenate([hints, *stretches]))
    fits = [
        coarse.fit(DeformableTransform.from_similarity(start))
        for start, _ in each(starts, part(progress, 0, 0.4), DOING)
    ]
    fine, found = PointMatcher(fixed, moving, FINE, hints), []
    for rough, _ in each(_finalists(fits, fixed), part(progress, 0.4, 1), DOING):
        fit = fine.fit(rough.transform)
        found.append((band_evidence(measures_of(fixed, moving, fit, scale)), fit.transform))
    # The prior chooses between two ways, but only evidence can make the choice sure.
    evidence, best = max(found, key=lambda one: one[0] + MIRROR_PRIOR * one[1].similarity.mirrored)
    rivals = [other for other, rival in found if _apart(best, rival, fixed) > RIVAL_RADII]
    alike = [one for one in found if _apart(best, one[1], fixed) <= RIVAL_RADII]
    margin = evidence - max(rivals, default=-np.inf)
    return BandMatch(fixed, moving, hints, _averaged(best, alike), evidence, margin)


def finish_by_band(match: BandMatch, verdict: Verdict, unsure: bool, progress: Progress) -> Pair:
    """Return the pair, once texture has refined the match where it agrees."""
    fixed, moving, transform = match.fixed, match.moving, match.transform
    for (radius, stiffness), _ in each(TEXTURE_LEVELS, progress, DOING):
        blocks = FixedBlocks(fixed, radius)
        transform = fit_thin_plate(transform, blocks, moving, stiffness, match.hints, bent=True)
    transform = snap_to_band(transform, fixed, moving, AFTER_BAND)
    comparison = blocks.compare(transform, moving)
    measured = blocks.tissue, comparison.shared, comparison.correlation
    return Pair(transform, verdict, unsure, fixed.radius, blocks.grid, *measured, by_band=True)


def _averaged(
    best: DeformableTransform, alike: list[tuple[float, DeformableTransform]]
) -> DeformableTransform:
    """Return the mean of fits by their odds. They differ by a slip, of which it risks the least."""
    nodes, odds = pixel_centres(best.grid), softmax([evidence for evidence, _ in alike])
    mapped = np.average([transform(nodes) for _, transform in alike], 0, odds)
    return replace(best, displacements=best.similarity.inverse(mapped) - nodes)


def _finalists(fits: list[PointFit], fixed: PieceImage) -> list[PointFit]:
    """Return the best fits that differ. The last place is kept for a rival of the first."""
    kept: list[PointFit] = []
    for fit in sorted(fits, key=lambda fit: -fit.quality):
        distances = [_apart(fit.transform, other.transform, fixed) for other in kept]
        needed = RIVAL_RADII if len(kept) == FINALISTS - 1 else DIFFERENT_RADII
        if not kept or (min(distances) > DIFFERENT_RADII and distances[0] > needed):
            kept.append(fit)
        if len(kept) == FINALISTS:
            break
    return kept


def _apart(first: DeformableTransform, second: DeformableTransform, fixed: PieceImage) -> float:
    band = fixed.stations.every(0.2 * fixed.radius).centres
    apart = np.linalg.norm(first(band) - second(band), axis=1).mean()
    return float(apart / first.similarity.scale / fixed.radius)
