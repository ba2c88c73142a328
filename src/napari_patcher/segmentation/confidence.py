"""How far a piece's labels can be trusted, and where to look first."""

from dataclasses import replace

import cv2
import numpy as np

from napari_patcher.geometry import Box, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, Piece
from napari_patcher.segmentation.prediction import Prediction
from napari_patcher.slides.regions import Region, blurred, grown, resampled

SLACK = 100
"""In the prediction's pixels. Doubt about less epithelium than this hardly counts."""
PLACE = 48
"""The side of a place to look at, in the prediction's pixels."""
LEAST_DOUBT = 0.02
"""The mean doubt over a place that is worth a look."""
PLACES_A_PIECE = 15


def confidence_of(prediction: Prediction, found: Region, own: Region) -> float:
    """Return the Dice that the epithelium `found` is expected to have, within `own`."""
    probability = prediction.probabilities[..., EPITHELIUM] * own
    # Over a wide stroma, the faintest probabilities would add up to a band.
    expected = probability[found | (probability > 0.1)].sum()
    dice = (2 * probability[found].sum() + SLACK) / (found.sum() + expected + SLACK)
    return round(float(dice), 3)


def unsure_places(prediction: Prediction, piece: Piece) -> tuple[Piece, list[tuple[float, Box]]]:
    """Return the piece with 1 where its labels are in doubt, and places with their mean doubt."""
    grid, box = prediction.grid, piece.grid.box
    labels, strokes, own = (
        sample_nearest(array, box, grid) for array in (piece.labels, piece.strokes, piece.territory)
    )
    doubt = np.abs(prediction.probabilities[..., EPITHELIUM] - (labels == EPITHELIUM))
    # Along every boundary runs a thin line of even odds, which is no reason to look there.
    doubt = np.clip(3.5 * (cv2.medianBlur(doubt, 5) - 0.15), 0, 1)
    doubt = blurred(doubt, 1) * (own & ~grown(strokes > 0, 2))
    unsure = resampled(cv2.convertScaleAbs(doubt, alpha=255), grid, piece.grid) > 127
    # Twice a box is a tent, whose peak is on the doubt and not merely near it.
    half = (PLACE // 2 + 1,) * 2
    mean, places = cv2.blur(cv2.blur(doubt, half), half), []
    for _ in range(PLACES_A_PIECE):
        _, worst, _, (x, y) = cv2.minMaxLoc(mean)
        if worst < LEAST_DOUBT:
            break
        places.append((worst, Box.around(grid.to_slide((x, y))).grown(PLACE / 2 * grid.step)))
        cv2.circle(mean, (x, y), PLACE, 0, cv2.FILLED)
    return replace(piece, labels=unsure.view(np.uint8)), places
