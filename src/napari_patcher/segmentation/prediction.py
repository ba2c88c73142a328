"""The network's probabilities for a part of a slide, averaged over several views of it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels, Window
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.network import softmax
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.inputs import SCORE_STRIDE, SIDE_MULTIPLE
from napari_patcher.segmentation.junction import sharpen_junction
from napari_patcher.slides.background import least_of
from napari_patcher.slides.regions import (
    Floats,
    Region,
    distance_to,
    grown,
    opened,
    parts_of,
    shrunk,
    touching,
    window_of,
)

Scorer = Callable[[Pixels], Floats]
"""Gives the three labels' scores for white-balanced pixels, at `SCORE_STRIDE`."""

DOING = "Finding the epithelium"
TILE, MARGIN = 256, 32
"""In a view's pixels: the most that is scored at once, and the context on each side of it. In the
middle of a tile much larger than the crops that it was trained on, the network sees phantoms."""
POSSIBLE = 0.015
"""Later views look only where epithelium has this probability so far; the first also at edges."""
THICK_BAND, THICK_BAND_TRUST = 40, 1.5
"""A close view cannot see both sides of a band over this many scores thick (200 µm). There the wide
view gets this much more weight, if both views give most of the band `CONFIRMED`."""
CONFIRMED = 0.75
MOST_PIXELS_FOR_MORE_VIEWS = 0.45e6
"""Where more of the network's pixels than this need a close look, only one is taken."""
ON_THE_BAND, ELSEWHERE = (243, 3), (247, 5)
"""A cleft has discs of this radius in which every channel is this bright. Pale stroma is nearly as
white, so away from the band, where a cleft cannot turn a patch upside down, more is asked."""


@dataclass(frozen=True, slots=True)
class View:
    zoom: float
    """Its pixel's side, in the network's usual pixels."""
    weight: float
    upside_down: bool = False
    transposed: bool = False


WIDE = View(2.2, 0.5, transposed=True)
CLOSE = View(1, 1)
MORE = (
    View(0.8, 0.8, upside_down=True),
    View(1.4, 0.8, upside_down=True, transposed=True),
    View(1.8, 0.8, upside_down=True),
)


@dataclass(frozen=True, eq=False)
class Prediction:
    grid: Grid
    probabilities: Floats
    """Rows × columns × labels."""


def predict(
    score: Scorer, pixels: Pixels, grid: Grid, own: Region, progress: Progress = silent
) -> Prediction:
    """Predict for white-balanced `pixels` on `grid`, where `own`, which is at `SCORE_STRIDE`."""
    total = np.zeros((*own.shape, 3), np.float32)
    weights = np.full(own.shape, 1e-6, np.float32)

    def add(view: View, wanted: Region, progress: Progress) -> None:
        windows = list(_tiles(wanted, view))
        scored = _two_at_a_time(lambda w: _probabilities(score, pixels, w, view), windows)
        for (window, _), found in zip(each(windows, progress, DOING), scored, strict=True):
            weight = view.weight * _fading(window, own.shape)
            total[window] += found * weight[..., None]
            weights[window] += weight

    def possible() -> Region:
        return total[..., EPITHELIUM] > POSSIBLE * weights

    add(WIDE, own, part(progress, 0, 0.3))
    wide = total / weights[..., None]
    tissue = total[..., GLASS] < 0.7 * weights
    edge = grown(tissue, 2) & ~tissue
    add(CLOSE, own & grown(edge | possible(), 6), part(progress, 0.3, 0.7))
    trust = THICK_BAND_TRUST * _thick_parts(wide, total[..., EPITHELIUM] > CONFIRMED * weights)
    total += wide * trust[..., None]
    weights += trust
    wanted = own & grown(opened(possible(), 1), 6)
    if np.count_nonzero(wanted) * SCORE_STRIDE**2 <= MOST_PIXELS_FOR_MORE_VIEWS:
        for view, share in each(MORE, part(progress, 0.7, 1), DOING):
            add(view, wanted, share)
    total[..., GLASS] += 1e-6
    total /= weights[..., None]
    sharpen_junction(total, pixels)
    _open_clefts(total, pixels)
    return Prediction(coarser(grid, SCORE_STRIDE), total)


def grid_for(box: Box, step: float) -> Grid:
    """Return a grid over `box` whose sides the network takes."""
    blocks = Grid.over(box, step * SIDE_MULTIPLE)
    columns, rows = blocks.columns * SIDE_MULTIPLE, blocks.rows * SIDE_MULTIPLE
    return Grid(blocks.x, blocks.y, columns, rows, step)


