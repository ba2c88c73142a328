import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchers import shapes
from patchers.shapes import as_mask

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Grid, Patch
from napari_patcher.patchers.band.analysis import analyse
from napari_patcher.patchers.band.outline import contours_of, signed_area
from napari_patcher.patchers.squares.coverage import cut_runs
from napari_patcher.patchers.squares.sampling import RotatedGrid


def test_a_straight_band_has_its_centre_thickness_and_up():
    (line,) = analyse(as_mask(shapes.straight(40), 4), 0.25).lines
    assert line.centres[:, 1] == pytest.approx(480, abs=2)
    assert line.thickness == pytest.approx(160, abs=4)
    assert line.up[:, 1] == pytest.approx(-1, abs=0.002)
    assert line.area == pytest.approx(160 * 3200, rel=0.03)


def test_a_ring_is_one_closed_line():
    (line,) = analyse(shapes.ring().mask, 1).lines
    assert line.closed


@pytest.mark.parametrize(
    ("name", "lines"),
    [("ridged", 1), ("holed", 1), ("folded", 1), ("tangential", 1), ("branched", 3)],
)
def test_ridges_and_holes_belong_to_the_band_but_a_duct_is_a_branch(name, lines):
    assert len(analyse(as_mask(shapes.AWKWARD[name]()), 1).lines) == lines


def test_the_two_sides_of_a_fold_face_each_other():
    (line,) = analyse(as_mask(shapes.folded()), 1).lines
    x, y = line.centres.T
    deep = (y > 220) & (y < 480)
    assert line.up[deep, 0] == pytest.approx(np.sign(450 - x[deep]), abs=0.01)


def test_a_cleft_under_the_band_and_a_rim_above_it_do_not_turn_it_over():
    labels = shapes.straight(60)
    labels[160:166], labels[96:100, 50:-50] = 0, 2
    (line,) = analyse(as_mask(labels), 1).lines
    assert (line.up[:, 1] < -0.99).all()


def test_without_stroma_the_outside_of_a_bend_is_the_surface():
    drawn = shapes.ring()
    (line,) = analyse(as_mask((drawn.labels == 1).astype(np.uint8)), 1).lines
    assert (((line.centres - drawn.centres.mean(0)) * line.up).sum(1) > 0).all()


def test_noise_is_refused_with_the_limit():
    noise = np.random.default_rng(0).integers(0, 3, (1200, 1200), np.uint8)
    with pytest.raises(PatcherError, match="limit of 1,000,000"):
        analyse(as_mask(noise), 1)


def test_areas_count_pixels():
    region = np.zeros((30, 30), np.uint8)
    cv2.rectangle(region, (2, 2), (21, 21), 1, -1)
    region[6:11, 6:12] = 0
    assert sorted(map(signed_area, contours_of(region))) == [-30, 400]


def test_runs_are_cut_at_the_top_and_the_bottom():
    filled = np.array([[1, 0, 0, 1], [1, 1, 0, 1], [0, 1, 1, 1], [1, 0, 1, 1]], np.uint8)
    assert cut_runs(filled).tolist() == [[1, 0, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1], [1, 0, 1, 1]]


@given(st.floats(0, 360), st.integers(20, 60), st.floats(60, 140), st.floats(60, 140))
def test_a_rotated_grid_samples_a_mark_in_the_patchs_top_left_corner(angle, side, x, y):
    patch, labels = Patch(x + 1000, y, side, angle), np.zeros((100, 100), np.uint8)
    grid = Grid(1000, 0, 100, 100, 2)
    mark = patch.corners[0] * 0.75 + patch.corners[2] * 0.25
    column, row = np.round(grid.from_slide(mark)).astype(int)
    labels[row - 1 : row + 2, column - 1 : column + 2] = 1
    assert RotatedGrid.of_patch(patch, 2).sample([(grid, labels)]).tolist() == [[1, 0], [0, 0]]
