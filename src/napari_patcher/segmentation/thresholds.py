"""The simple way to a mask: colour thresholds, quick enough to follow a slider."""

import math
from dataclasses import asdict, dataclass

import cv2
import numpy as np

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.slides.background import glass_colour

WIDEST_BLUR = 12.0
"""The blur at a smoothing of 100, in pixels."""


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Three numbers from 0 to 100. A pixel's colour alone decides its label."""

    tissue: float = 10
    """Tissue is darker than this in its darkest channel; 0 is white and 100 black."""
    epithelium: float = 35
    """Epithelium is darker than this in red, which nuclei and brown absorb and eosin doesn't."""
    smoothing: float = 25
    """How much the colours are blurred first."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value <= 100:
                raise SettingError(f"The {name} setting must be from 0 to 100, not {value}.")


def suggest_thresholds(rgb: Pixels) -> Thresholds:
    """Return thresholds just past the glass's colour, and between the tissue's two main tones."""
    darkest, red = _tones(rgb, Thresholds().smoothing)
    tissue = min(100, math.ceil(100 - glass_colour(rgb).min() / 2.55) + 3)
    reds = red[darkest < _level(tissue)]
    if not reds.size:
        return Thresholds(tissue)
    split = cv2.threshold(reds, 0, 255, cv2.THRESH_OTSU)[0]
    return Thresholds(tissue, round(100 - (split + 1) / 2.55))


def apply_thresholds(rgb: Pixels, thresholds: Thresholds) -> Pixels:
    """Return the label of each pixel of `rgb`."""
    darkest, red = _tones(rgb, thresholds.smoothing)
    labels = np.where(red < _level(thresholds.epithelium), np.uint8(EPITHELIUM), np.uint8(STROMA))
    labels[darkest >= _level(thresholds.tissue)] = GLASS
    return labels


def _tones(rgb: Pixels, smoothing: float) -> tuple[Pixels, Pixels]:
    """Return the smoothed darkest channel and red channel."""
    red, green, blue = cv2.split(rgb)
    darkest = cv2.min(cv2.min(red, green), blue)
    # Two box blurs are nearly a Gaussian, and take the same time at any width.
    size = (2 * round(smoothing / 100 * WIDEST_BLUR) + 1,) * 2
    return cv2.blur(cv2.blur(darkest, size), size), cv2.blur(cv2.blur(red, size), size)


def _level(darkness: float) -> int:
    return round(255 - 2.55 * darkness)
