import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.geometry import Grid
from napari_patcher.stains.field import Field, Pose, centres_of, places_on

GRID = Grid(100, 50, 30, 20, 10)
POINTS = np.random.default_rng(0).uniform(0, 500, (50, 2))


@st.composite
def poses(draw):
    angle, scale = draw(st.floats(0, 6.28)), draw(st.floats(0.2, 5))
    cos, sin, flip = np.cos(angle), np.sin(angle), draw(st.sampled_from([1, -1]))
    return Pose(scale * np.array([[cos, sin], [-sin * flip, cos * flip]]), np.array([30.0, -700]))


def wavy(pose):
    return Field(pose, GRID, 12 * np.sin(centres_of(GRID)[..., ::-1] / 40))


@given(poses())
def test_a_pose_is_recovered_from_two_points(pose):
    found = Pose.through(POINTS[:2], pose(POINTS[:2]), pose.mirrored)
    np.testing.assert_allclose(found(POINTS), pose(POINTS), atol=1e-6)


@given(poses())
def test_the_inverse_leads_back_from_within_and_beyond_the_grid(pose):
    field = wavy(pose)
    np.testing.assert_allclose(field.inverse(field(POINTS)), POINTS, atol=0.02)


@given(poses())
def test_refitting_moves_a_stretch_into_the_pose_and_keeps_the_map(pose):
    nodes = centres_of(GRID)
    field = Field(pose, GRID, 0.25 * nodes)
    refitted = field.refitted(np.ones(GRID.shape, bool))
    np.testing.assert_allclose(refitted.pose.scale, 1.25 * pose.scale)
    np.testing.assert_allclose(refitted(nodes), field(nodes), atol=1e-6)
    assert refitted.strain(np.array([250.0, 150]), 20) < 1e-4


@given(poses(), st.sampled_from([4, 8, 16]))
def test_a_map_asked_sparsely_is_not_shifted(pose, stride):
    np.testing.assert_allclose(places_on(GRID, stride, pose), pose(centres_of(GRID)), atol=0.01)
