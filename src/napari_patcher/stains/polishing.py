"""The last, supple correction, which lays single walls, nests and lumens on each other.

Both pictures flow towards each other, up the slope of their squared correlation in tiny windows.
Squaring leaves the places that differ between the sections without a say.
"""

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Points
from napari_patcher.progress import Progress, each
from napari_patcher.slides.regions import Floats, blurred
from napari_patcher.stains.features import slopes_of
from napari_patcher.stains.field import Field, centres_of, places_on
from napari_patcher.stains.views import DENSITY, SEEN, View

RADII = (80, 113, 160, 226)
"""The piece's radius in pixels, scale by scale. The lengths below are in those pixels."""
KEPT_RADIUS = 113
"""The correction is smooth enough to be kept at this scale."""
STEPS = 14
STRIDE = 0.4
"""How far the pictures move in a step, where they are pulled hardest."""
WINDOW = 1.2
FLUIDITY, ELASTICITY = 2.5, 1.5
"""The blur of each step, and of all the steps together."""
FAINTEST = 0.08
SOFTENING, GAMMA = 0.5, 0.6


def polish(field: Field, fixed: View, moving: View, progress: Progress) -> Field:
    """Return `field` with the correction added."""
    box = fixed.box.grown(0.1 * fixed.radius)
    grid, half = Grid(0, 0, 1, 1, 1), np.zeros((1, 1, 2), np.float32)
    for radius, _ in each(RADII, progress, "Aligning the detail"):
        finer = Grid.over(box, fixed.radius / radius)
        half = _at(half, grid, centres_of(finer)) * np.float32(grid.step / finer.step)
        grid = finer
        first = fixed.sample(places_on(grid, 4, np.asarray), grid.step)
        second = moving.sample(places_on(grid, 4, field), grid.step * field.pose.scale)
        half = _flowed(_tone(first), _tone(second), first[..., SEEN] * second[..., SEEN], half)
    kept = Grid.over(box, fixed.radius / KEPT_RADIUS)
    nodes = middles = centres_of(kept)
    for _round in range(4):  # The flow is known half-way between the two pictures.
        shift = _at(half, grid, middles) * grid.step
        middles = nodes + shift
    return Field(field.pose, kept, 2 * shift + field.offsets_at(nodes + 2 * shift))


def _at(flow: Floats, grid: Grid, points: Points) -> Floats:
    return _moved(flow, grid.from_slide(points).astype(np.float32))


def _tone(layers: Floats) -> Floats:
    return cv2.pow(blurred(cv2.extractChannel(layers, DENSITY), SOFTENING), GAMMA)


def _flowed(first: Floats, second: Floats, seen: Floats, half: Floats) -> Floats:
    """Return the flow that, taken off the first and added to the second, makes them meet."""
    home = cv2.merge(list(np.indices(first.shape, np.float32)[::-1]))
    seen = cv2.erode(seen, np.ones((5, 5), np.uint8))
    for _ in range(STEPS):
        across, down = _force(_moved(first, home - half), _moved(second, home + half), seen)
        across, down = blurred(across, FLUIDITY), blurred(down, FLUIDITY)
        strongest = np.percentile(np.hypot(across[::4, ::4], down[::4, ::4]), 99) + 1e-6
        half = blurred(
            cv2.scaleAdd(cv2.merge([across, down]), float(STRIDE / strongest), half), ELASTICITY
        )
    return half


def _force(first: Floats, second: Floats, seen: Floats) -> tuple[Floats, Floats]:
    def mean(image: Floats) -> Floats:
        return blurred(image, WINDOW)

    means = mean(first), mean(second)
    spreads = [
        mean(x * x) - m * m + FAINTEST**2 for x, m in zip((first, second), means, strict=True)
    ]
    common = np.maximum(mean(first * second) - means[0] * means[1], 0)
    gain = cv2.divide(common * seen, spreads[0] * spreads[1])
    smooth = mean(gain)

    def pull(own: Floats, other: Floats, side: int) -> list[Floats]:
        damping = cv2.divide(gain * common, spreads[side])
        offset = mean(gain * means[1 - side] - damping * means[side])
        slope = other * smooth - own * mean(damping) - offset
        return [slope * part for part in slopes_of(own)]

    back, forth = pull(first, second, 0), pull(second, first, 1)
    return forth[0] - back[0], forth[1] - back[1]


def _moved(image: Floats, indices: Floats) -> Floats:
    return cv2.remap(image, indices, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
