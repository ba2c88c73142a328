"""Showing another stain undistorted on the open slide's frame, with the view's middle in step."""

from functools import lru_cache

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.patchers.squares.vectors import angle_of
from napari_patcher.stains.alignment import Alignment, Pair
from napari_patcher.work.partners import SavedAlignment
from napari_patcher.workspace.matching import alignment_of


@lru_cache(maxsize=16)
def rigid_view(aligned: SavedAlignment, x: float, y: float) -> Alignment:
    return alignment_of(aligned).rigid_at(x, y)


def in_fixed_frame(match: Patch, rigid: Pair) -> Patch:
    centre = np.array([match.x, match.y])
    start, end = rigid.transform.inverse(np.array([centre, centre + match.up]))
    side = max(1, round(match.side_px / rigid.scale))
    return Patch(float(start[0]), float(start[1]), side, float(angle_of(end - start)))


def in_moving_frame(shown: Patch, rigid: Pair) -> Patch:
    centre = np.array([shown.x, shown.y])
    start, end = rigid.transform(np.array([centre, centre + shown.up]))
    side = max(1, round(shown.side_px * rigid.scale))
    return Patch(float(start[0]), float(start[1]), side, float(angle_of(end - start)))
