from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_patcher.geometry import Grid
from napari_patcher.masks.anatomy import without_specks
from napari_patcher.masks.automatic import complete_stroma, first_mask, guess_labels
from napari_patcher.masks.learning import Learner
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA
from napari_patcher.masks.pieces import blank_piece
from napari_patcher.progress import Cancelled
from napari_patcher.sample.drawing import STAINS, draw_sample
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide

COLOURS = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)
KERATIN = (215, 130, 175)
BROWN, UNMARKED = (90, 55, 35), (175, 170, 200)
sample_of = cache(lambda stain: draw_sample(stain, mpp=2.5))


def labels_of(slide):
    return first_mask(slide).render(Grid.over(slide.box, 1))


def dice(truth, labels):
    wanted, found = truth == EPITHELIUM, (labels == EPITHELIUM) & (truth != 255)
    return 2 * (wanted & found).sum() / (wanted.sum() + found.sum())


def skin():
    """A block of stroma with a band on top, at 2.5 µm a pixel."""
    labels = np.zeros((400, 600), np.uint8)
    labels[80:350, 50:550] = STROMA
    labels[80:110, 50:550] = EPITHELIUM
    return labels, COLOURS[labels]


def whole_piece(labels):
    piece = blank_piece(1, Grid(0, 0, *labels.shape[::-1], 1), np.ones(labels.shape, bool))
    piece.labels[labels == EPITHELIUM] = EPITHELIUM
    return piece


@pytest.mark.parametrize("mpp", [2.5, None])
@pytest.mark.parametrize("stain", STAINS)
def test_the_band_is_found_in_each_stain(stain, mpp):
    sample = sample_of(stain)
    labels = labels_of(ArraySlide(sample.pixels, mpp))
    assert dice(sample.labels, labels) > 0.92
    assert (labels == sample.labels).mean() > 0.98


