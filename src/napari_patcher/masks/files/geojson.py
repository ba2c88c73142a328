"""QuPath's GeoJSON, of any version, in full-resolution pixels from the scanned area's corner."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from shapely.geometry import shape

from napari_patcher.geometry import Points
from napari_patcher.masks.files.areas import Area, Kind, class_name
from napari_patcher.masks.files.documents import read_json
from napari_patcher.slides.base import Slide

_TYPES = (
    *("FeatureCollection", "Feature", "GeometryCollection", "Polygon", "MultiPolygon"),
    *("Point", "MultiPoint", "LineString", "MultiLineString"),
)
_KINDS = {
    **dict.fromkeys(("detection", "tile", "pathdetectionobject", "pathtileobject"), Kind.DETECTION),
    **dict.fromkeys(("cell", "pathcellobject"), Kind.CELL),
    **dict.fromkeys(("tmacore", "tma_core", "tmacoreobject"), Kind.MARKER),
}
"""QuPath's types of object, as its versions spell them. Any other is an annotation."""


def read(path: Path) -> list[Area] | None:
    """Return the areas of all objects, however deeply they are nested."""
    document = read_json(path)
    if isinstance(document, dict):
        document = document.get("root", document)  # a whole hierarchy
    nodes = document if isinstance(document, list) else [document]
    if not all(isinstance(node, dict) and node.get("type") in _TYPES for node in nodes[:1]):
        return None
    return [area for node in nodes for area in _areas_in(node)]


def to_slide(path: Path, slide: Slide) -> Callable[[Points], Points]:
    """Return the conversion to pixels from the slide's own corner."""
    return lambda points: points + slide.origin


def _areas_in(node: dict[str, Any]) -> Iterator[Area]:
    """Yield the areas of a collection, a feature or a bare geometry."""
    if _type_of(node) == "FeatureCollection":
        children = node["features"]
    else:
        feature = node if node["type"] == "Feature" else {"geometry": node}
        properties = feature.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        for polygon in _polygons_in(feature.get("geometry")):
            own_kind = _KINDS.get(str(kind).lower(), Kind.ANNOTATION)
            yield Area(_class_of(properties), shape(polygon), own_kind)
        children = properties.get("childObjects") or properties.get("children")
    for child in children if isinstance(children, list) else ():
        yield from _areas_in(child)


def _polygons_in(geometry: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if geometry and _type_of(geometry) == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons_in(part)
    elif geometry and geometry["type"] in ("Polygon", "MultiPolygon"):
        yield geometry


def _type_of(node: dict[str, Any]) -> str:
    """Return an object's type. To pass over an unknown one would lose an outline in silence."""
    if node["type"] not in _TYPES:
        raise ValueError(f'it has an object of the unknown type "{node["type"]}"')
    return str(node["type"])


def _class_of(properties: dict[str, Any]) -> str:
    """Return the classification, else the class as other programs write it, else the name."""
    given = properties.get("classification")
    if isinstance(given, dict):
        given = given.get("names") or given.get("name")
    if isinstance(given, list):
        given = class_name(*given)
    others = (properties.get(key) for key in ("class", "class_name", "label", "name"))
    return next((str(name) for name in (given, *others) if name not in (None, "")), "")
