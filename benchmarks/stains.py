"""Measure the alignment of stains: landmark error, slip along the band, verdicts and time.

usage: python benchmarks/stains.py DATA [landmarks] [cases] [unrelated] [slip] [lookalikes] [pieces]

DATA holds landmarks/, stains/, conjunctiva/, conjunctiva_unlabelled/ and
slides/skin_three_sections.tif. Times are CPU seconds on one thread. They include both slides'
automatic masks, unless they are said to be "with masks at hand".
"""

import argparse
import os
import time
from collections import Counter
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from napari_patcher.masks.model import Mask
from napari_patcher.patchers.place import place_patches
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.base import Slide
from napari_patcher.slides.case_names import HE
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.stains.alignment import Alignment, Relation, Verdict, align_pieces, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.registration.piece_images import read_pieces
from napari_patcher.stains.stations import Stations

MAIN = [("lung1_he", "lung1_prospc"), ("lung3_he", "lung3_cd31"), ("lung3_he", "lung3_ki67")]
OTHERS = [("lung3_cd31", "lung3_ki67"), ("lung3_ki67", "lung3_cd31"), *(p[::-1] for p in MAIN)]
RUNS = {
    "as they are": (MAIN, 0, False, 1),
    "turned 127° and mirrored": (MAIN, 127, True, 1),
    "turned 250°, at 0.6 of the size": (MAIN, 250, False, 0.6),
    "other pairings and directions": (OTHERS, 0, False, 1),
}
TURNS = [(37, True), (200, False)]
TUNED = [
    ["001_he", "001_melan", "001_sox10"],
    ["088_he", "088_melan", "088_sox10"],
    [f"case_1_match_1_{stain}" for stain in ("h&e", "melan", "sox10")],
    [f"case_2_match_1_{stain}" for stain in ("h&e", "melan", "sox10")],
    [f"case_3_match_1_{stain}" for stain in ("h&e", "melan")],
]
"""The first is case 1 again, at a finer scale."""
HELD_OUT = [
    ["case_4_match_1_h&e", "case_4_match_1_ihc"],
    ["008_he_1", "008_melan_1"],
    ["014_he_2", "014_melan_1", "014_sox10_1"],
]
OTHER_PIECES = [
    ("009_he", "009_melan"),
    ("009_melan", "009_he"),
    ("008_he_2", "008_melan_1"),
    ("014_he_1", "014_melan_1"),
    ("019_he_1", "019_melan"),
]
"""One case each, but by their looks not one piece. Only 009 was tuned on."""
SLIP_SEEDS = range(10, 16)
"""Others were used to choose the constants."""


def timed(fixed: Slide, moving: Slide, **options: Any) -> tuple[Alignment, float]:
    started = time.process_time()
    return align_slides(fixed, moving, **options), time.process_time() - started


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


@cache
def masked(data: Path, name: str) -> tuple[Slide, Mask]:
    slide = open_slide(next(data.glob(f"*/{name}.*g")))
    return slide, Segmenter(slide).first_mask()


def cases(data: Path) -> None:
    """Print how sure the matches of each real pair are, and the verdict on turned copies."""
    for title, groups in ("tuned on", TUNED), ("held out", HELD_OUT):
        print(title)
        for first, second in ((group[0], other) for group in groups for other in group[1:]):
            (fixed, ours), (moving, theirs) = masked(data, first), masked(data, second)
            whole = timed(*(open_slide(slide.path) for slide in (fixed, moving)))[1]
            alignment, seconds = timed(fixed, moving, masks=(ours, theirs))
            patches = place_patches(ours).patches
            mask = carry_mask(ours, alignment, moving, own=theirs)
            found = carry_patches(patches, alignment, fixed, moving, mask, fixed_mask=ours)
            counts = dict(Counter(str(one.confidence) for one in found))
            print(f"  {second}: {alignment.verdict}, {counts} of {len(found)}", end="; ")
            print(f"{whole:.1f} s, {seconds:.1f} s with masks at hand; turned:", end=" ")
            print(*(turned_verdict(fixed, ours, moving, alignment, t) for t in TURNS), sep=", ")
    skin = open_slide(data / "slides" / "skin_three_sections.tif")
    for one, other in combinations([tuple(piece.centre) for piece in read_pieces(skin)], 2):
        print("two sections of skin:", align_pieces(skin, one, skin, other).verdict)


