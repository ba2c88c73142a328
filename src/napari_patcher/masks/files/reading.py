"""Reading a mask, or strokes, onto a slide."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely.affinity import affine_transform

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, Pixels, Window
from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.changes import Change, changes_in
from napari_patcher.masks.files.classes import AmbiguousClass, ClassNames
from napari_patcher.masks.files.composing import outlines_of
from napari_patcher.masks.files.formats import ENDINGS, ending_of, is_outline_file, read_areas
from napari_patcher.masks.files.images import LabelImage, image_size, read_image
from napari_patcher.masks.files.outlines import Outlines
from napari_patcher.masks.files.placement import (
    bare_glass,
    check_not_stretched,
    check_shape,
    named_region,
    overview_of,
    share_on_glass,
    spans_of,
)
from napari_patcher.masks.files.runs import Runs
from napari_patcher.masks.files.values import labels_in, strokes_in
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Origin
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.masks.stroma import complete_stroma
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.orientation import upright
from napari_patcher.slides.regions import grown
from napari_patcher.slides.tissue import find_pieces

__all__ = ["AmbiguousClass", "ClassNames", "Drawing", "read_drawing", "read_mask", "read_strokes"]

MOST_STROKES = 2000
_OVERVIEW_PIXELS = 2**20
_PLAINLY_MORE_GLASS = 0.05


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
    epithelium_classes: tuple[str, ...]
    """The classes or values taken as epithelium; none for plain 0, 1, 2 or a smoothed image."""
    judged: _Labels | None = None

    def on(self, grid: Grid) -> Pixels:
        return self.shapes.on(grid)

    def unjudged(self, grid: Grid) -> NDArray[np.bool_]:
        """Return what is left out, or where a label image is silent or does not reach."""
        for annotation in self.shapes.annotations if isinstance(self.shapes, Outlines) else ():
            if annotation.name == LEFT_OUT:
                return annotation.on(grid)
        return self.judged.on(grid) == 0 if self.judged else np.zeros(grid.shape, bool)

    def lay_out(self) -> Mask:
        """Return a mask with room for all that is drawn, and for any missing stroma."""
        box, shape = self.slide.box, _overview_shape(self.slide.box)
        present = self.shapes.touched(shape, box)
        if not self.has_stroma:
            present |= _tissue(self.slide, shape)
        return mask_from_labels(present.view(np.uint8), box, self.slide.mpp)

    def to_mask(self, progress: Progress = silent) -> Mask:
        """Return the mask, with any missing stroma found."""
        progress(0, "Finding the tissue")
        mask = self.lay_out()
        doing = "Reading the mask" if self.has_stroma else "Finding the stroma"
        for piece, _ in each(mask.pieces, part(progress, 0.2, 1), doing):
            piece.labels = self.on(piece.grid) * piece.territory
            if not self.has_stroma:
                piece.labels = complete_stroma(self.slide, piece)
        if isinstance(self.shapes, Outlines):
            mask.annotations = self.shapes.annotations
        return mask


def read_drawing(
    path: Path | str,
    slide: Slide,
    *,
    epithelium_class: ClassNames = None,
    progress: Progress = silent,
) -> Drawing:
    """Return what a label image or an outline file says of a slide.

    Where it is not clear which classes are the epithelium, `AmbiguousClass` lists the choices for
    `epithelium_class`.
    """
    path = Path(path)
    if not ending_of(path):
        raise FileError(path, f"is not a mask file; those end in {', '.join(ENDINGS)}")
    progress(0, "Reading the mask")
    if not is_outline_file(path):
        return _from_image(path, slide, epithelium_class, progress)
    row, areas = read_areas(path)
    to_slide = row.to_slide(path, slide) if row.to_slide else None
    outlines, names = outlines_of(path, areas, slide.box, epithelium_class, to_slide)
    return Drawing(slide, outlines, len(outlines.stroma) > 0, names)


def read_mask(
    path: Path | str,
    slide: Slide,
    *,
    epithelium_class: ClassNames = None,
    progress: Progress = silent,
) -> Mask:
    """Return the mask in a file, read as `read_drawing` does, with any missing stroma found.

    Some programs ignore a photograph's EXIF rotation. A mask that fits only the stored pixels, or
    fits them plainly better, is turned with them.
    """
    path = Path(path)
    if slide.orientation == 1:
        return _read_mask(path, slide, epithelium_class, progress)
    masks, errors = [], []
    for frame, share in each([slide, slide.as_stored()], progress, "Reading the mask"):
        try:
            masks.append(mask := _read_mask(path, frame, epithelium_class, share))
        except FileError as error:
            errors.append(error)
            continue
        if frame is not slide:
            masks[-1] = _turned_upright(mask, slide)
    if not masks:
        raise errors[0]
    shape = _overview_shape(slide.box)
    glass = bare_glass(overview_of(slide, shape, silent))
    overview = Grid(0, 0, *shape[::-1], slide.width / shape[1])
    shares = [
        glass[found].mean() if (found := m.render(overview) == EPITHELIUM).any() else 1
        for m in masks
    ]
    return masks[-1] if shares[0] > shares[-1] + _PLAINLY_MORE_GLASS else masks[0]


def _turned_upright(mask: Mask, slide: Slide) -> Mask:
    """Return a mask of a photograph's stored pixels, turned as the photograph is."""
    labels = np.ascontiguousarray(upright(mask.to_array(1), slide.orientation))
    stored = upright(mask.box.corners[[[0, 1], [3, 2]]], slide.orientation).reshape(4, 2)
    matrix = cv2.getAffineTransform(
        np.float32(stored[:3]), np.float32(slide.box.corners[[0, 1, 3]])
    )
    annotations = tuple(
        replace(one, shape=affine_transform(one.shape, [*matrix[:, :2].flat, *matrix[:, 2]]))
        for one in mask.annotations
    )
    turned = mask_from_labels(labels, slide.box, slide.mpp)
    return replace(turned, origin=mask.origin, annotations=annotations)


