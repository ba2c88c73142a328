"""The mask as it is shown: labels, brighter where painted by hand, and a highlight."""

from collections.abc import Callable

import cv2
import numpy as np
from qtpy.QtGui import QColor

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.gui.colours import BLACK, LABEL_COLOURS
from napari_patcher.gui.view.drawing import corners_in
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask
from napari_patcher.work.state import Result

BY_HAND = 4
"""Added to the label of a pixel that the user painted."""
HIGHLIGHT = 7
COLOURS = {
    key: (*QColor(colour).getRgbF()[:3], opacity)
    for key, (colour, opacity) in {
        EPITHELIUM: (LABEL_COLOURS[EPITHELIUM], 0.45),
        STROMA: (LABEL_COLOURS[STROMA], 0.22),
        BY_HAND: ("#737373", 0.3),
        BY_HAND + EPITHELIUM: (LABEL_COLOURS[EPITHELIUM], 0.62),
        BY_HAND + STROMA: (LABEL_COLOURS[STROMA], 0.42),
        HIGHLIGHT: (BLACK, 0.85),
    }.items()
}

Highlight = Callable[[Grid, Pixels], np.ndarray]
"""Says which pixels of a grid to highlight, given their labels."""


def mask_picture(
    mask: Mask, grid: Grid, highlight: Highlight | None, *, strokes: bool, filled: bool = True
) -> Pixels:
    """Return the keys of `COLOURS` on `grid`. Without `strokes`, only the epithelium shows, and
    unless it is `filled` only the highlight."""
    picture = mask.render(grid)
    marked = highlight(grid, picture) if highlight else None
    if not (strokes and filled):
        picture &= EPITHELIUM if filled else 0
    for piece in mask.included if strokes and filled else ():
        if piece.grid.box.meets(grid.box):
            window = grid.window(piece.grid.box)
            painted = sample_nearest(piece.strokes, piece.grid.box, grid.cropped(window))
            picture[window] |= (painted > 0) * np.uint8(BY_HAND)
    if marked is not None:
        picture[marked] = HIGHLIGHT
    return picture


def hatching(grid: Grid) -> np.ndarray:
    """Return stripes that run on from one grid to the next, with the tissue between them."""
    rows, columns = np.ogrid[: grid.rows, : grid.columns]
    return (rows + columns + round((grid.x + grid.y) / grid.step)) % 8 < 2


def missed_by(*results: Result) -> Highlight:
    """Highlight the epithelium that any of the results leaves without a patch."""

    def missed(grid: Grid, labels: Pixels) -> np.ndarray:
        uncovered = np.zeros(grid.shape, bool)
        for result in results:
            squares = grid.from_slide(corners_in(result))
            near = (squares.max(1) > 0).all(1) & (squares.min(1) < grid.shape[::-1]).all(1)
            bare = np.ones(grid.shape, np.uint8)
            for square in np.rint(squares[near] * 16).astype(np.int32):
                cv2.fillConvexPoly(bare, square, 0, shift=4)
            uncovered |= bare.view(bool)
        return uncovered & (labels == EPITHELIUM)

    return missed


def tinted(pixels: Pixels, picture: Pixels, opacity: float) -> Pixels:
    """Lay a mask's picture over the slide's pixels."""
    pixels = pixels.copy()
    for key, (*colour, alpha) in COLOURS.items():
        where, weight = picture == key, alpha * (1 if key == HIGHLIGHT else opacity)
        pixels[where] = pixels[where] * (1 - weight) + np.array(colour) * 255 * weight
    return pixels
