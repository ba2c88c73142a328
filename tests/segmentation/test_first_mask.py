import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sections import (
    COLOURS,
    deepest,
    dice,
    mask_of,
    sample_of,
    skin,
    slide_of,
    whole,
    whole_piece,
    with_gaps,
)

from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA
from napari_patcher.masks.stroma import complete_stroma
from napari_patcher.progress import Cancelled
from napari_patcher.sample.drawing import STAINS
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide


def first_mask(slide, *progress):
    return Segmenter(slide).first_mask(*progress)


def labels_of(slide):
    return whole(first_mask(slide))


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


def test_confidence_falls_with_the_dice_and_makes_a_piece_doubtful():
    truth, segmenter = sample_of().labels, Segmenter(slide_of())
    spoilt = [truth, with_gaps(truth, 60)[0], np.where(truth > 0, np.uint8(STROMA), truth)]
    right, holed, bare = (segmenter.rate_all(mask_of(labels)).pieces[0] for labels in spoilt)
    assert right.confidence > holed.confidence + 0.03 > bare.confidence + 0.5
    assert (right.doubtful, bare.doubtful) == (False, True)


def test_unsure_places_lead_to_a_mistake_until_it_is_painted_or_checked():
    labels, gaps = with_gaps(sample_of().labels, 25)
    mask, segmenter = mask_of(labels), Segmenter(slide_of())
    unsure, places = segmenter.unsure_places(mask)
    for gap in gaps:
        assert whole(unsure)[gap].mean() > 0.8
        centre = pytest.approx(np.argwhere(gap).mean(0)[::-1], abs=20)
        assert any(place.centre == centre for place in places[:2])
    mask.pieces[0].strokes[:] = STROMA
    mask.pieces[1].checked = True
    assert segmenter.unsure_places(mask)[1] == []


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
    labels = Segmenter(ArraySlide(picture, 2.5)).segment(piece).labels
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
    piece.strokes[0, 0] = STROMA
    made = Segmenter(slide).segment(piece)
    for labels in made.labels, complete_stroma(slide, piece):
        assert (labels.shape, labels.dtype) == (truth.shape, np.uint8)
        assert labels.max() == labels[0, 0] == STROMA
    assert 0 <= made.confidence <= 1
    assert whole(first_mask(slide)).shape == truth.shape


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


PENS = [(30, 60, 190), (20, 120, 70), (200, 30, 40), (130, 40, 160), (120, 70, 40), (25, 25, 25)]


@pytest.mark.parametrize("opacity", [0.5, 0.95])
@pytest.mark.parametrize("colour", PENS)
def test_pen_marks_of_any_colour_are_never_tissue(colour, opacity):
    sample = sample_of("H&E")
    picture = np.pad(sample.pixels, ((0, 300), (0, 0), (0, 0)), mode="edge")
    pen = cv2.ellipse(np.zeros(picture.shape[:2]), (500, 750), (400, 80), 0, 0, 300, 1, 70)
    pen = cv2.GaussianBlur(pen, (0, 0), 2)[..., None] * opacity
    labels = labels_of(ArraySlide((picture * (1 - pen) + pen * colour).astype(np.uint8), 2.5))
    assert not labels[620:].any()
    assert dice(sample.labels, labels[:-300]) > 0.92


def test_a_small_piece_beside_a_large_one_keeps_its_stroma():
    sample = sample_of("H&E")
    x, y = deepest(sample.labels == EPITHELIUM)
    window = np.s_[max(y - 60, 0) : y + 70, x - 60 : x + 60]
    picture, truth = (
        np.pad(a, [(0, 260)] + [(0, 0)] * (a.ndim - 1), mode="edge")
        for a in (sample.pixels, sample.labels)
    )
    place = np.s_[700 : 700 + len(sample.labels[window]), 400:520]
    picture[place], truth[place] = sample.pixels[window], sample.labels[window]
    labels = labels_of(ArraySlide(picture, 2.5))[place]
    for label in EPITHELIUM, STROMA:
        assert (labels[truth[place] == label] == label).mean() > 0.8
