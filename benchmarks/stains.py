"""Measure the alignment of stains: landmark error, verdicts and time.

usage: python benchmarks/stains.py DATA [landmarks] [verdicts] [lookalikes] [pieces]

DATA holds landmarks/, stains/ and slides/skin_three_sections.tif. Times are CPU seconds on one
thread, and include finding and reading the pieces.
"""

import argparse
import os
import time
from collections import Counter
from itertools import combinations, product
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from napari_patcher.patchers.place import place_patches
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.base import Slide
from napari_patcher.slides.case_names import HE
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.stains.alignment import Alignment, align_pieces, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.names import group_slides
from napari_patcher.stains.registration.piece_images import read_pieces

MAIN = [("lung1_he", "lung1_prospc"), ("lung3_he", "lung3_cd31"), ("lung3_he", "lung3_ki67")]
OTHERS = [("lung3_cd31", "lung3_ki67"), ("lung3_ki67", "lung3_cd31"), *(p[::-1] for p in MAIN)]
RUNS = {
    "as they are": (MAIN, 0, False, 1),
    "turned 127° and mirrored": (MAIN, 127, True, 1),
    "turned 250°, at 0.6 of the size": (MAIN, 250, False, 0.6),
    "other pairings and directions": (OTHERS, 0, False, 1),
}
TURNS = [(37, True), (200, False)]


def timed(fixed: Slide, moving: Slide) -> tuple[Alignment, float]:
    started = time.process_time()
    return align_slides(fixed, moving), time.process_time() - started


def turned(
    pixels: np.ndarray, points: np.ndarray, degrees: float, mirrored: bool, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, scale)
    matrix[:, 0] *= -1 if mirrored else 1
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * pixels.shape[1::-1] @ matrix[:, :2].T
    matrix[:, 2] = -corners.min(0)
    size = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    picture = cv2.warpAffine(pixels, matrix, size, borderValue=(255, 255, 255))
    return picture, (points - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5


def marked(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    with open_slide(data / "landmarks" / f"{name}.jpg") as slide:
        pixels = slide.read(0, 0, 0, slide.width, slide.height)
    return pixels, np.loadtxt(data / "landmarks" / f"{name}.csv", delimiter=",", skiprows=1)


def landmarks(data: Path) -> None:
    """Print the median error in per cent of the diagonal, beside the best affine fit's."""
    for title, (pairs, degrees, mirrored, scale) in RUNS.items():
        errors = []
        for first, second in pairs:
            (fixed, here), (moving, there) = marked(data, first), marked(data, second)
            diagonal = np.hypot(*moving.shape[:2]) * scale
            moving, there = turned(moving, there, degrees, mirrored, scale)
            alignment, seconds = timed(ArraySlide(fixed), ArraySlide(moving))
            plane = np.c_[here, np.ones(len(here))]
            found = alignment.to_moving(here), plane @ np.linalg.lstsq(plane, there)[0]
            ours, affine = (np.median(np.hypot(*(p - there).T)) / diagonal * 100 for p in found)
            errors.append((ours, affine))
            print(f"  {first} to {second}: {ours:.3f}% ({alignment.verdict}, {seconds:.1f} s)")
        print("{}: {:.3f}%; best affine fit {:.3f}%".format(title, *np.mean(errors, axis=0)))


def matched_patches(fixed: Slide, moving: Slide, alignment: Alignment) -> str:
    mask = Segmenter(fixed).first_mask()
    patches = place_patches(mask, mpp=fixed.mpp).patches
    carried = carry_patches(patches, alignment, fixed, moving, carry_mask(mask, alignment, moving))
    return f"{sum(not one.flags for one in carried)} of {len(carried)} patches unflagged"


def verdicts(data: Path) -> None:
    """Print the verdict on each case, on the skin's sections, and on unrelated sections."""
    groups = [g for g in group_slides((data / "stains").iterdir()) if g.section]
    for group in groups:
        for path in group.paths[1:]:
            fixed, moving = open_slide(group.paths[0]), open_slide(path)
            alignment, seconds = timed(fixed, moving)
            print(f"{path.name}: {[p.describe() for p in alignment.pairs]}, {seconds:.1f} s")
            print(f"  {matched_patches(fixed, moving, alignment)}; turned:", end=" ")
            pixels = moving.read(0, 0, 0, moving.width, moving.height)
            copies = (turned(pixels, np.zeros((1, 2)), *turn, 1)[0] for turn in TURNS)
            print(*(align_slides(fixed, ArraySlide(copy)).verdict for copy in copies), sep=", ")
    skin = open_slide(data / "slides" / "skin_three_sections.tif")
    for one, other in combinations([tuple(piece.centre) for piece in read_pieces(skin)], 2):
        started = time.process_time()
        pairs = [pair.describe() for pair in align_pieces(skin, one, skin, other).pairs]
        print(f"two sections of skin: {pairs}, {time.process_time() - started:.1f} s")
    singles = sorted((data / "stains").glob("single_*"))
    unrelated = [
        (first.paths[0], path)
        for first in groups
        for path in [*(group.paths[-1] for group in groups if group is not first), *singles]
    ]
    lungs = [sorted((data / "landmarks").glob(f"lung{n}*.jpg")) for n in (1, 3)]
    unrelated += product(*lungs)
    wrong = [pair for pair in unrelated if timed(*map(open_slide, pair))[0].pairs]
    print(f"unrelated: {len(unrelated) - len(wrong)} of {len(unrelated)} not matching")
    for first, second in wrong:
        print(f"  matched: {first.name} and {second.name}")


def lookalikes(data: Path) -> None:
    """Count the verdicts on generated slides of different tissue, all strips of a like shape."""
    fixed, moving = (
        [draw_sample(stain, seed=seed, mpp=3).pixels for seed in seeds]
        for stain, seeds in ((HE, range(4)), ("Sox-10", range(4, 7)))
    )
    found = [timed(ArraySlide(a, 3), ArraySlide(b, 3))[0] for a, b in product(fixed, moving)]
    print("unrelated look-alikes:", dict(Counter(str(one.verdict) for one in found)))


def pieces(data: Path) -> None:
    """Align twelve generated pieces with the same twelve, shuffled and upside down."""

    def sheet(stain: str, order: list[int]) -> tuple[np.ndarray, np.ndarray]:
        samples = {seed: draw_sample(stain, seed=seed, mpp=2) for seed in order}
        rows = samples[0].pixels.shape[0]
        points = [
            np.add(samples[seed].landmarks, (0, rows * order.index(seed))) for seed in range(6)
        ]
        return np.vstack([sample.pixels for sample in samples.values()]), np.vstack(points)

    fixed, here = sheet(HE, [0, 1, 2, 3, 4, 5])
    moving, there = turned(*sheet("Sox-10", [3, 5, 0, 4, 1, 2]), 180, False, 1)
    alignment, seconds = timed(ArraySlide(fixed, 2), ArraySlide(moving, 2))
    errors = 2 * np.hypot(*(alignment.to_moving(here) - there).T)
    print(f"{len(alignment.pairs)} pairs in {seconds:.1f} s, {alignment.verdict}", end="; ")
    print(f"error: median {np.median(errors):.1f} µm, greatest {errors.max():.1f} µm")


def main() -> None:
    parts = {part.__name__: part for part in (landmarks, verdicts, lookalikes, pieces)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
