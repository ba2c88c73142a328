"""Masks from label arrays in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Box, Grid, sample_nearest
from napari_patcher.masks.files.classes import AmbiguousClass
from napari_patcher.masks.files.placement import MOST_SHARE_ON_GLASS, bare_glass
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Origin
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.masks.stroma import complete_stroma
from napari_patcher.progress import silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.tissue import find_pieces

OVERVIEW_SIDE = 1024


def mask_from_array(
    array: np.ndarray,
    slide: Slide,
    epithelium_class: str | Sequence[str] | None = None,
    box: Box | None = None,
    name: str = "the label array",
) -> Mask:
    """Return the mask in an array that spans `box`, or else the whole slide, at any scale.

    The values 0, 1 and 2 are glass, epithelium and stroma. With other values, the only one that is
    not 0 is the epithelium, or else those in `epithelium_class`. Missing stroma is found.
    """
    if array.ndim != 2 or array.dtype.kind not in "bui" or not array.size:
        found = f"{array.dtype} of the shape {array.shape}"
        raise SettingError(f"{name} must be whole numbers in rows and columns, not {found}")
    box = box or slide.box
    pixel = max(box.width / array.shape[1], box.height / array.shape[0])
    if max(abs(array.shape[1] * pixel - box.width), abs(array.shape[0] * pixel - box.height)) > (
        pixel * (1 + max(array.shape) / min(array.shape))
    ):
        size = f"{box.width:,.0f} × {box.height:,.0f} px"
        raise SettingError(
            f"{name} has the shape {array.shape}, which does not fit a slide of {size}"
        )
    labels, classes = _labels(array, epithelium_class, name)
    overview = Grid.over(slide.box, max(slide.width, slide.height) / OVERVIEW_SIDE)
    on_glass = sample_nearest(labels, box, overview)[bare_glass(slide, overview.shape, silent)]
    if on_glass.size and on_glass.astype(bool).mean() > MOST_SHARE_ON_GLASS:
        raise SettingError(f"{name} has tissue on most of the bare glass; the glass must be 0")
    has_stroma = bool((labels == STROMA).any())
    present = _touched(labels, box, overview)
    if not has_stroma:
        present |= sample_nearest(find_pieces(slide) > 0, slide.box, overview)
    mask = mask_from_labels(present.view(np.uint8), slide.box, slide.mpp)
    for piece in mask.pieces:
        piece.labels = sample_nearest(labels, box, piece.grid) * piece.territory
        if not has_stroma:
            piece.labels = complete_stroma(slide, piece)
    return replace(mask, origin=Origin("loaded", name, classes))


def _labels(
    array: np.ndarray, asked: str | Sequence[str] | None, name: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    changes = array[:, 1:][array[:, 1:] != array[:, :-1]]  # far fewer values to sort
    values = [int(value) for value in np.unique(np.append(changes, array[:, 0])) if value]
    choices = [str(value) for value in values]
    wanted = [word.strip() for word in asked.split(",")] if isinstance(asked, str) else asked
    if not wanted and set(values) <= {EPITHELIUM, STROMA}:
        return array.astype(np.uint8, copy=False), ()
    wanted = [str(word) for word in wanted] if wanted else choices[: len(choices) == 1]
    if not wanted or not set(wanted) <= set(choices):
        raise AmbiguousClass(name, choices, ", ".join(wanted))
    return np.isin(array, list(map(int, wanted))).view(np.uint8), tuple(wanted)


def _touched(labels: np.ndarray, box: Box, overview: Grid) -> np.ndarray:
    """Return the overview's pixels that hold any label, however thin."""
    block = max(1, int(overview.step * labels.shape[1] / box.width) * 2)
    for axis in 0, 1:
        labels = np.maximum.reduceat(labels, np.arange(0, labels.shape[axis], block), axis)
    return sample_nearest(labels > 0, box, overview)
