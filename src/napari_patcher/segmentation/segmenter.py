"""`Segmenter`: the one way from a slide's pixels to labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Pixels, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, GLASS, Mask, Piece
from napari_patcher.masks.pieces import lay_out
from napari_patcher.network import softmax
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.adaptation import Adaptation
from napari_patcher.segmentation.confidence import confidence_of, unsure_places
from napari_patcher.segmentation.inputs import (
    FEATURE_STRIDE,
    FEATURES,
    NETWORK_MPP,
    SCORE_STRIDE,
    SIDE_MULTIPLE,
    network_input,
    white_balanced,
)
from napari_patcher.segmentation.labelling import labels_from
from napari_patcher.segmentation.model_file import Model, read_model
from napari_patcher.segmentation.prediction import (
    DOING,
    MARGIN,
    Prediction,
    coarser,
    grid_for,
    predict,
)
from napari_patcher.slides.base import Slide
from napari_patcher.slides.pen import PenMarks
from napari_patcher.slides.regions import Floats
from napari_patcher.slides.tissue import pieces_and_pen_marks

MOST_PIXELS = 30e6
"""A piece that would have more of the network's pixels than this is seen more coarsely."""
SCALE_WINDOW, SCALE_ROUNDS = 352, 5
"""Without a scale, a window of this side is looked at this often, each time at a better one."""
FINEST_STEP = 0.4
"""Enlarging a picture further would show the network nothing more."""
ENCODING_TILE = 320
"""The surroundings of a short stroke fit in one."""
_ESTIMATED_STEPS: WeakKeyDictionary[Slide, dict[str, float]] = WeakKeyDictionary()
"""By slide and model. Each stroke has a segmenter of its own, and must not wait for this."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """What one pass of the network gives on a grid. Arrays are channels × rows × columns."""

    grid: Grid
    pixels: Pixels
    scores: Floats
    """At `SCORE_STRIDE`."""
    features: NDArray[np.float16]
    """At `FEATURE_STRIDE`."""


class Segmenter:
    """Labels one slide's tissue with a model, as adapted to the lab's checked slides."""

    def __init__(
        self, slide: Slide, model: Model | None = None, adaptation: Adaptation | None = None
    ) -> None:
        self.slide, self.model, self.adaptation = slide, model or read_model(), adaptation

    @property
    def step(self) -> float:
        """How many of the slide's pixels a side one of the network's spans."""
        mpp = self.slide.mpp
        return max(NETWORK_MPP / mpp if mpp else self._estimated_step, FINEST_STEP)

    def first_mask(self, progress: Progress = silent) -> Mask:
        """Find the pieces of tissue, and the epithelium and stroma of each."""
        progress(0, "Finding the tissue")
        slide = self.slide
        mask = lay_out(self._overview[0], slide.box, slide.box, slide.mpp)
        steps = each(mask.pieces, part(progress, 0.1, 1), DOING)
        pieces = [self.segment(piece, share) for piece, share in steps]
        # What the colours took for tissue may prove to be nothing but ink or dirt.
        kept = enumerate((piece for piece in pieces if piece.labels.any()), start=1)
        return replace(mask, pieces=[replace(piece, number=number) for number, piece in kept])

    def segment(self, piece: Piece, progress: Progress = silent) -> Piece:
        """Return the piece with new labels and their confidence. What was painted is kept."""
        prediction = self.predict(piece, progress)
        labels = piece.respecting_strokes(labels_from(prediction, piece.grid))
        return self._rated(replace(piece, labels=labels), prediction)

    def rate_all(self, mask: Mask, progress: Progress = silent) -> Mask:
        """Return the mask with the confidence of the labels that each piece has."""
        steps = each(mask.pieces, progress, "Judging the mask")
        return replace(mask, pieces=[self._rated(p, self.predict(p, share)) for p, share in steps])

    def unsure_places(self, mask: Mask, progress: Progress = silent) -> tuple[Mask, list[Box]]:
        """Return a mask with 1 where the labels are in doubt, and places to see, worst first."""
        steps = each(mask.unchecked, progress, "Finding unsure places")
        found = [unsure_places(self.predict(piece, share), piece) for piece, share in steps]
        places = sorted((place for _, own in found for place in own), key=lambda place: -place[0])
        return replace(mask, pieces=[piece for piece, _ in found]), [box for _, box in places]

    def predict(self, piece: Piece, progress: Progress = silent) -> Prediction:
        grid = self.grid_over(piece.grid.box)
        pixels = self._overview[1].wiped(self.read(grid, part(progress, 0, 0.1)), grid)
        own = sample_nearest(piece.territory, piece.grid.box, coarser(grid, SCORE_STRIDE))
        return predict(lambda seen: self._run(seen)[0], pixels, grid, own, part(progress, 0.1, 1))

    def encode_piece(self, piece: Piece, progress: Progress = silent) -> Encoding:
        """Run the network once over a piece's tissue and strokes."""
        grid = self.grid_over(piece.grid.box)

        def is_wanted(box: Box) -> bool:
            window = piece.grid.window(box.grown(MARGIN * grid.step))
            return bool(piece.labels[window].any() or piece.strokes[window].any())

        return self.encode(grid, progress, is_wanted)

    def encode(
        self,
        grid: Grid,
        progress: Progress = silent,
        is_wanted: Callable[[Box], bool] = lambda box: True,
    ) -> Encoding:
        """Run the network once over `grid`, from `grid_for`. Unwanted tiles count as glass."""
        pixels = self.read(grid)
        scores = np.zeros((3, *coarser(grid, SCORE_STRIDE).shape), np.float32)
        features = np.zeros((FEATURES, *coarser(grid, FEATURE_STRIDE).shape), np.float16)
        scores[GLASS] = 10
        corners = [
            (y, x)
            for y in range(0, grid.rows, ENCODING_TILE)
            for x in range(0, grid.columns, ENCODING_TILE)
            if is_wanted(
                grid.cropped((slice(y, y + ENCODING_TILE), slice(x, x + ENCODING_TILE))).box
            )
        ]
        for (y, x), _ in each(corners, progress, "Looking at the tissue"):
            top, left = max(y - MARGIN, 0), max(x - MARGIN, 0)
            made = self._run(
                pixels[top : y + ENCODING_TILE + MARGIN, left : x + ENCODING_TILE + MARGIN]
            )
            wholes: list[np.ndarray] = [scores, features]
            for whole, tile, n in zip(wholes, made, (SCORE_STRIDE, FEATURE_STRIDE), strict=True):
                inner = tile[:, (y - top) // n :, (x - left) // n :][
                    :, : ENCODING_TILE // n, : ENCODING_TILE // n
                ]
                whole[:, y // n : (y + ENCODING_TILE) // n, x // n : (x + ENCODING_TILE) // n] = (
                    inner
                )
        return Encoding(grid, pixels, scores, features)

    def grid_over(self, box: Box) -> Grid:
        """Return the grid on which the network sees `box`, with some context around it."""
        step = max(self.step, math.sqrt(box.width * box.height / MOST_PIXELS))
        return grid_for(box.grown(SIDE_MULTIPLE / 2 * step), step)

    def read(self, grid: Grid, progress: Progress = silent) -> Pixels:
        return white_balanced(self.slide.read_grid(grid, progress), self.slide.glass)

    def _run(self, pixels: Pixels) -> tuple[Floats, Floats]:
        scores, features, _ = self.model.network(network_input(pixels))
        return self.adaptation.adapted(scores, features) if self.adaptation else scores, features

    def _rated(self, piece: Piece, prediction: Prediction) -> Piece:
        found = sample_nearest(piece.labels, piece.grid.box, prediction.grid) == EPITHELIUM
        own = sample_nearest(piece.territory, piece.grid.box, prediction.grid)
        return replace(piece, confidence=confidence_of(prediction, found, own))

    @cached_property
    def _overview(self) -> tuple[NDArray[np.int32], PenMarks]:
        return pieces_and_pen_marks(self.slide)

    @property
    def _estimated_step(self) -> float:
        known = _ESTIMATED_STEPS.setdefault(self.slide, {})
        if self.model.identity not in known:
            known[self.model.identity] = self._estimate_step()
        return known[self.model.identity]

    def _estimate_step(self) -> float:
        """The network judges the size of the cells that it sees. This is never shown as a scale."""
        slide = self.slide
        pieces = lay_out(self._overview[0], slide.box, slide.box, None).pieces
        box = max(pieces, key=lambda piece: piece.territory.sum()).grid.box if pieces else slide.box
        centre, step = box.centre, max(box.width, box.height) / SCALE_WINDOW
        for _ in range(SCALE_ROUNDS):
            step = max(step, FINEST_STEP)
            grid = grid_for(Box.around(centre).grown(SCALE_WINDOW / 2 * step).clipped(box), step)
            scores, _, scale = self.model.network(network_input(self.read(grid)))
            chances = softmax(scores)
            telling = 1 - chances[GLASS] + 2 * chances[EPITHELIUM]
            weights = cv2.resize(telling, scale.shape[:0:-1], interpolation=cv2.INTER_AREA) ** 2
            step /= 2 ** float((scale * weights).sum() / (weights.sum() + 1e-6))
            best = cv2.minMaxLoc(cv2.blur(weights, (3, 3)))[3]
            centre = tuple(coarser(grid, SIDE_MULTIPLE).to_slide(best))
        return step
