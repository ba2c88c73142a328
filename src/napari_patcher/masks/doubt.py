"""Where a mask is least sure: where a cell looks unlike the others that have its label."""

import cv2
import numpy as np

from napari_patcher.geometry import Box
from napari_patcher.masks.classifiers import Network, chances
from napari_patcher.masks.examples import Cells
from napari_patcher.masks.features import LOOKS
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.slides.regions import Floats, blurred, grown

EXAMPLES = 4000
STEPS = 80
"""Trained for longer, the network learns the mask's mistakes too, and stops doubting them."""
PLACE = 48
"""The side of a place to look at, in cells."""
LEAST_DOUBT = 0.02
"""The mean doubt over a place that is worth a look."""
PLACES_A_PIECE = 15


def doubt_in(cells: Cells) -> Floats:
    """Return for each cell, from 0 to 1, the doubt about whether it is epithelium."""
    doubt = np.zeros(cells.own.shape, np.float32)
    examples = Lesson.joined([cells.taught().thinned(EXAMPLES // 4), cells.assumed(EXAMPLES)])
    asked = np.flatnonzero(cells.own & (grown(cells.seen.surface.body, 1) | (cells.labels > 0)))
    if not examples or not asked.size:
        return doubt
    network = Network.fit(
        examples.features[:, :LOOKS], examples.labels, np.ones(len(examples)), STEPS
    )
    chance = chances(network.scores(cells.seen.at(asked)[:, :LOOKS]).T)[EPITHELIUM]
    doubt.flat[asked] = np.abs(chance - (cells.labels.take(asked) == EPITHELIUM))
    # Along every boundary runs a thin line of even odds, which is no reason to look there.
    doubt = np.clip(2.5 * (cv2.medianBlur(doubt, 5) - 0.15), 0, 1)
    return blurred(doubt, 1) * ~grown(cells.painted, 2)


def worst_places(cells: Cells) -> list[tuple[float, Box]]:
    """Return squares that hardly overlap, each with its mean doubt, worst first."""
    doubt, grid = doubt_in(cells), cells.seen.grid
    # Twice a box is a tent, whose peak is on the doubt and not merely near it.
    half = (PLACE // 2 + 1,) * 2
    mean = cv2.blur(cv2.blur(doubt, half), half)
    places = []
    for _ in range(PLACES_A_PIECE):
        _, worst, _, (x, y) = cv2.minMaxLoc(mean)
        if worst < LEAST_DOUBT:
            break
        places.append((worst, Box.around(grid.to_slide((x, y))).grown(PLACE / 2 * grid.step)))
        cv2.circle(mean, (x, y), PLACE, 0, cv2.FILLED)
    return places
