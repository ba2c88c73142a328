"""Examples from masks that people have drawn or checked, and a model's Dice on them."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_patcher.geometry import Grid, sample_nearest
from napari_patcher.masks.files.reading import Drawing
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask, Piece
from napari_patcher.segmentation.inputs import NETWORK_MPP
from napari_patcher.segmentation.model_file import Model
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.segmentation.training.examples import (
    FINEST_MPP,
    NOT_EPITHELIUM,
    UNJUDGED,
    Example,
)
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.regions import resampled

SURE = 0.9


def checked_examples(segmenter: Segmenter, mask: Mask, case: str) -> Iterator[Example]:
    for piece in mask.teaching:
        if piece.checked and piece.labels.any():
            yield _example(segmenter, piece, piece.labels, case)


def drawn_examples(segmenter: Segmenter, drawing: Drawing, case: str) -> Iterator[Example]:
    """Yield the pieces on which anything is drawn: people often outline only one section.

    Where the file has no stroma, the model's own split of the rest stays, wherever it is sure.
    """
    for piece in drawing.lay_out().pieces:
        labels = drawing.on(piece.grid) * piece.territory
        if not labels.any():
            continue
        if not drawing.has_stroma:
            prediction = segmenter.predict(piece)
            rest = labels != EPITHELIUM
            labels[rest] = NOT_EPITHELIUM
            for label in GLASS, STROMA:
                sure = (prediction.probabilities[..., label] > SURE) * np.uint8(255)
                labels[rest & (resampled(sure, prediction.grid, piece.grid) > 127)] = label
        labels[drawing.unjudged(piece.grid)] = UNJUDGED
        yield _example(segmenter, piece, labels, case)


def dice_of(model: Model, examples: Sequence[Example]) -> float:
    """Return the Dice of the model's first masks over the judged pixels of all `examples`."""
    shared = total = 0
    for example in examples:
        slide = ArraySlide(np.asarray(example.pixels), example.mpp)
        labels = Segmenter(slide, model).first_mask().render(Grid.over(slide.box, 1))
        found = (labels == EPITHELIUM) & (example.labels != UNJUDGED)
        wanted = example.labels == EPITHELIUM
        shared += int(np.count_nonzero(found & wanted))
        total += int(np.count_nonzero(found) + np.count_nonzero(wanted))
    return 2 * shared / total if total else 1.0


def _example(segmenter: Segmenter, piece: Piece, labels: np.ndarray, case: str) -> Example:
    box = piece.grid.box
    grid = Grid.over(box, max(1, segmenter.grid_over(box).step * FINEST_MPP / NETWORK_MPP))
    judged = np.where(piece.territory, labels, np.uint8(UNJUDGED))
    mpp = grid.step / segmenter.step * NETWORK_MPP
    return Example(case, segmenter.read(grid), sample_nearest(judged, box, grid), mpp)
