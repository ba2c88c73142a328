"""Sections of distant levels, whose texture has nothing in common."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from napari_patcher.geometry import Box, Grid, Patch
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.facts import BAND_CUT, SURFACE_NOT_UP
from napari_patcher.patchers.place import place_patches
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.slides.case_names import parse_name
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.regions import grown
from napari_patcher.stains.alignment import Alignment, Relation, Verdict, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.confidence import POOR_PAIR, Confidence
from napari_patcher.stains.names import relation_of
from napari_patcher.stains.stations import Stations
from napari_patcher.stains.transforms.gaussian_fields import Kernel, as_complex, as_points
from napari_patcher.stains.transforms.grids import pixel_centres

SHORT_PIECE = np.s_[270:, 230:]
"""The rows and columns of the second piece, at 3 µm/px."""


@cache
def level(stain, seed=0, distant=False):
    """Return a slide of one piece, its true mask, and landmarks in the middle of its band."""
    sample = draw_sample(stain, seed=seed, mpp=3, distant=distant)
    slide = ArraySlide(sample.pixels[SHORT_PIECE].copy(), 3)
    middles = sample.landmarks.reshape(2, -1, 4, 2)[1, :, 2:].mean(1) - (230, 270)
    return slide, mask_from_labels(sample.labels[SHORT_PIECE], slide.box, 3), middles


def aligned(ours, theirs, hints=(), relation=Relation.SAME_CASE):
    return align_slides(ours[0], theirs[0], hints, masks=(ours[1], theirs[1]), relation=relation)


def carried(ours, theirs, alignment, **options):
    patches = place_patches(ours[1], mpp=3).patches
    slides = ours[0], theirs[0]
    return patches, carry_patches(
        patches, alignment, *slides, theirs[1], fixed_mask=ours[1], **options
    )


def shown(patch):
    return np.array([patch.x, patch.y, patch.side_px, patch.angle_deg])


@pytest.fixture(scope="module")
def distant():
    ours, theirs = level("H&E"), level("Sox-10", distant=True)
    return ours, theirs, aligned(ours, theirs)


def test_the_band_lands_in_the_other_band_without_slipping_along_it(distant):
    ours, theirs, alignment = distant
    assert [(pair.verdict, pair.by_band) for pair in alignment.pairs] == [(Verdict.LIKELY, True)]
    found = alignment.to_moving(ours[2])
    assert (theirs[1].to_array(1)[tuple(found.astype(int).T[::-1])] == EPITHELIUM).all()
    assert np.median(np.linalg.norm(found - theirs[2], axis=1)) < 8
    assert np.abs(alignment.to_fixed(found) - ours[2]).max() < 0.1


def test_matches_lie_on_their_own_band_surface_up(distant):
    ours, theirs, alignment = distant
    patches, matches = carried(*distant)
    likely = [match for match in matches if match.confidence is Confidence.LIKELY]
    assert len(likely) >= 0.9 * len(patches) > 8
    assert all(m.facts.epithelium > 0.2 and SURFACE_NOT_UP not in m.facts.flags for m in likely)
    assert carry_mask(ours[1], alignment, theirs[0], own=theirs[1]).same_as(theirs[1])
    flipped = carry_patches(
        [patches[4].turned(180)], alignment, ours[0], theirs[0], theirs[1], fixed_mask=ours[1]
    )
    assert flipped[0].patch.up @ matches[4].patch.up < -0.99


def test_a_match_grows_to_show_a_thicker_band_unless_all_are_one_size(distant):
    ours, (slide, mask, _), alignment = distant
    labels = mask.to_array(1)
    labels[grown(labels == EPITHELIUM, 14) & (labels == STROMA)] = EPITHELIUM
    thicker = slide, mask_from_labels(labels, slide.box, 3)
    patches, own = carried(ours, thicker, alignment)
    _, same = carried(ours, thicker, alignment, same_size=True)
    assert [match.patch.side_px for match in same] == [patch.side_px for patch in patches]
    cut = [sum(BAND_CUT in match.facts.flags for match in matches) for matches in (own, same)]
    assert cut[0] <= 3 < len(patches) / 2 < cut[1]  # a tight bend leaves any square by its top
    band = Stations.of_mask(thicker[1], 3)
    nearest = band.tree.query([(match.patch.x, match.patch.y) for match in own])[1]
    assert ([match.patch.side_px for match in own] >= 0.95 * band.thickness[nearest]).all()


def test_neighbours_follow_a_match_that_was_set_by_hand(distant):
    patches, before = carried(*distant)
    middle = len(patches) // 2
    old, next_one = before[middle].patch, before[middle + 1].patch
    x, y = (old.x + next_one.x) / 2, (old.y + next_one.y) / 2
    wanted = replace(old, x=x, y=y).resized(1.4).turned(20)
    _, after = carried(*distant, by_hand={patches[middle]: wanted})
    assert (after[middle].patch, after[middle].confidence) == (wanted, Confidence.BY_HAND)
    way = np.array([x - old.x, y - old.y])
    for index in middle - 1, middle + 1:
        change = shown(after[index].patch) - shown(before[index].patch)
        assert 0.3 < change[:2] @ way / (way @ way) < 1.1
        assert 1.05 < after[index].patch.side_px / before[index].patch.side_px < 1.6
    assert after[0] == before[0]


def test_the_band_proves_nothing_between_different_cases():
    ours, theirs = level("H&E"), level("Sox-10", 5)
    for relation in Relation.OTHER_CASE, Relation.UNKNOWN:
        assert not aligned(ours, theirs, relation=relation).pairs
    presumed = aligned(ours, theirs, relation=Relation.PRESUMED)
    assert presumed.verdict is Verdict.POOR
    assert all(POOR_PAIR in match.flags for match in carried(ours, theirs, presumed)[1])


@pytest.mark.parametrize("has_band", [True, False])
@pytest.mark.parametrize("there", [(2, 8), (13, 4)])
def test_two_clicks_on_each_slide_give_matches_along_any_stretch(has_band, there):
    ours, (slide, mask, middles) = level("H&E"), level("Sox-10", 5)
    labels = mask.to_array(1)
    theirs = slide, mask if has_band else mask_from_labels((labels > 0) * np.uint8(2), slide.box, 3)
    hints = [(ours[2][3], middles[there[0]]), (ours[2][10], middles[there[1]])]
    alignment = Alignment.from_bytes(aligned(ours, theirs, hints, Relation.OTHER_CASE).to_bytes())
    patches, matches = carried(ours, theirs, alignment)

    def place(patch, landmarks):
        return np.linalg.norm(landmarks - (patch.x, patch.y), axis=1).argmin()

    between = [(place(p, ours[2]), m) for p, m in zip(patches, matches, strict=True)]
    between = [(at, match) for at, match in between if 3 < at < 10]
    assert len(between) >= 4
    for at, match in between:
        assert not match.flags
        assert abs(place(match.patch, middles) - np.interp(at, (3, 10), there)) <= 2


@pytest.mark.parametrize("backwards", [False, True])
def test_two_clicks_also_match_a_stretch_that_is_broken_on_one_slide(backwards):
    whole, (slide, mask, middles) = level("H&E"), level("Sox-10", distant=True)
    cut, gap = round(middles[7, 0]), 90
    pixels = np.insert(slide.pixels, [cut] * gap, slide.pixels[0, 0], axis=1)
    labels = np.insert(mask.to_array(1), [cut] * gap, 0, axis=1)
    slide, middles = ArraySlide(pixels, 3), middles + (middles[:, :1] > cut) * (gap, 0)
    broken = slide, mask_from_labels(labels, slide.box, 3), middles
    assert len(broken[1].pieces) == 2
    ours, theirs = (broken, whole) if backwards else (whole, broken)
    hints = [(ours[2][end], theirs[2][end]) for end in (0, -1)]
    alignment = aligned(ours, theirs, hints, Relation.OTHER_CASE)
    errors = np.linalg.norm(alignment.to_moving(ours[2]) - theirs[2], axis=1)
    assert np.median(errors) < 20
    patches, matches = carried(ours, theirs, alignment)
    assert sum(not match.flags for match in matches) > 0.8 * len(patches)


@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 14), st.floats(0, 1), st.floats(0, 1)), max_size=3))
def test_any_clicks_give_squares_on_the_slide_or_none(clicks):
    ours, theirs = level("H&E"), level("Sox-10", 5)
    box = theirs[0].box
    hints = [(ours[2][at], (x * box.width, y * box.height)) for at, x, y in clicks]
    alignment = Alignment.from_bytes(aligned(ours, theirs, hints).to_bytes())
    for match in carried(ours, theirs, alignment)[1]:
        assert match.patch.box.meets(box) if match.patch else match.flags


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("case_3_match_1_h&e", "case_3_match_1_melan", Relation.SAME_CASE),
        ("014_he_2", "014_sox10", Relation.SAME_CASE),
        ("S24-1001_A1_HE", "S24-1002_A1_MelanA", Relation.OTHER_CASE),
        ("case_1_he", "case_2_melan", Relation.OTHER_CASE),
        ("fixed", "moving", Relation.UNKNOWN),
        ("image", "image", Relation.UNKNOWN),
    ],
)
def test_names_say_whether_slides_are_one_case(first, second, relation):
    assert relation_of(parse_name(first), parse_name(second)) is relation


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.floats(0.3, 40), st.integers(1, 9))
def test_a_field_on_a_grid_is_the_kernel_at_its_pixels(seed, step, count):
    random = np.random.default_rng(seed)
    grid, kernel = Grid(-7, 12, 6, 4, step), Kernel([(2 * step, 0.5), (5 * step, 2)])
    centres, coefficients = as_complex(random.normal(0, 3 * step, (2, count, 2)))
    direct = kernel.between(as_complex(pixel_centres(grid)).ravel(), centres) @ coefficients
    found = kernel.field(grid, centres, coefficients)
    np.testing.assert_allclose(found.reshape(-1, 2), as_points(direct), atol=1e-9)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 13), st.floats(0, 359), st.floats(20, 70))
def test_rigid_views_keep_shapes_and_stay_on_the_place(distant, at, angle, side):
    alignment, (x, y) = distant[2], distant[0][2][at]
    corners = Patch(x, y, 40, angle).corners
    close = alignment.for_viewing(Box(x, y, x, y).grown(side / 2))
    for rigid, slack in (alignment.rigid_at(x, y), 1e-6), (close, 6):
        assert np.hypot(*(rigid.to_moving((x, y)) - alignment.to_moving((x, y)))) < slack
        mapped = rigid.to_moving(corners)
        sides = np.linalg.norm(mapped - np.roll(mapped, 1, 0), axis=1)
        assert sides == pytest.approx([40 * alignment.pairs[0].scale] * 4)
        assert rigid.to_fixed(mapped) == pytest.approx(corners, abs=0.01)
    assert alignment.for_viewing(distant[0][0].box) is alignment


def test_a_patch_is_on_a_marked_stretch_only_beside_it(distant):
    pair = replace(distant[2].pairs[0], stretches=(np.array([[0, 0], [100, 0], [100, 100]]),))
    places = {(50, 5): True, (104, 60): True, (50, 30): False, (-20, 0): False}
    assert {place: pair.is_marked(Patch(*place, 20)) for place in places} == places


@pytest.mark.parametrize("name", ["088_melan", "088_sox10"])
def test_real_distant_sections_match_band_on_band(real_data, name):
    paths = [real_data / "conjunctiva" / f"{stem}.png" for stem in ("088_he", name)]
    ours, theirs = (np.asarray(Image.open(p.with_stem(f"{p.stem}_truth"))) for p in paths)
    inner = np.argwhere(~grown(ours != 1, 8))[::20, ::-1] + 0.5
    found = align_slides(*map(open_slide, paths)).to_moving(inner).astype(int)
    labels = theirs[tuple(found.clip(0, np.subtract(theirs.shape[::-1], 1)).T[::-1])]
    assert (labels[labels != 255] == 1).mean() >= 0.85


def test_other_real_pieces_of_the_same_case_are_not_passed_off(real_data):
    slides = (open_slide(real_data / "conjunctiva" / f"009_{s}.png") for s in ("he", "melan"))
    assert align_slides(*slides).verdict in (Verdict.POOR, Verdict.NOT_MATCHING)


def test_two_pieces_that_touch_on_one_slide_both_find_their_partners():
    ours, theirs = (draw_sample(s, mpp=3, distant=s != "H&E") for s in ("H&E", "Sox-10"))
    pixels, labels, there = theirs.pixels.copy(), theirs.labels.copy(), theirs.landmarks.copy()
    lift = 70
    for image, blank in (pixels, pixels[0, 0].copy()), (labels, 0):
        short, own = image[SHORT_PIECE].copy(), theirs.labels[SHORT_PIECE] > 0
        image[SHORT_PIECE][own] = blank
        image[270 - lift : -lift, 230:][own] = short[own]
    there[60:, 1] -= lift
    slides = ArraySlide(ours.pixels, 3), ArraySlide(pixels, 3)
    masks = [mask_from_labels(one, slides[0].box, 3) for one in (ours.labels, labels)]
    assert [len(mask.pieces) for mask in masks] == [2, 1]
    alignment = align_slides(*slides, masks=masks, relation=Relation.SAME_CASE)
    errors = np.linalg.norm(alignment.to_moving(ours.landmarks) - there, axis=1)[2::4]
    assert len(alignment.pairs) == 2
    assert max(np.median(errors[:15]), np.median(errors[15:])) < 10