@pytest.mark.parametrize(
    "change",
    [lambda rgb: 255 - (255 - rgb) // 2, lambda rgb: (rgb * (0.97, 0.92, 0.83)).astype(np.uint8)],
    ids=["faded", "yellow lamp"],
)
def test_colours_may_vary(change):
    sample = sample_of("H&E")
    assert dice(sample.labels, labels_of(ArraySlide(change(sample.pixels), 2.5))) > 0.95


def test_glands_follicles_and_ink_are_not_surface_epithelium():
    truth, picture = skin()
    cv2.circle(picture, (150, 240), 45, COLOURS[EPITHELIUM].tolist(), -1)
    picture[110:300, 380:405] = COLOURS[EPITHELIUM]
    picture[345:360, 100:500] = (30, 110, 70)
    labels = labels_of(ArraySlide(picture, 2.5))
    assert dice(truth[:170], labels[:170]) > 0.9
    assert (labels[190:335, 60:540] == STROMA).all()
    assert not labels[346:, 105:495].any()


def test_loose_keratin_is_glass():
    truth, picture = skin()
    for y in range(58, 78, 5):
        picture[y : y + 2, 50:550] = COLOURS[EPITHELIUM]
    labels = labels_of(ArraySlide(picture, 2.5))
    assert (labels[:74] == GLASS).mean() > 0.99
    assert dice(truth, labels) > 0.92


def test_specks_are_dropped_but_a_long_thin_stretch_is_not():
    band = np.zeros((400, 600), bool)
    band[80:180, 50:550] = band[340:344, 300:500] = True
    specks = np.zeros_like(band)
    specks[30:54, 200:224] = specks[338:350, 100:140] = True
    assert np.array_equal(without_specks(band | specks), band)
    assert np.array_equal(without_specks(specks), specks)


@pytest.mark.parametrize("band", [BROWN, UNMARKED])
def test_an_immunostains_band_ends_at_its_base_and_without_lymphocytes(band):
    truth, _ = skin()
    picture = np.array([COLOURS[GLASS], band, (222, 220, 230)], np.uint8)[truth]
    picture[110:150, 250:350] = (105, 110, 175)
    labels = labels_of(ArraySlide(picture, 2.5))
    assert (labels[118:150, 250:350] == STROMA).mean() > 0.9
    assert dice(truth, labels) > 0.95


def test_a_thin_band_is_found_on_a_large_piece():
    truth = np.zeros((1900, 1900), np.uint8)
    truth[50:1850, 50:1850] = STROMA
    truth[50:56, 50:1850] = EPITHELIUM  # 15 µm, on 4.5 mm
    grain = np.random.default_rng(0).integers(0, 40, (*truth.shape, 1), np.uint8)
    picture = COLOURS[truth] - grain * (truth > 0)[..., None]
    assert dice(truth, labels_of(ArraySlide(picture, 2.5))) > 0.85


def test_plain_stroma_gets_no_epithelium():
    truth, _ = skin()
    labels = labels_of(ArraySlide(COLOURS[STROMA * (truth > 0)], 2.5))
    assert set(np.unique(labels)) == {GLASS, STROMA}


def test_a_blank_slide_has_no_pieces():
    assert first_mask(ArraySlide(np.full((300, 400, 3), 240, np.uint8))).pieces == []


def test_a_guess_keeps_strokes_and_territory():
    truth, picture = skin()
    piece = whole_piece(truth)
    piece.territory[:, 400:] = False
    piece.strokes[90:100, 100:200] = PAINTED_GLASS
    labels = guess_labels(ArraySlide(picture, 2.5), piece)
    assert not labels[90:100, 100:200].any()
    assert not labels[:, 400:].any()
    assert (labels[85:105, 210:400] == EPITHELIUM).all()


def test_progress_rises_and_cancels():
    slide, seen = ArraySlide(sample_of("H&E").pixels, 2.5), []
    first_mask(slide, lambda fraction, _: seen.append(fraction))
    assert seen == sorted(seen)
    assert len(set(seen)) > 5

    def cancel(fraction, _):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        first_mask(slide, cancel)


@pytest.mark.parametrize("thickness", [3, 12, 30])
def test_completed_stroma_leaves_out_what_lies_on_the_surface(thickness):
    truth, picture = skin()
    # Solid keratin, which even meets the stroma at one end, and a flake further off.
    picture[80 - thickness : 80, 40:550] = picture[80:200, 40:50] = KERATIN
    picture[15:35, 200:260] = KERATIN
    labels = complete_stroma(ArraySlide(picture, 2.5), whole_piece(truth))
    assert np.array_equal(labels == EPITHELIUM, truth == EPITHELIUM)
    assert not labels[:80, 90:].any()
    assert (labels[110:345, 55:545] == STROMA).all()


def test_completed_stroma_may_be_thinner_than_the_band():
    truth, _ = skin()
    truth[126:] = GLASS
    labels = complete_stroma(ArraySlide(COLOURS[truth], 2.5), whole_piece(truth))
    assert (labels[110:124, 55:545] == STROMA).all()


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([None, 0.25, 2.5, 8]),
    st.sampled_from([1, 4, 25, 100]),
    st.integers(0, 99),
)
def test_any_picture_gives_labels_of_its_own_shape(rows, columns, mpp, block, seed):
    random = np.random.default_rng(seed)
    truth = random.integers(0, 3, (70, 70)).repeat(block, 0)[:rows].repeat(block, 1)[:, :columns]
    slide, piece = ArraySlide(COLOURS[truth], mpp), whole_piece(truth)
    mask = first_mask(slide)
    mask.pieces, piece.strokes[0, 0] = [piece], STROMA
    learner = Learner(slide)
    for labels in guess_labels(slide, piece), complete_stroma(slide, piece), learner.learn(mask)[1]:
        assert (labels.shape, labels.dtype) == (truth.shape, np.uint8)
        assert labels.max() == labels[0, 0] == STROMA
    assert learner.doubt(piece).shape == truth.shape


@pytest.mark.parametrize(
    ("name", "least"), [("conjunctiva_030", 0.75), ("skin_pas_1", 0.92), ("skin_pas_2", 0.92)]
)
def test_real_pairs(real_data, name, least):
    truth = np.asarray(Image.open(real_data / "pairs" / f"{name}_truth.png"))
    assert dice(truth, labels_of(open_slide(real_data / "pairs" / f"{name}.png"))) >= least


def test_each_real_section_has_one_thin_epidermis(real_data):
    with open_slide(real_data / "slides" / "skin_three_sections.tif") as slide:
        mask = first_mask(slide)
    assert len(mask.pieces) == 3
    for piece in mask.pieces:
        epidermis, pixel_um = piece.labels == EPITHELIUM, mask.step * slide.mpp
        depth = cv2.distanceTransform((piece.labels > 0).view(np.uint8), cv2.DIST_L2, 5)
        assert depth[epidermis].max() * pixel_um < 250
        assert epidermis.any(1).sum() * pixel_um > 2500
