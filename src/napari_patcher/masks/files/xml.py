"""The XML annotations of ASAP and of ImageScope, both in full-resolution pixels."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely
from defusedxml.ElementTree import fromstring
from shapely.affinity import scale

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.masks.files.areas import Area, polygons_of, read_limited

_ASAP_AREAS = ("Polygon", "Spline", "Rectangle")
_FREEHAND, _RECTANGLE, _ELLIPSE = "0", "1", "2"
"""ImageScope's types of region. The others are arrows, rulers and counts."""


def read_xml(path: Path) -> list[Area]:
    with reading(path, "XML"):
        root = fromstring(read_limited(path))
        if root.tag == "ASAP_Annotations":
            return list(_asap(root))
        if root.tag == "Annotations":
            return list(_imagescope(root))
    raise FileError(path, "is XML, but holds neither ASAP's nor ImageScope's annotations")


def _asap(root: Element) -> Iterator[Area]:
    for annotation in root.iter("Annotation"):
        corners = sorted(annotation.iter("Coordinate"), key=lambda c: int(c.get("Order", 0)))
        if annotation.get("Type") in _ASAP_AREAS and len(corners) > 2:
            group = annotation.get("PartOfGroup", "None")
            yield "" if group == "None" else group, shapely.Polygon(_points(corners))


def _imagescope(root: Element) -> Iterator[Area]:
    """Each layer is a class. Its negative regions are holes in its others."""
    for layer in root.iter("Annotation"):
        drawn: list[shapely.Geometry] = []
        negative: list[shapely.Geometry] = []
        for region in layer.iter("Region"):
            shapes = negative if region.get("NegativeROA") == "1" else drawn
            shapes.extend(polygons_of(_region(region)))
        area = shapely.union_all(drawn).difference(shapely.union_all(negative))
        yield layer.get("Name") or f"Layer {layer.get('Id', '')}", area


def _region(region: Element) -> shapely.Geometry:
    points, kind = _points(region.iter("Vertex")), region.get("Type", _FREEHAND)
    if kind == _FREEHAND and len(points) > 2:
        return shapely.Polygon(points)
    if kind not in (_RECTANGLE, _ELLIPSE) or len(points) < 2:
        return shapely.Polygon()
    left, top, right, bottom = shapely.MultiPoint(points).bounds
    if kind == _RECTANGLE:
        return shapely.box(left, top, right, bottom)
    circle = shapely.Point((left + right) / 2, (top + bottom) / 2).buffer(0.5, quad_segs=32)
    return scale(circle, right - left, bottom - top)


def _points(vertices: Iterable[Element]) -> list[tuple[float, ...]]:
    # ASAP writes decimal commas where the system's language has them.
    return [tuple(float(v.attrib[axis].replace(",", ".")) for axis in "XY") for v in vertices]
