"""Generated sections: the built-in sample's kind, and diagrams in flat colours."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.sample.drawing import STAINS, draw_sample
from napari_patcher.segmentation.inputs import white_balanced
from napari_patcher.segmentation.training.examples import Example
from napari_patcher.slides.background import glass_colour

MPP = 2.0
SEEDS = range(100, 103)
"""The demo's seed and the tests' are not among these."""
DIAGRAMS = 16
FLAT_COLOURS = np.array([[255, 255, 255], [143, 95, 172], [242, 178, 208]])


def generated() -> Iterator[Example]:
    random = np.random.default_rng(0)
    for seed in SEEDS:
        for stain in STAINS:
            sample = draw_sample(stain, seed=seed, mpp=MPP, grade=random.random())
            pixels = white_balanced(sample.pixels, glass_colour(sample.pixels))
            yield Example("generated", pixels, sample.labels, MPP, weight=0.9)
    for index in range(DIAGRAMS):
        labels = _block(random) if index % 2 else _winding(SEEDS.stop + index, random)
        colours = FLAT_COLOURS + random.normal(0, 8, (3, 3)) * [[0], [1], [1]]
        grain = random.normal(0, random.uniform(0, 5), (*labels.shape, 1)) * (labels > 0)[..., None]
        pixels = (colours[labels] + grain).clip(0, 255).astype(np.uint8)
        yield Example("diagram", pixels, labels, MPP, weight=0.6)


def _block(random: Generator) -> Pixels:
    """Return a rectangle of stroma with a straight band on top, from 15 to 250 µm thick."""
    thickness = round(2 ** random.uniform(3, 7))
    labels = np.full((thickness + random.integers(40, 400), random.integers(200, 700)), STROMA)
    labels[:thickness] = EPITHELIUM
    return np.pad(labels.astype(np.uint8), 40, constant_values=GLASS)


def _winding(seed: int, random: Generator) -> Pixels:
    zoom = 2 ** random.uniform(-1.2, 0.5)
    labels = draw_sample(seed=seed, mpp=MPP).labels
    return cv2.resize(labels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
