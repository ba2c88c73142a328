"""Changes to whole regions of one label: fill, spots, specks, holes and smoothing."""

from dataclasses import replace

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.changes import Change
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask, Piece
from napari_patcher.masks.reshaping import piece_at
from napari_patcher.slides.regions import Region, distance_to, grown

LARGEST_HOLE = 0.05
"""A gap larger than this share of the epithelium around it is real, like the stroma in a ring."""
SMOOTHING_PIXELS = 3.0
SWEEPING = 0.3
LEAST_SPECK, SPECK_SHARE = 8, 0.05
"""Whatever the band, a speck may be this many pixels wide. It is under this share of the largest
region of its label."""


def fill(mask: Mask, x: float, y: float, label: int) -> list[Change]:
    """Return the change that gives `label` to the connected region of one label at x, y."""
    piece = piece_at(mask, x, y)
    pixel = piece.grid.pixel_at(x, y) if piece and piece.included else None
    if piece is None or pixel is None or piece.labels[pixel] == label:
        return []
    return [Change(*_component_at(piece, pixel), label)]


def remove_spot(mask: Mask, x: float, y: float) -> list[Change]:
    """Return the change that gives the region at x, y the label that most of its border has."""
    piece = piece_at(mask, x, y)
    pixel = piece.grid.pixel_at(x, y) if piece and piece.included else None
    if piece is None or pixel is None:
        return []
    grid, spot = _component_at(piece, pixel)
    label = _label_around(piece, grid, spot, piece.labels[pixel])
    if label is None:
        return []
    change = Change(grid, spot, label)
    # A piece's only epithelium may be a false spot, but the body of its stroma is none.
    return [] if piece.labels[pixel] == STROMA and is_sweeping(mask, change) else [change]


def is_sweeping(mask: Mask, change: Change) -> bool:
    """Whether a change takes most of one label from a piece, as a near miss with Fill would."""
    x, y = change.grid.to_slide((change.region[0].argmax(), 0))
    piece = piece_at(mask, x, y)
    pixel = piece.grid.pixel_at(x, y) if piece else None
    if piece is None or pixel is None:
        return False
    alike = np.count_nonzero((piece.labels == piece.labels[pixel]) & piece.territory)
    return bool(np.count_nonzero(change.region) > SWEEPING * alike)


def without_specks(piece: Piece) -> Pixels:
    """Return the piece's labels with each speck given the label around it.

    A speck is smaller than a square as wide as the band is thick, on average.
    """
    labels = piece.labels.copy()
    band = labels == EPITHELIUM
    # Across a band, the mean distance to its edge is a quarter of its thickness.
    thickness = 4 * float(distance_to(~band)[band].mean()) if band.any() else 0
    for label in EPITHELIUM, STROMA, GLASS:
        own = ((labels == label) & piece.territory).view(np.uint8)
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(
            own, connectivity=_connectivity(label)
        )
        largest = stats[1:, cv2.CC_STAT_AREA].max(initial=0)
        for number, (x, y, width, height, area) in enumerate(stats[1:].tolist(), start=1):
            if area < min(max(thickness, LEAST_SPECK) ** 2, SPECK_SHARE * largest):
                window = slice(y, y + height), slice(x, x + width)
                speck, now = numbers[window] == number, replace(piece, labels=labels)
                around = _label_around(now, piece.grid.cropped(window), speck, label)
                labels[window][speck] = label if around is None else around
    return labels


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


def _component_at(piece: Piece, pixel: tuple[int, int]) -> tuple[Grid, Region]:
    same = ((piece.labels == piece.labels[pixel]) & piece.territory).view(np.uint8)
    flags = _connectivity(piece.labels[pixel])
    left, top, width, height = cv2.floodFill(same, None, pixel[::-1], 2, flags=flags)[3]
    window = slice(top, top + height), slice(left, left + width)
    return piece.grid.cropped(window), same[window] == 2


def _connectivity(label: int) -> int:
    """Tissue hangs together at corners; glass doesn't, or it would leak through a thin band."""
    return 4 if label == GLASS else 8


def _label_around(piece: Piece, grid: Grid, spot: Region, own: int) -> int | None:
    """Return the label that most of a spot's border has. The open glass is no spot."""
    window = piece.grid.window(grid.box.grown(grid.step))
    spot = sample_nearest(spot, grid.box, piece.grid.cropped(window))
    border = grown(spot, 1) & ~spot
    votes = np.bincount(piece.labels[window][border], minlength=3)
    votes[own] = 0
    if own == EPITHELIUM and votes[STROMA] > votes[GLASS] / 4:
        votes[GLASS] = 0  # false epithelium at the tissue's edge is still tissue
    if not votes.any() or not piece.territory[window][border].all() or grid == piece.grid:
        return None
    return int(votes.argmax())
