"""The last step wherever there is a band: its centre line is laid in the other section's band."""

import math
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Grid, Points
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.gaussian_fields import Kernel, as_complex
from napari_patcher.stains.transforms.grids import pixel_centres

MOST_STATIONS = 400
FINEST_STEP_RADII = 1 / 160
NOISE = 0.25
"""The error of a station's displacement, as a share of the displacements expected."""


@dataclass(frozen=True)
class Snapping:
    reaches: tuple[float, ...]
    """Round by round: how far beyond its edge the other band is looked for, in radii."""
    slack: float
    """How far from the other centre line a station may stay, as a share of the thickness."""


AFTER_BAND = Snapping((0.12, 0.08, 0.05, 0.03, 0.02), 0.08)
AFTER_TEXTURE = Snapping((0.02, 0.01), 0.3)
"""Texture knows better than two masks do, so it only mends near misses."""


def snap_to_band(
    transform: DeformableTransform, fixed: PieceImage, moving: PieceImage, snapping: Snapping
) -> DeformableTransform:
    """Return `transform` bent across the band, but not along it, until the centre lines meet."""
    if not (len(fixed.stations) and len(moving.stations)):
        return transform
    spacing = max(fixed.stations.usual_thickness / 2, fixed.stations.length.sum() / MOST_STATIONS)
    spacing = min(spacing, 0.04 * fixed.radius)
    ours, theirs = fixed.stations.every(spacing), moving.stations
    similarity, nodes = transform.similarity, as_complex(ours.centres)
    kernel = Kernel([(1.5 * spacing, 0.6), (4 * spacing, 1)])
    covariance = kernel.between(nodes, nodes)
    step = max(min(0.6 * spacing, transform.grid.step), FINEST_STEP_RADII * fixed.radius)
    grid = Grid.over(fixed.box.grown(0.1 * fixed.radius), step)
    grid = transform.grid if transform.grid.step <= step else grid
    field = transform.displacements_at(pixel_centres(grid))
    for reach in snapping.reaches:
        reach_px, mapped = reach * fixed.radius * similarity.scale, transform(ours.centres)
        up = transform.normals(ours.centres, ours.up, 2 * spacing)
        found = theirs[theirs.nearest_facing(mapped, up, reach_px + theirs.usual_thickness)]
        offsets = found.centres - mapped
        beyond = np.maximum(np.linalg.norm(offsets, axis=1) - found.thickness / 2, 0)
        weights = np.exp(-0.5 * (beyond / reach_px) ** 2) * ((found.up * up).sum(1) > -0.5)
        wanted = _shortened(offsets, snapping.slack * found.thickness) @ np.linalg.inv(
            similarity.matrix
        )
        noise = np.diag(NOISE**2 / np.maximum(weights, math.exp(-20)) ** 2)
        coefficients = np.linalg.solve(noise + covariance, as_complex(wanted)).astype(complex)
        field = np.add(field, kernel.field(grid, nodes, coefficients))
        transform = DeformableTransform(similarity, grid, field)
    return transform


def _shortened(vectors: Points, by: Points) -> Points:
    lengths = np.linalg.norm(vectors, axis=1)
    return vectors * (np.maximum(lengths - by, 0) / (lengths + 1e-9))[:, None]
