"""The mask and the patches as ordinary layers, for napari's own tools and other plugins."""

from typing import Any

import numpy as np
from qtpy.QtGui import QColor

from napari_patcher.geometry import Grid, corners_of, to_napari
from napari_patcher.gui.colours import STATUS_COLOURS
from napari_patcher.gui.napari_private import LayerData
from napari_patcher.gui.view.placement import Placement
from napari_patcher.masks.model import Mask
from napari_patcher.work.state import Result

MOST_PIXELS = 120e6
EDGE_SHARE = 0.015


def labels_grid(mask: Mask) -> Grid:
    """Return the finest grid over the whole slide that one array can comfortably hold."""
    step = mask.step
    while mask.width * mask.height / step**2 > MOST_PIXELS:
        step *= 2
    return Grid.over(mask.box, step)


def mask_as_labels(mask: Mask, placement: Placement, name: str) -> LayerData:
    grid = labels_grid(mask)
    return mask.render(grid), {"name": name, **placement.layer_options(grid.step)}, "labels"


def patches_as_shapes(
    result: Result, placement: Placement, mpp: float | None, name: str
) -> LayerData:
    """Return every patch as a rectangle whose first two corners are those of its top side."""
    entries = result.entries
    sides = np.array([entry.patch.side_px for entry in entries])
    features = {
        "number": [entry.number for entry in entries],
        "status": [str(entry.status) for entry in entries],
        "class": [entry.label for entry in entries],
        "side_px": sides,
        "side_um": sides * (mpp or np.nan),
        "angle_deg": [entry.patch.angle_deg for entry in entries],
    }
    options = {
        "name": name,
        "ndim": 2,
        "shape_type": ["rectangle"] * len(entries),
        "features": features,
        "edge_width": (EDGE_SHARE * sides).tolist(),
        "face_color": "transparent",
        **_colours(result),
        **placement.layer_options(),
    }
    return list(to_napari(corners_of([entry.patch for entry in entries]))), options, "shapes"


def tops_as_vectors(result: Result, placement: Placement, name: str) -> LayerData:
    """Return an arrow on each patch's top side, pointing up: a rectangle cannot show its top."""
    corners = to_napari(corners_of([entry.patch for entry in result.entries]))
    arrows = np.stack([corners[:, :2].mean(1), (corners[:, 0] - corners[:, 3]) / 5], axis=1)
    width = np.median([entry.patch.side_px for entry in result.entries] or [1]) / 6
    options = {"name": name, "edge_width": width, "vector_style": "triangle", "opacity": 1}
    return arrows, options | _colours(result) | placement.layer_options(), "vectors"


def _colours(result: Result) -> dict[str, Any]:
    colours = [QColor(STATUS_COLOURS[entry.status]).getRgbF() for entry in result.entries]
    return {"edge_color": np.array(colours)} if colours else {}
