import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.geometry import Grid
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import coordinate_map, pixel_centres
from napari_patcher.stains.transforms.similarity import SimilarityTransform

GRID = Grid(100, 50, 30, 20, 10)
POINTS = np.random.default_rng(0).uniform(0, 500, (50, 2))


@st.composite
def similarities(draw):
    angle, scale = draw(st.floats(0, 6.28)), draw(st.floats(0.2, 5))
    cos, sin, flip = np.cos(angle), np.sin(angle), draw(st.sampled_from([1, -1]))
    return SimilarityTransform(
        scale * np.array([[cos, sin], [-sin * flip, cos * flip]]), np.array([30.0, -700])
    )


def wavy(similarity):
    return DeformableTransform(similarity, GRID, 12 * np.sin(pixel_centres(GRID)[..., ::-1] / 40))


@given(similarities())
def test_a_similarity_is_recovered_from_two_points(similarity):
    found = SimilarityTransform.estimate(POINTS[:2], similarity(POINTS[:2]), similarity.mirrored)
    np.testing.assert_allclose(found(POINTS), similarity(POINTS), atol=1e-6)


@given(similarities())
def test_the_inverse_leads_back_from_within_and_beyond_the_grid(similarity):
    transform = wavy(similarity)
    np.testing.assert_allclose(transform.inverse(transform(POINTS)), POINTS, atol=0.02)


@given(similarities())
def test_refitting_moves_a_stretch_into_the_similarity_and_keeps_the_mapping(similarity):
    nodes = pixel_centres(GRID)
    transform = DeformableTransform(similarity, GRID, 0.25 * nodes)
    refitted = transform.refitted(np.ones(GRID.shape, bool))
    np.testing.assert_allclose(refitted.similarity.scale, 1.25 * similarity.scale)
    np.testing.assert_allclose(refitted(nodes), transform(nodes), atol=1e-6)
    assert refitted.strain(np.array([250.0, 150]), 20) < 1e-4


@given(similarities(), st.sampled_from([4, 8, 16]))
def test_a_coordinate_map_from_sparse_nodes_is_not_shifted(similarity, stride):
    np.testing.assert_allclose(
        coordinate_map(GRID, stride, similarity), similarity(pixel_centres(GRID)), atol=0.01
    )
