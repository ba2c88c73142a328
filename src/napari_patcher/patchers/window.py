"""The worth of every square in a small window of the mask, all at once.

A square earns for epithelium that it alone covers, and again for what it alone shows from surface
to base. It pays for everything else that it covers, and more where another patch does too. These
sums split into a part for the top side and a part for the bottom, so that two summed-area tables
give the worth of any square in four look-ups.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels, Points
from napari_patcher.patchers.skeleton import Indices
from napari_patcher.patchers.squares import cut_runs

CELLS = 40
"""The side, in cells, of the square that a window is laid around."""
BORDER = 8
SIZE = CELLS + 2 * BORDER
SIDES = range(CELLS - 8, SIZE - 3)

COVERED, SHOWN = 1, 3
"""What other patches do with a cell. As bits, the second includes the first."""

COVER_WORTH = 5.0
"""What a covered cell of epithelium earns. `Prices` are on the same scale."""

_ROWS = np.arange(SIZE, dtype=np.uint8)[:, None]


@dataclass(frozen=True, slots=True)
class Prices:
    waste: float
    repeat: float
    show: float
    margin_cells: int
    longest_run: float
    """The largest side allowed, in cells. No square can show a longer run."""


@dataclass(frozen=True, slots=True)
class Best:
    worth: float
    gain: float
    """Over the square that the window is laid around."""
    column: int
    row: int
    """Of the top-left corner."""
    side: int


def sight_of(solid: Pixels) -> Pixels:
    """Return what a patch that sees `solid` does with each of its cells."""
    return SHOWN - (SHOWN - COVERED) * cut_runs(solid)


def best_square(
    solid: Pixels, others: Pixels, prices: Prices, sides: tuple[int, ...], reach: int
) -> Best:
    """Return the worthiest square of `sides`, centred within `reach` cells of the middle."""
    top, bottom = _tables(solid, others, prices)
    corners = _corners(sides, reach)
    worths = bottom[corners[3]] - bottom[corners[2]] - top[corners[1]] + top[corners[0]]
    best = int(worths.argmax())
    row, column = divmod(int(corners[0, best]), SIZE + 1)
    side = int(corners[1, best] - corners[0, best])
    return Best(float(worths[best]), float(worths[best] - worths[0]), column, row, side)


def _tables(
    solid: Pixels, others: Pixels, prices: Prices
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    band = solid
    if prices.margin_cells:
        band = cv2.dilate(solid, np.ones((2 * prices.margin_cells + 1, 1), np.uint8))
    gains = np.array([-prices.waste, COVER_WORTH, *[-prices.repeat] * 6], np.float32)
    gain = gains.take(others * 2 + solid)
    if prices.margin_cells > 1:
        gain[(band > solid) & (others == 0)] = 0
    gap = band == 0
    unshown = (solid > 0) & (others != SHOWN)
    if prices.longest_run < SIZE:
        starts = np.maximum.accumulate(_ROWS * gap)
        ends = np.minimum.accumulate(np.where(gap, _ROWS, np.uint8(SIZE))[::-1])[::-1]
        unshown &= ends - starts < prices.longest_run
    above = np.add.accumulate(unshown.view(np.uint8), dtype=np.uint8)
    # By each row: the runs that have ended above it, and those that have begun.
    ended = np.maximum.accumulate(above * gap)
    begun = np.minimum.accumulate(np.where(gap, above, above[-1])[::-1])[::-1]
    top = cv2.integral(gain, sdepth=cv2.CV_32F)
    bottom = top.copy()
    top[:-1] += prices.show * _sums_along_rows(begun)
    bottom[1:] += prices.show * _sums_along_rows(ended)
    return top.ravel(), bottom.ravel()


def _sums_along_rows(counts: Pixels) -> NDArray[np.float32]:
    table = cv2.integral(counts, sdepth=cv2.CV_32F)
    return table[1:] - table[:-1]


@lru_cache(maxsize=128)
def _corners(sides: tuple[int, ...], reach: int) -> Indices:
    """Return the squares' four corners as flat indices. The central come first, and win ties."""
    side, first, off_centre = _all_squares()
    chosen = np.isin(side, sides) & (off_centre <= reach)
    side, first = side[chosen], first[chosen]
    return np.stack([first, first + side, first + side * (SIZE + 1), first + side * (SIZE + 2)])


@cache
def _all_squares() -> tuple[Indices, Indices, Points]:
    side, row, column = np.mgrid[
        SIDES.start : SIDES.stop, : SIZE - SIDES.start + 1, : SIZE - SIDES.start + 1
    ].reshape(3, -1)
    down, across = abs(row + (side - SIZE) / 2), abs(column + (side - SIZE) / 2)
    order = np.argsort(down + across + abs(side - CELLS), kind="stable")
    order = order[(np.maximum(row, column) + side <= SIZE)[order]]
    return side[order], (row * (SIZE + 1) + column)[order], np.maximum(down, across)[order]
