import json
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from PIL import Image

from napari_patcher.errors import PatcherError, SettingError
from napari_patcher.geometry import Grid
from napari_patcher.progress import Cancelled
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.regions import distance_to
from napari_patcher.stains.alignment import (
    Alignment,
    NotMatching,
    Verdict,
    align_pieces,
    align_slides,
)
from napari_patcher.stains.registration.piece_images import DENSITY, read_pieces


def misses(found, wanted):
    return np.linalg.norm(found - wanted, axis=1)


def piece_of(sample, index):
    """Return where one of a sample's two pieces lies, and which landmarks are on it."""
    numbers = cv2.connectedComponents((sample.labels > 0).view(np.uint8))[1]
    at_landmarks = numbers[tuple(sample.landmarks.astype(int).T[::-1])]
    number = np.bincount(np.array_split(at_landmarks, 2)[index]).argmax()
    return numbers == number, at_landmarks == number


def laid_out(sample, parts, shape):
    """Lay each region of `parts` on new glass, turned about its centre and moved to a place."""
    glass = sample.pixels[0, 0]
    pixels, points = np.full((*shape, 3), glass), np.full_like(sample.landmarks, np.nan)
    for region, degrees, place in parts:
        centre = np.argwhere(region).mean(0)[::-1]
        matrix = cv2.getRotationMatrix2D(tuple(centre), degrees, 1)
        matrix[:, 2] += place - centre
        own = cv2.warpAffine(region.view(np.uint8), matrix, shape[::-1]) > 0
        pixels[own] = cv2.warpAffine(sample.pixels, matrix, shape[::-1])[own]
        on = region[tuple(sample.landmarks.astype(int).T[::-1])]
        points[on] = (sample.landmarks[on] - 0.5) @ matrix[:, :2].T + matrix[:, 2] + 0.5
    return pixels, points


def test_landmarks_are_found_both_ways(aligned, section):
    alignment = aligned[2]
    here, there = section("H&E").landmarks, section("Melan-A", mpp=2).landmarks
    assert [pair.verdict for pair in alignment.pairs] == [Verdict.GOOD] * 2
    assert [pair.scale for pair in alignment.pairs] == pytest.approx([1.5] * 2, rel=0.08)
    assert np.median(misses(alignment.to_moving(here), there)) < 3
    assert misses(alignment.to_fixed(alignment.to_moving(here)), here).max() < 0.05


def test_a_mirrored_turned_section_at_an_unknown_scale(section):
    fixed, moving = section("H&E"), section("Sox-10", mpp=5)
    mirrored = ArraySlide(moving.pixels.transpose(1, 0, 2).copy())
    alignment = align_slides(ArraySlide(fixed.pixels), mirrored)
    assert [pair.mirrored for pair in alignment.pairs] == [True, True]
    assert np.median(misses(alignment.to_moving(fixed.landmarks), moving.landmarks[:, ::-1])) < 1.5


def test_swapped_and_turned_pieces_are_paired_rightly(section):
    fixed, moving = section("H&E"), section("Sox-10")
    parts = [(piece_of(moving, 0)[0], 170, (500, 800)), (piece_of(moving, 1)[0], -25, (450, 280))]
    pixels, there = laid_out(moving, parts, (1100, 1000))
    alignment = align_slides(ArraySlide(fixed.pixels, 3), ArraySlide(pixels, 3))
    assert alignment.verdict is Verdict.GOOD
    assert np.nanpercentile(misses(alignment.to_moving(fixed.landmarks), there), 90) < 4


def test_twin_pieces_are_flagged(section):
    fixed, moving = section("H&E"), section("Sox-10")
    one = laid_out(fixed, [(piece_of(fixed, 0)[0], 0, (450, 250))], (500, 900))[0]
    region = piece_of(moving, 0)[0]
    twins = laid_out(moving, [(region, 0, (450, 250)), (region, 0, (450, 750))], (1000, 900))[0]
    alignment = align_slides(ArraySlide(one, 3), ArraySlide(twins, 3))
    assert [pair.unsure for pair in alignment.pairs] == [True]
    assert alignment.verdict is Verdict.POOR


@pytest.mark.parametrize("backwards", [False, True])
def test_one_piece_broken_in_two_and_the_other_missing(section, backwards):
    fixed, moving = section("H&E"), section("Melan-A")
    region, on_it = piece_of(moving, 0)
    left = np.arange(region.shape[1]) < np.argwhere(region)[:, 1].mean()
    parts = [(region & left, 40, (250, 250)), (region & ~left, -100, (700, 350))]
    pixels, there = laid_out(moving, parts, (650, 1000))
    whole, broken = ArraySlide(fixed.pixels, 3), ArraySlide(pixels, 3)
    alignment = align_slides(broken, whole) if backwards else align_slides(whole, broken)
    found = (alignment.to_fixed if backwards else alignment.to_moving)(fixed.landmarks)
    assert [pair.unsure for pair in alignment.pairs] == [False, False]
    assert np.percentile(misses(found, there)[on_it], 75) < 4
    assert len(alignment.moving_alone if backwards else alignment.fixed_alone) == 1
    if not backwards:
        assert alignment.lost(fixed.landmarks)[piece_of(moving, 1)[1]].all()
        assert not alignment.lost(fixed.landmarks)[on_it].any()


