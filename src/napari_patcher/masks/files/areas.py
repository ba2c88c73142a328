"""Outlined areas: which class is the epithelium, and which pixels each class covers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from natsort import natsorted
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.files.formats import AmbiguousClass
from napari_patcher.masks.files.runs import wound
from napari_patcher.masks.model import EPITHELIUM, STROMA

UNCLASSIFIED = "Unclassified"
MOST_BYTES = 200_000_000
MOST_OUTLINE_PX = 100_000_000
LEAST_SHARE_ON_SLIDE = 0.5

_EPITHELIUM = re.compile(r"(?!.*\b(?:sub|non|not|no)[\W_]*epi).*epi(?:thel|derm)|epi$")
_STROMA = re.compile(r"stroma$|dermis$|(?:lamina|substantia)[\W_]*propria$|connective[\W_]*tissue$")
_NEITHER = re.compile(r"glass$|background$|whitespace$|.*\*$")
"""QuPath ends the names of classes that it ignores with a star."""
_SOMETHING_ELSE = re.compile(
    r"tumou?r|carcinoma|cancer|melanoma|metasta|necro|immune|inflamm|lymph|vessel|blood|nerve"
    r"|muscle|adipose|art[ei]fact|debris|ignore|exclu|epi(?:thel|derm)|^(?:whole[\W_]*)?tissue$"
    r"|\b(?:fat|folds?|ink|keratin|nests?|roi|other)\b"
)
"""Even as a file's only class, such a one is not taken for the epithelium unasked."""

Area = tuple[str, shapely.Geometry]
"""A class's name, and a shape in slide coordinates."""


def read_limited(path: Path) -> bytes:
    if (size := path.stat().st_size) > MOST_BYTES:
        cause = f"has {size / 1e6:,.0f} MB, over the limit of {MOST_BYTES / 1e6:,.0f} MB"
        raise FileError(path, f"{cause}; export the annotations without cells or other detections")
    return path.read_bytes()


def polygons_of(shapes: shapely.Geometry | Sequence[shapely.Geometry]) -> NDArray[np.object_]:
    """Return the valid polygons in `shapes`. Outlines drawn freehand often cross themselves."""
    valid = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    return parts[shapely.area(parts) > 0]


@dataclass(frozen=True, eq=False)
class Outlines:
    """Valid polygons on a slide. Where both lie, the epithelium wins."""

    epithelium: NDArray[np.object_]
    stroma: NDArray[np.object_]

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


def outlines_of(
    path: Path, areas: Iterable[Area], box: Box, epithelium_class: str | None
) -> Outlines:
    """Return the epithelium and stroma among `areas`, on a slide that spans `box`."""
    classes: dict[str, list[shapely.Geometry]] = {}
    spellings: dict[str, str] = {}
    for name, shape in areas:
        if not np.isfinite(shapely.get_coordinates(shape)).all():
            raise FileError(path, "has a coordinate that is not a number")
        if len(polygons := polygons_of(shape)):
            name = name.strip() or UNCLASSIFIED
            classes.setdefault(spellings.setdefault(name.casefold(), name), []).extend(polygons)
    if not classes:
        raise FileError(path, "holds no outlined areas; points and lines don't make a mask")
    chosen = _epithelium_among(path, natsorted(classes), epithelium_class)
    stromal = [name for name in classes if name != chosen and _STROMA.match(name.casefold())]
    epithelium = classes[chosen] if chosen else []
    stroma = [polygon for name in stromal for polygon in classes[name]]
    _check_fit(path, [*epithelium, *stroma], box)
    frame = shapely.box(box.left, box.top, box.right, box.bottom)
    return Outlines(*(_within(polygons, frame) for polygons in (epithelium, stroma)))


def _epithelium_among(path: Path, names: list[str], asked: str | None) -> str | None:
    """Return None where the file has only stroma."""
    if asked:
        for name in names:
            if name.casefold() == asked.strip().casefold():
                return name
        raise AmbiguousClass(path, names, asked)
    usable = [name for name in names if not _NEITHER.match(name.casefold())]
    others = [name for name in usable if not _STROMA.match(name.casefold())]
    named = [name for name in others if _EPITHELIUM.match(name.casefold())]
    doubtful = not named and any(_SOMETHING_ELSE.search(name.casefold()) for name in others)
    candidates = named or others
    if len(candidates) > 1 or doubtful or not usable:
        raise AmbiguousClass(path, names)
    return candidates[0] if candidates else None


def _check_fit(path: Path, polygons: list[shapely.Geometry], box: Box) -> None:
    on_slide = shapely.clip_by_rect(polygons, box.left, box.top, box.right, box.bottom)
    if shapely.area(on_slide).sum() < LEAST_SHARE_ON_SLIDE * shapely.area(polygons).sum():
        left, top, right, bottom = shapely.total_bounds(polygons)
        raise FileError(
            path,
            f"lies mostly outside the slide: its areas span x {left:,.0f} to {right:,.0f} and "
            f"y {top:,.0f} to {bottom:,.0f}, and the slide is {box.width:,} × {box.height:,} px",
        )
    if shapely.length(on_slide).sum() > MOST_OUTLINE_PX:
        raise FileError(path, f"has over {MOST_OUTLINE_PX:,} px of outlines, too many for a mask")


def _within(polygons: list[shapely.Geometry], frame: shapely.Geometry) -> NDArray[np.object_]:
    return polygons_of(shapely.intersection(np.array(polygons, object), frame))


def _covered(polygons: NDArray[np.object_], grid: Grid) -> NDArray[np.bool_]:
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
