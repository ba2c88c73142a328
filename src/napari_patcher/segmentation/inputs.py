"""What the segmentation network takes and gives, for training and for use alike."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_patcher.geometry import Pixels
from napari_patcher.slides.regions import Floats

NETWORK_MPP = 2.5
"""The scale that the network mostly sees, at which a nucleus is about three pixels wide."""
SIDE_MULTIPLE = 32
"""The network halves its input five times, so both sides must be multiples of this."""
SCORE_STRIDE, FEATURE_STRIDE = 2, 8
"""How many input pixels a side one score, and one feature vector, stand for."""
FEATURES = 192


def white_balanced(rgb: Pixels, glass: ArrayLike) -> Pixels:
    """Return `rgb` with the colour of `glass` made white."""
    table = np.arange(256)[:, None] * (255 / np.asarray(glass, float))
    return cv2.LUT(rgb, np.rint(table).clip(0, 255).astype(np.uint8)[None])


def network_input(balanced: Pixels) -> Floats:
    """Return white-balanced pixels as channels × rows × columns, in the network's range."""
    return cv2.dnn.blobFromImage(balanced, 1 / 64, mean=(160, 160, 160))[0]
