"""The last registration step: a dense, symmetric flow that aligns single walls, nests and lumens.

Both images are warped half-way, by gradient ascent on their squared local cross-correlation.
Squaring gives no weight to the places that differ between the sections.
"""

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Points
from napari_patcher.progress import Progress, each
from napari_patcher.slides.regions import Floats, blurred
from napari_patcher.stains.registration.features import gradients_of
from napari_patcher.stains.registration.piece_images import DENSITY, VALID, PieceImage
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import coordinate_map, pixel_centres

LEVEL_RADII = (80, 113, 160, 226)
"""The piece's radius in pixels, level by level. The lengths below are in those pixels."""
STORED_RADIUS = 113
"""The level at which the flow is stored; it is smooth enough for that."""
ITERATIONS = 14
STEP_PX = 0.4
"""How far the images move in an iteration, where the gradient is strongest."""
WINDOW_SIGMA = 1.2
UPDATE_SIGMA, FIELD_SIGMA = 2.5, 1.5
"""The smoothing of each update (fluid), and of their sum (elastic regularisation)."""
CONTRAST_FLOOR = 0.08
IMAGE_SIGMA, GAMMA = 0.5, 0.6


def add_dense_flow(
    transform: DeformableTransform, fixed: PieceImage, moving: PieceImage, progress: Progress
) -> DeformableTransform:
    """Return `transform` composed with the dense flow that makes the two pieces agree best."""
    box = fixed.box.grown(0.1 * fixed.radius)
    grid, half_flow = Grid(0, 0, 1, 1, 1), np.zeros((1, 1, 2), np.float32)
    for radius, _ in each(LEVEL_RADII, progress, "Aligning the detail"):
        finer = Grid.over(box, fixed.radius / radius)
        half_flow = _flow_at(half_flow, grid, pixel_centres(finer))
        half_flow *= np.float32(grid.step / finer.step)
        grid = finer
        first = fixed.sample(coordinate_map(grid, 4, np.asarray), grid.step)
        second = moving.sample(
            coordinate_map(grid, 4, transform), grid.step * transform.similarity.scale
        )
        valid = first[..., VALID] * second[..., VALID]
        half_flow = _optimised_half_flow(_intensity(first), _intensity(second), valid, half_flow)
    stored = Grid.over(box, fixed.radius / STORED_RADIUS)
    nodes = midpoints = pixel_centres(stored)
    for _round in range(4):  # The flow is known half-way between the two images.
        shift = _flow_at(half_flow, grid, midpoints) * grid.step
        midpoints = nodes + shift
    displacements = 2 * shift + transform.displacements_at(nodes + 2 * shift)
    return DeformableTransform(transform.similarity, stored, displacements)


def _flow_at(flow: Floats, grid: Grid, points: Points) -> Floats:
    return _remapped(flow, grid.from_slide(points).astype(np.float32))


def _intensity(channels: Floats) -> Floats:
    return cv2.pow(blurred(cv2.extractChannel(channels, DENSITY), IMAGE_SIGMA), GAMMA)


def _optimised_half_flow(first: Floats, second: Floats, valid: Floats, half_flow: Floats) -> Floats:
    """Return the flow that, taken off the first and added to the second, makes them meet."""
    identity = cv2.merge(list(np.indices(first.shape, np.float32)[::-1]))
    valid = cv2.erode(valid, np.ones((5, 5), np.uint8))
    for _ in range(ITERATIONS):
        warped = _remapped(first, identity - half_flow), _remapped(second, identity + half_flow)
        dx, dy = _correlation_gradient(*warped, valid)
        dx, dy = blurred(dx, UPDATE_SIGMA), blurred(dy, UPDATE_SIGMA)
        strongest = np.percentile(np.hypot(dx[::4, ::4], dy[::4, ::4]), 99) + 1e-6
        updated = cv2.scaleAdd(cv2.merge([dx, dy]), float(STEP_PX / strongest), half_flow)
        half_flow = blurred(updated, FIELD_SIGMA)
    return half_flow


def _correlation_gradient(first: Floats, second: Floats, valid: Floats) -> tuple[Floats, Floats]:
    """Return the gradient of the squared local correlation with respect to the flow, as x, y."""

    def local_mean(image: Floats) -> Floats:
        return blurred(image, WINDOW_SIGMA)

    means = local_mean(first), local_mean(second)
    variances = [
        local_mean(x * x) - m * m + CONTRAST_FLOOR**2
        for x, m in zip((first, second), means, strict=True)
    ]
    covariance = np.maximum(local_mean(first * second) - means[0] * means[1], 0)
    gain = cv2.divide(covariance * valid, variances[0] * variances[1])
    mean_gain = local_mean(gain)

    def gradient(own: Floats, other: Floats, side: int) -> list[Floats]:
        damping = cv2.divide(gain * covariance, variances[side])
        offset = local_mean(gain * means[1 - side] - damping * means[side])
        slope = other * mean_gain - own * local_mean(damping) - offset
        return [slope * part for part in gradients_of(own)]

    of_first, of_second = gradient(first, second, 0), gradient(second, first, 1)
    return of_second[0] - of_first[0], of_second[1] - of_first[1]


def _remapped(image: Floats, indices: Floats) -> Floats:
    return cv2.remap(image, indices, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
