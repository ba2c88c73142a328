"""The features that two stains share at one scale: texture, edges, shapes and the outline."""

import cv2

from napari_patcher.slides.regions import Floats, blurred
from napari_patcher.stains.registration.piece_images import BAND, DENSITY, TISSUE, VALID

# Texture and shapes are differences of Gaussians, with sigmas in pixels. Contrast below a floor is
# taken for noise, and is not raised to full strength.
TEXTURE_SIGMAS, TEXTURE_FLOOR, TEXTURE_WEIGHT = (0.7, 2.0), 0.08, 0.4
SHAPE_SIGMAS, SHAPE_FLOOR, SHAPE_WEIGHT = (2.0, 8.0), 0.18, 1.2
EDGE_FLOOR = 0.06
OUTLINE_WEIGHT = 0.6
LAYOUT_SIGMAS, BAND_FLOOR, BAND_WEIGHT = (1.2, 5.0), 0.05, 0.7
"""Any band that fills well over the floor's share of a pixel counts in full, however thin."""


def features_of(channels: Floats) -> Floats:
    """Return four feature channels. Their products with another stain's measure agreement."""
    density, tissue, valid = (cv2.extractChannel(channels, n) for n in (DENSITY, TISSUE, VALID))
    valid_shares = {
        sigma: blurred(valid, sigma) + 1e-4 for sigma in {*TEXTURE_SIGMAS, *SHAPE_SIGMAS}
    }

    def masked_blur(image: Floats, sigma: float) -> Floats:
        # Averaging only valid pixels keeps the border of an image from passing for an edge.
        return blurred(image, sigma) / valid_shares[sigma]

    sharp, soft = (masked_blur(density, sigma) for sigma in TEXTURE_SIGMAS)
    texture = _contrast_normalised((sharp - soft) * valid, TEXTURE_SIGMAS[1], TEXTURE_FLOOR)
    # The root makes the most of the step from an empty lumen to even the palest tissue.
    tone = cv2.pow(soft + 0.01, 0.4)
    contrast = (tone - masked_blur(tone * valid, SHAPE_SIGMAS[1])) * valid
    shapes = _contrast_normalised(contrast, SHAPE_SIGMAS[1], SHAPE_FLOOR)
    outline = masked_blur(tissue, TEXTURE_SIGMAS[0]) - masked_blur(tissue, TEXTURE_SIGMAS[1])
    shapes_and_outline = SHAPE_WEIGHT * shapes + OUTLINE_WEIGHT * outline * valid
    edges = [edge * valid for edge in _edge_orientations(sharp)]
    return cv2.merge([TEXTURE_WEIGHT * texture, *edges, shapes_and_outline])


def layout_features_of(channels: Floats) -> Floats:
    """Return two feature channels that say only where the tissue and its band lie."""
    tissue, valid, band = (cv2.extractChannel(channels, n) for n in (TISSUE, VALID, BAND))
    small, large = LAYOUT_SIGMAS
    outline = blurred(tissue, small) - blurred(tissue, large) / (blurred(valid, large) + 1e-4)
    band = blurred(band / (band + BAND_FLOOR), small)
    return cv2.merge([outline * valid, BAND_WEIGHT * (band - blurred(band, large))])


def gradients_of(image: Floats) -> tuple[Floats, Floats]:
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def _contrast_normalised(detail: Floats, sigma: float, floor: float) -> Floats:
    return detail / cv2.sqrt(blurred(detail * detail, sigma) + floor**2)


def _edge_orientations(density: Floats) -> tuple[Floats, Floats]:
    """Return each edge's orientation as a doubled angle, the same whichever side is darker."""
    dx, dy = gradients_of(density)
    dx2, dy2 = dx * dx, dy * dy
    strength = dx2 + dy2
    normaliser = 0.5 * (strength + blurred(strength, TEXTURE_SIGMAS[1])) + EDGE_FLOOR**2
    return cv2.divide(dx2 - dy2, normaliser), cv2.divide(2 * dx * dy, normaliser)
