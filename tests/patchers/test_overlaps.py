import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.geometry import Patch
from napari_patcher.patchers.squares.overlaps import Overlaps
from napari_patcher.patchers.squares.shapes import polygons_of

PLACES = st.integers(0, 60)
PATCHES = st.lists(st.builds(Patch, PLACES, PLACES, st.integers(8, 40), PLACES), max_size=8)


def test_an_area_under_three_squares_counts_once():
    overlaps = Overlaps(polygons_of([Patch(5, 5, 10), Patch(10, 5, 10), Patch(12, 5, 10)]))
    assert (overlaps.patched, overlaps.repeated) == pytest.approx((170, 100))
    assert overlaps.covered_shares == pytest.approx([0.8, 1.3, 1.1])


@given(PATCHES)
def test_the_bounds_answer_as_the_unions_do(patches):
    shapes = polygons_of(patches)
    shared = [one & other for index, one in enumerate(shapes) for other in shapes[:index]]
    share = shapely.union_all(shared).area / max(shapely.union_all(shapes).area, 1)
    for limit in (1e-6, 0.1, 0.5, 0.99 * share + 1e-6, 1.01 * share + 1e-6):
        assert Overlaps(shapes).exceed(limit) == (share > limit)
