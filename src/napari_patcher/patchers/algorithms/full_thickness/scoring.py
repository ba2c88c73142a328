"""The score of every square in a small window of the mask, all at once.

A square is rewarded for epithelium that it alone covers, and again for what it alone shows from
surface to base. It is penalised for everything else that it covers, and more where another patch
does too. These sums split into a part for the top side and a part for the bottom, so that two
summed-area tables give the score of any square in four look-ups.

Lengths are in the window's pixels.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels, Points
from napari_patcher.patchers.squares.coverage import FULL_THICKNESS
from napari_patcher.patchers.squares.vectors import Indices

PATCH_SAMPLES = 40
"""The side of the square that a window is laid around."""
WINDOW_BORDER = 8
WINDOW_SIDE = PATCH_SAMPLES + 2 * WINDOW_BORDER
CANDIDATE_SIDES = range(PATCH_SAMPLES - 8, WINDOW_SIDE - 3)


COVERAGE_REWARD = 5.0
"""The reward for a covered pixel of epithelium. `ScoreWeights` are on the same scale."""

_ROWS = np.arange(WINDOW_SIDE, dtype=np.uint8)[:, None]


@dataclass(frozen=True, slots=True)
class ScoreWeights:
    """The penalties and the reward for one pixel, and the lengths that they depend on."""

    waste_penalty: float
    overlap_penalty: float
    full_thickness_reward: float
    margin_px: int
    longest_run: float
    """The largest side allowed. No square can show a longer run."""


@dataclass(frozen=True, slots=True)
class ScoredSquare:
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
    corners = _corner_indices(sides, most_shift)
    scores = bottom[corners[3]] - bottom[corners[2]] - top[corners[1]] + top[corners[0]]
    best = int(scores.argmax())
    row, column = divmod(int(corners[0, best]), WINDOW_SIDE + 1)
    side = int(corners[1, best] - corners[0, best])
    return ScoredSquare(float(scores[best]), float(scores[best] - scores[0]), column, row, side)


def _summed_area_tables(
    filled: Pixels, others: Pixels, weights: ScoreWeights
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    band = filled
    if weights.margin_px:
        band = cv2.dilate(filled, np.ones((2 * weights.margin_px + 1, 1), np.uint8))
    gains = np.array(
        [-weights.waste_penalty, COVERAGE_REWARD, *[-weights.overlap_penalty] * 6], np.float32
    )
    gain = gains.take(others * 2 + filled)
    if weights.margin_px > 1:
        gain[(band > filled) & (others == 0)] = 0
    gap = band == 0
    not_yet_shown = (filled > 0) & (others != FULL_THICKNESS)
    if weights.longest_run < WINDOW_SIDE:
        starts = np.maximum.accumulate(_ROWS * gap)
        ends = np.minimum.accumulate(np.where(gap, _ROWS, np.uint8(WINDOW_SIDE))[::-1])[::-1]
        not_yet_shown &= ends - starts < weights.longest_run
    above = np.add.accumulate(not_yet_shown.view(np.uint8), dtype=np.uint8)
    # By each row: the runs that have ended above it, and those that have begun.
    ended = np.maximum.accumulate(above * gap)
    begun = np.minimum.accumulate(np.where(gap, above, above[-1])[::-1])[::-1]
    top = cv2.integral(gain, sdepth=cv2.CV_32F)
    bottom = top.copy()
    top[:-1] += weights.full_thickness_reward * _sums_along_rows(begun)
    bottom[1:] += weights.full_thickness_reward * _sums_along_rows(ended)
    return top.ravel(), bottom.ravel()


def _sums_along_rows(counts: Pixels) -> NDArray[np.float32]:
    table = cv2.integral(counts, sdepth=cv2.CV_32F)
    return table[1:] - table[:-1]


@lru_cache(maxsize=128)
def _corner_indices(sides: tuple[int, ...], most_shift: int) -> Indices:
    """Return the squares' four corners as flat indices. The central come first, and win ties."""
    side, first, off_centre = _all_squares()
    chosen = np.isin(side, sides) & (off_centre <= most_shift)
    side, first = side[chosen], first[chosen]
    below = first + side * (WINDOW_SIDE + 1)
    return np.stack([first, first + side, below, below + side])


@cache
def _all_squares() -> tuple[Indices, Indices, Points]:
    least, stop = CANDIDATE_SIDES.start, CANDIDATE_SIDES.stop
    places = WINDOW_SIDE - least + 1
    side, row, column = np.mgrid[least:stop, :places, :places].reshape(3, -1)
    down, across = abs(row + (side - WINDOW_SIDE) / 2), abs(column + (side - WINDOW_SIDE) / 2)
    order = np.argsort(down + across + abs(side - PATCH_SAMPLES), kind="stable")
    order = order[(np.maximum(row, column) + side <= WINDOW_SIDE)[order]]
    return side[order], (row * (WINDOW_SIDE + 1) + column)[order], np.maximum(down, across)[order]
