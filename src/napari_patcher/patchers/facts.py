"""What one patch shows, and its flags, from the mask around it alone."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from napari_patcher.geometry import Box, Grid, Patch, Pixels
from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask
from napari_patcher.patchers.band.edges import CLEAR_CONTRAST
from napari_patcher.patchers.constraints.left_out import reaches_into
from napari_patcher.patchers.result import MASK_DOUBTFUL, Facts
from napari_patcher.patchers.squares.coverage import cut_runs
from napari_patcher.patchers.squares.sampling import PlacedArray, RotatedGrid
from napari_patcher.patchers.squares.shapes import polygon_of, share_on_slide, square

NO_EPITHELIUM = "no epithelium"
SURFACE_UNSURE = "surface unsure"
SURFACE_NOT_UP = "surface not up"
BAND_CUT = "band cut"
OFF_SLIDE = "partly off the slide"
FEW_PIXELS = "too few pixels"
MOSTLY_EMPTY = "mostly empty"
IN_LEFT_OUT = "in a left-out area"

SAMPLES, BORDER = 64, 16
"""The samples across a patch, and those taken beyond each of its sides."""
CUT_SHARE = 0.25
"""The band is cut if this share of the patch's epithelium runs out at its top or bottom."""
OFF_SLIDE_SHARE = 0.1
LEAST_SIDE_PX, MOST_GLASS = 32, 0.7
"""A patch with fewer pixels a side, or a larger share of glass, can hardly train a model."""
SIDEWAYS_CONTRAST = 0.5
_INSIDE = np.s_[BORDER:-BORDER, BORDER:-BORDER]


def facts_of(labels: Sequence[PlacedArray], slide: Box, patch: Patch) -> Facts:
    """Return the patch's shares of epithelium, stroma and glass, and its flags."""
    around = RotatedGrid.of_patch(patch, SAMPLES, BORDER).sample(labels)
    shares = np.bincount(around[_INSIDE].ravel(), minlength=3) / SAMPLES**2
    flags = _band_flags(around) if shares[EPITHELIUM] else [NO_EPITHELIUM]
    if share_on_slide(patch, slide) < 1 - OFF_SLIDE_SHARE:
        flags.append(OFF_SLIDE)
    epithelium, stroma, glass = shares[[EPITHELIUM, STROMA, GLASS]].tolist()
    if patch.side_px < LEAST_SIDE_PX:
        flags.append(FEW_PIXELS)
    if epithelium and glass > MOST_GLASS:
        flags.append(MOSTLY_EMPTY)
    return Facts(epithelium, stroma, glass, tuple(flags))


def with_mask_doubt(facts: Facts, mask: Mask, patch: Patch) -> Facts:
    """Return `facts`, flagged if and only if the patch lies on a doubtful piece."""
    doubtful = any(piece.owns(patch.x, patch.y) for piece in mask.doubtful)
    if doubtful == (MASK_DOUBTFUL in facts.flags):
        return facts
    others = tuple(flag for flag in facts.flags if flag != MASK_DOUBTFUL)
    return replace(facts, flags=others + (MASK_DOUBTFUL,) * doubtful)


def with_annotation_facts(facts: Facts, mask: Mask, patch: Patch) -> Facts:
    """Return `facts` with the patch's class from the annotations, and flagged if it is left out.

    It has a class that holds half of its epithelium, or half of which lies in it.
    """
    if not (mask.annotations or facts.region_class or IN_LEFT_OUT in facts.flags):
        return facts
    flags = tuple(flag for flag in facts.flags if flag != IN_LEFT_OUT)
    if mask.left_out and reaches_into(mask.left_out, patch):
        flags += (IN_LEFT_OUT,)
    outline, shares = polygon_of(patch), {}
    for annotation in mask.annotations:
        if annotation.name != LEFT_OUT and annotation.shape.intersects(outline):
            grid = Grid.over(patch.box, patch.side_px / SAMPLES)
            band = grid.to_slide(np.argwhere(mask.render(grid) == EPITHELIUM)[:, ::-1])
            band = band[shapely.contains_xy(outline, band)]
            inside = shapely.contains_xy(annotation.shape, band).sum() / max(len(band), 1)
            parts = shapely.get_parts(annotation.shape)
            held = shapely.area(shapely.intersection(parts, outline)) / shapely.area(parts)
            shares[annotation.name] = max(inside, held.max() if inside else 0)
    likeliest = max(shares, key=shares.__getitem__, default="")
    return replace(
        facts, flags=flags, region_class=likeliest if shares.get(likeliest, 0) >= 0.5 else ""
    )


def turned_surface_up(labels: Sequence[PlacedArray], patch: Patch) -> Patch:
    """Return the same square, turned by quarters if its stroma clearly isn't below."""
    turn = _turn_needed(RotatedGrid.of_patch(patch, SAMPLES, BORDER).sample(labels))
    return square(patch.x, patch.y, patch.side_px, patch.angle_deg + turn) if turn else patch


def _turn_needed(around: Pixels) -> int | None:
    """Return the angle that puts the surface up, or None where the mask can't tell."""
    below = _stroma_contrast(around)
    if abs(below) >= CLEAR_CONTRAST:
        return 0 if below > 0 else 180
    on_the_right = _stroma_contrast(around.T)
    if abs(on_the_right) >= SIDEWAYS_CONTRAST:
        return 270 if on_the_right > 0 else 90
    return None


def _band_flags(around: Pixels) -> list[str]:
    turn = _turn_needed(around)
    flags = [] if turn == 0 else [SURFACE_UNSURE if turn is None else SURFACE_NOT_UP]
    # One row beyond each side, so that a band which ends right on the side is not cut.
    epithelium = (around[BORDER - 1 : 1 - BORDER, BORDER:-BORDER] == EPITHELIUM).view(np.uint8)
    if cut_runs(epithelium).sum() > CUT_SHARE * epithelium.sum():
        flags.append(BAND_CUT)
    return flags


def _stroma_contrast(around: Pixels) -> float:
    """Return the share of stroma just below the patch's epithelium, less that just above it."""
    columns = np.ascontiguousarray(around[:, BORDER:-BORDER])
    own = (columns == EPITHELIUM).view(np.uint8)
    beside, stroma = own == 0, columns == STROMA
    own[:BORDER] = own[-BORDER:] = 0
    shares = []
    for anchor in (BORDER, 0):
        zone = cv2.dilate(own, np.ones((BORDER + 1, 1), np.uint8), anchor=(0, anchor)).view(bool)
        if not (count := np.count_nonzero(zone & beside)):
            return 0.0
        shares.append(np.count_nonzero(zone & stroma) / count)
    return float(shares[0] - shares[1])
