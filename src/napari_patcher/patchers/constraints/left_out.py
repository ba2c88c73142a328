"""Keeping patches out of the areas that the user has left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from napari_patcher.geometry import Patch
from napari_patcher.masks.annotations import Annotation
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.constraints.overlap_limit import OverlapLimit
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.squares.overlaps import overlaps_of
from napari_patcher.patchers.squares.shapes import polygon_of, polygons_of, square
from napari_patcher.patchers.squares.vectors import to_the_right

MOST_SHARE = 0.005
"""A patch reaches into a left-out area if more of it than this lies there."""
SHIFTS = np.arange(1, 26) / 50
"""How far a patch may be moved along the band to clear such an area, in sides."""


def reaches_into(left_out: Annotation, patch: Patch) -> bool:
    return (polygon_of(patch) & left_out.shape).area > MOST_SHARE * patch.side_px**2


def kept_out(
    left_out: Annotation,
    patches: Sequence[Patch],
    bands: Bands,
    rules: PlacementRules,
    overall: bool,
) -> tuple[list[Patch], shapely.Geometry]:
    """Return the patches, moved clear of the area or dropped, and the room that this gave up.

    With `overall`, the overlap limit holds for all the patches together, and not for each.
    """
    in_the_way = [patch for patch in patches if reaches_into(left_out, patch)]
    clear = [patch for patch in patches if patch not in in_the_way]
    limit = OverlapLimit(bands, replace(rules, keep=(*rules.keep, *clear)))
    placed = list(clear)

    def fits(patch: Patch) -> bool:
        if overall:
            return not overlaps_of((*rules.keep, *placed, patch)).exceed(rules.overlap)
        return limit.try_add(patch)

    for patch in in_the_way:
        along = patch.side_px * to_the_right(patch.up)
        centres = ((patch.x, patch.y) + sign * by * along for by in SHIFTS for sign in (1, -1))
        moved = (square(x, y, patch.side_px, patch.angle_deg) for x, y in centres)
        if nearest := next((one for one in moved if not reaches_into(left_out, one)), None):
            placed += [nearest] * fits(nearest)
    given_up = shapely.union_all(polygons_of(in_the_way))
    return placed, given_up - shapely.union_all(polygons_of([*rules.keep, *placed]))