def turned_verdict(
    fixed: Slide, ours: Mask, moving: Slide, before: Alignment, turn: tuple[int, bool]
) -> str:
    """Return the verdict on a turned copy, and whether the band lands where it did before."""
    here = Stations.of_mask(ours, None).centres
    pixels = moving.read(0, 0, 0, moving.width, moving.height)
    pixels, there = turned(pixels, before.to_moving(here), *turn, 1)
    alignment = timed(fixed, ArraySlide(pixels, name=moving.name), masks=(ours, None))[0]
    if not alignment.pairs:
        return str(alignment.verdict)
    apart = np.median(np.hypot(*(alignment.to_moving(here) - there).T))
    return f"{alignment.verdict} ({apart / np.hypot(moving.width, moving.height):.1%} away)"


def unrelated(data: Path) -> None:
    """Count the verdicts on sections of different cases, by their names and if called one case."""
    for pair in OTHER_PIECES:
        slides, masks = zip(*(masked(data, name) for name in pair), strict=True)
        print("other pieces of one case,", *pair, timed(*slides, masks=masks)[0].verdict)
    others = [path.stem for path in sorted(data.glob("conjunctiva/*_he.png"))[1::2]]
    for title, groups in ("tuned on", TUNED[1:]), ("held out", HELD_OUT):
        pairs = [(a[0], b[-1]) for a in groups for b in TUNED[1:] + HELD_OUT if a is not b]
        pairs += [(name, group[1]) for group in groups for name in others if name != group[0]]
        for relation in Relation.OTHER_CASE, Relation.SAME_CASE:
            found = Counter()
            for pair in pairs:
                slides, masks = zip(*(masked(data, name) for name in pair), strict=True)
                found[str(timed(*slides, masks=masks, relation=relation)[0].verdict)] += 1
            print(f"{title}, taken as {relation.name}: {dict(found)}")


def slip(data: Path) -> None:
    """Print how far the middle of the band lands from its true place, in generated levels."""
    for title, share in ("whole", 1), ("with a third of the length lost", 0.6):
        errors, verdicts = [], Counter()
        for seed in SLIP_SEEDS:
            fixed = draw_sample(HE, seed=seed, mpp=3)
            moving = draw_sample(("Sox-10", "Melan-A")[seed % 2], seed=seed, mpp=3, distant=True)
            here, there = (s.landmarks.reshape(-1, 4, 2)[:, 2:].mean(1) for s in (fixed, moving))
            pixels, end = moving.pixels.copy(), round(share * moving.pixels.shape[1])
            pixels[:, end:] = pixels[0, 0]
            kept = there[:, 0] < end - 10
            pixels, there = turned(pixels, there, 70 * seed, False, 1)
            slides = ArraySlide(fixed.pixels, 3), ArraySlide(pixels, 3)
            alignment = timed(*slides, relation=Relation.SAME_CASE)[0]
            verdicts.update(str(pair.verdict) for pair in alignment.pairs)
            for point, true in zip(here[kept], there[kept], strict=True):
                if (pair := alignment.pair_at(*point)) and pair.verdict is not Verdict.POOR:
                    errors.append(3 * np.hypot(*(pair.transform(point) - true)))
        median, most, worst = np.percentile(errors, (50, 90, 100))
        print(
            f"{title}: {dict(verdicts)} of {2 * len(SLIP_SEEDS)} pieces; outside poor pairs, ",
            end="",
        )
        print(f"median {median:.0f} µm, 90% within {most:.0f} µm, worst {worst:.0f} µm")


def lookalikes(data: Path) -> None:
    """Count the verdicts on generated slides of different tissue, all strips of a like shape."""
    fixed, moving = (
        [ArraySlide(draw_sample(stain, seed=seed, mpp=3).pixels, 3) for seed in seeds]
        for stain, seeds in ((HE, range(4)), ("Sox-10", range(4, 7)))
    )
    for relation in Relation.OTHER_CASE, Relation.SAME_CASE:
        found = (timed(*pair, relation=relation)[0].verdict for pair in product(fixed, moving))
        print(f"unrelated look-alikes, taken as {relation.name}:", dict(Counter(map(str, found))))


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
    parts = {
        part.__name__: part for part in (landmarks, cases, unrelated, slip, lookalikes, pieces)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
