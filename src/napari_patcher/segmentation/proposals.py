"""Changes beyond what the user has pointed at. They are shown, and made only if accepted."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.changes import Change, changes_in
from napari_patcher.masks.model import GLASS, PAINTED_GLASS, UNPAINTED, Mask, Piece
from napari_patcher.network import softmax
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.adaptation import Adaptation, Samples
from napari_patcher.segmentation.inputs import SCORE_STRIDE
from napari_patcher.segmentation.prediction import coarser
from napari_patcher.segmentation.sampling import on_cells, painted_cells, spread_over, take
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.regions import Floats, Region, grown, opened, resampled, touching

SAMPLES = 8000
PAINT_WEIGHT = 0.4
"""How much the strokes of each label weigh, beside all the rest of the mask."""
RESTRAINT = 1e-3
LEAST_PROBABILITY = 0.7
ALIKE, SOMEWHAT_ALIKE = 0.6, 0.2
"""Cosines with a painted place's features: that of a look-alike's core, and of the rest of it."""
MOST_PAINTED = 300
THINNEST = 2
"""In the prediction's pixels: a difference in which no disc of this radius fits is left out."""


def look_alikes(segmenter: Segmenter, mask: Mask, progress: Progress = silent) -> list[Change]:
    """Return the places that look like painted ones and have another label, largest first."""
    if not any(piece.strokes.any() for piece in mask.included):
        raise PatcherError("Mend a wrong place first. Its look-alikes can then be found.")
    looking = each(mask.included, part(progress, 0, 0.8), "Looking at the tissue")
    encodings = {p: segmenter.encode_piece(p, share) for p, share in looking}
    assumed, painted = [], []
    for piece, encoding in encodings.items():
        labels, paint = on_cells(encoding, piece, piece.labels), painted_cells(encoding, piece)
        assumed.append(spread_over(encoding, piece, labels, SAMPLES // len(encodings)))
        painted.append(take(encoding, labels, paint != UNPAINTED, SAMPLES // 4, 1))
    if not any(painted):
        return []
    examples = Samples.joined(painted)
    counts = np.bincount(examples.labels)[examples.labels]
    examples.weights[:] = PAINT_WEIGHT * len(encodings) / counts
    adaptation = Adaptation.fit(Samples.joined([examples, *assumed]), RESTRAINT)
    changes: list[Change] = []
    for piece, _ in each(mask.included, part(progress, 0.85, 1), "Finding look-alikes"):
        encoding = encodings[piece]
        probabilities = softmax(adaptation.adapted(encoding.scores, encoding.features))
        grid, labels = coarser(encoding.grid, SCORE_STRIDE), piece.labels.copy()
        present = sample_nearest(piece.labels, piece.grid.box, grid)
        for label in np.unique(examples.labels).tolist():
            like = examples.features[examples.labels == label]
            likeness = adaptation.likeness(
                encoding.features, like[:: 1 + len(like) // MOST_PAINTED]
            )
            likeness = cv2.resize(likeness, grid.shape[::-1])
            cores = (likeness > ALIKE) & (probabilities[label] > LEAST_PROBABILITY)
            possible = (
                (likeness > SOMEWHAT_ALIKE) & (probabilities[label] > 0.5) & (present != label)
            )
            near = grown(touching(possible, cores), 2)
            labels[_on(piece, probabilities[label] * near, grid)] = label
        changes += _differences(piece, labels, grid)
    return sorted(changes, key=lambda change: -change.area_px)


def disagreements(segmenter: Segmenter, mask: Mask, progress: Progress = silent) -> list[Change]:
    """Return the places where the segmenter's own labels differ from the mask's, largest first."""
    changes: list[Change] = []
    for piece, share in each(mask.unchecked, progress, "Finding the epithelium"):
        changes += differences(segmenter, piece, segmenter.segment(piece, share).labels)
    return sorted(changes, key=lambda change: -change.area_px)


def differences(segmenter: Segmenter, piece: Piece, labels: Pixels) -> list[Change]:
    """Return what `labels` would change in a piece, largest first, as a proposal."""
    grid = coarser(segmenter.grid_over(piece.grid.box), SCORE_STRIDE)
    return sorted(_differences(piece, labels, grid), key=lambda change: -change.area_px)


def _on(piece: Piece, probability: Floats, grid: Grid) -> Region:
    return resampled(cv2.convertScaleAbs(probability, alpha=255), grid, piece.grid) > 127


def _differences(piece: Piece, labels: Pixels, grid: Grid) -> Iterator[Change]:
    """Yield what `labels` would change, but for slivers. Glass, paint and checked pieces stay."""
    if piece.checked:
        return
    differs = (labels != piece.labels) & (piece.labels != GLASS) & (piece.strokes == UNPAINTED)
    thick = opened(sample_nearest(differs, piece.grid.box, grid), THINNEST)
    cores, near = (sample_nearest(r, grid.box, piece.grid) for r in (thick, grown(thick, 2)))
    values = np.where(labels == GLASS, np.uint8(PAINTED_GLASS), labels)
    for change in changes_in(piece.grid, values * touching(differs & near, cores)):
        if (change.region & cores[piece.grid.window(change.grid.box)]).any():
            yield change
