"""Score the first mask and learning from strokes, and time both on a whole slide.

usage: python benchmarks/masks.py DATA [--scorer score_mask.py]

DATA holds `pairs/NAME.png` with `NAME_truth.png` (0 glass, 1 epithelium, 2 stroma, 255 not
judged), and `slides/skin_three_sections.tif`. The pairs are read without a scale. The baseline is
the suggested colour thresholds. `--scorer` names a script whose `strokes(truth, seed)` paints
strokes without seeing the mask; the median of five seeds is then given too.
"""

import argparse
import runpy
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.automatic import first_mask
from napari_patcher.masks.learning import Learner
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA, Mask
from napari_patcher.masks.thresholds import apply_thresholds, suggest_thresholds
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.tissue import density_of

CORRECTIONS = 5
Painter = Callable[[Pixels, int], Pixels]


def dice(truth: Pixels, labels: Pixels) -> float:
    wanted, found = truth == EPITHELIUM, (labels == EPITHELIUM) & (truth != 255)
    return 2 * (wanted & found).sum() / (wanted.sum() + found.sum())


def labels_of(mask: Mask, truth: Pixels) -> Pixels:
    return mask.render(Grid(0, 0, *truth.shape[::-1], mask.width / truth.shape[1]))


def taught(learner: Learner, mask: Mask, strokes: Pixels) -> Mask:
    mask = mask.copy()
    for piece in mask.pieces:
        piece.strokes |= sample_nearest(strokes, mask.box, piece.grid) * piece.territory
    learnt = learner.learn(mask)
    for piece in mask.pieces:
        piece.labels = learnt[piece.number]
    return mask


def correction(truth: Pixels, labels: Pixels) -> Pixels:
    """Return a dab in the middle of the widest mistake, as a person might paint it."""
    wrong = (labels == EPITHELIUM) != (truth == EPITHELIUM)
    rooms = [
        cv2.distanceTransform((wrong & (truth == label)).view(np.uint8), cv2.DIST_L2, 5)
        for label in (GLASS, EPITHELIUM, STROMA)
    ]
    label, y, x = map(int, np.unravel_index(np.argmax(rooms), np.shape(rooms)))
    radius = int(rooms[label][y, x] / 2)
    return cv2.circle(np.zeros_like(truth), (x, y), radius, label or PAINTED_GLASS, cv2.FILLED)


def copies(rgb: Pixels, truth: Pixels) -> Iterator[tuple[str, Pixels, Pixels]]:
    """Yield recoloured, rescaled and turned copies, each with its truth."""
    glass = glass_colour(rgb)
    stains = {"faded": 0.5, "dark": 1.5, "bluer": (1.25, 0.95, 0.9), "pinker": (0.75, 1.1, 1.1)}
    for name, factor in stains.items():
        yield name, (glass * np.exp(-density_of(rgb, glass) * factor)).astype(np.uint8), truth
    yield "yellow lamp", (rgb * (0.97, 0.92, 0.83)).astype(np.uint8), truth
    yield "half size", cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), truth
    yield "triple size", cv2.resize(rgb, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC), truth
    side = int(np.hypot(*truth.shape))
    centre = np.array(truth.shape[::-1]) / 2
    turn = cv2.getRotationMatrix2D(tuple(centre), 33, 1)
    turn[:, 2] += side / 2 - centre
    turned = cv2.warpAffine(rgb, turn, (side, side), borderValue=glass.tolist())
    yield "turned", turned, cv2.warpAffine(truth, turn, (side, side), flags=cv2.INTER_NEAREST)


def score(rgb: Pixels, truth: Pixels, painter: Painter | None) -> None:
    slide = ArraySlide(rgb)
    mask, learner = first_mask(slide), Learner(slide)
    print(f"  thresholds {dice(truth, apply_thresholds(rgb, suggest_thresholds(rgb))):.3f}")
    print(f"  first mask {dice(truth, labels_of(mask, truth)):.3f}")
    others = {
        name: dice(wanted, labels_of(first_mask(ArraySlide(picture)), wanted))
        for name, picture, wanted in copies(rgb, truth)
    }
    print("  its copies", ", ".join(f"{name} {value:.3f}" for name, value in others.items()))
    if painter:
        masks = (taught(learner, mask, painter(truth, seed)) for seed in range(5))
        median = np.median([dice(truth, labels_of(one, truth)) for one in masks])
        print(f"  after the scorer's strokes {median:.3f}")
    for _ in range(CORRECTIONS):
        mask = taught(learner, mask, correction(truth, labels_of(mask, truth)))
    print(f"  after {CORRECTIONS} dabs on mistakes {dice(truth, labels_of(mask, truth)):.3f}")


@contextmanager
def timed(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"  {name} {time.perf_counter() - wall:.2f} s, CPU {time.process_time() - cpu:.2f} s")


def time_slide(path: Path) -> None:
    tracemalloc.start()
    with open_slide(path) as slide:
        Learner(slide).prepare(first_mask(slide))
    print(f"  most memory in arrays {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()
    with open_slide(path) as slide:
        with timed("first mask"):
            mask = first_mask(slide)
        learner = Learner(slide)
        with timed("preparing to learn"):
            learner.prepare(mask)
        piece = mask.pieces[0]
        y, x = np.median(np.argwhere(piece.labels == EPITHELIUM), axis=0).astype(int)
        piece.strokes[y - 4 : y + 4, x - 80 : x] = EPITHELIUM
        with timed("update of every piece after a stroke"):
            learner.learn(mask)
        with timed("unsure places"):
            learner.unsure_places(mask)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--scorer")
    arguments = parser.parse_args()
    painter = runpy.run_path(arguments.scorer)["strokes"] if arguments.scorer else None
    for path in sorted(arguments.data.glob("pairs/*_truth.png")):
        name = path.name.removesuffix("_truth.png")
        print(f"{name}, Dice of the epithelium")
        rgb = np.asarray(Image.open(path.with_stem(name)).convert("RGB"))
        score(rgb, np.asarray(Image.open(path)), painter)
    print("skin_three_sections")
    time_slide(arguments.data / "slides" / "skin_three_sections.tif")


if __name__ == "__main__":
    main()
