"""Colour spaces, scenes and EXIF rotation, from the file to the exported patch."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from bands import COLOURS, band_labels
from cohorts import rows
from PIL import Image, ImageOps

from napari_patcher.cli import main
from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid
from napari_patcher.slides.identity import all_fingerprints, file_fingerprint
from napari_patcher.slides.opening import open_slide

LABELS = band_labels()[:, :640]
PIXELS = COLOURS[LABELS]
SMOOTH = cv2.GaussianBlur(PIXELS, None, 4)
YCBCR = np.asarray(Image.fromarray(SMOOTH).convert("YCbCr"))
OTHER = PIXELS[::-1, 30:600].copy()


def run(slide, out, *options):
    assert main(["run", str(slide), "--out", str(out), "--workers", "1", *map(str, options)]) == 0
    return rows(out)


def jpeg_2000(mct=True, codecformat="j2k", **how):
    return lambda tile: imagecodecs.jpeg2k_encode(tile, codecformat=codecformat, mct=mct, **how)


def subsampled_jpeg(tile):
    """Like libvips's `rgbjpeg` at a low quality: YCbCr without the JFIF segment that says so."""
    data = imagecodecs.jpeg8_encode(tile, level=95, subsampling="420")
    return data[:2] + data[20:]


ENCODINGS = {
    "libvips": (YCBCR, 33004, "rgb", jpeg_2000()),
    "libvips, 16-bit": (YCBCR.astype(np.uint16) << 8, 33004, "rgb", jpeg_2000()),
    "aperio ycbcr": (YCBCR, 33003, "rgb", jpeg_2000(mct=False)),
    "aperio rgb": (SMOOTH, 33005, "rgb", jpeg_2000()),
    "tagged ycbcr": (YCBCR, 34712, "ycbcr", jpeg_2000(mct=False)),
    "rgb under the tag for ycbcr": (SMOOTH, 34712, "ycbcr", jpeg_2000()),
    "rgb in jp2": (SMOOTH, 33004, "rgb", jpeg_2000(codecformat="jp2")),
    "jpeg under the tag for rgb": (SMOOTH, 7, "rgb", subsampled_jpeg),
}


@pytest.mark.parametrize("kind", ENCODINGS)
def test_tiles_have_their_true_colours_whatever_the_tags_say(tmp_path, cut, kind):
    values, compression, photometric, encode = ENCODINGS[kind]
    corners = [(y, x) for y in range(0, 320, 64) for x in range(0, 640, 64)]
    tiles = (encode(values[y : y + 64, x : x + 64].copy()) for y, x in corners)
    path, layout = tmp_path / "a.tif", {"shape": values.shape, "dtype": values.dtype}
    tifffile.imwrite(path, tiles, tile=(64, 64), compression=compression, **layout)
    with tifffile.TiffFile(path, mode="r+") as file:
        tag = file.pages.first.tags["PhotometricInterpretation"]
        tag.overwrite(tifffile.PHOTOMETRIC[photometric.upper()])
    assert np.abs(cut(path, 20, 60, 128) - SMOOTH[60:188, 20:148]).mean() < 1.5


def test_four_bit_grey_spans_the_whole_range(tmp_path, cut):
    grey = PIXELS[..., 1] >> 4
    packed = (grey[:, ::2] << 4 | grey[:, 1::2]).tobytes()
    layout = {"shape": grey.shape, "dtype": "u1", "rowsperstrip": 320, "metadata": None}
    strip = imagecodecs.zlib_encode(packed)
    tifffile.imwrite(tmp_path / "a.tif", iter([strip]), compression="zlib", **layout)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(4)
    assert np.array_equal(cut(tmp_path / "a.tif", 20, 60, 128)[..., 0], grey[60:188, 20:148] * 17)


def test_subsampled_ycbcr_without_an_image_codec_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", YCBCR, photometric="ycbcr", subsampling=(1, 1))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
    with pytest.raises(FileError, match="subsampled YCbCr"):
        open_slide(tmp_path / "a.tif")


def write_ome(path, *images):
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, pixels, mpp in images:
            metadata = {"Name": name} | ({"PhysicalSizeX": mpp} if mpp else {})
            file.write(pixels, tile=(64, 64), compression="zlib", metadata=metadata)
    return path


@pytest.mark.parametrize("mpp", [1, None])
@pytest.mark.parametrize("other", [OTHER, PIXELS[::-1].copy(), PIXELS[::-2, ::-2].copy()])
def test_a_further_scene_lies_below_the_largest(tmp_path, cut, other, mpp):
    path = write_ome(tmp_path / "a.ome.tif", ("one", PIXELS, mpp), ("two", other, mpp))
    assert np.array_equal(cut(path, 20, 20, 128), PIXELS[20:148, 20:148])
    assert np.array_equal(cut(path, 20, 2068, 128), other[20:148, 20:148])


