"""Tools that find a region for the user: fill, the wand, filling holes and smoothing."""

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask, Piece
from napari_patcher.masks.painting import Area, painted, region_area
from napari_patcher.masks.reshaping import piece_at
from napari_patcher.slides.base import Slide

WAND_PIXELS = 96
"""The wand looks at its circle at about this size, so that it sees tissue and not single cells."""
WAND_TOLERANCE = 1.6
"""How far a colour may be from those under the pointer, in units of their own spread."""
LARGEST_HOLE = 0.05
"""A gap larger than this share of the epithelium around it is real, like the stroma in a ring."""
SMOOTHING_PIXELS = 3.0


def fill(mask: Mask, x: float, y: float, label: int) -> Mask:
    """Return the mask with `label` given to the connected region of one label at x, y."""
    piece = piece_at(mask, x, y)
    pixel = piece.grid.pixel_at(x, y) if piece else None
    if piece is None or pixel is None or piece.labels[pixel] == label:
        return mask
    return painted(mask, *_component_at(piece, pixel), label)


def remove_island(mask: Mask, x: float, y: float) -> Mask:
    """Return the mask with the region at x, y given the label that most of its border has."""
    piece = piece_at(mask, x, y)
    pixel = piece.grid.pixel_at(x, y) if piece else None
    if piece is None or pixel is None:
        return mask
    box, area = _component_at(piece, pixel)
    window = piece.grid.window(box.grown(mask.step))
    island = area(piece.grid.cropped(window))
    border = cv2.dilate(island.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~island
    votes = np.bincount(piece.labels[window][border], minlength=3)
    votes[piece.labels[pixel]] = 0
    if piece.labels[pixel] == EPITHELIUM and votes[STROMA] > votes[GLASS] / 4:
        votes[GLASS] = 0  # false epithelium at the tissue's edge is still tissue
    # The open glass around a piece is no island.
    if not votes.any() or not piece.territory[window][border].all() or _spans_piece(box, piece):
        return mask
    return painted(mask, box, area, int(votes.argmax()))


def wand_area(slide: Slide, x: float, y: float, radius: float) -> tuple[Box, Area]:
    """Return the part of a circle that looks like its centre and is connected to it."""
    step = max(1.0, 2 * radius / WAND_PIXELS)
    half = max(2, round(radius / step))
    grid = Grid(x - (half + 0.5) * step, y - (half + 0.5) * step, 2 * half + 1, 2 * half + 1, step)
    colours = cv2.cvtColor(slide.read_grid(grid), cv2.COLOR_RGB2LAB).astype(np.float32)
    colours = cv2.GaussianBlur(cv2.medianBlur(colours, 5), (0, 0), 1.5)
    distance = np.hypot(*np.ogrid[-half : half + 1, -half : half + 1])
    centre = colours[distance <= max(1, half / 8)]
    # The spread of the whole circle sets a floor, so that an even patch is not split by its grain.
    spread = centre.std(0) + 0.35 * colours.std((0, 1)) + 2
    similar = np.sqrt((((colours - centre.mean(0)) / spread) ** 2).mean(2)) < WAND_TOLERANCE
    similar = (similar & (distance <= half) | (distance <= 1)).astype(np.uint8)
    similar = cv2.morphologyEx(similar, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    cv2.floodFill(similar, None, (half, half), 2)
    return region_area(grid, similar == 2)


def without_holes(piece: Piece) -> Pixels:
    """Return the piece's labels with the small gaps inside its epithelium filled."""
    epithelium = (piece.labels == EPITHELIUM).view(np.uint8)
    outlines, hierarchy = cv2.findContours(epithelium, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    labels = piece.labels.copy()
    areas = [cv2.contourArea(outline) for outline in outlines]
    for index, outline in enumerate(outlines):
        around = hierarchy[0, index, 3]
        if around >= 0 and areas[index] <= LARGEST_HOLE * areas[around]:
            cv2.drawContours(labels, [outline], 0, EPITHELIUM, cv2.FILLED)
    return labels


def smoothed(piece: Piece) -> Pixels:
    """Return the piece's labels with ragged borders evened out."""

    def smoothed_region(region: np.ndarray) -> np.ndarray:
        return (
            cv2.GaussianBlur(region.view(np.uint8) * np.uint8(255), (0, 0), SMOOTHING_PIXELS) > 127
        )

    labels = smoothed_region(piece.labels != GLASS) * np.uint8(STROMA)
    labels[smoothed_region(piece.labels == EPITHELIUM)] = EPITHELIUM
    return labels


def _component_at(piece: Piece, pixel: tuple[int, int]) -> tuple[Box, Area]:
    same = ((piece.labels == piece.labels[pixel]) & piece.territory).astype(np.uint8)
    # Tissue hangs together at corners; glass doesn't, or it would leak through a thin band.
    connectivity = 4 if piece.labels[pixel] == GLASS else 8
    left, top, width, height = cv2.floodFill(same, None, pixel[::-1], 2, flags=connectivity)[3]
    window = slice(top, top + height), slice(left, left + width)
    return region_area(piece.grid.cropped(window), same[window] == 2)


def _spans_piece(box: Box, piece: Piece) -> bool:
    return box.width >= piece.grid.box.width and box.height >= piece.grid.box.height
