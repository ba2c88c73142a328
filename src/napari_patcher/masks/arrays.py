"""Masks from label arrays in memory."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Box
from napari_patcher.masks.files.classes import ClassNames
from napari_patcher.masks.files.images import array_as_image
from napari_patcher.masks.files.placement import spans_of
from napari_patcher.masks.files.reading import drawing_of
from napari_patcher.masks.model import Mask, Origin
from napari_patcher.slides.base import Slide


def mask_from_array(
    array: np.ndarray,
    slide: Slide,
    epithelium_class: ClassNames = None,
    box: Box | None = None,
    name: str = "the label array",
) -> Mask:
    """Return the mask in an array that spans `box`, or else the whole slide, at any scale.

    Its values are read as those of a label image are, and missing stroma is found.
    """
    if array.ndim != 2 or array.dtype.kind not in "bui" or not array.size:
        found = f"{array.dtype} of the shape {array.shape}"
        raise SettingError(f"{name} must be whole numbers in rows and columns, not {found}")
    if box:
        array, box = _part_within(array, box, slide.box)
    spans = [box] if box else spans_of(Path(name), (array.shape[1], array.shape[0]), slide, None)
    image = array_as_image(Path(name), array)
    drawing = drawing_of(Path(name), image, slide, spans, epithelium_class, is_placed=bool(box))
    return replace(drawing.to_mask(), origin=Origin("loaded", name, drawing.epithelium_classes))


def _part_within(array: np.ndarray, box: Box, frame: Box) -> tuple[np.ndarray, Box]:
    """Return the pixels of an array spanning `box` that touch `frame`, and what they span."""
    corner, pixel = (box.left, box.top), np.divide((box.width, box.height), array.shape[::-1])
    inner = box.clipped(frame)
    first = np.floor(np.subtract((inner.left, inner.top), corner) / pixel).astype(int)
    end = np.ceil(np.subtract((inner.right, inner.bottom), corner) / pixel).astype(int)
    end = np.minimum(end, array.shape[::-1])
    return array[first[1] : end[1], first[0] : end[0]], Box.around(corner + pixel * [first, end])
