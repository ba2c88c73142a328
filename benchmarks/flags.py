"""Count the flags from the pixels on real patches, as they are and with a fault drawn in.

usage: python benchmarks/flags.py DATA

DATA is described in docs/model-card.md. Only cases that the network for folds has not seen are
used. The folds here are plain strips of added tissue, and not those that it was trained on.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from napari_patcher.geometry import Box, Grid, Patch
from napari_patcher.patchers.image_flags import image_flags
from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.result import FOLDED, INKED, OUT_OF_FOCUS
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.base import Slide
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.regions import Floats, blurred
from napari_patcher.slides.tissue import density_of

sys.path.append(str(Path(__file__).parents[1] / "training"))
from dataset import KEPT_FOR_FLAGS

ATLAS_MPP, BLUR_UM = 2.1, 3


def held_out(data: Path) -> Iterator[tuple[str, Path, float]]:
    found = [(path.stem.split("_")[0], path, ATLAS_MPP) for path in sorted(data.glob("atlas/*"))]
    for folder, scale in ("conjunctiva", "mpp"), ("conjunctiva_unlabelled", "mpp_guess"):
        for row in csv.DictReader((data / folder / "index.csv").read_text().splitlines()):
            path = next((data / folder).glob(f"{row['name']}.*"))
            found.append((row["name"].split("_")[0], path, float(row[scale])))
    return (one for one in found if one[0] in KEPT_FOR_FLAGS)


def with_fold(density: Floats, side: float, mpp: float, random: Generator, deep: int) -> Floats:
    """Lay the tissue from beside a strip over it. It is 15 to 55 µm wide, at any angle."""
    y, x = np.indices(density.shape[:2]) - len(density) / 2
    normal = np.exp(1j * random.uniform(0, np.pi))
    across = ((x + 1j * y) / normal).real - random.uniform(-0.25, 0.25) * side
    width = max(random.uniform(15, 55) / mpp, 0.1 * side)
    shifts = [sign * width / 2 * normal for sign in (1, -1)[: deep - 1]]
    over = sum(np.roll(density, (round(s.imag), round(s.real)), (0, 1)) for s in shifts)
    return density + blurred(abs(across) < width / 2, 0.7)[..., None] * blurred(over, 0.6)


def with_blur(density: Floats, side: float, mpp: float, random: Generator) -> Floats:
    return -np.log(blurred(np.exp(-density), BLUR_UM / mpp))


FAULTS = {
    "folded two deep": (FOLDED, partial(with_fold, deep=2)),
    "folded three deep": (FOLDED, partial(with_fold, deep=3)),
    f"blurred by {BLUR_UM} µm": (OUT_OF_FOCUS, with_blur),
}


def spoilt(slide: Slide, patch: Patch, random: Generator) -> Iterator[tuple[str, bool]]:
    """Yield each fault, and whether the patch is flagged for it once it is drawn in."""
    reach = round(max(patch.side_px, 120 / slide.mpp))
    grid = Grid.over(Box.around((round(patch.x), round(patch.y))).grown(reach), 1)
    density = density_of(slide.read_grid(grid), slide.glass)
    for name, (flag, spoil) in FAULTS.items():
        light = np.exp(-spoil(density, patch.side_px, slide.mpp, random)) * np.add(slide.glass, 8)
        pixels = (light - 8 + random.normal(0, 1, light.shape)).clip(0, 255).astype(np.uint8)
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_COLOR)
        around = ArraySlide(pixels, slide.mpp)
        around.glass = slide.glass
        yield name, flag in image_flags(around, replace(patch, x=reach, y=reach))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    images = list(held_out(parser.parse_args().data))
    random, flagged = np.random.default_rng(0), defaultdict(list)
    for _, path, mpp in images:
        with open_slide(path, mpp) as slide:
            for patch in place_patches(Segmenter(slide).first_mask(), mpp=mpp).patches:
                flags = image_flags(slide, patch)
                for flag in FOLDED, OUT_OF_FOCUS, INKED:
                    flagged[f"as they are, {flag}"].append(flag in flags)
                for name, found in spoilt(slide, patch, random):
                    flagged[name].append(found)
    print(len(images), "images of", len({case for case, *_ in images}), "cases")
    for name, found in flagged.items():
        print(f"{name:28} {sum(found):5} of {len(found)}: {np.mean(found):.1%}")


if __name__ == "__main__":
    main()
