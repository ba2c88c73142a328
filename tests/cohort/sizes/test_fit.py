from itertools import combinations_with_replacement

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_patcher.cohort.sizes.fit import best_sizes, enlarged, powers_of_two, suited


def test_a_size_suits_sides_within_a_quarter_of_it():
    assert suited(np.array([74.0, 75, 125, 126]), [100]).tolist() == [False, True, True, False]


def test_clusters_are_found_in_order_of_size():
    sides = np.array([40.0] * 5 + [200.0] * 3 + [600.0])
    assert [best_sizes(sides, count) for count in (1, 2, 3)] == [(40,), (40, 200), (40, 200, 600)]


def test_by_length_a_few_large_patches_outweigh_many_small_ones():
    assert best_sizes(np.array([40.0] * 5 + [200.0] * 3), 1, by_length=True) == (200,)


def test_no_more_sizes_are_named_than_help():
    assert best_sizes(np.array([98.0, 100, 100]), 3) == (100,)


@settings(max_examples=100)
@given(st.lists(st.integers(32, 900), min_size=1, max_size=9), st.integers(1, 3))
def test_no_other_sizes_suit_more(pixels, count):
    sides = np.array(pixels) * 0.2527
    tries = combinations_with_replacement(sides / 1.25, count)
    most = max(suited(sides, sizes).sum() for sizes in tries)
    sizes = best_sizes(sides, count)
    assert suited(sides, sizes).sum() == most
    assert min(sizes) >= sides.min()


def test_an_enlarged_size_spans_what_it_suited():
    assert enlarged(np.array([75.0, 100, 125, 125, 400]), [100]) == (125,)


def test_powers_of_two():
    assert powers_of_two(300) == [256, 512]
    assert powers_of_two(256) == [256]
