"""The mask as it is shown: labels, brighter where painted by hand, and a highlight."""

from collections.abc import Callable

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.gui.view.drawing import corners_in
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask
from napari_patcher.work.state import Result

BY_HAND = 4
"""Added to the label of a pixel that the user painted."""
HIGHLIGHT = 7
COLOURS = {
    EPITHELIUM: (0.0, 0.95, 0.4, 0.5),
    STROMA: (0.2, 0.6, 1.0, 0.2),
    BY_HAND: (0.45, 0.45, 0.45, 0.3),
    BY_HAND + EPITHELIUM: (0.0, 0.75, 0.3, 0.68),
    BY_HAND + STROMA: (0.1, 0.45, 1.0, 0.45),
    HIGHLIGHT: (1.0, 0.85, 0.0, 0.95),
}

Highlight = Callable[[Grid, Pixels], np.ndarray]
"""Says which pixels of a grid to highlight, given their labels."""


def mask_picture(mask: Mask, grid: Grid, highlight: Highlight | None, *, strokes: bool) -> Pixels:
    """Return the keys of `COLOURS` on `grid`. Without `strokes`, only the epithelium shows."""
    picture = mask.render(grid)
    marked = highlight(grid, picture) if highlight else None
    if not strokes:
        picture &= EPITHELIUM
    for piece in mask.included if strokes else ():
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
