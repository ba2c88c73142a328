"""Sharpening the epithelium's two edges, from cells to the fine pixels."""

import cv2
import numpy as np

from napari_patcher.masks.features import STREAKS, Survey
from napari_patcher.slides.regions import (
    Floats,
    Region,
    blurred,
    closed,
    distance_to,
    doubled,
    filled,
    grown,
    local_mean,
    opened,
    touching,
)

REACH = 3.0
"""How many cells the base may move, where the junction is plain to see."""
PLAIN_CONTRAST = 0.45
"""A junction is plain where the cytoplasm's tone is this far from half-way on either side."""
HALO = 0.12
"""Beside a chromogen, what has less than this share of its darkness is stroma."""
KERATIN_DEPTH = 6
KERATIN_TONE = 0.3
"""Keratin is paler than this, on a scale from the stroma's tone at 0 to the epithelium's at 1."""
KERATIN_STREAKS = 0.85
LARGEST_CRACK = 100


def sharpened(seen: Survey, cells: Region) -> Region:
    """Return the epithelium on the fine grid, with its base on the junction and without keratin."""
    body = seen.surface.body
    stroma = body & ~cells
    if not (cells.any() and stroma.any()):
        return filled(seen.outline(cells), LARGEST_CRACK)
    to_epithelium = distance_to(cells)
    within = doubled(blurred(np.clip(distance_to(stroma) - to_epithelium, -8, 8), 0.8))
    pale = local_mean(seen.cytoplasm, stroma & (to_epithelium < 8), 6)
    # In an immunostain the plainest edge is the chromogen's, which is not the epithelium's.
    if not seen.pink:
        return filled(seen.outline(cells) & ~_halo(seen, within, pale), LARGEST_CRACK)
    contrast = doubled(np.maximum(local_mean(seen.cytoplasm, cells, 6) - pale, 0.3))
    tone = (blurred(seen.fine_cytoplasm, 1) - doubled(pale)) / contrast
    shift = np.clip((tone - 0.55) * contrast / PLAIN_CONTRAST, -1.2, 0.8) * REACH
    # Clear melanocytes and vacuoles in the basal layer would notch it.
    region = closed(within + shift > 0, 2) & seen.outline(body)
    region &= _living(region, tone, seen) | ((within < 1.5) & (doubled(seen.surface.depth) > 3))
    return filled(touching(region, within > 1, 20), LARGEST_CRACK)


def _halo(seen: Survey, within: Floats, pale: Floats) -> Region:
    """Return the stroma that was taken in only because a chromogen's darkness was blurred over it.

    It lies along the base, and is about as `pale` as the rest of the stroma.
    """
    stain, stroma = np.exp(blurred(seen.fine_cytoplasm, 0.7)), doubled(np.exp(pale))
    darkest = cv2.dilate(stain, np.ones((9, 9), np.uint8))
    blurred_over = (darkest > 2.5 * stroma) & (stain - stroma < HALO * (darkest - stroma))
    outside = touching((blurred_over & (within < REACH)) | (within < 0), within < 0)
    return blurred(outside, 1.5) > 0.5


def _living(region: Region, tone: Floats, seen: Survey) -> Region:
    """Return `region` without the pale flakes and thin strands that lie on its surface."""
    depth = seen.surface.depth
    streaked = (seen.features[..., STREAKS] > KERATIN_STREAKS) & (depth < 2 * KERATIN_DEPTH)
    loose = doubled(touching(streaked, depth < 1.5, 30).astype(np.float32)) > 0.5
    dense = (tone > KERATIN_TONE) | (doubled(depth) > KERATIN_DEPTH)
    return grown(opened(region & seen.tissue & dense & ~loose, 2), 1)
