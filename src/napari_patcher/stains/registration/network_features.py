"""What the segmentation network sees in a piece, as evidence that two places are alike.

It was trained on recoloured pictures, so its features depend little on the stain.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Points
from napari_patcher.segmentation.inputs import FEATURE_STRIDE, FEATURES
from napari_patcher.segmentation.prediction import coarser, grid_for
from napari_patcher.segmentation.segmenter import Segmenter

MOST_PIXELS = 2e6
"""A piece that would have more of the network's pixels than this is seen more coarsely."""
LOCAL_FEATURES = slice(FEATURES // 2, None)
"""The others, from the coarsest layer, say mostly how far the edge of a tile is."""
FEWEST_PLACES = 5


@dataclass(frozen=True, eq=False)
class FeatureMap:
    grid: Grid
    features: NDArray[np.float16]
    """Channels × rows × columns."""

    def at(self, points: Points) -> NDArray[np.float32]:
        last = self.grid.columns - 1, self.grid.rows - 1
        columns, rows = np.rint(self.grid.from_slide(points)).astype(int).clip(0, last).T
        return self.features[:, rows, columns].T.astype(np.float32)


def feature_map_of(segmenter: Segmenter, box: Box) -> FeatureMap:
    step = max(segmenter.step, math.sqrt(box.width * box.height / MOST_PIXELS))
    grid = grid_for(box.grown(2 * FEATURE_STRIDE * step), step)
    features = segmenter.encode(grid).features[LOCAL_FEATURES].copy()
    return FeatureMap(coarser(grid, FEATURE_STRIDE), features)


def feature_correlation(ours: FeatureMap, theirs: FeatureMap, here: Points, there: Points) -> float:
    """Return how alike the features' changes from place to place are: 0 by chance, at most 1."""
    if len(here) < FEWEST_PLACES:
        return 0.0
    first, second = (x - x.mean(0) for x in (ours.at(here), theirs.at(there)))
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
