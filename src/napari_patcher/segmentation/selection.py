"""The region that one click takes, by the model's features."""

import numpy as np

from napari_patcher.geometry import Grid, Points
from napari_patcher.masks.changes import Change, changes_where
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask
from napari_patcher.masks.painting import brush_area
from napari_patcher.masks.wand import TOLERANCE
from napari_patcher.segmentation.mending import find_mistake
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.regions import touching

DAB = 2
"""The radius of the stroke that a click stands for, in the network's pixels."""


def selected_at(
    segmenter: Segmenter, mask: Mask, point: Points, label: int, tolerance: float = TOLERANCE
) -> list[Change]:
    """Return the change that gives `label` to the region at `point` that looks alike.

    Where the place has that label already, the region is taken away from it.
    """
    box, area = brush_area(point, point, DAB * segmenter.step)
    grid = Grid.over(box, mask.step)
    pixel, labels = grid.pixel_at(*point), mask.render(grid)
    assert pixel is not None
    if not any(piece.owns(*point) for piece in mask.included):
        return []
    if labels[pixel] == label:
        if label == GLASS:
            return []
        label = STROMA if label == EPITHELIUM else EPITHELIUM
    middle = np.zeros(grid.shape, bool)
    middle[pixel] = True
    dab = Change(grid, touching(area(grid) & (labels == labels[pixel]), middle), label)
    # The user sees the region before the click, so at the usual tolerance even odds are enough.
    least = 1 / (1 + (tolerance / TOLERANCE) ** 2)
    found = find_mistake(segmenter, mask, dab, least=least)
    return changes_where(found.grid, {label: found.region})
