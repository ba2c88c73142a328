"""Aperio ImageScope's XML annotations, in full-resolution pixels from the slide's corner."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely
from shapely.affinity import scale

from napari_patcher.masks.files.areas import Area, class_name, polygons_of
from napari_patcher.masks.files.documents import number, read_xml

_FREEHAND, _RECTANGLE, _ELLIPSE = "0", "1", "2"
"""Types of region. The others are arrows, rulers and counts."""


def read(path: Path) -> list[Area] | None:
    """Return the regions. A layer is a class, and a region's text a subclass of it."""
    if (root := read_xml(path, "Annotations")) is None:
        return None
    return [area for layer in root.iter("Annotation") for area in _areas_in(layer)]


def _areas_in(layer: Element) -> Iterator[Area]:
    """Yield a layer's regions, with its negative regions as their holes."""
    name = layer.get("Name") or f"Layer {layer.get('Id', '')}"
    regions = list(layer.iter("Region"))
    negative = [region for region in regions if region.get("NegativeROA") == "1"]
    holes = shapely.union_all([_shape_of(region) for region in negative])
    for region in regions:
        if region.get("NegativeROA") != "1":
            label = class_name(name, _text_of(region) or _text_of(layer))
            yield Area(label, _shape_of(region).difference(holes))


def _text_of(element: Element) -> str:
    """Return the text, or else the description. A bare number counts regions, and is no class."""
    values = (each.get("Value", "") for each in element.iterfind("Attributes/Attribute"))
    texts = element.get("Text", ""), *values
    return next((text for text in texts if any(map(str.isalpha, text))), "")


def _shape_of(region: Element) -> shapely.Geometry:
    points = [(number(v.attrib["X"]), number(v.attrib["Y"])) for v in region.iter("Vertex")]
    kind = region.get("Type", _FREEHAND)
    if kind == _FREEHAND and len(points) > 2:
        return shapely.union_all(polygons_of(shapely.Polygon(points)))
    if kind not in (_RECTANGLE, _ELLIPSE) or len(points) < 2:
        return shapely.Polygon()
    left, top, right, bottom = shapely.MultiPoint(points).bounds
    if left == right or top == bottom:
        return shapely.Polygon()
    if kind == _RECTANGLE:
        return shapely.box(left, top, right, bottom)
    circle = shapely.Point((left + right) / 2, (top + bottom) / 2).buffer(0.5, quad_segs=32)
    return scale(circle, right - left, bottom - top)
