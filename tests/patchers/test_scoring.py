import numpy as np
import pytest
from scipy import ndimage

from napari_patcher.patchers.algorithms.full_thickness.scoring import (
    COVERAGE_REWARD,
    WINDOW_SIDE,
    ScoreWeights,
    best_square,
)
from napari_patcher.patchers.squares.coverage import COVERED, FULL_THICKNESS


@pytest.mark.parametrize("seed", range(5))
def test_the_best_square_scores_the_sum_of_its_pixels_and_of_its_whole_runs(seed):
    noise = np.random.default_rng(seed).normal(size=(WINDOW_SIDE, WINDOW_SIDE))
    filled = ndimage.gaussian_filter(noise, 2) > 0
    others = np.zeros(filled.shape, np.uint8)
    others[:, :14], others[:, 44:] = COVERED, FULL_THICKNESS
    found = best_square(filled.view(np.uint8), others, ScoreWeights(1, 2, 3, 0, 99), (40,), 6)

    rows, columns = (slice(start, start + 40) for start in (found.row, found.column))
    gains = np.select([others > 0, filled], [-2, COVERAGE_REWARD], -1)
    runs = ndimage.label(filled, [[0, 1, 0]] * 3)[0]
    on_a_side = np.isin(runs, runs[[rows.start, rows.stop - 1]])
    whole = filled & ~on_a_side & (others != FULL_THICKNESS)
    assert found.score == pytest.approx((gains + 3 * whole)[rows, columns].sum())
