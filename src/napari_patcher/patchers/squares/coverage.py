"""Which epithelium in a patch is shown at full thickness, and which is cut."""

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
    if not (filled[0].any() or filled[-1].any()):
        return np.zeros_like(filled)
    # In a column without a gap, argmin finds an added one past the end.
    padded = cv2.copyMakeBorder(filled, 1, 1, 0, 0, cv2.BORDER_CONSTANT, value=0)
    first_gap, last_gap = padded[1:].argmin(0), rows - 1 - padded[-2::-1].argmin(0)
    row = np.arange(rows)[:, None]
    return ((row < first_gap) | (row > last_gap)).view(np.uint8)
