"""Hamamatsu NDP.view's annotations, in nanometres from the centre of the glass slide."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
import tifffile

from napari_patcher.errors import FileError
from napari_patcher.geometry import Points
from napari_patcher.masks.files.areas import Area, Kind
from napari_patcher.masks.files.documents import number, read_xml
from napari_patcher.slides.base import Slide

_OFFSET_TAGS = 65422, 65423
"""An NDPI's X and Y offsets: from the glass slide's centre to the scan's, in nanometres."""
_NANOMETRES_A_CENTIMETRE = 1e7


def read(path: Path) -> list[Area] | None:
    """Return the closed outlines and circles, each in the class of its title or its colour."""
    if (root := read_xml(path, "annotations")) is None:
        return None
    areas = []
    for view in root.iter("ndpviewstate"):
        if (unit := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
            raise FileError(path, f'has coordinates in "{unit}"; only nanometers can be placed')
        title = view.findtext("title", "").strip()
        areas += [_area_of(annotation, title) for annotation in view.iter("annotation")]
    return areas


def to_slide(path: Path, slide: Slide) -> Callable[[Points], Points]:
    """Return the conversion to pixels, by the NDPI's own tags and never by a scale typed in."""
    try:
        with tifffile.TiffFile(slide.path) as tiff:
            page = tiff.pages.first
            offset = np.array([page.tags[code].value for code in _OFFSET_TAGS], float)
            per_centimetre = np.array(page.get_resolution(tifffile.RESUNIT.CENTIMETER))
    except (KeyError, OSError, tifffile.TiffFileError) as error:
        raise FileError(
            path,
            f"counts from the centre of the glass slide, and {slide.path.name} does not record "
            "where that is; use it with the NDPI file that it was drawn on",
        ) from error
    pixels_a_nanometre = per_centimetre / _NANOMETRES_A_CENTIMETRE
    return lambda points: (points - offset) * pixels_a_nanometre + slide.box.centre


def _area_of(annotation: Element, title: str) -> Area:
    if any(map(str.isalpha, title)):
        return Area(title, _shape_of(annotation))
    is_marker = annotation.get("displayname") in ("AnnotateCircle", "AnnotateRectangle")
    kind = Kind.MARKER if is_marker else Kind.ANNOTATION
    return Area(annotation.get("color", "").lower(), _shape_of(annotation), kind)


def _shape_of(annotation: Element) -> shapely.Geometry:
    """Return an empty shape for a pin, an arrow, a ruler or an open line."""
    if annotation.get("type") == "circle":
        radius = number(annotation.findtext("radius", ""))
        return shapely.Point(_point_of(annotation)).buffer(radius, quad_segs=32)
    points = [_point_of(point) for point in annotation.iterfind("pointlist/point")]
    closed = annotation.findtext("closed", "1").strip() != "0"
    is_area = annotation.get("type") == "freehand" and closed and len(points) > 2
    return shapely.Polygon(points if is_area else None)


def _point_of(element: Element) -> tuple[float, float]:
    return number(element.findtext("x", "")), number(element.findtext("y", ""))
