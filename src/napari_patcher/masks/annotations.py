"""Annotations: areas of a slide that are left out, or whose patches get a class."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from napari_patcher.geometry import Box, Grid
from napari_patcher.slides.regions import Region

LEFT_OUT = ""
"""The name of the annotation in which no patch is placed. Any other name is a class."""


@dataclass(frozen=True, slots=True)
class Annotation:
    """Everything on a slide that has one name, in slide coordinates."""

    name: str
    shape: shapely.MultiPolygon

    @property
    def title(self) -> str:
        return self.name or "left out"

    @property
    def box(self) -> Box:
        return Box(*self.shape.bounds)

    def on(self, grid: Grid) -> Region:
        inside = np.zeros(grid.shape, np.uint8)
        rings = shapely.get_rings(shapely.get_parts(self.shape))
        points = [np.rint(grid.from_slide(ring.coords) * 16).astype(np.int32) for ring in rings]
        return cv2.fillPoly(inside, points, 1, shift=4).view(bool)


Annotations = tuple[Annotation, ...]


def annotated(annotations: Annotations, name: str, shape: shapely.Geometry) -> Annotations:
    """Return the annotations with `shape` added to `name`. A place has only one class."""
    shapes = {annotation.name: annotation.shape for annotation in annotations}
    for other in shapes:
        if LEFT_OUT not in (name, other):
            shapes[other] -= shape
    shapes[name] = shapes.get(name, shapely.MultiPolygon()) | shape
    return _annotations_of(shapes)


def erased(annotations: Annotations, name: str, shape: shapely.Geometry) -> Annotations:
    """Return the annotations with `shape` taken from `name`."""
    return _annotations_of(
        {a.name: a.shape - shape if a.name == name else a.shape for a in annotations}
    )


def part_at(annotations: Annotations, x: float, y: float) -> Annotation | None:
    """Return the smallest connected part of any annotation that holds a point."""
    parts = (
        Annotation(annotation.name, shapely.MultiPolygon([part]))
        for annotation in annotations
        for part in annotation.shape.geoms
        if shapely.contains_xy(part, x, y)
    )
    return min(parts, key=lambda part: part.shape.area, default=None)


def area_within(corners: np.ndarray) -> shapely.Geometry:
    """Return the area inside a line that was drawn by hand, and may cross itself."""
    return shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)


def _annotations_of(shapes: dict[str, shapely.Geometry]) -> Annotations:
    polygons = {
        name: [part for part in shapely.get_parts(shape) if part.area >= 1]
        for name, shape in sorted(shapes.items())
    }
    return tuple(
        Annotation(n, shapely.MultiPolygon(parts)) for n, parts in polygons.items() if parts
    )
