"""Taking samples of labelled tissue, to adapt a model with."""

import cv2
import numpy as np

from napari_patcher.geometry import Pixels, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, GLASS, UNPAINTED, Mask, Piece
from napari_patcher.progress import Progress, each, silent
from napari_patcher.segmentation.adaptation import Samples
from napari_patcher.segmentation.inputs import FEATURE_STRIDE, FEATURES
from napari_patcher.segmentation.prediction import coarser
from napari_patcher.segmentation.segmenter import Encoding, Segmenter
from napari_patcher.slides.regions import Region, grown

SAMPLES_A_SLIDE = 4000
PAINT_SHARE = 0.15
"""Where only strokes are known, they weigh this much beside the model's own labels."""


def on_cells(encoding: Encoding, piece: Piece, array: Pixels) -> Pixels:
    """Return one of the piece's arrays with a value for each feature vector."""
    return sample_nearest(array, piece.grid.box, coarser(encoding.grid, FEATURE_STRIDE))


def cell_scores(encoding: Encoding) -> np.ndarray:
    size = encoding.features.shape[:0:-1]
    return np.stack([cv2.resize(plane, size) for plane in encoding.scores])


def painted_cells(encoding: Encoding, piece: Piece) -> Pixels:
    """Return the strokes on the cells. Even a stroke that is thinner than a cell marks it."""
    cells = coarser(encoding.grid, FEATURE_STRIDE)
    rows, columns = np.nonzero(piece.strokes)
    x, y = np.rint(cells.from_slide(piece.grid.to_slide(np.column_stack([columns, rows])))).T
    marked = np.zeros(cells.shape, np.uint8)
    marked[y.astype(int), x.astype(int)] = piece.strokes[rows, columns]
    # A cell that is mostly of another label would teach the wrong thing.
    return marked * (marked % 3 == on_cells(encoding, piece, piece.labels))


def take(encoding: Encoding, labels: Pixels, where: Region, most: int, weight: float) -> Samples:
    """Return up to `most` cells from `where`, which together have `weight`."""
    cells = np.random.default_rng(0).permutation(np.flatnonzero(where))[:most]
    features = encoding.features.reshape(FEATURES, -1)[:, cells].T
    scores = cell_scores(encoding).reshape(3, -1)[:, cells].T
    weights = np.full(len(cells), weight / max(len(cells), 1), np.float32)
    return Samples(features, scores, labels.take(cells), weights)


def spread_over(encoding: Encoding, piece: Piece, labels: Pixels, most: int) -> Samples:
    """Return cells of a piece, half of them at its band, with a weight of 1 together."""
    own = on_cells(encoding, piece, piece.territory.view(np.uint8)) > 0
    groups = own & grown(labels == EPITHELIUM, 3), own & grown(labels != GLASS, 2)
    return Samples.joined([take(encoding, labels, group, most // 2, 0.5) for group in groups])


def slide_samples(
    segmenter: Segmenter, mask: Mask, *, strokes: bool = False, progress: Progress = silent
) -> Samples | None:
    """Return what a mask's checked pieces teach and, with `strokes`, the paint on the others."""
    pieces = [p for p in mask.teaching if p.checked or (strokes and p.strokes.any())]
    parts = []
    for piece, share in each(pieces, progress, "Learning from checked slides"):
        encoding = segmenter.encode_piece(piece, share)
        most = SAMPLES_A_SLIDE // len(pieces)
        if piece.checked:
            parts.append(
                spread_over(encoding, piece, on_cells(encoding, piece, piece.labels), most)
            )
        else:
            paint = painted_cells(encoding, piece)
            parts.append(spread_over(encoding, piece, cell_scores(encoding).argmax(0), most // 2))
            parts.append(take(encoding, paint % 3, paint != UNPAINTED, most // 2, PAINT_SHARE))
    samples = Samples.joined(parts) if parts else None
    if samples:
        samples.weights[:] /= samples.weights.sum()
    return samples or None
