"""Labelled pictures to train on, and random crops of them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.inputs import NETWORK_MPP
from napari_patcher.slides.regions import grown, opened

NOT_EPITHELIUM, UNJUDGED = 3, 255
"""Labels beside the mask's three: glass or stroma, and anything at all."""
FINEST_MPP = 0.7 * NETWORK_MPP
"""Examples need be kept no finer than this."""
CENTRES = {"epithelium": 0.55, "stroma": 0.17, "cut edge": 0.22, "debris": 0.06}
"""The share of crops that are centred on each kind of place."""
_CENTRE_STRIDE, _MOST_CENTRES = 4, 3000


@dataclass(frozen=True, eq=False)
class Example:
    """A white-balanced picture of tissue, with its labels."""

    case: str
    pixels: Pixels
    labels: Pixels
    mpp: float
    weight: float = 1.0
    """How much more often than others of its size it is drawn."""

    @cached_property
    def centres(self) -> dict[str, NDArray[np.intp]]:
        """Places to centre a crop on, as x, y, for each kind that occurs."""
        labels, pixels = (a[::_CENTRE_STRIDE, ::_CENTRE_STRIDE] for a in (self.labels, self.pixels))
        outside = (labels == GLASS) | (labels == NOT_EPITHELIUM)
        kinds = {
            "epithelium": labels == EPITHELIUM,
            "stroma": labels == STROMA,
            "cut edge": (labels == STROMA) & grown(outside, 2),
            "debris": opened(outside & (pixels.min(2) < 220), 1),
        }
        if not any(region.any() for region in kinds.values()):
            kinds["stroma"][:] = True
        found = {kind: np.argwhere(region)[:, ::-1] for kind, region in kinds.items()}
        return {
            kind: _CENTRE_STRIDE * places[:: 1 + len(places) // _MOST_CENTRES]
            for kind, places in found.items()
            if len(places)
        }

    @cached_property
    def pyramid(self) -> list[Pixels]:
        levels = [self.pixels]
        for _ in range(3):
            even = cv2.copyMakeBorder(levels[-1], 0, 1, 0, 1, cv2.BORDER_REPLICATE)
            levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return levels

    @cached_property
    def tissue_mm2(self) -> float:
        pixels = np.count_nonzero((self.labels == EPITHELIUM) | (self.labels == STROMA))
        return float(pixels * (self.mpp / 1000) ** 2)

    @cached_property
    def is_pink(self) -> bool:
        """Whether it is stained with eosin or the like, and not an immunostain."""
        tissue = self.pixels[(self.labels == EPITHELIUM) | (self.labels == STROMA)].astype(int)
        return bool(len(tissue) and np.median(tissue[:, ::2].min(1) - tissue[:, 1]) > 8)


@dataclass
class Crop:
    pixels: Pixels
    labels: Pixels
    mpp: float


def draw_chances(examples: Sequence[Example]) -> NDArray[np.float64]:
    """Return how often to draw each example, so that no large piece or case drowns the rest."""
    pieces = Counter(example.case for example in examples)
    chances = np.array([e.weight * e.tissue_mm2**0.3 / pieces[e.case] ** 0.5 for e in examples])
    return chances / chances.sum()


def random_crop(example: Example, side: int, random: Generator) -> Crop:
    """Return a crop at any angle, mirrored or not, and at a scale around the network's."""
    kinds = list(example.centres)
    shares = np.array([CENTRES[kind] for kind in kinds])
    places = example.centres[random.choice(kinds, p=shares / shares.sum())]
    mpp = NETWORK_MPP * 2 ** random.normal(0, 0.35)
    # A large piece is also seen from afar, where a thick band fits in the crop.
    if random.random() < np.clip(0.12 * math.sqrt(example.tissue_mm2), 0.06, 0.45):
        mpp = NETWORK_MPP * 2 ** random.uniform(0.7, 2.1)
    zoom, angle = mpp / example.mpp, random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = zoom * turn @ (np.diag([random.choice([-1, 1]), 1]) + random.normal(0, 0.07, (2, 2)))
    centre = places[random.integers(len(places))]
    matrix = np.column_stack([linear, centre - linear @ (side * random.uniform(0.3, 0.7, 2))])

    def warped(image: Pixels, matrix: NDArray[np.float64], how: int, outside: int) -> Pixels:
        flags = how | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderValue=(outside,) * 3)

    level = int(np.clip(math.log2(zoom) + 0.4, 0, len(example.pyramid) - 1))
    on_level = matrix / 2**level
    on_level[:, 2] += (0.5**level - 1) / 2  # pixel centres move as pixels are averaged
    pixels = warped(example.pyramid[level], on_level, cv2.INTER_LINEAR, 255)
    return Crop(pixels, warped(example.labels, matrix, cv2.INTER_NEAREST, GLASS), mpp)
