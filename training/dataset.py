"""The examples that the built-in model learns from. `DATA` is described in docs/model-card.md."""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.inputs import white_balanced
from napari_patcher.segmentation.training.examples import (
    FINEST_MPP,
    NOT_EPITHELIUM,
    UNJUDGED,
    Example,
)
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.regions import (
    Region,
    closed,
    distance_to,
    filled,
    grown,
    opened,
    touching,
)
from napari_patcher.slides.tissue import tissue_in

LABELS = Path(__file__).with_name("labels")
LAYERS = {
    "tissue": STROMA,
    "not epithelium": NOT_EPITHELIUM,
    "epithelium": EPITHELIUM,
    "unjudged": UNJUDGED,
}
"""The keys of a label file's polygons, in the order in which they are drawn."""
QUALITY_WEIGHTS = {"good": 1.8, "coarse": 1.3}
OTHER_TISSUE_WEIGHT = 0.9
PAS_MPP = 1.8
FOLDS = 3
JUDGED_BY_EYE = "BS7"
"""A case of the atlas that no model is trained on."""
KEPT_FOR_FLAGS = {
    *("001", "004", "007", "013", "016", "019", "022", "025", "058", "085", "088", "097"),
    *("unknown", "red", "skin thick", "EAS22", JUDGED_BY_EYE),
}
"""Cases that the network for folds of the section is measured on."""


def fold_of(cases: set[str]) -> dict[str, int]:
    """Return the fold in which each of the outlined cases is held out."""
    return {case: index % FOLDS for index, case in enumerate(sorted(cases))}


def outlined(data: Path) -> Iterator[Example]:
    """Yield the conjunctival sections whose epithelium the study's team outlined."""
    folder = data / "conjunctiva"
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        example = _with_truth(folder / f"{row['name']}.png", row["case"], float(row["mpp"]))
        yield replace(
            example, labels=_three_labels(example), weight=QUALITY_WEIGHTS[row["quality"]]
        )


def pas_skin(data: Path) -> Iterator[Example]:
    for number in 1, 2:
        yield _with_truth(data / "pairs" / f"skin_pas_{number}.png", "PAS skin", PAS_MPP)


def model_labelled(data: Path) -> Iterator[Example]:
    """Yield the images whose labels are the polygons in `labels/`."""
    for path in sorted(LABELS.glob("*.json")):
        saved = json.loads(path.read_text())
        grid = Grid(0, 0, *saved["size"], saved["step"])
        with open_slide(data / saved["image"]) as slide:
            rgb = slide.read_grid(grid)
        labels = np.zeros(grid.shape, np.uint8)
        for name, label in LAYERS.items():
            rings = [np.array(ring, np.int32).reshape(-1, 2) for ring in saved["polygons"][name]]
            cv2.fillPoly(labels, rings, label)
        weight = 1 if saved["tissue"] == "conjunctiva" else OTHER_TISSUE_WEIGHT
        pixels = white_balanced(rgb, glass_colour(rgb))
        yield Example(saved["case"], pixels, labels, saved["mpp"] * grid.step, weight)


def _with_truth(path: Path, case: str, mpp: float) -> Example:
    with open_slide(path) as slide:
        step = max(1, FINEST_MPP / mpp)
        grid = Grid(0, 0, round(slide.width / step), round(slide.height / step), step)
        rgb = slide.read_grid(grid)
    truth = Image.open(path.with_stem(f"{path.stem}_truth")).resize(grid.shape[::-1], Image.NEAREST)
    return Example(case, white_balanced(rgb, glass_colour(rgb)), np.array(truth), mpp * step)


def _three_labels(example: Example) -> Pixels:
    """The outlines give only the epithelium. Split the rest by colour, where that is plain."""
    pixels, band = example.pixels, example.labels == EPITHELIUM

    def px(micrometres: float) -> int:
        return max(1, round(micrometres / example.mpp))

    def bridged(region: Region, micrometres: float) -> Region:
        pad = px(micrometres)
        return closed(np.pad(region, pad), pad)[pad:-pad, pad:-pad]

    tissue, darkest = tissue_in(pixels, (255, 255, 255)), pixels.min(2)
    ink = opened(~tissue & (darkest < 150), px(6))
    body = opened(filled(bridged(tissue, 14), px(90) ** 2), px(6))
    # In a pale immunostain, loose stroma shows as nothing but scattered blue nuclei.
    nuclei = (darkest < 215) & (pixels[..., 2] > pixels[..., 1]) & ~grown(ink, px(40))
    body |= opened(bridged(nuclei | body, 35), px(40)) & (distance_to(band) > px(60))
    body &= ~ink
    labels = np.full(band.shape, NOT_EPITHELIUM, np.uint8)
    outline = filled(bridged(body | band, 45), 0.2 * body.sum())
    labels[~body & (~outline | grown(band, px(10)))] = GLASS
    labels[touching(body, example.labels > 0)] = STROMA
    rest = (labels != GLASS) & ~band
    rim = ~opened(rest, px(7)) & grown(labels == GLASS, px(9)) & grown(band, px(9))
    labels[rest & rim] = GLASS
    labels[band] = EPITHELIUM
    # Coarse outlines spill on to the glass, which must not be learnt as tissue.
    stained = bridged(cv2.blur(darkest, (3, 3)) < 243, 10)
    labels[band & touching(~grown(stained, px(2)), labels == GLASS)] = GLASS
    labels[example.labels == UNJUDGED] = UNJUDGED
    return labels
