"""ASAP's XML annotations, in full-resolution pixels from the slide's corner."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import shapely

from napari_patcher.masks.files.areas import Area, class_name
from napari_patcher.masks.files.documents import number, read_xml

_AREA_TYPES = ("polygon", "spline", "rectangle")
"""A spline's points are joined by straight lines, as in the masks that ASAP itself makes."""
_NO_GROUP = "None"
_DEFAULT_NAME = re.compile(r"(?:Annotation)?[\W_]*\d*")


def read(path: Path) -> list[Area] | None:
    """Return the areas, each in the class of its group and of the groups around that."""
    if (root := read_xml(path, "ASAP_Annotations")) is None:
        return None
    parents = {group.get("Name", ""): _group_of(group) for group in root.iter("Group")}
    areas = []
    for annotation in root.iter("Annotation"):
        corners = sorted(annotation.iter("Coordinate"), key=lambda c: int(c.get("Order", 0)))
        if annotation.get("Type", "").lower() in _AREA_TYPES and len(corners) > 2:
            points = [(number(c.attrib["X"]), number(c.attrib["Y"])) for c in corners]
            areas.append(Area(_class_of(annotation, parents), shapely.Polygon(points)))
    return areas


def _group_of(element: Element) -> str:
    return element.get("PartOfGroup") or _NO_GROUP


def _class_of(annotation: Element, parents: dict[str, str]) -> str:
    """Return the chain of groups or, outside any group, a name that the user gave."""
    groups: list[str] = []
    group = _group_of(annotation)
    while group != _NO_GROUP and group not in groups:
        groups.insert(0, group)
        group = parents.get(group, _NO_GROUP)
    name = annotation.get("Name", "")
    return class_name(*groups) or ("" if _DEFAULT_NAME.fullmatch(name) else name)
