import pickle
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, sample_nearest
from napari_patcher.masks.files import images, raster, tiff
from napari_patcher.masks.files.reading import AmbiguousClass, read_drawing, read_mask, read_strokes
from napari_patcher.masks.files.runs import Runs, runs_in
from napari_patcher.masks.files.writing import write_mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.progress import Cancelled
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide

TRUTH = np.zeros((320, 480), np.uint8)
TRUTH[64:112, 48:400] = 1
TRUTH[112:256, 48:400] = 2
BAND = TRUTH == 1
TISSUE = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)


@pytest.fixture
def slide():
    return ArraySlide(TISSUE[TRUTH], mpp=1)


def whole(mask):
    return mask.render(Grid(0, 0, mask.width, mask.height, 1))


def coloured(labels, *colours):
    return np.array(colours, np.uint8)[labels.astype(int)]


def paletted(labels, *colours):
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    return image


def save(path, image, **options):
    if path.suffix.lower() == ".tif":
        tifffile.imwrite(path, image, **options)
    else:
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


WHITE, BLACK, RED = (255, 255, 255), (0, 0, 0), (255, 0, 0)
SPELLINGS = {
    "palette.png": (paletted(BAND, WHITE, (200, 0, 0)), {}),
    "palette_on_black.png": (paletted(BAND, BLACK, WHITE), {}),
    "palette_reordered.png": (paletted(~BAND, RED, WHITE), {}),
    "palette_reordered_dark.png": (paletted(~BAND, WHITE, BLACK), {}),
    "bits.png": (BAND, {}),
    "ones.png": (BAND.astype(np.uint8), {}),
    "ones_rgb.png": (coloured(BAND, BLACK, (1, 1, 1)), {}),
    "full.png": (BAND * np.uint8(255), {}),
    "full_16.png": (BAND * np.uint16(65535), {}),
    "black_on_white.png": (~BAND * np.uint8(255), {}),
    "red_on_white.png": (coloured(BAND, WHITE, RED), {}),
    "red_on_black.png": (coloured(BAND, BLACK, RED), {}),
    "black_on_clear.png": (coloured(BAND, (0, 0, 0, 0), (0, 0, 0, 255)), {}),
    "smoothed.png": (cv2.GaussianBlur(BAND * np.uint8(255), (0, 0), 1.2), {}),
    "quarter.png": (BAND[::4, ::4], {}),
    "sixteenth.PNG": (BAND[::16, ::16], {}),
    "double.png": (BAND.repeat(2, 0).repeat(2, 1), {}),
    "lossy.jpg": (coloured(BAND, WHITE, RED), {"quality": 90}),
    "strips.tif": (BAND.astype(np.uint16), {"rowsperstrip": 7, "compression": "lzw"}),
    "tiles.tif": (BAND * np.uint8(255), {"tile": (112, 112), "compression": "zlib"}),
    "bits.tif": (BAND, {}),
    "floats.tif": (BAND.astype(np.float32), {}),
    "rgb.tif": (coloured(BAND, WHITE, RED), {}),
    "planes.tif": (
        np.moveaxis(coloured(BAND, WHITE, RED), 2, 0),
        {"photometric": "rgb", "planarconfig": "separate"},
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_of_a_band_gives_the_same_mask(tmp_path, slide, name):
    image, options = SPELLINGS[name]
    labels = whole(read_mask(save(tmp_path / name, image, **options), slide))
    corners = 8 if name == "smoothed.png" else 0
    assert ((labels == 1) != BAND).sum() <= corners
    assert (labels[TRUTH == 2] == 2).mean() > 0.9
    assert (labels[TRUTH == 0] == 0).mean() > 0.97


@pytest.mark.parametrize(
    "image",
    [
        TRUTH,
        coloured(TRUTH, WHITE, (200, 0, 0), (150, 200, 150)),
        TRUTH + 255 * np.tri(320, 480, -290, np.uint8),
    ],
)
def test_given_stroma_is_kept_as_it_is(tmp_path, image):
    blank = ArraySlide(TISSUE[TRUTH * 0])
    assert np.array_equal(whole(read_mask(save(tmp_path / "m.png", image), blank)), TRUTH)


def test_shrinking_glass_beside_stroma_makes_no_epithelium(tmp_path):
    labels = np.random.default_rng(0).integers(0, 2, TRUTH.shape, np.uint8) * 2
    mask = read_mask(save(tmp_path / "m.png", labels), ArraySlide(TISSUE[TRUTH], mpp=0.3))
    assert mask.step == 3
    assert set(np.unique(whole(mask))) == {0, 2}


def test_pieces_cover_tissue_that_the_file_leaves_out(tmp_path):
    sample = draw_sample(mpp=4)
    band = sample.labels == 1
    band[200:] = False
    mask = read_mask(save(tmp_path / "m.png", band), ArraySlide(sample.pixels, mpp=4))
    assert len(mask.pieces) == 2
    assert np.array_equal(whole(mask) == 1, band)
    assert (whole(mask)[sample.labels == 2] == 2).mean() > 0.85


@pytest.mark.parametrize(
    ("image", "choices"),
    [
        (np.array([0, 3, 7], np.uint8)[TRUTH], ("3", "7")),
        (coloured(TRUTH, WHITE, (0, 0, 255), RED), ("#0000ff", "#ff0000")),
    ],
)
def test_several_classes_are_a_question(tmp_path, slide, image, choices):
    path = save(tmp_path / "m.png", image)
    with pytest.raises(AmbiguousClass) as caught:
        read_mask(path, slide)
    assert caught.value.choices == pickle.loads(pickle.dumps(caught.value)).choices == choices
    assert np.array_equal(whole(read_mask(path, slide, epithelium_class=choices[0])) == 1, BAND)


def test_another_number_can_be_the_epithelium(tmp_path, slide):
    path = save(tmp_path / "m.png", TRUTH)
    assert np.array_equal(whole(read_mask(path, slide, epithelium_class="2")) == 1, TRUTH == 2)
    assert np.array_equal(whole(read_mask(path, slide, epithelium_class="Tumor")), TRUTH)
    with pytest.raises(AmbiguousClass, match='no class "5"'):
        read_mask(path, slide, epithelium_class="5")


def test_another_shape_is_refused_with_both_sizes(tmp_path, slide):
    with pytest.raises(FileError, match=r"m.png: is 480 × 300 px.*480 × 320 px"):
        read_mask(save(tmp_path / "m.png", TRUTH[:300]), slide)


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize("values", [(0, 1, 2), (0, 255, 0), (255, 0, 255)])
def test_an_image_of_the_scanned_area_alone_lies_on_that_area(tmp_path, step, values):
    truth = np.pad(TRUTH, ((500, 80), (300, 120)))
    slide = ArraySlide(TISSUE[truth], mpp=1)
    slide.scanned = Box(348, 564, 780, 820)  # the band touches its edges
    image = np.array(values, np.uint8)[truth[564:820:step, 348:780:step]]
    mask = read_mask(save(tmp_path / "m.png", image), slide)
    assert np.array_equal(whole(mask) == 1, truth == 1)


def test_a_photograph_is_refused(tmp_path):
    pixels = draw_sample(mpp=4).pixels
    with pytest.raises(FileError, match="photograph"):
        read_mask(save(tmp_path / "m.png", pixels), ArraySlide(pixels))


@pytest.mark.parametrize("name", ["m.png", "m.tif"])
def test_missing_and_cut_files_are_named(tmp_path, slide, name):
    with pytest.raises(FileError, match=f"{name}: cannot be read"):
        read_mask(tmp_path / name, slide)
    path = save(tmp_path / name, TRUTH)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FileError, match=f"{name}: is damaged"):
        read_mask(path, slide)


@pytest.mark.parametrize(
    ("module", "limit", "name", "cause"),
    [
        (raster, "MOST_BYTES_AT_ONCE", "m.png", "at once"),
        (raster, "MOST_BYTES_AT_ONCE", "m.tif", "at once"),
        (tiff, "MOST_PIXELS", "m.tif", "smaller scale"),
        (images, "MOST_RUNS", "m.png", "speckled"),
    ],
)
def test_limits(tmp_path, slide, monkeypatch, module, limit, name, cause):
    monkeypatch.setattr(module, limit, 500)
    with pytest.raises(FileError, match=cause):
        read_mask(save(tmp_path / name, TRUTH), slide)


def test_a_large_tiled_mask_is_never_held_whole(tmp_path):
    side, empty = 16384, np.zeros((256, 256), np.uint8)
    tiles = (empty + {2000: 1, 2064: 2}.get(index, 0) for index in range(64 * 64))
    path = tmp_path / "m.tif"
    options = {"tile": empty.shape, "compression": "zstd", "dtype": np.uint8}
    tifffile.imwrite(path, tiles, shape=(side, side), **options)
    large = ArraySlide(np.broadcast_to(TISSUE[0], (side, side, 3)), mpp=0.25)
    large.read_grid(Grid.over(large.box, 16))  # the slide's own cache is not the mask's memory
    tracemalloc.start()
    mask = read_mask(path, large)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (mask.pieces[0].labels == 1).sum() * mask.step**2 == 256**2
    assert peak < side**2 / 4


def test_reading_can_be_cancelled(tmp_path, slide):
    calls = []

    def cancel(*_):
        if calls:
            raise Cancelled
        calls.append(1)

    with pytest.raises(Cancelled):
        read_mask(save(tmp_path / "m.png", TRUTH), slide, progress=cancel)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12)), elements=st.integers(0, 2)),
    st.sampled_from([0.5, 1, 2, 4]),
)
def test_runs_sample_like_an_array(labels, step):
    runs = Runs(*labels.shape[::-1], *runs_in(labels))
    box = Box(0, 0, 4 * labels.shape[1], 4 * labels.shape[0])
    grid = Grid.over(box, step)
    assert np.array_equal(runs.on(grid, box), sample_nearest(labels, box, grid))
    assert np.array_equal(runs.touched(labels.shape), labels > 0)
    assert runs.touched((1, 1)).item() == labels.any()


