import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.ndimage import map_coordinates

from napari_patcher.errors import SettingError
from napari_patcher.export.corners import patch_from_corners
from napari_patcher.export.cutting import cut_mask, cut_patch, snapped
from napari_patcher.export.encoding import encode_png
from napari_patcher.geometry import Grid, Patch
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide

NOISE = np.random.default_rng(0).integers(30, 255, (1800, 2400, 3), np.uint8)
TEXTURE = cv2.normalize(cv2.GaussianBlur(NOISE, None, 1.5), None, 20, 255, cv2.NORM_MINMAX)


def spline(pixels, corners, size):
    down, across = (np.mgrid[:size, :size, :1][:2] + 0.5) / size
    points = corners[0] + across * (corners[1] - corners[0]) + down * (corners[3] - corners[0])
    indices = np.moveaxis(points - 0.5, 2, 0)[::-1]
    return np.dstack([map_coordinates(pixels[..., c].astype(float), indices) for c in range(3)])


@pytest.mark.parametrize(("angle", "turns"), [(0, 0), (90, 1), (180, 2), (-90, 3)])
def test_upright_patches_are_exact_copies(angle, turns):
    found = cut_patch(ArraySlide(NOISE), Patch(52.5, 32.5, 5, angle))
    assert np.array_equal(found, np.rot90(NOISE[30:35, 50:55], turns))


@given(st.floats(90, 110), st.floats(-360, 360), st.integers(8, 99), st.sampled_from([1, 2]))
def test_a_tilted_patch_agrees_with_scipy(x, angle, side, zoom):
    patch, pixels = Patch(x, 100.3, side, angle), TEXTURE[:200, :200]
    found = cut_patch(ArraySlide(pixels), patch, side * zoom)
    assert np.abs(found - spline(pixels, patch.corners, side * zoom)).mean() < 1


def test_a_large_patch_has_no_seams():
    patch = Patch(900, 900, 1100, 30)
    difference = cut_patch(ArraySlide(TEXTURE), patch) - spline(TEXTURE, patch.corners, 1100)
    assert max(np.abs(difference).mean((axis, 2)).max() for axis in (0, 1)) < 1


def test_real_tissue_agrees_with_scipy(real_data):
    with open_slide(real_data / "formats" / "CMU-1-Small-Region.svs") as slide:
        patch = Patch(1200.3, 1100.7, 256, 33)
        wanted = spline(slide.read(0, 1000, 900, 400, 400), patch.corners - (1000, 900), 256)
        assert wanted.std() > 30
        assert np.abs(cut_patch(slide, patch) - wanted).mean() < 1.5


@pytest.mark.parametrize("size", [30, 170, 400])
def test_shrinking_does_not_alias(size):
    stripes = np.full((900, 2400, 3), 50, np.uint8)
    stripes[:, ::2] = 250
    found = cut_patch(ArraySlide(stripes), Patch(450, 450, 600), size)
    assert found.shape == (size, size, 3)
    assert np.abs(found[3:-3, 3:-3] - 150.0).max() < 5


def test_a_thumbnail_from_a_coarse_level_shows_the_same_place():
    smooth = cv2.resize(NOISE[:30, :40], (2400, 1800), interpolation=cv2.INTER_LINEAR)
    slide, patch = ArraySlide(smooth), Patch(901.5, 803, 800, 70)
    wanted = Image.fromarray(cut_patch(slide, patch)).resize((64, 64), Image.Resampling.LANCZOS)
    assert np.abs(cut_patch(slide, patch, 64).astype(int) - wanted).mean() < 0.7


def test_beyond_the_edge_is_glass():
    slide = ArraySlide(np.full((50, 50, 3), (240, 236, 238), np.uint8))
    assert (cut_patch(slide, Patch(0, 50, 64, 20)) == (240, 236, 238)).all()


@pytest.mark.parametrize("size", [None, 17, 300])
def test_a_patchs_mask_gains_no_label_and_lies_like_its_image(size):
    labels = np.zeros((50, 50), np.uint8)
    labels[:, 25:] = 2
    piece = Piece(1, Grid(40, 80, 50, 50, 4), labels >= 0, labels, labels * 0)
    mask = Mask(400, 400, 4, [piece])
    assert set(np.unique(cut_mask(mask, Patch(140, 180, 100, 37), size))) == {0, 2}
    found = cut_mask(mask, Patch(130, 180, 100, 90))
    assert (found[:40] == 2).all()
    assert (found[40:] == 0).all()


@given(st.floats(-1e3, 2e5), st.floats(0, 2e5), st.integers(4, 8192), st.floats(-720, 720))
def test_written_corners_give_the_very_patch_back(x, y, side, angle):
    patch = snapped(Patch(x, y, side, angle))
    assert snapped(patch_from_corners(patch.corners.round(6))) == patch
    assert abs(patch_from_corners(patch.corners.round()).side_px - side) <= 1


def test_a_patch_past_the_limit_is_refused():
    with pytest.raises(SettingError, match="8,192"):
        cut_patch(ArraySlide(NOISE), Patch(0, 0, 10**6))


@given(st.sampled_from([(1, 1), (5, 9), (1, 1, 3), (9, 5, 3)]).flatmap(lambda s: arrays("u1", s)))
def test_png_is_lossless(pixels):
    Image.open(io.BytesIO(encode_png(pixels))).verify()
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)
