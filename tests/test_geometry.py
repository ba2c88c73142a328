import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.geometry import (
    Box,
    Grid,
    Patch,
    describe_length,
    from_napari,
    sample_nearest,
    to_napari,
)

coordinates = st.floats(-1e5, 1e5)
patches = st.builds(Patch, coordinates, coordinates, st.integers(8, 4000), st.floats(-180, 180))
grids = st.builds(
    Grid, coordinates, coordinates, st.integers(1, 50), st.integers(1, 50), st.floats(0.5, 64)
)


def test_corners_start_at_the_top_left_and_turn_clockwise():
    assert Patch(10, 20, 4).corners.tolist() == [[8, 18], [12, 18], [12, 22], [8, 22]]
    assert Patch(10, 20, 4, 90).corners == pytest.approx(
        np.array([[12, 18], [12, 22], [8, 22], [8, 18]])
    )
    assert Patch(0, 0, 4, 90).up == pytest.approx([1, 0])


@given(patches)
def test_a_patch_is_a_square_that_is_never_mirrored(patch):
    first, second, third, fourth = patch.corners
    across, down = second - first, fourth - first
    assert np.hypot(*across) == pytest.approx(patch.side_px)
    assert down == pytest.approx([-across[1], across[0]], abs=1e-6)
    assert third == pytest.approx(first + across + down)
    assert -down / patch.side_px == pytest.approx(patch.up, abs=1e-6)


@given(patches)
def test_a_patch_contains_what_is_within_its_corners(patch):
    centre = np.array([patch.x, patch.y])
    for corner in patch.corners:
        assert patch.contains(*(centre + 0.99 * (corner - centre)))
        assert not patch.contains(*(centre + 1.01 * (corner - centre)))


def test_resizing_keeps_an_untilted_patch_on_whole_pixels():
    assert not (Patch(50.5, 50.5, 101).resized(1.07).corners % 1).any()


@given(grids, coordinates, coordinates)
def test_conversions_go_there_and_back(grid, x, y):
    assert grid.to_slide(grid.from_slide((x, y))) == pytest.approx([x, y], abs=1e-6)
    assert from_napari(to_napari((x, y))) == pytest.approx([x, y], abs=1e-6)


def test_the_first_pixel_spans_zero_to_one():
    assert to_napari((0.5, 2.5)).tolist() == [2, 0]
    grid = Grid(8, 16, 3, 2, 4)
    assert grid.to_slide((0, 0)).tolist() == [10, 18]
    assert [grid.pixel_at(x, 20) for x in (7.9, 8, 19.9, 20)] == [None, (1, 0), (1, 2), None]


def test_sampling_invents_no_label_and_is_zero_outside():
    labels = np.array([[0, 2], [2, 2]], np.uint8)
    sampled = sample_nearest(labels, Box(0, 0, 8, 8), Grid(2, 2, 4, 2, 2))
    assert sampled.tolist() == [[0, 2, 2, 0], [2, 2, 2, 0]]


def test_lengths_have_micrometres_only_where_the_scale_is_known():
    assert describe_length(512, 0.25) == "128 µm (512 px)"
    assert describe_length(1024, None) == "1,024 px"
