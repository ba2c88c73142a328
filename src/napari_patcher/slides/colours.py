"""Bringing grey, 16-bit and transparent pixels to 8-bit RGB."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels


def spare_bits(peak: int) -> int:
    """Return how many bits to drop from 16-bit values that reach `peak`.

    Cameras save 10, 12 or 14 bits in 16, and glass is always near the top of their range.
    """
    return next(bits for bits in (0, 2, 4, 6, 8) if peak >> bits < 256)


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
