"""Mending: from a stroke to the whole mistake that it lies in, and no further."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.changes import Change, with_changes, with_paint
from napari_patcher.masks.model import EPITHELIUM, GLASS, UNPAINTED, Mask
from napari_patcher.network import Network, softmax
from napari_patcher.progress import Progress, each, silent
from napari_patcher.segmentation.inputs import SCORE_STRIDE, network_input
from napari_patcher.segmentation.model_file import WEIGHTS
from napari_patcher.segmentation.prediction import coarser, grid_for
from napari_patcher.segmentation.segmenter import Encoding, Segmenter
from napari_patcher.slides.background import least_of
from napari_patcher.slides.regions import (
    Floats,
    Region,
    closed,
    distance_to,
    grown,
    halved,
    parts_of,
    resampled,
    touching,
    window_of,
)

PLANES = 16
LEAST_PROBABILITY = 0.85
"""A pixel changes if it is this likely to be part of the mistake."""
LARGEST_SCRAP, SCRAP_PROBABILITY = 0.2, 0.3
"""A stranded bit goes too, if it is a smaller share of the mistake, and on average this likely."""
LEAST_SHARE = 0.2
"""A label is mended where at least this share of the stroke's wrong pixels have it."""
LONGEST_STROKE, CONTEXT = 320, 112
"""In the network's pixels: a longer stroke is seen more coarsely, and this is seen around it."""
MOST_WIDENINGS = 3
BARE = 243
"""White-balanced glass is at least this bright in every channel."""


@cache
def built_in_network() -> Network:
    return Network((WEIGHTS / "strokes.onnx").read_bytes(), ["mistake"])


def find_mistake(
    segmenter: Segmenter,
    mask: Mask,
    stroke: Change,
    network: Network | None = None,
    least: float = LEAST_PROBABILITY,
) -> Change:
    """Return the mistake that `stroke` lies in. `mask` is as it was before the stroke."""
    under = mask.render(stroke.grid)
    wrong = stroke.region & (under != stroke.label)
    if not wrong.any():
        return replace(stroke, region=wrong)
    old = mistaken_labels(under[wrong])
    box = stroke.grid.cropped(window_of(wrong)).box
    step = max(segmenter.step, max(box.width, box.height) / LONGEST_STROKE)
    for _ in range(MOST_WIDENINGS + 1):
        encoding = segmenter.encode(grid_for(box.grown(CONTEXT * step), step))
        grid = coarser(encoding.grid, SCORE_STRIDE)
        seeds, labels = _marked(wrong, stroke.grid, grid), mask.render(grid)
        paint = mask.paint.render(grid)
        planes = stroke_planes(encoding, labels, old, paint > 0, seeds, stroke.label)
        scores = (network or built_in_network())(planes)[0][0]
        probability = 1 / (1 + np.exp(-scores.clip(-20, 20)))
        if stroke.label != GLASS:
            probability[_bare_glass(encoding.pixels) & (labels == GLASS)] = 0
        # The right label's edge is only known to a pixel here, so the finer mask draws it.
        probability = np.where(labels == stroke.label, cv2.dilate(probability, None), probability)
        found = touching((probability > least) | seeds, seeds)
        if not (found[[0, -1]].any() or found[:, [0, -1]].any()):
            break
        step *= 2  # it runs out of the window
    scraps = _scraps(np.isin(labels, old) & (paint == UNPAINTED), found, probability)
    probability[grown(scraps, 1)], found = 1, found | scraps
    fine = Grid.over(grid.cropped(window_of(grown(found, 2))).box, mask.step)
    likely = resampled(cv2.convertScaleAbs(probability, alpha=255), grid, fine)
    free = np.isin(mask.render(fine), old) & (mask.paint.render(fine) == UNPAINTED)
    own = sample_nearest(wrong, stroke.grid.box, fine)
    region = touching((likely > 255 * least) & free | own, own)
    return Change(fine, region, stroke.label)


