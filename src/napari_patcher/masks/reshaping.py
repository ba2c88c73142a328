"""Changing the pieces themselves: growing, adding, splitting and leaving out."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid, Points, sample_nearest
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.masks.pieces import MOST_PIXELS, blank_piece
from napari_patcher.slides.regions import window_of


def piece_at(mask: Mask, x: float, y: float) -> Piece | None:
    return next((piece for piece in mask.pieces if piece.owns(x, y)), None)


def claim(mask: Mask, grid: Grid, wanted: NDArray[np.bool_]) -> Mask:
    """Give the `wanted` pixels that have no piece to the piece they touch most, or to a new one."""
    free, shared = free_and_shared(mask, grid, wanted)
    if not free.any():
        return mask
    touched = [piece for piece in mask.included if shared[piece]]
    if not touched:
        return _with_piece(mask, blank_piece(_next_number(mask), grid, free))
    piece = max(touched, key=lambda piece: shared[piece])
    corners = [(b.left, b.top, b.right, b.bottom) for b in (piece.grid.box, grid.box)]
    grown = _reframed(piece, Grid.over(Box.around(corners), mask.step))
    grown.territory[grown.grid.window(grid.box)] |= free
    return _with_piece(mask, grown)


def add_piece(mask: Mask, grid: Grid, wanted: NDArray[np.bool_]) -> tuple[Mask, Piece]:
    """Make a piece of the `wanted` pixels, less the tissue that other pieces already have."""
    pieces, free = [], wanted.copy()
    for piece in mask.pieces:
        if piece.grid.box.meets(grid.box):
            in_use = (piece.labels > 0) | (piece.strokes > 0)
            free &= ~sample_nearest(in_use, piece.grid.box, grid)
            territory = piece.territory & (in_use | ~sample_nearest(wanted, grid.box, piece.grid))
            piece = replace(piece, territory=territory)
        pieces.append(piece)
    if not free.any():
        raise PatcherError("That outline holds no tissue that is not in a piece already.")
    added = blank_piece(_next_number(mask), grid, free)
    return _with_piece(replace(mask, pieces=pieces), added), added


def split_piece(mask: Mask, start: Points, end: Points) -> Mask:
    """Cut the piece under the middle of a line in two, along the line."""
    piece = piece_at(mask, *(start + end) / 2)
    if piece is None:
        raise PatcherError("Drag the line across the piece that you want to split.")
    (x, y), (end_x, end_y) = piece.grid.from_slide([start, end])
    across = (np.arange(piece.grid.columns) - x) * (end_y - y)
    down = (np.arange(piece.grid.rows) - y) * (end_x - x)
    side = across[None] > down[:, None]
    if not (piece.labels[side].any() and piece.labels[~side].any()):
        raise PatcherError("That line leaves all of the piece's tissue on one side.")
    for number, half in ((piece.number, side), (_next_number(mask), ~side)):
        territory = piece.territory & half
        arrays = {"labels": piece.labels * half, "strokes": piece.strokes * half}
        kept = replace(piece, number=number, territory=territory, **arrays)
        window = window_of(territory)
        mask = _with_piece(mask, _reframed(kept, piece.grid.cropped(window)))
    return mask


def set_included(mask: Mask, piece: Piece, included: bool) -> Mask:
    return _with_piece(mask, replace(piece, included=included))


def set_checked(mask: Mask, numbers: Collection[int], checked: bool) -> Mask:
    pieces = [replace(p, checked=checked) if p.number in numbers else p for p in mask.pieces]
    return replace(mask, pieces=pieces)


def free_and_shared(
    mask: Mask, grid: Grid, wanted: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], dict[Piece, int]]:
    """Return the wanted pixels that no piece has, and how many each piece has or touches."""
    free, shared = wanted.copy(), dict.fromkeys(mask.pieces, 0)
    for piece in mask.pieces:
        if piece.grid.box.meets(grid.box):
            own = sample_nearest(piece.territory, piece.grid.box, grid)
            shared[piece] = int(np.count_nonzero(own & wanted))
            free &= ~own
    return free, shared


def _reframed(piece: Piece, grid: Grid) -> Piece:
    territory, labels, strokes = (
        sample_nearest(array, piece.grid.box, grid)
        for array in (piece.territory, piece.labels, piece.strokes)
    )
    return replace(piece, grid=grid, territory=territory, labels=labels, strokes=strokes)


def _next_number(mask: Mask) -> int:
    return max((piece.number for piece in mask.pieces), default=0) + 1


def _with_piece(mask: Mask, piece: Piece) -> Mask:
    pieces = {old.number: old for old in mask.pieces} | {piece.number: piece}
    if sum(each.labels.size for each in pieces.values()) > 2 * MOST_PIXELS:
        raise PatcherError("That would make the mask too large. Paint nearer to the tissue.")
    return replace(mask, pieces=list(pieces.values()))
