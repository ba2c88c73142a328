import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_patcher.geometry import Grid
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.pyramid import display_levels, warm_up
from napari_patcher.slides.readers import tiff

GLASS, PINK = (240, 236, 238), (200, 110, 160)


def on_glass(width, height):
    return cv2.copyMakeBorder(np.array([[GLASS]], np.uint8), 0, height - 1, 0, width - 1, 1)


def centre_of_mark(pixels):
    weights = np.maximum(GLASS[1] - pixels[..., 1].astype(float), 0)
    moments = cv2.moments(weights)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def shrunk(pixels, step, how):
    height, width = pixels.shape[:2]
    size = math.ceil(width / step), math.ceil(height / step)
    if how == "floor":
        size = width // step, height // step
        pixels = pixels[: size[1] * step, : size[0] * step]
    elif how == "padded with black":
        pixels = cv2.copyMakeBorder(pixels, 0, -height % step, 0, -width % step, 0)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("how", ["stretched", "floor", "padded with black", "no pyramid"])
def test_a_mark_in_the_far_corner_stays_put_at_every_level(tmp_path, how):
    pixels = on_glass(4099, 3001)
    pixels[2930:2970, 4030:4070] = PINK
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for step in (1,) if how == "no pyramid" else (1, 2, 4, 8, 16):
            file.write(shrunk(pixels, step, how), tile=(256, 256), subfiletype=int(step > 1))
    with open_slide(tmp_path / "a.tif") as slide:
        steps = [level.step for level in slide.levels]
        assert steps == ([1, 4] if how == "no pyramid" else [1, 2, 4, 8, 16])
        for step, level in zip(steps, display_levels(slide), strict=True):
            shown = np.asarray(level)
            scale = np.divide((4099, 3001), level.shape[1::-1])
            assert np.abs(centre_of_mark(shown) * scale - (4050, 2950)).max() <= step
            assert (shown[-1] == GLASS).all()
            assert (shown[:, -1] == GLASS).all()


def test_wide_gaps_between_levels_are_filled(tmp_path):
    pixels = on_glass(2048, 1024)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(pixels, tile=(256, 256), subifds=1)
        file.write(pixels[::32, ::32], tile=(256, 256), subfiletype=1)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        found = [(level.step, level.computed) for level in slide.levels]
    assert found == [(1, False), (4, True), (16, True), (32, False)]


NOISE = np.random.default_rng(0).integers(20, 255, (70, 90, 3), np.uint8)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:],
        np.s_[5],
        np.s_[3, -1],
        np.s_[..., 0],
        np.s_[9:60:7, ::-1],
        np.s_[5:5],
        np.s_[60:99, 2, :2],
    ],
)
def test_a_display_level_is_indexed_like_an_array(key):
    (level,) = display_levels(ArraySlide(NOISE))
    assert np.array_equal(level[key], NOISE[key])


@pytest.fixture(scope="module")
def marked():
    pixels = on_glass(2500, 900)
    pixels[400:500, 2000:2100] = PINK
    return ArraySlide(cv2.GaussianBlur(pixels, None, 8))


@given(st.floats(0.5, 20), st.floats(1500, 1900), st.floats(-100, 300))
def test_any_grid_shows_a_mark_where_it_is(marked, step, x, y):
    grid = Grid(x, y, int(800 / step), int(800 / step), step)
    found = grid.to_slide(centre_of_mark(marked.read_grid(grid)) - 0.5)
    assert np.abs(found - (2050, 450)).max() < 0.1 * step + 0.1


def test_a_coarse_grid_averages_the_pixels():
    found = ArraySlide(NOISE).read_grid(Grid(10, 20, 8, 5, 10))
    wanted = NOISE[20:, 10:].reshape(5, 10, 8, 10, 3).mean((1, 3))
    assert np.abs(found - wanted).max() <= 0.51


def test_black_padding_is_glass_but_ink_stays():
    clean = on_glass(900, 700)
    clean[200:500, 200:500], clean[300:340, 300:340] = PINK, 0
    pixels = clean.copy()
    pixels[:3], pixels[:, 803:], pixels[560:660, 100:400] = 0, 0, 0
    slide = ArraySlide(pixels)
    assert slide.glass == GLASS
    assert np.array_equal(slide.read(0, 0, 0, 900, 700), clean)
    assert np.array_equal(slide.read(0, 800, 300, 9, 9), clean[300:309, 800:809])


def test_black_padding_in_a_jpeg_leaves_no_dark_rim(tmp_path):
    pixels = on_glass(900, 700)
    pixels[:, 603:] = 0
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(pixels, level=75))
    assert open_slide(tmp_path / "a.jpg").read(0, 0, 0, 900, 700).min() > 200


def test_tissue_on_black_is_not_taken_for_fluorescence(tmp_path):
    pixels = np.zeros((700, 900, 3), np.uint8)
    pixels[200:500, 200:500] = PINK
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    found = open_slide(tmp_path / "a.png").read(0, 199, 300, 2, 1)
    assert found.tolist() == [[[242, 242, 242], list(PINK)]]


def test_threads_read_what_one_would(tmp_path):
    pixels = np.random.default_rng(0).integers(100, 255, (600, 600, 3), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(32, 32), compression="zlib")
    starts = range(0, 500, 7)
    with open_slide(tmp_path / "a.tif") as slide, ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda at: slide.read(0, at, 499 - at, 100, 100), starts))
    assert np.array_equal(found, [pixels[499 - at :, at:][:100, :100] for at in starts])


def test_a_slide_in_strips_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff, "_STRIPS", tiff.ChunkCache(2**22))
    pixels = on_glass(4000, 9000)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    tracemalloc.start()
    with open_slide(tmp_path / "a.tif") as slide:
        warm_up(slide)
        overview = slide.read_grid(Grid.over(slide.box, 10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (overview == GLASS).all()
    assert peak < pixels.nbytes / 3


@pytest.mark.parametrize(
    ("size", "wanted"),
    [(1000, "e758a8f74bfc8798dc5fd275969b9bee"), (17 * 2**20, "352edb5ba2d31720a5dcacdbd6682fdc")],
)
def test_fingerprints_never_change_since_saved_work_is_keyed_on_them(tmp_path, size, wanted):
    (tmp_path / "a").write_bytes((bytes(range(251)) * (size // 251 + 1))[:size])
    assert file_fingerprint(tmp_path / "a") == wanted
