import numpy as np
import pytest
from sections import deepest, disc, mask_of, sample_of, slide_of, whole, with_gaps
from skimage.morphology import skeletonize

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Grid
from napari_patcher.masks.changes import changes_in, with_changes
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA
from napari_patcher.masks.painting import painted, region_area
from napari_patcher.masks.reshaping import set_checked
from napari_patcher.progress import Cancelled, silent
from napari_patcher.segmentation.mending import mend_all
from napari_patcher.segmentation.proposals import disagreements, look_alikes
from napari_patcher.segmentation.segmenter import Segmenter

TRUTH = sample_of().labels
GRID = Grid(0, 0, *TRUTH.shape[::-1], 1)
HOLED, GAPS = with_gaps(TRUTH)


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(slide_of())


def line_in(region, reach=25):
    """A thin stroke along the middle of `region`."""

    return skeletonize(region) & disc(region.shape, deepest(region), reach)


def mended(segmenter, mask, stroke, value, progress=silent):
    return mend_all(segmenter, mask, list(changes_in(GRID, stroke * np.uint8(value))), progress)


def test_a_stroke_mends_the_gap_that_it_lies_in_and_nothing_else(segmenter):
    mask = mask_of(HOLED)
    labels = whole(mended(segmenter, mask, line_in(GAPS[0]), EPITHELIUM))
    assert (labels[GAPS[0]] == EPITHELIUM).mean() > 0.85
    assert (labels[GAPS[1]] == STROMA).all()
    assert np.count_nonzero((labels != HOLED) & ~GAPS[0]) < 0.15 * GAPS[0].sum()
    assert np.array_equal(whole(mask), HOLED)


def test_a_stroke_of_stroma_removes_a_false_island(segmenter):
    island = disc(TRUTH.shape, centre := deepest(TRUTH == STROMA), 30)
    mask = mask_of(np.where(island, np.uint8(EPITHELIUM), TRUTH))
    labels = whole(mended(segmenter, mask, disc(TRUTH.shape, centre, 4), STROMA))
    assert (labels[island] == STROMA).mean() > 0.9
    assert np.array_equal(labels[~island], TRUTH[~island])


def test_a_stroke_on_what_is_right_changes_nothing(segmenter):
    labels = whole(mended(segmenter, mask_of(HOLED), line_in(HOLED == EPITHELIUM), EPITHELIUM))
    assert np.array_equal(labels, HOLED)


def test_paint_and_checked_pieces_never_change(segmenter):
    earlier = GAPS[0] & ~disc(TRUTH.shape, deepest(GAPS[0]), 30)
    mask = painted(mask_of(HOLED), *region_area(GRID, earlier), STROMA)
    mask = set_checked(mask, [2], True)
    stroke = line_in(GAPS[0], 15) | line_in(GAPS[1], 15)
    labels = whole(mended(segmenter, mask, stroke, EPITHELIUM))
    assert (labels[earlier] == STROMA).all()
    assert (labels[GAPS[0] & ~earlier] == EPITHELIUM).mean() > 0.6
    assert np.array_equal((labels == EPITHELIUM) & GAPS[1], stroke & GAPS[1])


@pytest.mark.parametrize("label", [EPITHELIUM, STROMA])
def test_a_stroke_over_the_surface_spreads_over_no_glass(segmenter, label):
    x, y = deepest(GAPS[0])
    stroke = np.zeros(TRUTH.shape, bool)
    stroke[:y, x - 2 : x + 2] = True
    labels = whole(mended(segmenter, mask_of(HOLED), stroke, label))
    assert (labels[stroke] == label).all()
    assert np.count_nonzero(labels[(TRUTH == GLASS) & ~stroke]) < 30


def test_a_stroke_beyond_every_piece_makes_one_unless_it_is_glass(segmenter):
    stroke, mask = line_in(GAPS[0]), mask_of(TRUTH * 0)
    assert mended(segmenter, mask, stroke, PAINTED_GLASS).pieces == []
    assert (whole(mended(segmenter, mask, stroke, EPITHELIUM))[stroke] == EPITHELIUM).all()


def test_mending_can_be_cancelled(segmenter):
    def cancel(fraction, doing):
        raise Cancelled

    with pytest.raises(Cancelled):
        mended(segmenter, mask_of(HOLED), line_in(GAPS[0]), EPITHELIUM, cancel)


def test_look_alikes_are_proposed_on_other_pieces_but_not_on_checked_ones(segmenter):
    mask = mended(segmenter, mask_of(HOLED), line_in(GAPS[0]), EPITHELIUM)
    changes = look_alikes(segmenter, mask)
    assert changes[0].label == EPITHELIUM
    assert changes[0].area_px == pytest.approx(GAPS[1].sum(), rel=0.3)
    labels = whole(with_changes(mask, changes))
    assert (labels[GAPS[1]] == EPITHELIUM).mean() > 0.7
    assert not labels[whole(mask) == GLASS].any()
    kept = with_changes(mask, look_alikes(segmenter, set_checked(mask, [2], True)))
    assert (whole(kept)[GAPS[1]] == STROMA).all()


def test_look_alikes_need_paint(segmenter):
    with pytest.raises(PatcherError, match="Mend a wrong place first"):
        look_alikes(segmenter, mask_of(HOLED))


def test_the_models_disagreements_are_the_gaps(segmenter):
    mask = mask_of(HOLED)
    labels = whole(with_changes(mask, disagreements(segmenter, mask)[:2]))
    assert (labels[GAPS[0] | GAPS[1]] == EPITHELIUM).mean() > 0.9