@pytest.mark.parametrize("name", ["København.png", "病理.tif"])
@pytest.mark.parametrize("size", [(480, 320), (1923, 1281)])
def test_written_images_hold_the_labels_and_come_back(tmp_path, name, size):
    blank = ArraySlide(np.broadcast_to(TISSUE[0], (*size[::-1], 3)), mpp=0.25)
    mask = mask_from_labels(TRUTH, blank.box, blank.mpp)
    write_mask(tmp_path / name, mask, blank)
    with Image.open(tmp_path / name) as image:
        assert set(np.unique(image)) == {0, 1, 2}
        assert len(image.convert("RGB").getcolors()) == 3
    assert np.array_equal(whole(read_mask(tmp_path / name, blank)), whole(mask))


def test_a_slide_is_never_written_over(tmp_path):
    path = save(tmp_path / "a.png", TISSUE[TRUTH])
    with open_slide(path) as slide:
        mask = mask_from_labels(TRUTH, slide.box)
        with pytest.raises(FileError, match="the slide itself"):
            write_mask(path, mask, slide)
        with pytest.raises(FileError, match="must end in"):
            write_mask(tmp_path / "a.jpg", mask, slide)


def test_each_stroke_is_read_by_itself_at_the_masks_scale(tmp_path, slide):
    mask, strokes = mask_from_labels(TRUTH, slide.box, 1), np.zeros((80, 120), np.uint8)
    strokes[20, 20:30], strokes[21, 20:30], strokes[40, 50:60] = 3, 1, 1
    found = read_strokes(save(tmp_path / "s.png", strokes), mask)
    assert {(stroke.label, stroke.grid.box) for stroke in found} == {
        (0, Box(80, 80, 120, 84)),
        (1, Box(80, 84, 120, 88)),
        (1, Box(200, 160, 240, 164)),
    }
    assert all(stroke.region.all() for stroke in found)
    with pytest.raises(FileError, match="other values"):
        read_strokes(save(tmp_path / "s.png", TRUTH * 100), mask)


