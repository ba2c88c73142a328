"""Making patches, and their shapes on the slide."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Patch, corners_of
from napari_patcher.patchers.squares.sampling import RotatedGrid

LEAST_ON_SLIDE = 0.55
"""The share of a patch that must lie on the slide."""


def square(x: float, y: float, side: float, angle_deg: float) -> Patch:
    """Return a patch. One along the slide's axes is moved onto whole pixels, to copy exactly."""
    whole, angle = round(side), round(float(angle_deg), 2) % 360
    if angle % 90 == 0:
        x, y = round(x - whole / 2) + whole / 2, round(y - whole / 2) + whole / 2
    return Patch(round(float(x), 2), round(float(y), 2), whole, round(angle, 2))


def polygons_of(patches: Sequence[Patch]) -> NDArray[Any]:
    return shapely.polygons(corners_of(patches))


def polygon_of(patch: Patch) -> shapely.Polygon:
    rotated = RotatedGrid.of_patch(patch, 1)
    return shapely.polygons(
        np.array([rotated.to_slide(*at) for at in ((0, 0), (1, 0), (1, 1), (0, 1))])
    )


def bounding_box(patch: Patch) -> Box:
    """Return `patch.box`, in a fraction of the time."""
    angle = math.radians(patch.angle_deg)
    half = patch.side_px / 2 * (abs(math.cos(angle)) + abs(math.sin(angle)))
    return Box(patch.x - half, patch.y - half, patch.x + half, patch.y + half)


def share_on_slide(patch: Patch, slide: Box) -> float:
    box = bounding_box(patch)
    if box.left >= 0 and box.top >= 0 and box.right <= slide.right and box.bottom <= slide.bottom:
        return 1.0
    inside = shapely.clip_by_rect(polygon_of(patch), 0, 0, slide.right, slide.bottom)
    return inside.area / patch.side_px**2
