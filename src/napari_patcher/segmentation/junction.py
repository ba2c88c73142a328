"""Moving the band's base onto the junction, which the network's coarser views blur."""

import cv2
import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.slides.regions import Floats, blurred, grown, window_of

NEIGHBOURHOOD = 31
"""In the prediction's pixels: the side of the square in which both tissues' colours are taken."""
CLEAR_CONTRAST = 4
"""Where those differ by this many times their own deviation, colour has half of its full say."""
STRENGTH = 3.0
"""The most that colour adds to or takes from the log odds of epithelium against stroma."""


def sharpen_junction(probabilities: Floats, pixels: Pixels) -> None:
    """Share each pixel's tissue out anew, by which of the two nearby colours it is more like."""
    window = window_of(grown(probabilities[..., EPITHELIUM] > 0.5, NEIGHBOURHOOD // 4))
    chances = probabilities[window]
    if not chances.size:
        return
    small = cv2.resize(pixels, probabilities.shape[1::-1], interpolation=cv2.INTER_AREA)
    colours, size = blurred(small[window], 0.8), (NEIGHBOURHOOD, NEIGHBOURHOOD)
    means, scatter, known = [], [], np.ones(chances.shape[:2], bool)
    for label in EPITHELIUM, STROMA:
        sure = (chances[..., label] > 0.7).astype(np.float32)
        share = cv2.blur(sure, size)
        means.append(cv2.blur(colours * sure[..., None], size) / (share[..., None] + 1e-4))
        squares = cv2.blur((colours**2).sum(2) * sure, size) / (share + 1e-4)
        scatter.append(squares - (means[-1] ** 2).sum(2))
        known &= share > 0.03
    band, stroma, colours = means[0][known], means[1][known], colours[known]
    contrast = ((band - stroma) ** 2).sum(1)
    likeness = (2 * ((colours - stroma) * (band - stroma)).sum(1) / (contrast + 1) - 1).clip(-1, 1)
    clarity = (
        contrast / (CLEAR_CONTRAST**2 * (scatter[0] + scatter[1])[known].clip(0) / 2 + 1)
    ) ** 2
    odds = np.exp(STRENGTH * likeness * clarity / (1 + clarity))
    epithelium, rest = chances[..., EPITHELIUM][known], chances[..., STROMA][known]
    moved = (epithelium + rest) * epithelium * odds / (epithelium * odds + rest + 1e-6)
    chances[..., EPITHELIUM][known], chances[..., STROMA][known] = moved, epithelium + rest - moved
