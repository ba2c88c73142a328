"""Finding where the section is folded, and lies two or three deep, with a small network."""

from functools import cache
from pathlib import Path

import cv2
from numpy.typing import ArrayLike

from napari_patcher.geometry import Pixels
from napari_patcher.network import Network
from napari_patcher.slides.regions import Floats, Region
from napari_patcher.slides.tissue import density_of

SIDE, STRIDE = 64, 8
"""The side of the picture that the network sees, and of each cell that it judges."""
LEAST_ODDS = 0.5
"""The logarithm of the odds at which a cell counts as folded."""


def folded_in(pixels: Pixels, glass: ArrayLike) -> Region:
    """Return which pixels of a square picture, about 200 µm wide or more, lie in a fold."""
    how = cv2.INTER_AREA if len(pixels) > SIDE else cv2.INTER_LINEAR
    odds = _network()(fold_input(cv2.resize(pixels, (SIDE, SIDE), interpolation=how), glass))[0]
    return cv2.resize(odds[0], pixels.shape[:2]) > LEAST_ODDS


def fold_input(pixels: Pixels, glass: ArrayLike) -> Floats:
    """Return log densities: a second layer then adds the same to a pale stain as to a dark one."""
    return cv2.dnn.blobFromImage(cv2.log(density_of(pixels, glass) + 0.08), mean=(-1, -1, -1))[0]


@cache
def _network() -> Network:
    return Network((Path(__file__).with_name("weights") / "folds.onnx").read_bytes(), ["folded"])
