"""The score of every square in a small window of the mask, all at once.

A square is rewarded for epithelium that it alone covers, and again for what it alone shows from
surface to base. It is penalised for everything else that it covers, and more where another patch
does too. These sums split into a part for the top side and a part for the bottom, so that two
summed-area tables give the score of any square in four look-ups.

Lengths are in the window's pixels.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels, Points
from napari_patcher.patchers.squares.coverage import COVERED
from napari_patcher.patchers.squares.vectors import Indices

PATCH_SAMPLES = 40
"""The side of the square that a window is laid around."""
WINDOW_BORDER = 8
WINDOW_SIDE = PATCH_SAMPLES + 2 * WINDOW_BORDER
CANDIDATE_SIDES = range(PATCH_SAMPLES - 8, WINDOW_SIDE - 3)


COVERAGE_REWARD = 5.0
"""The reward for a covered pixel of epithelium. `ScoreWeights` are on the same scale."""

_NOT_YET_SHOWN = np.isin(np.arange(256), (1, 2 * COVERED + 1)).view(np.uint8)
"""By a pixel's kind, which is twice the others' coverage, plus 1 in the epithelium."""
_EDGES = (WINDOW_SIDE + 1) * WINDOW_SIDE
_COLUMN, _ROW = np.divmod(np.arange(WINDOW_SIDE * (WINDOW_SIDE + 2)), WINDOW_SIDE + 2)
_IN_WINDOW = _ROW * WINDOW_SIDE + _COLUMN
"""For an edge in `_joined_columns`, the flat index in the window of the pixel below it."""
_ROW_ABOVE = np.arange(len(_ROW)) - (_ROW > 0)
"""The edge before it in its column, if there is one."""


class ScoreWeights(NamedTuple):
    """The penalties and the reward for one pixel, and the lengths that they depend on."""

    waste_penalty: float
    overlap_penalty: float
    full_thickness_reward: float
    margin_px: int
    longest_run: float
    """The largest side allowed. No square can show a longer run."""


class ScoredSquare(NamedTuple):
    """A square in a window, with its score."""

    score: float
    gain: float
    """Over the square that the window is laid around."""
    column: int
    row: int
    """Of the top-left corner."""
    side: int


def best_square(
    filled: Pixels, others: Pixels, weights: ScoreWeights, sides: tuple[int, ...], most_shift: int
) -> ScoredSquare:
    """Return the best square of `sides`, centred within `most_shift` pixels of the middle.

    `others` is the other patches' coverage of the window.
    """
    top, bottom = _summed_area_tables(filled, others, weights)
    top_left, top_right, bottom_left, bottom_right = _corner_indices(sides, most_shift)
    scores = bottom[bottom_right] - bottom[bottom_left] - top[top_right] + top[top_left]
    best = scores.argmax()
    score, first = scores[best], top_left.item(best)
    row, column = divmod(first, WINDOW_SIDE + 1)
    side = top_right.item(best) - first
    return ScoredSquare(float(score), float(score - scores[0]), column, row, side)


def _summed_area_tables(
    filled: Pixels, others: Pixels, weights: ScoreWeights
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    band = cv2.dilate(filled, _column_kernel(weights.margin_px)) if weights.margin_px else filled
    kinds = others + others + filled
    gain = cv2.LUT(kinds, _gains(weights.waste_penalty, weights.overlap_penalty))
    if weights.margin_px > 1:
        gain[(band > filled) & (others == 0)] = 0
    gains = cv2.integral(gain, sdepth=cv2.CV_32F)
    at_starts, at_ends = _runs(band, cv2.LUT(kinds, _NOT_YET_SHOWN), weights.longest_run)
    # By each row: the runs that have begun, and those that have ended above it.
    begun = cv2.integral(at_starts, sdepth=cv2.CV_32F)[1:]
    ended = cv2.integral(at_ends, sdepth=cv2.CV_32F)[:-1]
    reward = weights.full_thickness_reward
    return (gains + reward * begun).ravel(), (gains + reward * ended).ravel()


def _runs(band: Pixels, counted: Pixels, longest: float) -> tuple[Pixels, Pixels]:
    """Return each vertical run's sum of `counted`: at its first pixel, and just past its last."""
    columns = _joined_columns(band)
    edges = (columns[1:] != columns[:-1]).nonzero()[0]
    starts, ends = edges[::2], edges[1::2]
    sums = np.add.reduceat(_joined_columns(counted), starts, dtype=np.uint8)
    if longest < WINDOW_SIDE:
        sums *= ends - _ROW_ABOVE[starts] < longest
    at_starts, at_ends = np.zeros(_EDGES, np.uint8), np.zeros(_EDGES, np.uint8)
    at_starts[_IN_WINDOW[starts]] = at_ends[_IN_WINDOW[ends]] = sums
    return at_starts.reshape(-1, WINDOW_SIDE), at_ends.reshape(-1, WINDOW_SIDE)


def _joined_columns(window: Pixels) -> Pixels:
    """Return the columns end to end, each between two zeros."""
    return cv2.copyMakeBorder(cv2.transpose(window), 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()


@cache
def _column_kernel(reach: int) -> Pixels:
    return np.ones((2 * reach + 1, 1), np.uint8)


@lru_cache(maxsize=128)
def _gains(waste_penalty: float, overlap_penalty: float) -> NDArray[np.float32]:
    """Return what each kind of pixel gives the square that covers it."""
    gains = np.full(256, -overlap_penalty, np.float32)
    gains[:2] = -waste_penalty, COVERAGE_REWARD
    return gains


@lru_cache(maxsize=128)
def _corner_indices(sides: tuple[int, ...], most_shift: int) -> tuple[Indices, ...]:
    """Return the squares' four corners as flat indices. The central come first, and win ties."""
    side, first, off_centre = _all_squares()
    chosen = np.isin(side, sides) & (off_centre <= most_shift)
    side, first = side[chosen], first[chosen]
    below = first + side * (WINDOW_SIDE + 1)
    return first, first + side, below, below + side


@cache
def _all_squares() -> tuple[Indices, Indices, Points]:
    least, stop = CANDIDATE_SIDES.start, CANDIDATE_SIDES.stop
    places = WINDOW_SIDE - least + 1
    side, row, column = np.mgrid[least:stop, :places, :places].reshape(3, -1)
    down, across = abs(row + (side - WINDOW_SIDE) / 2), abs(column + (side - WINDOW_SIDE) / 2)
    order = np.argsort(down + across + abs(side - PATCH_SAMPLES), kind="stable")
    order = order[(np.maximum(row, column) + side <= WINDOW_SIDE)[order]]
    return side[order], (row * (WINDOW_SIDE + 1) + column)[order], np.maximum(down, across)[order]
