"""Telling the mask of a whole slide from that of a region, by how its outline fits the picture.

A mask's outline runs along edges in the picture. Its fit is the mean of cos 2θ along the outline,
where θ is the angle between the two. That is about 0 by chance, whichever side is the darker. Its
evidence is the fit times the root of the outline's length, since a short one fits anywhere.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.slides.regions import Floats, Region, window_of

_PIXELS = 2**16
_BLUR_PX = 1.5
_FAINT_EDGE = 6
"""An edge that rises by this many grey levels a pixel counts for half."""
_PLAIN_FIT = 0.4
"""No stretched mask fits this well, so the search is spared."""
_SCALES = 0.95 ** np.arange(2, 42)
"""The sides of the regions that are tried, as shares of the slide's."""
_ROUGHNESS_PX = 0, 1, 2, 3, 4, 6, 8, 12
"""How far outside or inside the true outline a rough one may be drawn."""
_BETTER = 1.5
_LEAST_EVIDENCE, _LEAST_EVIDENCE_IF_CUT = 6, 4
"""Less is enough where the mask's tissue runs off its edge at a place where the slide has none."""
_LONG_CUT, _EVIDENCE_FOR_A_CUT = 0.08, 30
"""A mask that does so along this share of its edge needs this much evidence, times that share."""


def fits_a_region_better(labels: Pixels, rgb: Pixels, glass: Region) -> bool:
    """Return whether `labels`, shrunk on to some part of `rgb`, fit it far better than the whole.

    The three are pictures of one size, and `glass` is the bare glass.
    """
    if _is_rectangle(labels == EPITHELIUM):  # it follows no edge, and some place fits it by chance
        return False
    step = max(1.0, math.sqrt(labels.size / _PIXELS))
    size = _scaled(labels.shape[::-1], 1 / step)
    tissues = _shrunk(np.dstack([labels == EPITHELIUM, labels == STROMA]), size)
    bare = _shrunk(glass, size)
    picture, steepness = _edges(_shrunk(rgb, size))
    picture *= (steepness / (steepness**2 + _FAINT_EDGE**2))[..., None]
    if _whole_fit(tissues, picture)[0] > _PLAIN_FIT:
        return False
    whole = max(
        _whole_fit(change(tissues, _disc(radius)), picture)[1]
        for radius in _ROUGHNESS_PX
        for change in (cv2.erode, cv2.dilate)
    )
    misplaced = tissues.sum(2) * bare
    cut = misplaced.sum() - misplaced[1:-1, 1:-1].sum()
    is_cut, share_cut = cut > 2, cut / (2 * sum(size))
    if share_cut > _LONG_CUT and whole < _EVIDENCE_FOR_A_CUT * share_cut:
        return True  # a small region's outline is too short to show where it fits
    needed = max(_BETTER * whole, _LEAST_EVIDENCE_IF_CUT if is_cut else _LEAST_EVIDENCE)
    regions = (_shrunk(tissues, _scaled(size, scale)) for scale in _SCALES)
    return any(_best_evidence(region, picture, bare) > needed for region in regions)


def _is_rectangle(region: Region) -> bool:
    """Return whether it is an upright rectangle, other than a strip from side to side."""
    held = region[window_of(region)]
    return bool(held.all() and np.less(held.shape, region.shape).all())


def _whole_fit(tissues: Floats, picture: Floats) -> tuple[float, float]:
    """Return the fit and its evidence, for a mask of the picture's size."""
    outline, steepness = _edges(tissues)
    length = max(1.0, float(steepness.sum()))
    fit = float((outline * picture).sum()) / length
    return fit, fit * math.sqrt(length)


def _best_evidence(tissues: Floats, picture: Floats, bare: Floats) -> float:
    """Return the evidence for a smaller mask's best place. Tissue on glass counts against it."""
    outline, steepness = _edges(tissues)
    length, tissue = max(1.0, float(steepness.sum())), tissues.sum(2)
    fits = cv2.matchTemplate(picture, outline, cv2.TM_CCORR) / length
    on_glass = cv2.matchTemplate(bare, tissue, cv2.TM_CCORR) / max(1.0, float(tissue.sum()))
    return float((fits - on_glass).max()) * math.sqrt(length)


def _edges(channels: Floats) -> tuple[Floats, Floats]:
    """Return each pixel's gradient as a vector of twice its angle, and the gradient's length."""
    smooth = cv2.GaussianBlur(channels, (0, 0), _BLUR_PX)
    x, y = (cv2.Sobel(smooth, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    summed = np.ones((1, channels.shape[2]))
    xx, yy, xy = (cv2.transform(product, summed) for product in (x * x, y * y, x * y))
    steepness = np.sqrt(xx + yy)
    return np.dstack([xx - yy, 2 * xy]) / (steepness[..., None] + 1e-6), steepness


def _shrunk(image: NDArray[Any], size: tuple[int, int]) -> Floats:
    return cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def _scaled(size: tuple[int, ...], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _disc(radius: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
