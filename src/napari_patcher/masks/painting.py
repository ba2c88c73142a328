"""Painting on a mask by hand, wherever its pieces lie."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_patcher.geometry import Box, Grid, Pixels, Points, sample_nearest
from napari_patcher.masks.model import (
    EPITHELIUM,
    GLASS,
    PAINTED_GLASS,
    STROMA,
    UNPAINTED,
    Mask,
    Piece,
)
from napari_patcher.masks.reshaping import claim

Region = NDArray[np.bool_]
Area = Callable[[Grid], Region]
"""Says which pixels of any grid lie in a shape."""


class Draft:
    """A mask with paint on it that is not yet committed. The original is never changed."""

    def __init__(self, mask: Mask) -> None:
        self.mask = replace(mask, pieces=list(mask.pieces))
        self._original = mask
        self._copied: set[int] = set()
        self._spilt: list[tuple[Box, Area, int]] = []

    def paint(self, box: Box, area: Area, label: int, *, inside_tissue: bool = False) -> None:
        """Paint `area`, which lies in `box`. With `inside_tissue`, glass stays glass."""
        owned = 0
        for index, piece in enumerate(self.mask.pieces):
            if not piece.grid.box.meets(box):
                continue
            window = piece.grid.window(box)
            region = area(piece.grid.cropped(window)) & piece.territory[window]
            owned += int(np.count_nonzero(region))
            if inside_tissue:
                region &= piece.labels[window] != GLASS
            if piece.included and region.any():
                own = self._own(index)
                own.labels[window][region] = label
                own.strokes[window][region] = label or PAINTED_GLASS
        box = box.clipped(self.mask.box)
        if label != GLASS and not inside_tissue and box.width > 0 and box.height > 0:
            wanted = np.count_nonzero(area(Grid.over(box, self.mask.step)))
            if wanted > owned:
                self._spilt.append((box, area, label))

    def finish(self) -> Mask:
        """Return the painted mask. Paint beyond every piece grows the nearest, or makes one."""
        spilt, self._spilt = self._spilt, []
        if spilt:
            corners = [(b.left, b.top, b.right, b.bottom) for b, _, _ in spilt]
            grid = Grid.over(Box.around(corners), self.mask.step)
            wanted = np.zeros(grid.shape, bool)
            for box, area, _ in spilt:
                wanted[grid.window(box)] |= area(grid.cropped(grid.window(box)))
            self.mask, self._copied = claim(self.mask, grid, wanted), set()
            for box, area, label in spilt:
                self.paint(box, area, label)
        return self._original if self.mask.pieces == self._original.pieces else self.mask

    def _own(self, index: int) -> Piece:
        if index not in self._copied:
            self.mask.pieces[index] = self.mask.pieces[index].copy()
            self._copied.add(index)
        return self.mask.pieces[index]


def painted(mask: Mask, box: Box, area: Area, label: int, *, inside_tissue: bool = False) -> Mask:
    draft = Draft(mask)
    draft.paint(box, area, label, inside_tissue=inside_tissue)
    return draft.finish()


def without_strokes(mask: Mask, box: Box, area: Area | None = None) -> Mask:
    """Return the mask with what was painted in `area`, or in all of `box`, no longer held fast.

    The labels stay, but automatic steps may change them again.
    """
    pieces = []
    for piece in mask.pieces:
        window = piece.grid.window(box)
        region = piece.strokes[window] != UNPAINTED
        if area and region.any():
            region &= area(piece.grid.cropped(window))
        if region.any():
            piece = replace(piece, strokes=piece.strokes.copy())
            piece.strokes[window][region] = UNPAINTED
        pieces.append(piece)
    return mask if pieces == mask.pieces else replace(mask, pieces=pieces)


def confirmed(mask: Mask, box: Box, area: Area) -> Mask:
    """Return the mask with the labels in `area` held fast, as if they were painted by hand."""
    draft, grid = Draft(mask), Grid.over(box, mask.step)
    region, labels = area(grid), mask.render(grid)
    for label in GLASS, EPITHELIUM, STROMA:
        draft.paint(*region_area(grid, region & (labels == label)), label)
    return draft.finish()


def brush_area(start: ArrayLike, end: ArrayLike, radius: float) -> tuple[Box, Area]:
    """Return what a round brush covers on its way from `start` to `end`."""
    ends = np.array([start, end], float)

    def area(grid: Grid) -> Region:
        (x, y), (end_x, end_y) = grid.from_slide(ends).tolist()
        across = np.arange(grid.columns, dtype=np.float32)[None] - x
        down = np.arange(grid.rows, dtype=np.float32)[:, None] - y
        run_x, run_y = end_x - x, end_y - y
        along = ((across * run_x + down * run_y) / (run_x**2 + run_y**2 or 1)).clip(0, 1)
        # The smallest brush still reaches the centre of the pixel under it.
        reach = max(radius / grid.step, math.sqrt(0.5))
        return (across - along * run_x) ** 2 + (down - along * run_y) ** 2 <= reach**2

    return Box.around(ends).grown(radius), area


def polygon_area(corners: Points) -> tuple[Box, Area]:
    box = Box.around(corners)

    def area(grid: Grid) -> Region:
        # Drawn on a grid of its own, so that every window of it gives the same pixels.
        whole = Grid.over(box, grid.step)
        inside = np.zeros(whole.shape, np.uint8)
        cv2.fillPoly(inside, [np.rint(whole.from_slide(corners) * 16).astype(np.int32)], 1, shift=4)
        return sample_nearest(inside.view(bool), whole.box, grid)

    return box, area


def region_area(grid: Grid, region: Region | Pixels) -> tuple[Box, Area]:
    return grid.box, lambda target: sample_nearest(region, grid.box, target).astype(bool)
