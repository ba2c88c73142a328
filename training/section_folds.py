"""Folding a crop of a flat section, as a section folds when it is laid on the glass."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS
from napari_patcher.patchers.folds import SIDE
from napari_patcher.segmentation.training import artefacts, recolouring
from napari_patcher.segmentation.training.batches import stained_density
from napari_patcher.segmentation.training.examples import Example, random_crop
from napari_patcher.segmentation.training.recolouring import noise
from napari_patcher.slides.regions import Floats, blurred, distance_to

FOLDED_SHARE, DARK_LAYER_SHARE, PIGMENT_SHARE = 0.4, 0.45, 0.06
LOOK_ALIKES = {
    artefacts.add_straight_cut: 0.06,
    artefacts.add_ink: 0.08,
    artefacts.add_pen: 0.04,
    artefacts.add_dust: 0.1,
}
MARGIN = 32
"""Tissue is pulled in from this far, so this much around a folded crop must be cut off."""
Layer = tuple[np.ndarray, np.ndarray]
"""For each pixel: how far across the fold's line its tissue comes from, and whether it has any."""


def fold_crop(example: Example, random: Generator) -> tuple[Pixels, Floats]:
    """Return a crop as the network for folds sees it, and 1 where it is folded."""
    crop = random_crop(example, round(SIDE * random.uniform(1.1, 2.2)) + 2 * MARGIN, random)
    density, deep = stained_density(example, crop, random), np.zeros(crop.labels.shape)
    if random.random() < DARK_LAYER_SHARE:
        _darken_a_layer(density, crop.labels, crop.mpp, random)
    if random.random() < PIGMENT_SHARE:
        _add_a_streak_of_pigment(density, crop.labels != GLASS, crop.mpp, random)
    if random.random() < FOLDED_SHARE:
        density, deep = folded(density, crop.labels, crop.mpp, random)
    for add, share in LOOK_ALIKES.items():
        if random.random() < share:
            add(density, crop.labels, crop.mpp, random)
    density, deep = (one[MARGIN:-MARGIN, MARGIN:-MARGIN] for one in (density, deep))
    pixels = recolouring.rescanned(recolouring.to_pixels(density), random)
    if random.random() < 0.15:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.8, 2.5))
    how = random.choice([cv2.INTER_AREA, cv2.INTER_LINEAR])
    return cv2.resize(pixels, (SIDE, SIDE), interpolation=how), np.float32(deep)


def pleat(across: np.ndarray, width: np.ndarray) -> list[Layer]:
    """The section runs forth, back and forth again, and is three deep."""
    inside = abs(across) < width / 2
    return [(np.where(across < 0, -width, width), True), (-2 * across, inside),
            (np.where(across < 0, width, -width), inside)]  # fmt: skip


def overlap(across: np.ndarray, width: np.ndarray) -> list[Layer]:
    """One side of a tear has slid over the other."""
    shift = np.where(across < 0, -width, width) / 2
    return [(shift, True), (-shift, abs(across) < width / 2)]


def flap(across: np.ndarray, width: np.ndarray) -> list[Layer]:
    """All that lay beyond the line has turned over on to the rest."""
    return [(0 * across, across < 0), (-2 * across, (across < 0) & (across > -2 * width))]


def folded(
    density: Floats, labels: Pixels, mpp: float, random: Generator
) -> tuple[Floats, np.ndarray]:
    """Return the density with one fold through it, and where it is more than one deep."""
    kind: Callable[..., list[Layer]] = random.choice([pleat, overlap, flap], p=[0.5, 0.35, 0.15])
    side, tissue = len(labels), labels != GLASS
    widest = np.clip(12 * 2 ** random.uniform(0, 3.2) / mpp, side / 48, MARGIN)
    y, x = np.indices(labels.shape, np.float32)
    (left, top), normal = _place_in(tissue, random), np.exp(1j * random.uniform(0, 7))
    turned = ((x - left) + 1j * (y - top)) / normal
    along, rough = turned.imag, noise(side, 30 / mpp, random) * random.uniform(0, 2) / mpp
    across = turned.real + random.normal(0, 0.25) * along**2 / side + rough
    length = max(3 * widest, side * 2 ** random.uniform(-2.5, 1))
    taper = np.maximum(1 - ((along - random.normal(0, 0.25) * length) / length) ** 2, 0)
    width = widest * taper * np.exp(random.uniform(0, 0.2) * noise(side, 80 / mpp, random))

    sheet = cv2.merge([*cv2.split(density), tissue.astype(np.float32)])
    layers = []
    for depth, (shift, present) in enumerate(kind(across, width)):
        slip = (shift + 1j * bool(depth) * random.normal(0, 2)) * normal
        source = (x + slip.real).astype(np.float32), (y + slip.imag).astype(np.float32)
        layer = cv2.remap(sheet, *source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        layers.append(layer * np.float32(present)[..., None])
    # What lies on top is out of focus, and traps stain or lets stray light by.
    over = blurred(sum(layers[1:]), max(0.4, random.uniform(0, 4) / mpp))
    over[..., :3] *= 2 ** (random.uniform(-0.45, 0.45) + random.normal(0, 0.08, 3))
    whole = layers[0] + over
    added = np.minimum(*(cv2.blur(one[..., 1], (5, 5)) for one in (layers[0], over)))
    return whole[..., :3].copy(), (whole[..., 3] > 1.5) & (added > 0.05)


def _place_in(tissue: np.ndarray, random: Generator) -> list[int]:
    places = random.integers(MARGIN + 10, len(tissue) - MARGIN - 10, (24, 2))
    return places[tissue[places[:, 1], places[:, 0]].argmax()].tolist()


def _darken_a_layer(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """The band, its surface or its base is often denser than the rest, and has a smooth edge."""
    tissue, band = (blurred(region, 3) > 0.5 for region in (labels != GLASS, labels == EPITHELIUM))
    if random.random() < 0.5:
        density *= blurred(tissue, 0.6)[..., None]
    depth = random.uniform(8, 50) / mpp
    layers = band, distance_to(~tissue) < depth, band & (distance_to(tissue & ~band) < depth / 2)
    layer = blurred(layers[random.integers(3)], random.uniform(0.5, 2))[..., None]
    smooth = blurred(density, random.uniform(0.4, 2)) * 2 ** random.normal(0, 0.15, 3)
    density += layer * smooth * random.uniform(0, 1.3)


def _add_a_streak_of_pigment(
    density: Floats, tissue: np.ndarray, mpp: float, random: Generator
) -> None:
    streak, side = np.zeros(tissue.shape, np.float32), len(tissue)
    middle, reach = np.array(_place_in(tissue, random)), random.normal(0, side / 2, 2).astype(int)
    width = max(1, round(random.uniform(10, 50) / mpp))
    cv2.line(streak, (middle - reach).tolist(), (middle + reach).tolist(), 1, width)
    grain = np.clip(1 + random.uniform(0, 0.5) * noise(side, 8 / mpp, random), 0, 2)
    amount = blurred(streak * tissue, 0.7) * grain * random.uniform(0.6, 2)
    density += recolouring.dyed(amount, recolouring.BROWN + random.normal(0, 0.04, 3))
