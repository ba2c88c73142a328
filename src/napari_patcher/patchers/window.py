"""The worth of every square in a small window of the mask, all at once.

A square earns for epithelium that it alone covers, and again for what it alone shows from surface
to base. It pays for everything else that it covers, and more where another patch does too. These
sums split into a part for the top side and a part for the bottom, so that two summed-area tables
give the worth of any square in four look-ups.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.patchers.skeleton import Indices

CELLS = 40
"""The side, in cells, of the square that a window is laid around."""
BORDER = 8
SIZE = CELLS + 2 * BORDER
SIDES = range(CELLS - 12, SIZE - 3)

COVERED, SHOWN = 1, 3
"""What other patches do with a cell. As bits, the second includes the first."""

COVER_WORTH = 2.0
SHOW_WORTH = 1.0

_ROWS = np.arange(SIZE, dtype=np.uint8)[:, None]


@dataclass(frozen=True, slots=True)
class Prices:
    waste: float
    repeat: float
    margin_cells: int
    longest_run: float
    """The largest side allowed, in cells. No square can show a longer run."""


@dataclass(frozen=True, slots=True)
class Best:
    worth: float
    column: float
    row: float
    """Of the centre, from the window's top-left corner."""
    side: int


def best_square(
    solid: Pixels, others: Pixels, prices: Prices, sides: tuple[int, ...], reach: int
) -> Best:
    """Return the worthiest square of `sides`, centred within `reach` cells of the middle."""
    top, bottom = _tables(solid, others, prices)
    corners = _corners(sides, reach)
    worths = bottom.take(corners[3]) - bottom.take(corners[2])
    worths -= top.take(corners[1]) - top.take(corners[0])
    best = int(worths.argmax())
    row, column = divmod(int(corners[0, best]), SIZE + 1)
    side = int(corners[1, best] - corners[0, best])
    return Best(float(worths[best]), column + side / 2, row + side / 2, side)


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
    above = np.cumsum(unshown, axis=0, dtype=np.float32)
    # By each row: the runs that have ended above it, and those that have begun.
    ended = np.maximum.accumulate(above * gap)
    begun = np.minimum.accumulate(np.where(gap, above, above[-1])[::-1])[::-1]
    top = cv2.integral(gain, sdepth=cv2.CV_32F)
    bottom = top.copy()
    top[:-1, 1:] += SHOW_WORTH * np.cumsum(begun, axis=1)
    bottom[1:, 1:] += SHOW_WORTH * np.cumsum(ended, axis=1)
    return top, bottom


@lru_cache(maxsize=128)
def _corners(sides: tuple[int, ...], reach: int) -> Indices:
    """Return the squares' four corners as flat indices. The central come first, and win ties."""
    side, row, column = np.meshgrid(sides, range(SIZE), range(SIZE), indexing="ij", sparse=True)
    down, across = abs(row + side / 2 - SIZE / 2), abs(column + side / 2 - SIZE / 2)
    fits = (np.maximum(row, column) + side <= SIZE) & (np.maximum(down, across) <= reach)
    order = np.argsort((down + across + abs(side - CELLS))[fits], kind="stable")
    index, row, column = (axis[order] for axis in np.nonzero(fits))
    side, first = np.array(sides)[index], row * (SIZE + 1) + column
    return np.stack([first, first + side, first + side * (SIZE + 1), first + side * (SIZE + 2)])
