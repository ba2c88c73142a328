"""The evidence that two registered pieces are sections of one block."""

import numpy as np

from napari_patcher.geometry import Grid
from napari_patcher.slides.regions import Floats, blurred, shrunk
from napari_patcher.stains.registration.block_matching import FixedBlocks
from napari_patcher.stains.registration.piece_images import DENSITY, TISSUE, PieceImage
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import coordinate_map, pixel_centres

DENSITY_RADIUS_PX, DENSITY_SIGMAS = 32, (2.0, 8.0)
"""The piece's radius in pixels, and the sigmas of the band-pass filter on its density."""
# The evidence is roughly the log-odds that two pieces are sections of one block. Its weights
# started as those of a logistic regression on related and unrelated sections.
PER_OVERLAP, PER_STRAIN, PER_CORRELATION, INTERCEPT = 22, -55, 6, -15.3
PER_SHARPNESS, PER_NEGATIVE_SHARPNESS = 600, 150
"""Distant sections have no sharp peak either, so its lack counts for far less."""
PER_DENSITY_CORRELATION, CHANCE_DENSITY_CORRELATION = 8, 0.5
MATCHING_EVIDENCE, GOOD_EVIDENCE = 0.0, 5.0
"""The least evidence for a poor pair, and for a good one."""


def evidence_and_overlap(
    fixed: PieceImage, moving: PieceImage, transform: DeformableTransform, blocks: FixedBlocks
) -> tuple[float, float]:
    """Return the evidence for a match, and the product of the pieces' overlapping shares."""
    comparison = blocks.compare(transform, moving)
    weights = comparison.shared + 1e-6
    area = weights.sum() * blocks.grid.step**2
    overlap = min(1, area / fixed.area) * min(1, area * transform.similarity.scale**2 / moving.area)
    strains = transform.strain(pixel_centres(blocks.grid), fixed.radius / 4)
    sharpness = np.average(comparison.sharpness, weights=weights)
    strain = np.sqrt(np.average(strains**2, weights=weights))
    evidence = (
        INTERCEPT
        + PER_OVERLAP * overlap
        + PER_STRAIN * strain
        + PER_CORRELATION * np.average(comparison.correlation, weights=weights)
        + (PER_SHARPNESS if sharpness > 0 else PER_NEGATIVE_SHARPNESS) * sharpness
        + PER_DENSITY_CORRELATION
        * max(0, density_correlation(fixed, moving, transform) - CHANCE_DENSITY_CORRELATION)
    )
    return float(evidence), float(overlap)


def density_correlation(
    fixed: PieceImage, moving: PieceImage, transform: DeformableTransform
) -> float:
    """Return the correlation of the pieces' large-scale density, leaving the outline out."""
    grid = Grid.over(fixed.box, fixed.radius / DENSITY_RADIUS_PX)
    first = fixed.sample(coordinate_map(grid, 4, np.asarray), grid.step)
    second = moving.sample(
        coordinate_map(grid, 4, transform), grid.step * transform.similarity.scale
    )
    inside = shrunk(np.minimum(first, second)[..., TISSUE] > 0.9, 1).astype(np.float32)

    def masked_blur(channels: Floats, sigma: float) -> Floats:
        return blurred(channels[..., DENSITY] * inside, sigma) / (blurred(inside, sigma) + 1e-6)

    small, large = DENSITY_SIGMAS
    one, other = ((masked_blur(x, small) - masked_blur(x, large)) * inside for x in (first, second))
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
