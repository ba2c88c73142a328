"""An outlined area, as each reader of outlines returns it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import shapely
from numpy.typing import NDArray

Polygons = NDArray[np.object_]


class Kind(Enum):
    ANNOTATION = auto()
    DETECTION = auto()
    """A region or tile that a classifier made."""
    CELL = auto()
    MARKER = auto()
    """A ring or frame that only points at something."""


@dataclass(frozen=True)
class Area:
    name: str
    """Its class, if it has one. A subclass follows its parent: `Epithelium: Normal`."""
    shape: shapely.Geometry
    kind: Kind = Kind.ANNOTATION


def class_name(*parts: str) -> str:
    """Return the name of a subclass, from the outermost class inward."""
    return ": ".join(part.strip() for part in parts if part.strip())


def polygons_of(shapes: shapely.Geometry | Sequence[shapely.Geometry] | Polygons) -> Polygons:
    """Return the valid polygons in `shapes`. Outlines drawn freehand often cross themselves."""
    valid = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return parts[shapely.area(parts) > 0]
