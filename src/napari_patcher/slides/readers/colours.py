"""Conversion of grey, YCbCr, 16-bit and transparent pixels to 8-bit RGB."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels

_GAMUT_MARGIN, _MOST_OUTSIDE_GAMUT = 0.1, 0.05
"""Lossy compression pushes a few colours a little outside."""


def spare_bits(peak: int) -> int:
    """Return how many bits to drop from 16-bit values that reach `peak`.

    Cameras save 10, 12 or 14 bits in 16, and glass is always near the top of their range.
    """
    return next(bits for bits in (0, 2, 4, 6, 8) if peak >> bits < 256)


def from_ycbcr(samples: NDArray[Any]) -> NDArray[Any]:
    """Return YCbCr as RGB of the same type, with any further samples unchanged."""
    rgb = cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return np.dstack([rgb, samples[..., 3:]]) if samples.shape[2] > 3 else rgb


def can_be_ycbcr(samples: NDArray[Any]) -> bool:
    """Return whether three samples a pixel, taken for YCbCr, lie within the RGB gamut.

    Converted colours always do. RGB glass or pale tissue lies far outside.
    """
    values = samples[::4, ::4].astype(np.float32) / np.iinfo(samples.dtype).max
    rgb = from_ycbcr(values)
    outside = (np.abs(rgb - 0.5) > 0.5 + _GAMUT_MARGIN).any(2)
    is_padding = values.max(2) < _GAMUT_MARGIN
    return bool((outside & ~is_padding).mean() < _MOST_OUTSIDE_GAMUT)


def to_rgb(samples: NDArray[Any], spare: int = 0) -> Pixels:
    """Convert grey or RGB, each with or without alpha, to RGB, or to RGBA if any is transparent."""
    samples = np.atleast_3d(samples)
    alpha = samples[..., -1] if samples.shape[2] in (2, 4) else None
    pixels = samples[..., : 1 if samples.shape[2] < 3 else 3]
    if pixels.dtype != np.uint8:
        pixels = np.minimum(pixels >> spare, 255).astype(np.uint8)
    if pixels.shape[2] == 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    if alpha is not None:
        alpha = np.minimum(alpha >> spare, 255).astype(np.uint8) if spare else alpha
        if alpha.min() < 255:
            return np.dstack([pixels, alpha.astype(np.uint8)])
    return np.ascontiguousarray(pixels)