def mend_all(
    segmenter: Segmenter,
    mask: Mask,
    strokes: list[Change],
    progress: Progress = silent,
    network: Network | None = None,
) -> Mask:
    """Paint `strokes` and mend what they lie in. Their order is unknown, so the worst goes first.

    A stroke that agrees with the mask waits, since mending another may put a mistake under it.
    """

    def wrong_area(stroke: Change) -> int:
        return int(np.count_nonzero(stroke.region & (mask.render(stroke.grid) != stroke.label)))

    waiting = sorted(strokes, key=wrong_area, reverse=True)
    for stroke, _ in each(waiting, progress, "Following the strokes"):
        mistake = find_mistake(segmenter, mask, stroke, network)
        mask = with_paint(mask, [stroke])
        mask = with_changes(mask, [mistake])
    return mask


def mistaken_labels(under_stroke: Pixels) -> list[int]:
    """Return the labels that a stroke is meant to replace, given its wrong pixels' labels."""
    return np.flatnonzero(np.bincount(under_stroke) >= LEAST_SHARE * len(under_stroke)).tolist()


def stroke_planes(
    encoding: Encoding, labels: Pixels, old: list[int], paint: Region, stroke: Region, label: int
) -> Floats:
    """Return the stroke network's input, at `SCORE_STRIDE`. It suits any model's encoding."""
    probabilities, distance = softmax(encoding.scores), distance_to(stroke)
    free = np.isin(labels, old) & ~paint
    others = free & (distance > 12) & (distance < 48)
    like_stroke, like_others = _similarities(encoding, labels != GLASS, stroke, others)
    planes = [
        *network_input(
            cv2.resize(encoding.pixels, labels.shape[::-1], interpolation=cv2.INTER_AREA)
        ),
        labels == label,
        free,
        labels == EPITHELIUM,
        paint & (labels != label),
        2 * stroke,
        2 * np.exp(-distance / 6),
        2 * np.exp(-distance / 40),
        np.log(probabilities[label] + 0.01) / 2 + 1,
        probabilities[EPITHELIUM],
        probabilities[GLASS],
        2 * like_stroke,
        2 * (like_stroke - like_others),
        np.full(labels.shape, label == EPITHELIUM),
    ]
    return np.stack(planes, dtype=np.float32)


def _similarities(encoding: Encoding, tissue: Region, *regions: Region) -> list[Floats]:
    """Return for each region how like it every pixel is, as the cosine between features."""
    features = encoding.features.reshape(len(encoding.features), -1).astype(np.float32)

    def mean_in(region: Region) -> Floats:
        shares = halved(halved(region)).ravel() + 1e-6
        return features @ (shares / shares.sum())

    features -= mean_in(tissue)[:, None]
    features /= np.sqrt(np.einsum("ij,ij->j", features, features)) + 1e-3
    means = [mean_in(region) for region in regions]
    cosines = (mean @ features / (np.linalg.norm(mean) + 1e-3) for mean in means)
    return [cv2.resize(c.reshape(encoding.features.shape[1:]), tissue.shape[::-1]) for c in cosines]


def _scraps(mistaken: Region, found: Region, probability: Floats) -> Region:
    """Return the small bits of a `mistaken` label that mending `found` would leave stranded."""
    rest = mistaken & ~found
    numbers, areas = parts_of(rest)
    expected = np.bincount(numbers.ravel(), probability.ravel())
    is_scrap = (areas < LARGEST_SCRAP * found.sum()) & (expected > SCRAP_PROBABILITY * areas)
    return touching(rest & is_scrap.take(numbers), grown(found, 1))


def _marked(region: Region, grid: Grid, onto: Grid) -> Region:
    """Return `region` on another grid, where even its thinnest parts leave a mark."""
    marked = sample_nearest(region, grid.box, onto)
    x, y = np.rint(onto.from_slide(grid.to_slide(np.argwhere(region)[:, ::-1]))).astype(int).T
    marked[y, x] |= ~grown(marked, 1)[y, x]
    return marked


def _bare_glass(pixels: Pixels) -> Region:
    return ~closed(halved(least_of(pixels)) < BARE, 2)
