"""Reading a mask, or strokes, onto a slide."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, Pixels, Window
from napari_patcher.masks.automatic import complete_stroma
from napari_patcher.masks.files import formats
from napari_patcher.masks.files.areas import Outlines, outlines_of
from napari_patcher.masks.files.formats import READABLE, AmbiguousClass
from napari_patcher.masks.files.geojson import read_geojson
from napari_patcher.masks.files.images import read_image
from napari_patcher.masks.files.runs import Runs
from napari_patcher.masks.files.values import labels_in, strokes_in
from napari_patcher.masks.files.xml import read_xml
from napari_patcher.masks.model import PAINTED_GLASS, STROMA, UNPAINTED, Mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.masks.reshaping import claim, free_and_shared
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import grown, window_of
from napari_patcher.slides.tissue import find_pieces

__all__ = ["READABLE", "AmbiguousClass", "read_mask", "read_strokes"]

_BAND_ROWS = 2048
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


def read_mask(
    path: Path | str,
    slide: Slide,
    *,
    epithelium_class: str | None = None,
    progress: Progress = silent,
) -> Mask:
    """Read a label image, QuPath's GeoJSON, or ASAP's or ImageScope's XML.

    Where the file gives no stroma, it is found on the slide. Where it is not clear which class
    is the epithelium, `AmbiguousClass` lists the choices for `epithelium_class`.
    """
    path = Path(path)
    suffix, shape = path.suffix.lower(), _overview_shape(slide)
    if suffix not in READABLE:
        raise FileError(path, f"is not a mask file; those end in {', '.join(READABLE)}")
    progress(0, "Reading the mask")
    tissue = cache(lambda: _tissue(slide, shape))
    drawn: _Labels | Outlines
    if suffix in formats.IMAGES:
        # QuPath knows only the scanned area, so its label images span no more.
        image = read_image(path, (slide.box, slide.scanned), part(progress, 0, 0.4))
        window = _window(image.spanned, shape, slide.box)
        runs = labels_in(path, image, epithelium_class, lambda: ~tissue()[window])
        drawn, has_stroma = _Labels(runs, image.spanned), bool((runs.values == STROMA).any())
    else:
        areas = read_xml(path) if suffix in formats.XML else read_geojson(path, slide.origin)
        drawn = outlines_of(path, areas, slide.box, epithelium_class)
        has_stroma = len(drawn.stroma) > 0

    progress(0.4, "Finding the tissue")
    touched = drawn.touched(shape, slide.box)
    present = touched if has_stroma else touched | tissue()
    mask = mask_from_labels(present.view(np.uint8), slide.box, slide.mpp)
    doing = "Reading the mask" if has_stroma else "Finding the stroma"
    for piece, _ in each(mask.pieces, part(progress, 0.5, 1), doing):
        piece.labels = drawn.on(piece.grid) * piece.territory
        if not has_stroma:
            piece.labels = complete_stroma(slide, piece)
    return mask


def read_strokes(path: Path | str, mask: Mask) -> None:
    """Paint a stroke image on `mask`: 0 unpainted, 1 epithelium, 2 stroma, 3 glass."""
    path = Path(path)
    runs = strokes_in(path, read_image(path, [mask.box]))
    _make_room(mask, runs)
    for piece in mask.pieces:
        strokes = runs.on(piece.grid, mask.box) * piece.territory
        piece.strokes = np.where(strokes == UNPAINTED, piece.strokes, strokes)
        piece.labels = piece.respecting_strokes(piece.labels)


def _make_room(mask: Mask, strokes: Runs) -> None:
    """As in the app, tissue painted beyond every piece grows one or makes one."""
    whole = Grid.over(mask.box, mask.step)
    for top in range(0, whole.rows, _BAND_ROWS):
        rows = slice(top, min(top + _BAND_ROWS, whole.rows))
        band = whole.cropped((rows, slice(0, whole.columns)))
        tissue = strokes.on(band, mask.box) % PAINTED_GLASS > 0
        if not tissue.any():
            continue
        free, _ = free_and_shared(mask, band, tissue)
        # With the painted pixels beside them, which tell the piece that a stroke came from.
        wanted = tissue & grown(free, 1)
        if wanted.any():
            window = window_of(wanted)
            mask.pieces = claim(mask, band.cropped(window), wanted[window]).pieces


def _window(area: Box, shape: tuple[int, int], box: Box) -> Window:
    """Return where `area` lies in a picture of `shape` that spans `box`."""
    corners = np.array([[area.left, area.top], [area.right, area.bottom]]) * shape[::-1]
    return Grid(0, 0, shape[1], shape[0], 1).window(Box.around(corners / (box.width, box.height)))


def _overview_shape(slide: Slide) -> tuple[int, int]:
    step = max(1.0, math.sqrt(slide.width * slide.height / _OVERVIEW_PIXELS))
    return max(1, int(slide.height / step)), max(1, int(slide.width / step))


def _tissue(slide: Slide, shape: tuple[int, int]) -> NDArray[np.bool_]:
    found = (find_pieces(slide) > 0) * np.uint8(255)
    return cv2.resize(found, shape[::-1], interpolation=cv2.INTER_AREA) > 0
