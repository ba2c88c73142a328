import cv2
import numpy as np
import pytest

from napari_patcher.sample.drawing import STAINS, draw_sample
from napari_patcher.slides.background import USUAL_GLASS, glass_colour
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.tissue import find_pieces, tissue_in

GLASS, PINK, PALE_BLUE = (238, 236, 238), (222, 160, 195), (224, 224, 234)


def glass(colour=GLASS):
    return np.full((500, 800, 3), colour, np.uint8)


def grainy(picture):
    noise = np.random.default_rng(0).normal(0, 1.5, picture.shape)
    return np.clip(picture + noise, 0, 255).astype(np.uint8)


def pieces_in(picture, mpp=4):
    return find_pieces(ArraySlide(grainy(picture), mpp))


def count(numbers):
    return np.count_nonzero(np.unique(numbers))


def dirty(picture):
    """Add everything that isn't tissue, above and to the right of the middle."""
    inks = [(20, 20, 25), (40, 130, 70), (60, 80, 190), (150, 170, 230), (220, 190, 40)]
    for index, ink in enumerate(inks):
        cv2.circle(picture, (80 + 110 * index, 90), 35, ink, -1)
    shadow = cv2.circle(np.zeros(picture.shape, np.float32), (640, 300), 50, (0.2,) * 3, -1)
    picture[:] = picture * (1 - cv2.GaussianBlur(shadow, (0, 0), 12))
    cv2.line(picture, (0, 20), (800, 26), (120, 120, 120), 6)  # a coverslip's edge
    cv2.line(picture, (500, 450), (700, 400), PINK, 1)  # a fibre
    for x in range(450, 700, 40):
        cv2.circle(picture, (x, 180), 3, (110, 95, 80), -1)
    picture[:, 760:] = 0
    return picture


@pytest.mark.parametrize("mpp", [4, None])
def test_a_dirty_slide_has_only_its_tissue(mpp):
    picture = dirty(glass())
    assert count(pieces_in(picture, mpp)) == 0
    cv2.circle(picture, (200, 330), 100, PINK, -1)
    numbers = pieces_in(picture, mpp)
    assert count(numbers) == 1
    assert (numbers > 0).sum() == pytest.approx(np.pi * 100**2, rel=0.05)


@pytest.mark.parametrize("mpp", [4, None])
def test_pale_small_and_many_pieces_are_all_found(mpp):
    picture = cv2.circle(glass(), (130, 250), 110, PINK, -1)
    centres = [(x, y) for x in range(330, 800, 80) for y in range(60, 500, 90)]
    for index, centre in enumerate(centres):
        cv2.circle(picture, centre, 15, PALE_BLUE if index % 2 else PINK, -1)
    numbers = pieces_in(picture, mpp)
    assert len({numbers[y, x] for x, y in centres} - {0}) == len(centres)
    assert count(numbers) == len(centres) + 1


@pytest.mark.parametrize(("gap_um", "pieces"), [(40, 1), (200, 2)])
def test_fragments_close_together_are_one_piece(gap_um, pieces):
    picture = glass()
    picture[100:400, 100:700] = PINK
    picture[:, 400 : 400 + gap_um // 4] = GLASS
    assert count(pieces_in(picture)) == pieces


@pytest.mark.parametrize("colour", [PINK, PALE_BLUE])
def test_a_picture_that_is_nearly_all_tissue(colour):
    picture = glass(colour)
    picture[:70] = GLASS
    numbers = pieces_in(picture)
    assert numbers[75:].all()
    assert not numbers[:65].any()


def test_a_picture_without_glass():
    assert tuple(glass_colour(glass(PINK))) == USUAL_GLASS
    assert pieces_in(glass(PINK)).all()


@pytest.mark.parametrize("colour", [GLASS, (255, 255, 255), (228, 216, 196), (190, 192, 200)])
def test_the_glass_has_any_lamps_colour(colour):
    picture = glass(colour)
    picture[100:400, 100:500] = (150, 90, 160)
    assert glass_colour(grainy(picture)) == pytest.approx(colour, abs=1)
    assert count(pieces_in(picture)) == 1


def test_white_padding_is_not_the_glass():
    picture = glass((240, 234, 238))
    picture[:, :500] = 255
    assert tuple(glass_colour(picture)) == (240, 234, 238)


@pytest.mark.parametrize("stain", STAINS)
def test_the_tissue_of_each_stain(stain):
    sample = draw_sample(stain, mpp=3)
    found, wanted = tissue_in(sample.pixels, glass_colour(sample.pixels)), sample.labels > 0
    assert found[wanted].mean() > 0.9
    assert found[~wanted].mean() < 0.01


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("slides/skin_three_sections.tif", 3),
        ("slides/oesophagus_fragments.tif", 6),
        ("stains/case_3_match_1_h&e.jpg", 1),
        ("stains/single_brown_thin.jpg", 1),
    ],
)
def test_real_slides(real_data, name, pieces):
    with open_slide(real_data / name) as slide:
        assert count(find_pieces(slide)) == pieces


def test_bare_glass_between_pieces_changes_nothing_about_them():
    picture = dirty(glass())
    cv2.circle(picture, (200, 330), 100, PINK, -1)
    apart = np.concatenate([picture[:, :760], glass(), picture[:, :760]], axis=1)
    numbers = find_pieces(ArraySlide(apart, 4))
    alone = find_pieces(ArraySlide(picture[:, :760], 4)) > 0
    assert count(numbers) == 2
    assert np.array_equal(numbers[:, -760:] > 0, alone)
