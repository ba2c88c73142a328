"""QuPath's GeoJSON, of any version. Its coordinates count from the slide's `origin`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import mapping, shape

from napari_patcher.failures import reading
from napari_patcher.geometry import Grid, Points
from napari_patcher.masks.files.areas import Area, polygons_of, read_limited
from napari_patcher.masks.files.formats import COLOURS, NAMES
from napari_patcher.masks.model import Mask

_DETECTIONS = ("detection", "cell", "tile", "pathdetectionobject", "pathcellobject")


def read_geojson(path: Path, origin: tuple[int, int] = (0, 0)) -> list[Area]:
    """Return the annotations' areas or, if there are none, those of the detections."""
    with reading(path, "GeoJSON"):
        features = [
            feature
            for feature in _features(json.loads(read_limited(path)))
            if feature["geometry"]["type"] in ("Polygon", "MultiPolygon")
        ]
        features = [feature for feature in features if not _is_detection(feature)] or features
        shapes = [shape(feature["geometry"]) for feature in features]
        shapes = shapely.transform(np.array(shapes, object), lambda points: points + origin)
        return list(zip(map(_class_of, features), shapes, strict=True))


def geojson_of(mask: Mask, origin: tuple[int, int]) -> bytes:
    """Return one annotation for each class of each piece, along the edges of the mask's pixels."""

    def placed(points: Points) -> Points:
        # A grid's last pixel may hang over the slide's edge.
        return np.minimum(points, (mask.width, mask.height)) - origin

    features = []
    for piece in mask.included:
        for label, name in NAMES.items():
            if not (parts := list(_traced(piece.labels == label, piece.grid))):
                continue
            area = shapely.transform(
                parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts), placed
            )
            classification = {"name": name, "color": COLOURS[label]}
            properties = {"objectType": "annotation", "classification": classification}
            features.append(
                {"type": "Feature", "geometry": mapping(area), "properties": properties}
            )
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, separators=(",", ":")).encode()


def _features(node: Any) -> Iterator[dict[str, Any]]:
    """Yield features of one geometry each, from a collection, a list, a feature or a geometry."""
    if isinstance(node, list):
        for item in node:
            yield from _features(item)
    elif not isinstance(node, dict) or "type" not in node:
        raise ValueError("it holds no features")
    elif node["type"] == "FeatureCollection":
        yield from _features(node["features"])
    elif node["type"] != "Feature":
        yield from _features({"type": "Feature", "geometry": node})
    elif (geometry := node.get("geometry")) and geometry["type"] == "GeometryCollection":
        yield from _features([node | {"geometry": part} for part in geometry["geometries"]])
    elif geometry:
        yield node


def _is_detection(feature: dict[str, Any]) -> bool:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return str(kind).lower() in _DETECTIONS


def _class_of(feature: dict[str, Any]) -> str:
    """An object without a class goes by its own name."""
    properties = feature.get("properties") or {}
    given = properties.get("classification")
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names", ()))
    return str(given or properties.get("name") or "")


def _traced(region: NDArray[np.bool_], grid: Grid) -> NDArray[np.object_]:
    """Return valid polygons that cover exactly the pixels of `region`.

    OpenCV traces through the centres of pixels. At twice the size, each traced pixel is the
    quarter of a mask pixel that lies at one of its corners.
    """
    doubled = cv2.resize(region.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [grid.to_slide((contour[:, 0] + 1) // 2 - 0.5) for contour in contours]
    parents = tree[0, :, 3].tolist() if rings else []
    holes: dict[int, list[Points]] = {}
    for ring, parent in zip(rings, parents, strict=True):
        holes.setdefault(parent, []).append(ring)
    polygons = [
        shapely.Polygon(ring, holes.get(index))
        for index, ring in enumerate(rings)
        if parents[index] < 0
    ]
    # Pixels that touch only at a corner make a ring touch itself, which QuPath refuses.
    return polygons_of(shapely.remove_repeated_points(np.array(polygons, object)))
