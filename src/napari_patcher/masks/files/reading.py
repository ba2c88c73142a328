"""Reading a mask, or strokes, onto a slide."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid, Pixels
from napari_patcher.masks.automatic import complete_stroma
from napari_patcher.masks.files import formats
from napari_patcher.masks.files.areas import outlines_of
from napari_patcher.masks.files.formats import READABLE, AmbiguousClass
from napari_patcher.masks.files.geojson import read_geojson
from napari_patcher.masks.files.images import read_image
from napari_patcher.masks.files.values import labels_in, strokes_in
from napari_patcher.masks.files.xml import read_xml
from napari_patcher.masks.model import STROMA, UNPAINTED, Mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.tissue import find_pieces

__all__ = ["READABLE", "AmbiguousClass", "read_mask", "read_strokes"]

_OVERVIEW_PIXELS = 2**20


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
    labels_on: Callable[[Grid], Pixels]
    if suffix in formats.IMAGES:
        image = read_image(path, (slide.width, slide.height), part(progress, 0, 0.4))
        runs = labels_in(path, image, epithelium_class, lambda: ~tissue())
        touched, has_stroma = runs.touched(shape), bool((runs.values == STROMA).any())
        labels_on = lambda grid: runs.on(grid, slide.box)  # noqa: E731
    else:
        areas = read_xml(path) if suffix in formats.XML else read_geojson(path, slide.origin)
        outlines = outlines_of(path, areas, slide.box, epithelium_class)
        touched, has_stroma = outlines.touched(shape, slide.box), len(outlines.stroma) > 0
        labels_on = outlines.on

    progress(0.4, "Finding the tissue")
    present = touched if has_stroma else touched | tissue()
    mask = mask_from_labels(present.view(np.uint8), slide.box, slide.mpp)
    doing = "Reading the mask" if has_stroma else "Finding the stroma"
    for piece, _ in each(mask.pieces, part(progress, 0.5, 1), doing):
        piece.labels = labels_on(piece.grid) * piece.territory
        if not has_stroma:
            piece.labels = complete_stroma(slide, piece)
    return mask


def read_strokes(path: Path | str, mask: Mask) -> None:
    """Paint a stroke image on `mask`: 0 unpainted, 1 epithelium, 2 stroma, 3 glass."""
    path = Path(path)
    runs = strokes_in(path, read_image(path, (mask.width, mask.height)))
    for piece in mask.pieces:
        strokes = runs.on(piece.grid, mask.box) * piece.territory
        piece.strokes = np.where(strokes == UNPAINTED, piece.strokes, strokes)
        piece.labels = piece.respecting_strokes(piece.labels)


def _overview_shape(slide: Slide) -> tuple[int, int]:
    step = max(1.0, math.sqrt(slide.width * slide.height / _OVERVIEW_PIXELS))
    return max(1, int(slide.height / step)), max(1, int(slide.width / step))


def _tissue(slide: Slide, shape: tuple[int, int]) -> NDArray[np.bool_]:
    found = (find_pieces(slide) > 0) * np.uint8(255)
    return cv2.resize(found, shape[::-1], interpolation=cv2.INTER_AREA) > 0
