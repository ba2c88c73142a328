import numpy as np
import pytest
from bands import COLOURS, band_labels, band_mask
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid
from napari_patcher.masks import region_tools, reshaping
from napari_patcher.masks.changes import with_paint
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.masks.painting import (
    brush_area,
    confirmed,
    painted,
    polygon_area,
    region_area,
    without_strokes,
)
from napari_patcher.masks.pieces import choose_step, mask_from_labels
from napari_patcher.masks.wand import TOLERANCE, Wand
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.regions import shrunk

WHOLE = Grid(0, 0, 1200, 320, 1)
points = st.tuples(st.floats(-50, 1250), st.floats(-50, 370))


def dab(mask, x, y, radius, label, **options):
    return painted(mask, *brush_area((x, y), (x, y), radius), label, **options)


def owners(mask):
    count = np.zeros(WHOLE.shape, int)
    for piece in mask.pieces:
        count[WHOLE.window(piece.grid.box)] += piece.territory
        assert not (piece.labels | piece.strokes)[~piece.territory].any()
    return count


def test_labels_become_pieces_and_come_back():
    mask = band_mask()
    assert [piece.number for piece in mask.pieces] == [1, 2]
    assert np.array_equal(mask.render(WHOLE), band_labels())


@pytest.mark.parametrize(
    ("side", "mpp", "step"), [(4000, 0.25, 4), (4000, 2, 1), (30000, 0.25, 8), (2000, None, 1)]
)
def test_a_mask_pixel_is_one_or_two_micrometres(side, mpp, step):
    assert choose_step([Box(0, 0, side, side)], mpp) == step


@given(st.lists(st.tuples(points, points, st.floats(1, 60), st.integers(0, 2)), max_size=4))
def test_painting_anywhere_is_like_painting_on_one_array(strokes):
    original = mask = band_mask()
    expected = band_labels()
    for start, end, radius, label in strokes:
        box, area = brush_area(start, end, radius)
        mask = painted(mask, box, area, label)
        expected[area(WHOLE)] = label
    # Rounding may put a pixel on the brush's very edge on either side.
    assert np.count_nonzero(mask.render(WHOLE) != expected) <= 2
    assert owners(mask).max() == 1
    assert np.array_equal(original.render(WHOLE), band_labels())


def test_paint_far_from_any_piece_makes_one_and_paint_leading_out_grows_it():
    assert len(dab(band_mask(), 640, 20, 5, EPITHELIUM).pieces) == 3
    grown = painted(band_mask(), *brush_area((500, 120), (660, 120), 5), EPITHELIUM)
    assert len(grown.pieces) == 2
    assert grown.render(WHOLE)[120, 650] == EPITHELIUM


def test_the_brush_can_stay_inside_the_tissue():
    labels = dab(band_mask(), 200, 100, 20, STROMA, inside_tissue=True).render(WHOLE)
    assert (labels[90, 200], labels[110, 200]) == (GLASS, STROMA)


def test_automatic_labels_never_replace_paint():
    mask = dab(dab(band_mask(), 200, 120, 5, GLASS), 300, 200, 5, EPITHELIUM)
    everything_stroma = {p.number: np.full(p.grid.shape, STROMA, np.uint8) for p in mask.pieces}
    labels = mask.with_labels(everything_stroma).render(WHOLE)
    assert (labels[120, 200], labels[200, 300], labels[120, 400]) == (GLASS, EPITHELIUM, STROMA)


def test_a_polygon_paints_its_inside():
    corners = np.array([[100.5, 160.5], [199.5, 160.5], [199.5, 199.5], [100.5, 199.5]])
    labels = painted(band_mask(), *polygon_area(corners), EPITHELIUM).render(WHOLE)
    assert np.count_nonzero(labels != band_labels()) == 100 * 40


def test_fill_relabels_one_region_only():
    mask = band_mask()
    labels = with_paint(mask, region_tools.fill(mask, 200, 120, STROMA)).render(WHOLE)
    assert not (labels[:, :600] == EPITHELIUM).any()
    assert np.array_equal(labels[:, 600:], band_labels()[:, 600:])


@pytest.mark.parametrize(("y", "label"), [(200, EPITHELIUM), (120, GLASS), (85, STROMA)])
def test_an_island_takes_the_label_around_it(y, label):
    mask = dab(band_mask(), 200, y, 6, label)
    mask = with_paint(mask, region_tools.remove_spot(mask, 200, y))
    assert np.array_equal(mask.render(WHOLE), band_labels())


@pytest.mark.parametrize("y", [90, 200])
def test_the_open_glass_and_the_body_of_the_stroma_are_no_spots(y):
    assert region_tools.remove_spot(band_mask(), 200, y) == []


def test_filling_the_stroma_is_sweeping_and_filling_a_spot_is_not():
    mask = dab(band_mask(), 200, 200, 6, EPITHELIUM)
    (spot,), (flood,) = (region_tools.fill(mask, x, 200, GLASS) for x in (200, 220))
    assert [region_tools.is_sweeping(mask, change) for change in (spot, flood)] == [False, True]