def test_unrelated_sections_are_not_matching(section):
    fixed, moving = ArraySlide(section("H&E").pixels, 3), ArraySlide(section("Sox-10", 5).pixels, 3)
    alignment = align_slides(fixed, moving)
    assert alignment.verdict is Verdict.NOT_MATCHING
    assert alignment.pair_at(400, 200) is None
    assert (alignment.warp(moving, Grid(0, 0, 80, 50, 10)) == moving.glass).all()
    with pytest.raises(NotMatching):
        alignment.to_moving([(1, 1)])


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (300, 300)])
def test_bare_glass_matches_nothing(aligned, shape):
    glass = ArraySlide(np.full((*shape, 3), 240, np.uint8))
    assert not align_slides(glass, aligned[0], [((0, 0), (5, 5))]).pairs


@pytest.mark.parametrize("count", [1, 4])
def test_imprecise_hints_choose_between_twins_without_spoiling_the_fit(section, count):
    fixed, moving = section("H&E"), section("Sox-10")
    region, on_it = piece_of(moving, 0)
    one, here = laid_out(fixed, [(piece_of(fixed, 0)[0], 0, (450, 250))], (500, 900))
    parts = [(region, 0, (450, 250)), (region, 180, (450, 750))]
    twins, there = laid_out(moving, parts, (1000, 900))
    usable = np.flatnonzero(on_it & ~np.isnan(here[:, 0]))
    clicked = usable[np.linspace(2, len(usable) - 3, count).astype(int)]
    slips = np.random.default_rng(0).normal(0, 3, (count, 2))
    hints = list(zip(here[clicked], there[clicked] + slips, strict=True))
    alignment = align_slides(ArraySlide(one, 3), ArraySlide(twins, 3), hints)
    assert alignment.verdict is Verdict.GOOD
    assert np.median(misses(alignment.to_moving(here[usable]), there[usable])) < 2
    assert Alignment.from_bytes(alignment.to_bytes()).hints == alignment.hints