def _read_mask(path: Path, slide: Slide, epithelium_class: ClassNames, progress: Progress) -> Mask:
    reading = part(progress, 0, 0.4)
    drawing = read_drawing(path, slide, epithelium_class=epithelium_class, progress=reading)
    mask = drawing.to_mask(part(progress, 0.4, 1))
    return replace(mask, origin=Origin("loaded", path.name, drawing.epithelium_classes))


def read_strokes(path: Path | str, mask: Mask) -> list[Change]:
    """Return the strokes in an image of 0 unpainted, 1 epithelium, 2 stroma and 3 glass."""
    path = Path(path)
    check_shape(path, image_size(path), mask.box)
    runs = strokes_in(path, read_image(path))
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


def _from_image(path: Path, slide: Slide, asked: ClassNames, progress: Progress) -> Drawing:
    region = named_region(path, slide)
    spans = spans_of(path, image_size(path), slide, region)
    image, rest = read_image(path, part(progress, 0, 0.7)), part(progress, 0.7, 1)
    return drawing_of(path, image, slide, spans, asked, is_placed=bool(region), progress=rest)


def drawing_of(
    path: Path,
    image: LabelImage,
    slide: Slide,
    spans: list[Box],
    asked: ClassNames,
    *,
    is_placed: bool,
    progress: Progress = silent,
) -> Drawing:
    """Return a label image on whichever of `spans` leaves the least on bare glass.

    It must fit the tissue there, unless it `is_placed`: its name or its layer gave the span.
    """
    shape = _overview_shape(slide.box)
    rgb = overview_of(slide, shape, progress)
    glass, fits = bare_glass(rgb), []
    for span in spans:
        window = _window(span, shape, slide.box)
        meaning = labels_in(path, image, asked, glass[window], is_placed)
        fits.append((share_on_glass(meaning.labels, glass[window]), span, window, meaning))
    _, span, window, meaning = min(fits, key=lambda fit: fit[0])
    if not is_placed:
        check_not_stretched(path, meaning.labels, span, rgb[window], glass[window])
    has_stroma = bool((meaning.labels.values == STROMA).any())
    labels, judged = _Labels(meaning.labels, span), _Labels(meaning.judged, span)
    return Drawing(slide, labels, has_stroma, meaning.epithelium_classes, judged)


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
