"""Which epithelium in a patch is shown at full thickness, and which is cut."""

from functools import lru_cache

import cv2
import numpy as np

from napari_patcher.geometry import Pixels

COVERED, FULL_THICKNESS = 1, 3
"""What patches do with a pixel. As bits, the second includes the first."""


def coverage_of(filled: Pixels) -> Pixels:
    """Return `FULL_THICKNESS` for each pixel of a patch, or `COVERED` where the band is cut."""
    return FULL_THICKNESS - (FULL_THICKNESS - COVERED) * cut_runs(filled)


def cut_runs(filled: Pixels) -> Pixels:
    """Return 1 in the epithelium, given as 0 or 1, whose vertical run leaves the array."""
    rows = len(filled)
    if not (np.count_nonzero(filled[0]) or np.count_nonzero(filled[-1])):
        return np.zeros_like(filled)
    # In a column without a gap, argmin finds an added one past the end.
    padded = cv2.copyMakeBorder(filled, 1, 1, 0, 0, cv2.BORDER_CONSTANT, value=0)
    from_top, from_bottom = padded[1:].argmin(0), padded[-2::-1].argmin(0)
    ones = _leading_ones(rows)
    return cv2.transpose(ones[from_top] | cv2.flip(ones[from_bottom], 1))


@lru_cache(maxsize=128)
def _leading_ones(length: int) -> Pixels:
    """Return rows of `length`, of which row n has n ones and then zeros. They share one buffer."""
    step = np.repeat(np.array([1, 0], np.uint8), length)
    return np.lib.stride_tricks.sliding_window_view(step, length)[::-1]
