"""Reading a mask, or strokes, onto a slide."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, Pixels, Window
from napari_patcher.masks.changes import Change, changes_in
from napari_patcher.masks.files import formats
from napari_patcher.masks.files.areas import Outlines, outlines_of
from napari_patcher.masks.files.formats import READABLE, AmbiguousClass
from napari_patcher.masks.files.geojson import read_geojson
from napari_patcher.masks.files.images import read_image
from napari_patcher.masks.files.runs import Runs
from napari_patcher.masks.files.values import labels_in, strokes_in, unjudged_in
from napari_patcher.masks.files.xml import read_xml
from napari_patcher.masks.model import STROMA, Mask, Origin
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.masks.stroma import complete_stroma
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import grown
from napari_patcher.slides.tissue import find_pieces

__all__ = ["READABLE", "AmbiguousClass", "Drawing", "read_drawing", "read_mask", "read_strokes"]

MOST_STROKES = 2000
_OVERVIEW_PIXELS = 2**20


@dataclass(frozen=True, eq=False)
class _Labels:
    """A label image on the slide. Like `Outlines`, it gives glass wherever it says nothing."""

    runs: Runs
    spanned: Box

    def on(self, grid: Grid) -> Pixels:
        labels, window = np.zeros(grid.shape, np.uint8), grid.window(self.spanned)
        if labels[window].size:
            labels[window] = self.runs.on(grid.cropped(window), self.spanned)
        return labels

    def touched(self, shape: tuple[int, int], box: Box) -> NDArray[np.bool_]:
        touched = np.zeros(shape, bool)
        inner = touched[_window(self.spanned, shape, box)]
        inner[:] = self.runs.touched((inner.shape[0], inner.shape[1]))
        return touched


@dataclass(frozen=True, eq=False)
class Drawing:
    """What a mask file says of a slide, and no more."""

    slide: Slide
    shapes: _Labels | Outlines
    has_stroma: bool
    not_judged: _Labels | None
    tissue: Callable[[], NDArray[np.bool_]]
    """Gives a coarse picture of the slide's tissue."""

    def on(self, grid: Grid) -> Pixels:
        return self.shapes.on(grid)

    def unjudged(self, grid: Grid) -> NDArray[np.bool_]:
        return self.not_judged.on(grid) > 0 if self.not_judged else np.zeros(grid.shape, bool)

    def lay_out(self) -> Mask:
        """Return a mask with room for all that is drawn, and for any missing stroma."""
        box = self.slide.box
        touched = self.shapes.touched(_overview_shape(box), box)
        present = touched if self.has_stroma else touched | self.tissue()
        return mask_from_labels(present.view(np.uint8), box, self.slide.mpp)


def read_drawing(
    path: Path | str,
    slide: Slide,
    *,
    epithelium_class: str | None = None,
    progress: Progress = silent,
) -> Drawing:
    """Read a label image, QuPath's GeoJSON, or ASAP's or ImageScope's XML.

    Where it is not clear which class is the epithelium, `AmbiguousClass` lists the choices for
    `epithelium_class`.
    """
    path = Path(path)
    suffix, shape = path.suffix.lower(), _overview_shape(slide.box)
    if suffix not in READABLE:
        raise FileError(path, f"is not a mask file; those end in {', '.join(READABLE)}")
    progress(0, "Reading the mask")
    tissue = cache(lambda: _tissue(slide, shape))
    if suffix not in formats.IMAGES:
        areas = read_xml(path) if suffix in formats.XML else read_geojson(path, slide.origin)
        outlines = outlines_of(path, areas, slide.box, epithelium_class)
        return Drawing(slide, outlines, len(outlines.stroma) > 0, None, tissue)
    # QuPath knows only the scanned area, so its label images span no more.
    image = read_image(path, (slide.box, slide.scanned), progress)
    window = _window(image.spanned, shape, slide.box)
    runs = labels_in(path, image, epithelium_class, lambda: ~tissue()[window])
    not_judged = _Labels(unjudged_in(image), image.spanned)
    has_stroma = bool((runs.values == STROMA).any())
    return Drawing(slide, _Labels(runs, image.spanned), has_stroma, not_judged, tissue)


def read_mask(
    path: Path | str,
    slide: Slide,
    *,
    epithelium_class: str | None = None,
    progress: Progress = silent,
) -> Mask:
    """Read a mask file, as `read_drawing` does. Where it gives no stroma, that is found."""
    reading = part(progress, 0, 0.4)
    drawing = read_drawing(path, slide, epithelium_class=epithelium_class, progress=reading)
    progress(0.4, "Finding the tissue")
    mask = drawing.lay_out()
    doing = "Reading the mask" if drawing.has_stroma else "Finding the stroma"
    for piece, _ in each(mask.pieces, part(progress, 0.5, 1), doing):
        piece.labels = drawing.on(piece.grid) * piece.territory
        if not drawing.has_stroma:
            piece.labels = complete_stroma(slide, piece)
    return replace(mask, origin=Origin("loaded", Path(path).name))


def read_strokes(path: Path | str, mask: Mask) -> list[Change]:
    """Return the strokes in an image of 0 unpainted, 1 epithelium, 2 stroma and 3 glass."""
    path = Path(path)
    runs = strokes_in(path, read_image(path, [mask.box]))
    # Only the neighbourhoods of paint are drawn at the mask's resolution.
    shape = _overview_shape(mask.box)
    pixel = np.array([mask.width, mask.height]) / shape[::-1]
    boxes = np.zeros(shape, bool)
    for x, y, width, height in _boxes_of(grown(runs.touched(shape), 1)):
        boxes[y : y + height, x : x + width] = True
    strokes: list[Change] = []
    for x, y, width, height in _boxes_of(boxes):
        grid = Grid.over(Box.around(pixel * [(x, y), (x + width, y + height)]), mask.step)
        strokes += changes_in(grid, runs.on(grid, mask.box))
    if len(strokes) > MOST_STROKES:
        raise FileError(path, f"has {len(strokes):,} separate strokes, over {MOST_STROKES:,}")
    return strokes


def _boxes_of(region: NDArray[np.bool_]) -> list[list[int]]:
    return cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:, :4].tolist()


def _window(area: Box, shape: tuple[int, int], box: Box) -> Window:
    """Return where `area` lies in a picture of `shape` that spans `box`."""
    corners = np.array([[area.left, area.top], [area.right, area.bottom]]) * shape[::-1]
    return Grid(0, 0, shape[1], shape[0], 1).window(Box.around(corners / (box.width, box.height)))


def _overview_shape(box: Box) -> tuple[int, int]:
    step = max(1.0, math.sqrt(box.width * box.height / _OVERVIEW_PIXELS))
    return max(1, int(box.height / step)), max(1, int(box.width / step))


def _tissue(slide: Slide, shape: tuple[int, int]) -> NDArray[np.bool_]:
    found = (find_pieces(slide) > 0) * np.uint8(255)
    return cv2.resize(found, shape[::-1], interpolation=cv2.INTER_AREA) > 0