def test_specks_of_every_label_go_in_one_step_and_a_short_stretch_of_band_stays():
    labels = band_labels()
    labels[100:140, 440:470] = STROMA
    wanted = labels.copy()
    labels[200:208, 100:108], labels[110:116, 200:206] = EPITHELIUM, GLASS
    labels[120:126, 300:306] = labels[88:92, 300:306] = STROMA
    mask = mask_from_labels(labels, WHOLE.box)
    mask = mask.with_labels({1: region_tools.without_specks(mask.pieces[0])})
    assert np.array_equal(mask.render(WHOLE), wanted)


def test_strokes_are_forgotten_in_an_area_or_altogether_and_their_labels_stay():
    mask = dab(dab(band_mask(), 200, 200, 6, EPITHELIUM), 900, 200, 6, EPITHELIUM)
    fewer = without_strokes(mask, *brush_area((200, 200), (200, 200), 20))
    assert fewer.paint.render(WHOLE)[200, [200, 900]].tolist() == [0, EPITHELIUM]
    assert fewer.same_as(mask)
    guessed = fewer.with_labels({p.number: p.labels for p in band_mask().pieces}).render(WHOLE)
    assert guessed[200, [200, 900]].tolist() == [STROMA, EPITHELIUM]
    assert not without_strokes(mask, mask.box).paint.render(WHOLE).any()


def test_confirmed_labels_outlast_a_new_guess():
    mask = confirmed(band_mask(), *brush_area((200, 120), (200, 120), 30))
    assert mask.same_as(band_mask())
    guessed = mask.with_labels({1: np.full_like(mask.pieces[0].labels, STROMA)}).render(WHOLE)
    assert guessed[[95, 120, 145], 200].tolist() == [GLASS, EPITHELIUM, STROMA]
    assert guessed[120, 300] == STROMA


def test_small_holes_are_filled_and_the_stroma_in_a_ring_is_not():
    labels = np.zeros((300, 300), np.uint8)
    labels[50:250, 50:250] = EPITHELIUM
    labels[80:220, 80:220] = STROMA
    holed = labels.copy()
    holed[60:66, 100:106] = GLASS
    mask = mask_from_labels(holed, Box(0, 0, 300, 300))
    mask = mask.with_labels({1: region_tools.without_holes(mask.pieces[0])})
    assert np.array_equal(mask.render(Grid(0, 0, 300, 300, 1)), labels)


def test_smoothing_removes_a_spike_and_keeps_the_band():
    labels = band_labels()
    labels[90:100, 200] = EPITHELIUM
    mask = mask_from_labels(labels, WHOLE.box)
    smooth = mask.with_labels({1: region_tools.smoothed(mask.pieces[0])}).render(WHOLE)
    assert not smooth[:99, 200].any()
    assert np.array_equal(smooth[100:, 100:400], band_labels()[100:, 100:400])


def wand_stroke(labels, label, *points, tolerance=TOLERANCE):
    wand = Wand.at(ArraySlide(COLOURS[labels]), np.array(points[0]), 60, label)
    areas = (region_area(*wand.region(np.array(point), tolerance))[1] for point in points)
    return np.any([area(WHOLE) for area in areas], 0)


def test_a_wand_that_strays_into_the_stroma_takes_none_unless_its_tolerance_is_high():
    stroke = (200, 120), (230, 160), (260, 180)
    assert not wand_stroke(band_labels(), EPITHELIUM, *stroke)[143:].any()
    assert wand_stroke(band_labels(), EPITHELIUM, *stroke, tolerance=60)[180, 260]


def test_a_wand_along_a_cleft_erases_no_tissue():
    labels = band_labels()
    labels[100:230, 296:304] = GLASS
    taken = wand_stroke(labels, GLASS, (300, 170), (308, 190), (280, 200))
    assert taken[120:220, 298:302].all()
    assert not labels[shrunk(labels > 0, 1) & taken].any()


def test_the_wand_stops_at_the_edges_of_the_band():
    rows, columns = np.nonzero(wand_stroke(band_labels(), EPITHELIUM, (200, 120)))
    assert 98 <= rows.min() <= 104
    assert 136 <= rows.max() <= 142
    assert np.ptp(columns) > 110


def test_splitting_keeps_the_labels_and_one_half_can_be_left_out():
    mask = reshaping.split_piece(band_mask(), np.array([300, 60.0]), np.array([300, 280.0]))
    assert len(mask.pieces) == 3
    assert np.array_equal(mask.render(WHOLE), band_labels())
    assert owners(mask).max() == 1
    less = reshaping.set_included(mask, reshaping.piece_at(mask, 100, 120), False).render(WHOLE)
    assert not less[:, :300].any()
    assert np.array_equal(less[:, 300:], band_labels()[:, 300:])


def test_a_split_that_cuts_nothing_is_refused():
    with pytest.raises(PatcherError, match="one side"):
        reshaping.split_piece(band_mask(), np.array([100, 90.0]), np.array([300, 90.0]))


def test_an_added_piece_takes_no_tissue_from_the_others():
    grid = Grid(450, 50, 200, 200, 1)
    mask, piece = reshaping.add_piece(band_mask(), grid, np.ones(grid.shape, bool))
    assert np.array_equal(mask.render(WHOLE), band_labels())
    assert owners(mask).max() == 1
    assert reshaping.piece_at(mask, 530, 120) is piece
    assert reshaping.piece_at(mask, 500, 120).number == 1