def test_hints_mend_a_section_that_is_bent_too_far_to_be_found(section):
    fixed, moving = section("H&E"), section("Sox-10")
    one, here = laid_out(fixed, [(piece_of(fixed, 0)[0], 0, (450, 300))], (800, 900))
    straight, there = laid_out(moving, [(piece_of(moving, 0)[0], 0, (450, 300))], (800, 900))
    usable = ~np.isnan(here + there)[:, 0]
    here, there = here[usable], there[usable]

    def sag(x):
        return 70 * np.sin((x - 450) / 70)

    y, x = np.indices((800, 900), np.float32)
    bent = cv2.remap(straight, x, y - sag(x), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    there[:, 1] += sag(there[:, 0])
    clicked = np.argsort(here[:, 0])[np.linspace(0, len(here) - 1, 8).astype(int)]
    hints = list(zip(here[clicked], there[clicked] + 2, strict=True))
    slides = ArraySlide(one, 3), ArraySlide(bent, 3)
    assert align_slides(*slides).verdict is Verdict.NOT_MATCHING
    assert np.median(misses(align_slides(*slides, hints).to_moving(here), there)) < 8


@pytest.mark.parametrize("point", [(-5, 3), (float("nan"), 3), (3, 1e6)])
def test_a_hint_off_the_slide_is_refused(aligned, point):
    with pytest.raises(SettingError, match="lies outside"):
        align_slides(*aligned[:2], [((5, 5), point)])


@pytest.mark.parametrize("grid", [Grid(0, 0, 1250, 750, 2 / 3), Grid(-300, -90, 171, 97, 9)])
def test_warping_shows_the_pixels_that_points_lead_to(aligned, section, grid):
    _, moving, alignment = aligned
    x, y = np.meshgrid(np.arange(moving.width), np.arange(moving.height))
    ramps = ArraySlide(np.dstack([x // 5, y // 5, x * 0 + 200]).astype(np.uint8))
    indices = grid.from_slide(section("H&E").landmarks).round().astype(int)
    shown = alignment.warp(ramps, grid)[indices[:, 1], indices[:, 0], :2] * 5.0 + 2.5
    assert np.median(misses(shown, alignment.to_moving(grid.to_slide(indices)))) < 3


def test_an_alignment_survives_saving(aligned, section):
    alignment, points = aligned[2], section("H&E").landmarks
    again = Alignment.from_bytes(alignment.to_bytes())
    np.testing.assert_allclose(again.to_moving(points), alignment.to_moving(points), atol=0.05)
    for saved, pair in zip(again.pairs, alignment.pairs, strict=True):
        assert astuple(saved.fit) == pytest.approx(astuple(pair.fit), abs=0.01)
    assert again.to_bytes() == alignment.to_bytes()
    assert len(again.to_bytes()) < 150_000 * len(again.pairs)


def test_damaged_and_newer_alignments_are_named(aligned):
    content = aligned[2].to_bytes()
    short = json.loads(content)
    short["pairs"][0]["offsets"] = "AAAAAA=="
    for damaged in (b"", b"[]", content[:-99], json.dumps(short).encode()):
        with pytest.raises(PatcherError, match="damaged"):
            Alignment.from_bytes(damaged)
    with pytest.raises(PatcherError, match="newer"):
        Alignment.from_bytes(b'{"format": "napari-patcher alignment", "version": 2}')


def test_aligning_can_be_cancelled(aligned):
    def progress(fraction, doing):
        if fraction > 0.2:
            raise Cancelled

    with pytest.raises(Cancelled):
        align_slides(*aligned[:2], progress=progress)


def test_two_real_sections_of_one_slide_line_up(real_data):
    with open_slide(real_data / "slides" / "skin_three_sections.tif") as slide:
        first, _, last = read_pieces(slide)
        alignment = align_pieces(slide, first.centre, slide, last.centre)
    assert alignment.verdict is Verdict.GOOD
    assert np.linalg.norm(alignment.to_moving(first.centre) - last.centre) < 0.1 * last.radius


def test_real_landmarks_are_found_better_than_by_any_affine_map(real_data):
    names = [real_data / "landmarks" / name for name in ("lung3_he", "lung3_cd31")]
    here, there = (np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1) for name in names)
    alignment = align_slides(*(open_slide(name.with_suffix(".jpg")) for name in names))
    plane = np.c_[here, np.ones(len(here))]
    affine = np.median(misses(plane @ np.linalg.lstsq(plane, there)[0], there))
    assert np.median(misses(alignment.to_moving(here), there)) < 0.8 * affine


def test_a_crop_full_of_tissue_is_aligned_by_its_content_and_not_its_frame():
    random = np.random.default_rng(0)
    noise = sum(s * cv2.GaussianBlur(random.normal(size=(420, 480)), (0, 0), s) for s in (2, 6, 25))
    density = np.clip(0.5 + 0.2 * noise / noise.std(), 0.1, 1)[..., None]
    dark, pale = (240 * np.exp(-density * dye) for dye in ((0.6, 1.4, 0.5), (0.5, 0.45, 0.25)))
    matrix = cv2.getRotationMatrix2D((200, 180), 50, 1) + np.array([[0, 0, 90], [0, 0, 100]])
    turned = cv2.warpAffine(pale[60:, 80:], matrix, (580, 560), borderValue=(255, 255, 255))
    slides = (ArraySlide(pixels.astype(np.uint8)) for pixels in (dark[:380, :440], turned))
    here = random.uniform(120, 340, (20, 2))
    there = (here - (80.5, 60.5)) @ matrix[:, :2].T + matrix[:, 2] + 0.5
    assert misses(align_slides(*slides).to_moving(here), there).max() < 3


def test_ink_beside_the_tissue_is_not_seen(section):
    sample = section("H&E")
    pixels, distance = sample.pixels.copy(), distance_to(sample.labels > 0)
    ink = (distance > 6) & (distance < 14) & (np.arange(pixels.shape[1]) % 80 < 20)
    pixels[ink] = (10, 60, 130)
    image = read_pieces(ArraySlide(pixels, 3))[0]
    assert image.sample(np.argwhere(ink)[None, :, ::-1] + 0.5, 1)[..., DENSITY].mean() < 0.02


@pytest.mark.parametrize("name", ["case_2_match_1_sox10.jpg", "case_3_match_1_melan.jpg"])
def test_distant_real_sections_are_paired_when_turned_and_mirrored(real_data, name):
    with Image.open(real_data / "stains" / name) as image:
        pixels = np.array(image.rotate(37, expand=True, fillcolor="white"))[::-1].copy()
    with open_slide(real_data / "stains" / f"{name[:15]}h&e.jpg") as fixed:
        pairs = align_slides(fixed, ArraySlide(pixels)).pairs
    assert [(pair.verdict, pair.mirrored) for pair in pairs] == [(Verdict.POOR, True)]