def test_a_label_image_as_qupath_saved_it(real_data):
    with Image.open(real_data / "layouts" / "mask_004.png") as image:
        truth = np.asarray(image)
    slide = ArraySlide(TISSUE[truth], mpp=0.25)
    labels = whole(read_mask(real_data / "annotations" / "qupath_labels_004.png", slide))
    assert ((labels == 1) == (truth == 1)).mean() > 0.995
    assert (labels == truth).mean() > 0.95


def band_in(path, slide, **options):
    return read_drawing(path, slide, **options).on(Grid.over(slide.box, 1)) == 1


@pytest.mark.parametrize(
    "image",
    [
        np.array([1, 2, 1], np.uint8)[TRUTH],
        np.array([2, 1, 2], np.uint8)[TRUTH],
        np.array([1, 0, 1], np.uint8)[TRUTH],
        np.array([7, 3, 7], np.uint16)[TRUTH],
        np.array([128, 255, 128], np.uint8)[TRUTH],
        np.array([255, 0, 255], np.uint8)[TRUTH[::4, ::4]],
        coloured(BAND, (68, 1, 84), (253, 231, 37)),
        coloured(BAND, RED, WHITE),
        coloured(BAND, (0, 0, 255, 255), (0, 0, 0, 0)),
        paletted(~BAND, WHITE, (200, 0, 0)),
    ],
)
def test_the_value_on_the_glass_is_never_the_epithelium(tmp_path, slide, image):
    labels = whole(read_mask(save(tmp_path / "m.png", image), slide))
    assert np.array_equal(labels == 1, BAND)
    assert (labels[TRUTH == 0] == 0).mean() > 0.97


