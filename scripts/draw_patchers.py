"""Draw the pictures of docs/patchers.md, from the generated sample.

usage: python scripts/draw_patchers.py
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from napari_patcher.geometry import Box, Grid, Patch, Pixels
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.place import PATCHERS, analyse, place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.sample.drawing import draw_sample

FOLDER = Path(__file__).parents[1] / "docs" / "images"
MPP = 1.0
OUTLINE, TOP, MISSED = (30, 30, 30), (0, 114, 178), (230, 159, 0)
FRACTION_BITS = 4


def draw(pixels: Pixels, labels: Pixels, patches: tuple[Patch, ...]) -> Pixels:
    grid, picture = Grid(0, 0, *labels.shape[::-1], 1), pixels.copy()
    squares = [
        np.round(grid.from_slide(p.corners) * 2**FRACTION_BITS).astype(np.int32) for p in patches
    ]
    missed = (labels == EPITHELIUM).astype(np.uint8)
    for corners in squares:
        cv2.fillConvexPoly(missed, corners, 0, shift=FRACTION_BITS)
    picture[missed > 0] = MISSED
    cv2.polylines(picture, squares, True, OUTLINE, 1, cv2.LINE_AA, FRACTION_BITS)
    cv2.polylines(picture, [c[:2] for c in squares], False, TOP, 3, cv2.LINE_AA, FRACTION_BITS)
    return picture


def main() -> None:
    sample = draw_sample(mpp=MPP)
    mask = mask_from_labels(sample.labels, Box(0, 0, *sample.labels.shape[::-1]), MPP)
    longest = max(analyse(mask, MPP).lines, key=len)
    view = Box.around(longest.centres[: len(longest) * 3 // 5]).grown(110)
    window = Grid.over(mask.box, 1).window(view)
    for algorithm in PATCHERS:
        patches = place_patches(mask, PatchSettings(algorithm), MPP).patches
        picture = Image.fromarray(draw(sample.pixels, sample.labels, patches)[window])
        small = picture.quantize(64, Image.Quantize.FASTOCTREE)
        small.save(FOLDER / f"patcher-{algorithm}.png", optimize=True)


if __name__ == "__main__":
    main()
