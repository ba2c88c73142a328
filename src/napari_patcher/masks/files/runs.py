"""A picture held as runs of equal pixels, so that its memory follows its outlines, not its area."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Runs:
    """Each run lasts until the next one starts, and every row starts a new run."""

    width: int
    height: int
    starts: NDArray[np.int64]
    """Counted in pixels, row after row."""
    values: NDArray[Any]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts, append=self.width * self.height)

    def with_values(self, values: NDArray[Any]) -> "Runs":
        return replace(self, values=values)

    def on(self, grid: Grid, box: Box) -> NDArray[Any]:
        """Return the value under each pixel's centre, for a picture that spans `box`."""
        centres = np.arange(max(grid.shape))[:, None].repeat(2, 1)
        x, y = (grid.to_slide(centres) - (box.left, box.top)).T
        return self._at(y[: grid.rows] / box.height, x[: grid.columns] / box.width)

    def sampled(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """Return the values under the pixels' centres, of a picture of `shape` that spans this."""
        down, across = ((np.arange(count) + 0.5) / count for count in shape)
        return self._at(down, across)

    def _at(self, down: NDArray[np.float64], across: NDArray[np.float64]) -> NDArray[Any]:
        """Return the values at rising shares of the height and width. Edge pixels reach outward."""
        rows, row_order = _pixels_at(down, self.height)
        columns, column_order = _pixels_at(across, self.width)
        first, last = np.searchsorted(self.starts, np.array([rows[0], rows[-1] + 1]) * self.width)
        row, column = np.divmod(self.starts[first:last], self.width)
        place = np.searchsorted(rows, row)
        wanted = rows[place] == row
        starts = place[wanted] * len(columns) + np.searchsorted(columns, column[wanted])
        lengths = np.diff(starts, append=len(rows) * len(columns))
        values = np.repeat(self.values[first:last][wanted], lengths).reshape(len(rows), -1)
        return values.take(row_order, 0).take(column_order, 1)

    def touched(self, shape: tuple[int, int]) -> NDArray[np.bool_]:
        """Return a picture of `shape` that is set wherever any value is not 0, however small."""
        rows, columns = min(shape[0], self.height), min(shape[1], self.width)
        set_ = self.values != 0
        row, first = np.divmod(self.starts[set_], self.width)
        end = first + self.lengths[set_]
        edges = np.concatenate([first * columns // self.width, -(-end * columns // self.width)])
        turns = np.repeat([1, -1], len(row))
        small = wound(np.tile(row * rows // self.height, 2), edges, turns, (rows, columns))
        small = small.take(np.arange(shape[0]) * rows // shape[0], 0)
        return small.take(np.arange(shape[1]) * columns // shape[1], 1)


def runs_in(band: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Return where the runs in some whole rows start, and their values."""
    new = np.ones(band.shape, bool)
    np.not_equal(band[:, 1:], band[:, :-1], out=new[:, 1:])
    starts = np.flatnonzero(new).astype(np.int64)
    return starts, band.ravel()[starts]


def wound(
    rows: Indices, columns: Indices, turns: NDArray[Any], shape: tuple[int, int]
) -> NDArray[np.bool_]:
    """Return the pixels at which a row's `turns`, summed from the left, are not 0.

    Each row's turns must add up to 0. A turn's column may be one past the last.
    """
    places = rows * shape[1] + columns
    order = np.argsort(places, kind="stable")
    inside = np.concatenate([[False], np.cumsum(turns[order]) != 0])
    lengths = np.diff(places[order], prepend=0, append=shape[0] * shape[1])
    return np.repeat(inside, lengths).reshape(shape)


def _pixels_at(shares: NDArray[np.float64], count: int) -> tuple[Indices, Indices]:
    # The nudge keeps a centre that lies exactly on a border from falling either way by rounding.
    pixels = np.clip(np.floor(shares * count + 1e-6), 0, count - 1).astype(np.intp)
    return np.unique(pixels, return_inverse=True)
