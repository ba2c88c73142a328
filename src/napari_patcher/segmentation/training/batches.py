"""Batches of augmented crops."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_patcher.segmentation.inputs import NETWORK_MPP, SCORE_STRIDE, network_input
from napari_patcher.segmentation.training import artefacts, recolouring
from napari_patcher.segmentation.training.examples import Crop, Example, draw_chances, random_crop
from napari_patcher.slides.regions import Floats

Batch = tuple[NDArray[np.generic], ...]

SHAPES = ((16, 160), (16, 160), (10, 192), (5, 288))
"""Crops in a batch and their side, in turn. Small ones vary more; large ones teach context."""
IMMUNOSTAIN_SHARE = 0.25
ARTEFACTS = {
    artefacts.add_straight_cut: 0.05,
    artefacts.add_ink: 0.12,
    artefacts.add_pen: 0.05,
    artefacts.add_dust: 0.15,
    artefacts.add_fold: 0.05,
}
LYMPHOID_SHARE = 0.12


def stained_density(example: Example, crop: Crop, random: Generator) -> Floats:
    """Return a crop's optical density, as other tissue, stains and laboratories might give it."""
    density = recolouring.to_density(crop.pixels)
    if random.random() < LYMPHOID_SHARE:
        artefacts.add_lymphoid_clump(density, crop.labels, crop.mpp, random)
    if example.is_pink and random.random() < IMMUNOSTAIN_SHARE:
        density = recolouring.as_immunostain(density, crop.labels, crop.mpp, random)
    return recolouring.restained(density, random) if random.random() < 0.85 else density


def augmented_crop(example: Example, side: int, random: Generator) -> Crop:
    crop = random_crop(example, side, random)
    density = stained_density(example, crop, random)
    for add, share in ARTEFACTS.items():
        if random.random() < share:
            add(density, crop.labels, crop.mpp, random)
    crop.pixels = recolouring.rescanned(recolouring.to_pixels(density), random)
    return crop


def batches(examples: Sequence[Example], random: Generator) -> Iterator[Batch]:
    """Yield inputs, labels at the scores' stride, and scales as the network gives them."""
    chances = draw_chances(examples)
    while True:
        for count, side in SHAPES:
            chosen = random.choice(len(examples), count, p=chances)
            crops = [augmented_crop(examples[index], side, random) for index in chosen]
            x, y = random.integers(SCORE_STRIDE, size=2)
            yield (
                np.stack([network_input(crop.pixels) for crop in crops]),
                np.stack([crop.labels[y::SCORE_STRIDE, x::SCORE_STRIDE] for crop in crops]),
                np.array([math.log2(crop.mpp / NETWORK_MPP) for crop in crops], np.float32),
            )