def coarser(grid: Grid, factor: int) -> Grid:
    return Grid(grid.x, grid.y, grid.columns // factor, grid.rows // factor, grid.step * factor)


def _open_clefts(probabilities: Floats, pixels: Pixels) -> None:
    """Give glass the white that is open to it, which the network takes for loose stroma."""
    band, stroma = (probabilities[..., label] > 0.5 for label in (EPITHELIUM, STROMA))
    small = cv2.resize(pixels, probabilities.shape[1::-1], interpolation=cv2.INTER_AREA)
    least, glass = least_of(small), probabilities[..., GLASS] > 0.9

    def open_white(white: int, radius: int) -> Region:
        return grown(touching(shrunk(least >= white, radius), glass), radius)

    narrow, wide = open_white(*ON_THE_BAND), open_white(*ELSEWHERE)
    on_the_band = narrow & grown(touching(narrow & stroma, grown(band, 3)), 2)
    cleft = on_the_band | (wide & grown(opened(wide & stroma, 3), 3))
    probabilities[cleft, GLASS] += probabilities[cleft, STROMA]
    probabilities[cleft, STROMA] = 0


def _thick_parts(wide: Floats, confirmed: Region) -> Floats:
    """Return 1 where the wide view has a thick band that is mostly `confirmed`, fading to 0."""
    numbers, areas = parts_of(wide[..., EPITHELIUM] > 0.5)
    is_confirmed = np.bincount(numbers[confirmed], minlength=len(areas)) > areas / 2
    band = (is_confirmed & (areas > 0)).take(numbers)
    core = distance_to(~band) > THICK_BAND / 2
    return np.clip(2 - distance_to(core) / (THICK_BAND / 2), 0, 1) * band * np.float32(core.any())


def _tiles(wanted: Region, view: View) -> Iterator[Window]:
    """Yield overlapping windows that cover `wanted`, each cut down to what it needs."""
    side, margin = (round(length * view.zoom / SCORE_STRIDE) for length in (TILE, MARGIN))

    def spans(span: slice) -> list[slice]:
        count = -(-(span.stop - span.start) // side)
        ends = np.linspace(span.start, span.stop, count + 1).astype(int).tolist()
        return list(map(slice, ends, ends[1:]))

    def widened(outer: slice, inner: slice, length: int) -> slice:
        start, stop = outer.start + inner.start - margin, outer.start + inner.stop + margin
        return slice(max(start, 0), min(stop, length))

    height, width = wanted.shape
    for rows in spans(window_of(wanted)[0]):
        for columns in spans(window_of(wanted[rows])[1]):
            down, across = window_of(wanted[rows, columns])
            if down.stop:
                yield widened(rows, down, height), widened(columns, across, width)


def _two_at_a_time(work: Callable[[Window], Floats], windows: list[Window]) -> Iterator[Floats]:
    """Yield the results in order. OpenCV alone leaves a core idle for much of a small tile."""
    pool = ThreadPoolExecutor(min(2, cv2.getNumThreads()))
    try:
        yield from pool.map(work, windows)
    finally:
        pool.shutdown(cancel_futures=True)


def _probabilities(score: Scorer, pixels: Pixels, window: Window, view: View) -> Floats:
    rows, columns = (slice(SCORE_STRIDE * s.start, SCORE_STRIDE * s.stop) for s in window)
    seen = pixels[rows, columns]
    size = seen.shape[1] // SCORE_STRIDE, seen.shape[0] // SCORE_STRIDE
    width, height = (max(1, round(length / view.zoom)) for length in size)
    how = cv2.INTER_AREA if view.zoom > 1 else cv2.INTER_LINEAR
    seen = cv2.resize(seen, (SCORE_STRIDE * width, SCORE_STRIDE * height), interpolation=how)
    below, right = (-length % SIDE_MULTIPLE for length in seen.shape[:2])
    seen = cv2.copyMakeBorder(seen, 0, below, 0, right, cv2.BORDER_REFLECT)
    seen = cv2.flip(seen, 0) if view.upside_down else seen
    scores = score(cv2.transpose(seen)).swapaxes(1, 2) if view.transposed else score(seen)
    scores = scores[:, ::-1] if view.upside_down else scores
    return cv2.resize(cv2.merge(list(softmax(scores[:, :height, :width]))), size)


def _fading(window: Window, shape: tuple[int, ...]) -> Floats:
    """Return weights that fall towards a tile's sides, so that overlapping tiles leave no seam."""
    ramps = []
    for span, length in zip(window, shape, strict=True):
        at = np.arange(span.start, span.stop, dtype=np.float32) + 0.5
        before = at - span.start if span.start else np.inf
        after = span.stop - at if span.stop < length else np.inf
        ramps.append(np.minimum(np.minimum(before, after) / MARGIN * np.ones_like(at), 1))
    return np.outer(*ramps)
