"""What two stains have in common at one scale: light and dark, edges, and the outline."""

import cv2

from napari_patcher.slides.regions import Floats, blurred
from napari_patcher.stains.views import DENSITY, SEEN, TISSUE

# Each kind of feature lies between two sizes, in pixels. Contrast below its floor is taken for
# noise, and is not raised to full strength.
GRAIN_SIZES, GRAIN_FLOOR, GRAIN_WEIGHT = (0.7, 2.0), 0.08, 0.4
SHAPE_SIZES, SHAPE_FLOOR, SHAPE_WEIGHT = (2.0, 8.0), 0.18, 1.2
EDGE_FLOOR = 0.06
OUTLINE_WEIGHT = 0.6


def features_of(layers: Floats) -> Floats:
    """Return four channels. Their products with another stain's are positive where both agree."""
    density, tissue, seen = (cv2.extractChannel(layers, n) for n in (DENSITY, TISSUE, SEEN))
    shares = {size: blurred(seen, size) + 1e-4 for size in {*GRAIN_SIZES, *SHAPE_SIZES}}

    def mean(image: Floats, size: float) -> Floats:
        # Averaging only what is seen keeps the border of a picture from passing for an edge.
        return blurred(image, size) / shares[size]

    sharp, soft = (mean(density, size) for size in GRAIN_SIZES)
    grain = _evened((sharp - soft) * seen, GRAIN_SIZES[1], GRAIN_FLOOR)
    # The root makes the most of the step from an empty lumen to even the palest tissue.
    tone = cv2.pow(soft + 0.01, 0.4)
    shapes = _evened((tone - mean(tone * seen, SHAPE_SIZES[1])) * seen, SHAPE_SIZES[1], SHAPE_FLOOR)
    outline = mean(tissue, GRAIN_SIZES[0]) - mean(tissue, GRAIN_SIZES[1])
    bulk = SHAPE_WEIGHT * shapes + OUTLINE_WEIGHT * outline * seen
    return cv2.merge([GRAIN_WEIGHT * grain, *(edge * seen for edge in _edges(sharp)), bulk])


def slopes_of(image: Floats) -> tuple[Floats, Floats]:
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def _evened(detail: Floats, size: float, floor: float) -> Floats:
    return detail / cv2.sqrt(blurred(detail * detail, size) + floor**2)


def _edges(density: Floats) -> tuple[Floats, Floats]:
    """Give each edge's direction as a doubled angle, the same whichever side is the darker."""
    across, down = slopes_of(density)
    across2, down2 = across * across, down * down
    strength = across2 + down2
    usual = 0.5 * (strength + blurred(strength, GRAIN_SIZES[1])) + EDGE_FLOOR**2
    return cv2.divide(across2 - down2, usual), cv2.divide(2 * across * down, usual)
