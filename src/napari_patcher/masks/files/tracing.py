"""A mask as QuPath's GeoJSON, traced along the edges of its pixels."""

import json

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import mapping

from napari_patcher.geometry import Grid, Points
from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.files.areas import class_name, polygons_of
from napari_patcher.masks.files.classes import LEAVE_OUT, LESION
from napari_patcher.masks.files.palette import COLOURS, NAMES
from napari_patcher.masks.model import Mask

LEFT_OUT_COLOUR, LESION_COLOUR = (64, 64, 64), (240, 160, 0)


def geojson_of(mask: Mask, origin: tuple[int, int]) -> bytes:
    """Return one annotation for each class of each piece, along the edges of the mask's pixels."""

    def placed(points: Points) -> Points:
        # A grid's last pixel may hang over the slide's edge.
        return np.minimum(points, (mask.width, mask.height)) - origin

    def feature(name: str, colour: object, area: shapely.Geometry) -> dict[str, object]:
        properties = {"objectType": "annotation", "classification": {"name": name, "color": colour}}
        geometry = mapping(shapely.transform(area, placed))
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    features = []
    for piece in mask.included:
        for label, name in NAMES.items():
            if parts := list(_traced(piece.labels == label, piece.grid)):
                area = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
                features.append(feature(name, COLOURS[label], area))
    for annotation in mask.annotations:
        name, colour = class_name(LESION, annotation.name), LESION_COLOUR
        if annotation.name == LEFT_OUT:
            name, colour = LEAVE_OUT, LEFT_OUT_COLOUR
        on_slide = polygons_of(annotation.shape & shapely.Polygon(mask.box.corners))
        features += [feature(name, colour, part) for part in on_slide]
    collection = {"type": "FeatureCollection", "features": features}
    return json.dumps(collection, separators=(",", ":")).encode()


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