@pytest.mark.parametrize("values", [(1, 2, 3), (2, 0, 1), (1, 2, 0), (3, 1, 2)])
def test_the_value_on_the_glass_is_not_among_the_choices(tmp_path, slide, values):
    path = save(tmp_path / "m.png", np.array(values, np.uint8)[TRUTH])
    on_glass, band, stroma = map(str, values)
    with pytest.raises(AmbiguousClass) as caught:
        read_drawing(path, slide)
    assert set(caught.value.choices) == {band, stroma}
    assert np.array_equal(band_in(path, slide, epithelium_class=band), BAND)
    with pytest.raises(FileError, match="covers the slide's glass"):
        read_drawing(path, slide, epithelium_class=on_glass)


@pytest.mark.parametrize("asked", ["3,7", ["3", "7"], "3, 7, 9"])
def test_several_values_can_be_the_epithelium(tmp_path, slide, asked):
    labels = np.array([0, 3, 5], np.uint8)[TRUTH]
    labels[64:112, 200:400] = 7
    path = save(tmp_path / "m.png", labels)
    assert np.array_equal(band_in(path, slide, epithelium_class=asked), BAND)
    assert read_mask(path, slide, epithelium_class=asked).origin.classes == ("3", "7")


def test_qupaths_stroma_is_known_by_its_colour_in_either_order(tmp_path, slide):
    image = paletted(np.array([0, 2, 1])[TRUTH], WHITE, (150, 200, 150), (10, 90, 250))
    assert np.array_equal(whole(read_mask(save(tmp_path / "m.png", image), slide)), TRUTH)


CROP = np.s_[40:200, 100:340]
"""It has the slide's proportions."""


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("a [x=100,y=40,w=240,h=160].png", 1),
        ("a [d=4,x=100,y=40,w=240,h=160]-labelled.tif", 4),
        ("a_Epithelium_(2.00,100,40,240,160)-mask.png", 2),
        ("a_(2,00,100,40,240,160).png", 2),
        ("a_x100_y40_w240_h160.png", 1),
    ],
)
def test_the_mask_of_a_region_lies_where_its_name_says(tmp_path, slide, name, step):
    drawing = read_drawing(save(tmp_path / name, TRUTH[CROP][::step, ::step]), slide)
    inside, grid = np.zeros_like(BAND), Grid.over(slide.box, 1)
    inside[CROP] = True
    assert np.array_equal(drawing.on(grid), TRUTH * inside)
    assert np.array_equal(drawing.unjudged(grid), ~inside)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a [x=400,y=40,w=240,h=160].png", "not within the slide"),
        ("a [x=100,y=40,w=240,h=100].png", "not the shape of the region"),
        ("a_x100_y40.png", "not with its size"),
        ("crop.png", "lies on bare glass"),
    ],
)
def test_the_mask_of_a_region_is_never_stretched(tmp_path, slide, name, cause):
    with pytest.raises(FileError, match=cause):
        read_drawing(save(tmp_path / name, BAND[60:220, 100:340]), slide)


def test_a_tile_that_is_the_slide_is_spanned_by_its_own_mask(tmp_path, slide):
    slide.path = tmp_path / "a [x=900,y=700,w=480,h=320].tif"
    path = save(tmp_path / "a [x=900,y=700,w=480,h=320]_mask.png", TRUTH)
    assert np.array_equal(band_in(path, slide), BAND)
    with pytest.raises(FileError, match="another region"):
        read_drawing(save(tmp_path / "a [x=0,y=0,w=480,h=320]_mask.png", TRUTH), slide)


def test_the_tissue_tells_the_scanned_area_from_a_slide_of_its_shape(tmp_path):
    truth = np.pad(TRUTH, ((320, 0), (480, 0)))
    slide = ArraySlide(TISSUE[truth], mpp=1)
    slide.scanned = Box(480, 320, 960, 640)
    for image in TRUTH[::4, ::4], truth[::8, ::8]:
        assert np.array_equal(band_in(save(tmp_path / "m.png", image), slide), truth == 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["m.png", "m.jpg", "m.tiff"])
def test_a_mask_is_read_the_way_up_that_viewers_show_it(tmp_path, slide, name, orientation):
    stored, exif = Image.fromarray(BAND * np.uint8(255)), Image.Exif()
    stored.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn
    exif[274] = orientation
    ImageOps.exif_transpose(stored).save(tmp_path / name, exif=exif)
    assert np.array_equal(band_in(tmp_path / name, slide), BAND)