def test_the_largest_scene_keeps_its_coordinates_and_its_masks(tmp_path):
    both = write_ome(tmp_path / "a.ome.tif", ("small", OTHER, 1), ("large", PIXELS, 1))
    alone = write_ome(tmp_path / "b.ome.tif", ("large", PIXELS, 1))
    Image.fromarray(LABELS).save(mask := tmp_path / "labels.png")
    found, wanted = (
        [(row["x1"], row["y1"]) for row in run(path, tmp_path / path.stem, "--mask", mask)]
        for path in (both, alone)
    )
    assert len(found) == len(wanted) > 2
    assert np.abs(np.array(found, float) - np.array(wanted, float)).max() <= 2


def test_scenes_are_on_every_level_and_their_damage_is_listed(tmp_path):
    path = write_ome(tmp_path / "a.ome.tif", ("one", PIXELS, 1), ("two", OTHER, 1))
    with tifffile.TiffFile(path) as file:
        start = file.pages[1].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(8))
    with open_slide(path) as slide:
        overview = slide.read_grid(Grid.over(slide.box, 8))
        assert [(box.left, box.top) for box in slide.damage(0)] == [(0, 2048)]
        assert "2 scenes" in slide.notices[0]
    assert overview[[15, 150, 256 + 25], 30].tolist() == COLOURS[[1, 0, 1]].tolist()


@pytest.mark.parametrize(
    ("image", "notice"),
    [
        (("label image", OTHER, 1), ""),
        (("a.svs #2", PIXELS[::2, ::2].copy(), 1), ""),
        (("a.svs #2", PIXELS[::4, ::4].copy(), None), ""),
        (("10x", OTHER, 2), "scale"),
        (("DAPI", OTHER // 8, 1), "dark"),
    ],
)
def test_labels_levels_and_other_scales_are_no_scenes(tmp_path, image, notice):
    with open_slide(write_ome(tmp_path / "a.ome.tif", ("one", PIXELS, 1), image)) as slide:
        assert slide.height == 320
        assert [notice in said for said in slide.notices] == [True] * bool(notice)


def test_an_unmarked_small_page_is_taken_for_the_label(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for pixels in (PIXELS, OTHER, PIXELS[:100, :100]):
            file.write(pixels, resolution=(1e4, 1e4), resolutionunit="centimeter", metadata=None)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.height == 2048 + 320
        assert "label" in slide.notices[1]


def write_photograph(path, orientation, stored=SMOOTH):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(path, exif=exif, quality=98, subsampling=0)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_lies_as_an_editor_shows_it(tmp_path, cut, orientation, suffix):
    with Image.open(write_photograph(tmp_path / "editor.png", orientation)) as image:
        shown = np.asarray(ImageOps.exif_transpose(image))
    path = write_photograph(tmp_path / f"a{suffix}", orientation)
    assert np.abs(cut(path, 10, 30, 280) - shown[30:310, 10:290]).max() <= 4


def test_a_rotated_photograph_is_patched_along_its_mask(tmp_path):
    path = write_photograph(tmp_path / "a.jpg", 6, np.rot90(PIXELS))
    Image.fromarray(LABELS).save(tmp_path / "a_mask.png")
    found = run(path, tmp_path / "out", "--mpp", 1)
    assert len(found) > 2
    for row in found:
        with Image.open(tmp_path / "out" / row["file"]) as image:
            centre = image.getpixel((image.width // 2, image.height // 2))
        assert np.abs(np.subtract(centre, COLOURS[1])).max() <= 4


def test_work_on_a_photograph_as_stored_is_kept_apart_from_the_upright_one(tmp_path):
    path = write_photograph(tmp_path / "a.png", 3)
    with open_slide(path, 2) as slide:
        stored = slide.as_stored()
        assert np.array_equal(stored.read(0, 0, 0, 640, 320), SMOOTH)
        assert stored.mpp == 2
        assert slide.fingerprint == file_fingerprint(path) != stored.fingerprint
        assert slide.former_fingerprints == ()
        assert all_fingerprints(path) == (slide.fingerprint, stored.fingerprint)


@pytest.mark.parametrize("exif", [b"Exif\0\0II*\0\xff\xff", b"Exif\0\0no header"])
def test_damaged_exif_leaves_a_photograph_as_stored(tmp_path, exif):
    Image.fromarray(PIXELS).save(tmp_path / "a.png", exif=exif)
    with open_slide(tmp_path / "a.png") as slide:
        assert np.array_equal(slide.read(0, 0, 0, 640, 320), PIXELS)
