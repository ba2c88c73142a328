"""A piece as a set of points: along its band, along its outline, and on its dense clumps."""

from dataclasses import dataclass, fields

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.regions import blurred, distance_to, grown
from napari_patcher.stains.registration.features import gradients_of
from napari_patcher.stains.registration.piece_images import (
    BAND,
    DENSITY,
    TISSUE,
    VALID,
    PieceImage,
)
from napari_patcher.stains.transforms.grids import coordinate_map

ON_BAND, ON_SURFACE, ON_CUT_EDGE, ON_CLUMP = range(4)
"""The kinds of point. The surface is the part of the outline that the band lies under."""

RADIUS_PX = 64
"""The piece's radius in the picture that the points are found on. Sigmas are in its pixels."""
OUTLINE_SIGMA = 2.0
SURFACE_DEPTH_PX = 3
OUTLINE_WEIGHT = 0.5
"""A length of outline weighs this much beside the band, since loose stroma tears and shifts."""
CLUMP_SIGMAS, CLUMP_CONTRAST, CLUMP_WEIGHT = (4.0, 24.0), 0.08, 1.0
"""A clump is stroma whose density's rank is this far above that of the stroma around it."""


@dataclass(frozen=True, eq=False)
class PointSet:
    """Points on the slide, each with a kind."""

    positions: Points
    normals: Points
    """Unit vectors that point out of the tissue; 0 on a clump."""
    kinds: NDArray[np.intp]
    masses: Points
    """How much each point stands for, in radii of band."""
    thickness: Points
    """The band's, in slide pixels; 1 for the other kinds."""


def point_set_of(piece: PieceImage, spacing: float) -> PointSet:
    """Return the piece's points, about `spacing` radii apart."""
    grid = Grid.over(piece.box.grown(0.15 * piece.radius), piece.radius / RADIUS_PX)
    channels = piece.sample(coordinate_map(grid, 4, np.asarray), grid.step)
    stride = max(1, round(spacing * RADIUS_PX))
    parts = [
        _band_points(piece, spacing),
        _outline_points(channels, grid, stride),
        _clump_points(channels, grid, 2 * stride),
    ]
    names = [field.name for field in fields(PointSet)]
    return PointSet(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def _band_points(piece: PieceImage, spacing: float) -> PointSet:
    band = piece.stations.every(spacing * piece.radius)
    kinds = np.full(len(band), ON_BAND)
    return PointSet(band.centres, band.up, kinds, band.length / piece.radius, band.thickness)


def _outline_points(channels: NDArray[np.float32], grid: Grid, stride: int) -> PointSet:
    tissue = blurred(channels[..., TISSUE], OUTLINE_SIGMA / 2)
    contours = cv2.findContours(
        (tissue > tissue.max() / 2).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )[0]
    indices = np.concatenate([np.empty((0, 2), int), *(c[::stride, 0] for c in contours)])
    # Where a picture's edge cuts the tissue, the outline is not the tissue's own.
    cropped = grown((channels[..., VALID] < 0.5), 1)[tuple(indices.T[::-1])]
    indices = indices[~cropped] if (~cropped).any() else indices
    at = tuple(indices.T[::-1])
    normals = -np.dstack(gradients_of(blurred(tissue, OUTLINE_SIGMA)))[at].astype(float)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    is_surface = distance_to(channels[..., BAND] > 0.15)[at] <= SURFACE_DEPTH_PX
    masses = np.full(len(indices), OUTLINE_WEIGHT * stride / RADIUS_PX)
    kinds = np.where(is_surface, ON_SURFACE, ON_CUT_EDGE)
    return PointSet(grid.to_slide(indices), normals, kinds, masses, np.ones(len(indices)))


def _clump_points(channels: NDArray[np.float32], grid: Grid, stride: int) -> PointSet:
    stroma = ((channels[..., TISSUE] > 0.9) & (channels[..., BAND] < 0.1)).astype(np.float32)
    near, around = (
        blurred(channels[..., DENSITY] * stroma, sigma) / (blurred(stroma, sigma) + 1e-6)
        for sigma in CLUMP_SIGMAS
    )
    dense = ((near - around > CLUMP_CONTRAST) * stroma)[::stride, ::stride]
    positions = grid.to_slide(stride * np.argwhere(dense)[:, ::-1])
    count, mass = len(positions), CLUMP_WEIGHT * (stride / RADIUS_PX) ** 2
    kinds = np.full(count, ON_CLUMP)
    return PointSet(positions, np.zeros((count, 2)), kinds, np.full(count, mass), np.ones(count))
