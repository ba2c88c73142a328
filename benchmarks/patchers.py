"""Measure the four patchers: their figures, speed, growth, tilts and steadiness.

usage: python benchmarks/patchers.py DATA [--only figures outlines growth tilts steadiness skin]

DATA holds layouts/*.png, masks at 0.25 µm/px, conjunctiva/ and slides/skin_three_sections.tif.
Times are CPU seconds on one thread, for analysing the band, placing and measuring.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import csv
import multiprocessing
import sys
import time
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from napari_patcher.geometry import Box
from napari_patcher.masks.files.reading import read_mask
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.band.analysis import labels_of
from napari_patcher.patchers.place import PATCHERS, place_patches
from napari_patcher.patchers.result import Layout
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.patchers.squares.sampling import RotatedGrid
from napari_patcher.slides.opening import open_slide

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "patchers"))
import shapes

MPP = 0.25
HELD_OUT = "003", "019", "030", "058", "085", "097", "unknown"
"""No constant of Full thickness was chosen on these cases' outlined sections."""
COLUMNS = "coverage, full thickness, overlap, purity, study score"
Image.MAX_IMAGE_PIXELS = None
cv2.setNumThreads(1)


def layouts(data: Path) -> list[np.ndarray]:
    return [np.asarray(Image.open(path)) for path in sorted((data / "layouts").glob("*.png"))]


def mask_of(labels: np.ndarray, mpp: float = MPP) -> Mask:
    return mask_from_labels(np.ascontiguousarray(labels), Box(0, 0, *labels.shape[::-1]), mpp)


def timed(mask: Mask, algorithm: str, mpp: float = MPP) -> tuple[Layout, float]:
    started = time.process_time()
    layout = place_patches(mask, PatchSettings(algorithm), mpp)
    return layout, time.process_time() - started


def medians(found: list[Layout]) -> str:
    rows = [(*astuple(layout.measures), layout.measures.study_score) for layout in found]
    return " ".join(f"{value:6.1f}" for value in np.median(rows, axis=0))


def figures(data: Path) -> None:
    print(f"Medians of {COLUMNS}; then each mask's first call, in a process of its own")
    masks = [mask_of(labels) for labels in layouts(data)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for algorithm in PATCHERS:
            found, seconds = zip(*(pool.apply(timed, (m, algorithm)) for m in masks), strict=True)
            print(f"  {algorithm:15}{medians(found)}  ", *(f"{s:.2f}" for s in seconds))


def outlines(data: Path) -> None:
    print(
        f"Full thickness on the outlined sections: medians of {COLUMNS}; the least full thickness"
    )
    found: dict[str, list[Layout]] = {
        "as they are": [],
        "enlarged, tuned on": [],
        "enlarged, held out": [],
    }
    for row in csv.DictReader((data / "conjunctiva/index.csv").read_text().splitlines()):
        path, mpp = data / f"conjunctiva/{row['name']}.png", float(row["mpp"])
        with open_slide(path, mpp) as slide:
            mask = read_mask(path.with_stem(f"{path.stem}_truth"), slide)
        found["as they are"].append(timed(mask, "full-thickness", mpp)[0])
        group = "held out" if row["case"] in HELD_OUT else "tuned on"
        found[f"enlarged, {group}"].append(timed(enlarged(mask, mpp), "full-thickness")[0])
    for name, own in found.items():
        least = min(layout.measures.full_thickness for layout in own)
        print(f"  {name:19}{len(own):3}{medians(own)} {least:6.1f}")


def enlarged(mask: Mask, mpp: float) -> Mask:
    """Return the mask as that of a scan at `MPP`, with smooth outlines."""

    def at_one_micrometre(region: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(region * np.uint8(255), (0, 0), 0.6)
        return cv2.resize(smooth, None, fx=mpp, fy=mpp) > 127

    coarse = mask.to_array(1)
    labels = at_one_micrometre(coarse > 0) * np.uint8(STROMA)
    labels[at_one_micrometre(coarse == EPITHELIUM)] = EPITHELIUM
    return mask_from_labels(labels, Box(0, 0, *np.divide(labels.shape[::-1], MPP)), MPP)


def growth(data: Path) -> None:
    print("Seconds on a wave of 1, 3 and 10 lengths (best of 3); the last over the first")
    waves = [shapes.wave(0, 16, 40, 300, 750 * times) for times in (1, 3, 10)]
    masks = [shapes.as_mask(wave.labels, 4) for wave in waves]
    for algorithm in PATCHERS:
        seconds = [min(timed(mask, algorithm)[1] for _ in range(3)) for mask in masks]
        print(
            f"  {algorithm:15}", *(f"{s:.3f}" for s in seconds), f" {seconds[2] / seconds[0]:.1f}"
        )


def tilts(data: Path) -> None:
    print("Per cent of tilts within 5° on 3 rings and 4 waves: default, edge, regression")
    drawn = [shapes.ring(), shapes.ring(150, 60), shapes.ring(400, 20, inside_out=True)]
    drawn += [
        shapes.wave(90),
        shapes.wave(217),
        shapes.wave(0, 50, 130, 650),
        shapes.wave(margin=-40),
    ]
    masks = [shape.mask for shape in drawn]
    for algorithm in PATCHERS:
        shares = []
        for tilt in "default", "edge", "regression":
            found = [place_patches(mask, PatchSettings(algorithm, tilt), 1) for mask in masks]
            errors = [d.errors_deg(f.patches) for d, f in zip(drawn, found, strict=True)]
            shares.append(100 * np.mean(np.concatenate(errors) <= 5))
        print(f"  {algorithm:15}", *(f"{share:6.1f}" for share in shares))


def steadiness(data: Path) -> None:
    print(f"Medians of {COLUMNS}, after changing the masks")
    changes = {
        "turned 90°": lambda labels: (np.rot90(labels), MPP),
        "turned 33°": lambda labels: (
            np.asarray(Image.fromarray(labels).rotate(33, expand=True)),
            MPP,
        ),
        "mirrored": lambda labels: (labels[:, ::-1], MPP),
        "halved": lambda labels: (labels[::2, ::2], 2 * MPP),
    }
    originals = layouts(data)
    for name, change in changes.items():
        masks = [(mask_of(labels, mpp), mpp) for labels, mpp in map(change, originals)]
        for algorithm in PATCHERS:
            found = [timed(mask, algorithm, mpp)[0] for mask, mpp in masks]
            print(f"  {name:12}{algorithm:15}{medians(found)}")


def skin(data: Path) -> None:
    from napari_patcher.segmentation.segmenter import Segmenter
    from napari_patcher.slides.opening import open_slide

    print(
        f"Skin, automatic mask: {COLUMNS}; patches, and per cent with more stroma below than above"
    )
    with open_slide(data / "slides" / "skin_three_sections.tif") as slide:
        mask, mpp = Segmenter(slide).first_mask(), slide.mpp
    for algorithm in PATCHERS:
        layout, seconds = timed(mask, algorithm, mpp)
        views = [
            RotatedGrid.of_patch(p, 40, 10).sample(labels_of(mask)) == STROMA
            for p in layout.patches
        ]
        up = 100 * np.mean([view[30:].sum() > view[:30].sum() for view in views])
        print(f"  {algorithm:15}{medians([layout])} {len(views):5} {up:6.1f}  {seconds:.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (figures, outlines, growth, tilts, steadiness, skin)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
