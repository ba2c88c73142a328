"""The outlines of the epithelium and stroma, and the pixels that they cover."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.annotations import Annotations
from napari_patcher.masks.files.areas import Polygons
from napari_patcher.masks.files.runs import wound
from napari_patcher.masks.model import EPITHELIUM, STROMA


@dataclass(frozen=True, eq=False)
class Outlines:
    """Valid polygons on a slide. Where both lie, the epithelium wins."""

    epithelium: Polygons
    stroma: Polygons
    annotations: Annotations = ()

    def on(self, grid: Grid) -> Pixels:
        labels = _covered(self.stroma, grid) * np.uint8(STROMA)
        labels[_covered(self.epithelium, grid)] = EPITHELIUM
        return labels

    def touched(self, shape: tuple[int, int], box: Box) -> NDArray[np.bool_]:
        """Return a picture of `box` that is set wherever there is an area, however small."""
        scale = np.array([shape[1] / box.width, shape[0] / box.height])
        polygons = np.concatenate([self.epithelium, self.stroma])
        polygons = shapely.transform(polygons, lambda points: points * scale)
        touched = _covered(polygons, Grid(0, 0, shape[1], shape[0], 1))
        points = shapely.get_coordinates(shapely.segmentize(shapely.boundary(polygons), 1))
        columns, rows = np.clip(points, 0, (shape[1] - 1, shape[0] - 1)).astype(np.intp).T
        touched[rows, columns] = True
        return touched


def _covered(polygons: Polygons, grid: Grid) -> NDArray[np.bool_]:
    """Return the pixels whose centres lie in a polygon.

    OpenCV's fill also takes every pixel that an outline touches, which would thicken the band.
    """
    box = grid.box
    near = shapely.intersects(
        shapely.envelope(polygons), shapely.box(box.left, box.top, box.right, box.bottom)
    )
    # Holes run against their shells, so that the turns cancel there and add up where areas overlap.
    rings = shapely.get_rings(shapely.orient_polygons(polygons[near]))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points, joined = grid.from_slide(points), ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][joined].T, points[1:][joined].T
    first, last = np.sort(np.clip(np.ceil([y0, y1]), 0, grid.rows).astype(np.intp), axis=0)
    crossed = last - first
    edge = np.repeat(np.arange(len(first)), crossed)
    rows = np.arange(len(edge)) + (last - np.cumsum(crossed))[edge]
    x = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.clip(np.ceil(x), 0, grid.columns).astype(np.intp)
    return wound(rows, columns, np.where(y1 > y0, 1, -1)[edge], grid.shape)
