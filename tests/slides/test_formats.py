import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_patcher.errors import FileError, SettingError
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.slides.opening import open_slide
from napari_patcher.slides.readers.scanner import ScannerSlide

GLASS = (240, 236, 238)
TILED = {"tile": (64, 64)}


def tissue(width=300, height=210):
    pixels = np.full((height, width, 3), GLASS, np.uint8)
    pixels[40:170, 50:150], pixels[40:170, 150:260] = (200, 110, 160), (90, 60, 170)
    return cv2.GaussianBlur(pixels, None, 4)


def whole(path):
    with open_slide(path) as slide:
        return slide.read(0, 0, 0, slide.width, slide.height)


def saved(tmp_path, pixels=None, name="slide.tif", **how):
    tifffile.imwrite(tmp_path / name, tissue() if pixels is None else pixels, **how)
    return tmp_path / name


def planar(pixels):
    return np.moveaxis(pixels, 2, 0)


def deep(factor):
    return lambda pixels: pixels.astype(np.uint16) * factor


def ycbcr(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


SEPARATE = {"photometric": "rgb", "planarconfig": "separate"}
TIFFS = {
    "one strip": (np.copy, {}, 0),
    "strips": (np.copy, {"rowsperstrip": 7}, 0),
    "lzw": (np.copy, {"rowsperstrip": 9, "compression": "lzw", "predictor": True}, 0),
    "bigtiff": (np.copy, {"bigtiff": True, "compression": "zlib", **TILED}, 0),
    "planar": (planar, {"rowsperstrip": 50, **SEPARATE}, 0),
    "planar tiles": (planar, {"compression": "lzw", **TILED, **SEPARATE}, 0),
    "planar jpeg": (planar, {"compression": "jpeg", **TILED, **SEPARATE}, 1),
    "a page a colour": (planar, {"photometric": "minisblack", "ome": True}, 0),
    "imagej stack": (planar, {"imagej": True, "metadata": {"axes": "CYX"}}, 0),
    "16-bit": (deep(257), {}, 0),
    "16-bit big-endian": (deep(256), {"byteorder": ">"}, 0),
    "12 bits in 16": (deep(16), TILED, 0),
    "8 bits in 16": (deep(1), {}, 0),
    "ycbcr": (ycbcr, {"photometric": "ycbcr", "subsampling": (1, 1)}, 1),
    "ycbcr jpeg": (np.copy, {"compression": "jpeg", **TILED}, 1.5),
    "jpeg strips": (np.copy, {"compression": "jpeg", "rowsperstrip": 32}, 1.5),
    "rgb jpeg": (np.copy, {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}}, 1),
    "jpeg 2000": (np.copy, {"compression": "jpeg2000", **TILED}, 1),
    "jpeg 2000 of rgb, code 33003": (np.copy, {"compression": 33003, **TILED}, 1),
    "jpeg 2000 of rgb, code 33004": (np.copy, {"compression": 33004, **TILED}, 1),
    "webp": (np.copy, {"compression": "webp", **TILED}, 1),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_every_kind_of_tiff_has_the_same_colours(tmp_path, kind):
    prepare, how, allowed = TIFFS[kind]
    found = whole(saved(tmp_path, prepare(tissue()), **how))
    assert np.abs(found.astype(int) - tissue()).mean() <= allowed


@pytest.mark.parametrize("ending", ["png", "tif", "jpg"])
@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA", "LA"])
def test_pictures_look_as_they_do_in_pillow(tmp_path, mode, ending):
    image, path = Image.fromarray(tissue()).convert(mode), tmp_path / f"slide.{ending}"
    if ending == "jpg" and mode not in ("RGB", "L"):
        image.convert("RGB").save(path, progressive=True)
    else:
        image.save(path)
    with Image.open(path) as again:
        assert np.abs(whole(path).astype(int) - again.convert("RGB")).max() <= (ending == "jpg")


def test_16_bit_png(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep(257)(tissue())))
    assert np.array_equal(whole(tmp_path / "a.png"), tissue())


@given(
    st.sampled_from(["one strip", "strips", "lzw", "bigtiff", "planar", "planar tiles"]),
    st.tuples(*[st.integers(-99, 320)] * 2, *[st.integers(1, 200)] * 2),
)
def test_any_rectangle_is_the_slide_on_glass(tmp_path, kind, rectangle):
    (x, y, width, height), (prepare, how, _) = rectangle, TIFFS[kind]
    padded = cv2.copyMakeBorder(tissue(), 99, 600, 99, 600, cv2.BORDER_CONSTANT, value=GLASS)
    with open_slide(saved(tmp_path, prepare(tissue()), **how)) as slide:
        found = slide.read(0, *rectangle)
    assert np.array_equal(found, padded[y + 99 :, x + 99 :][:height, :width])


def resolution(across, unit, down=None):
    return {"resolution": (across, down or across), "resolutionunit": unit}


def ome(size, unit, down=None):
    sides = {"PhysicalSizeX": size, "PhysicalSizeY": down or size}
    return {"ome": True, "metadata": sides | {f"{name}Unit": unit for name in sides}}


@pytest.mark.parametrize(
    ("how", "mpp"),
    [
        (resolution(40_000, "centimeter"), 0.25),
        (resolution(101_600, "inch"), 0.25),
        ({"description": "Aperio Image Library\n300x210|MPP = 0.2500", "metadata": None}, 0.25),
        ({"description": "Aperio Image Library\n300x210|MPP = 0,25", "metadata": None}, 0.25),
        (ome(0.25, "µm"), 0.25),
        (ome(250, "nm"), 0.25),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m"}}, 0.25),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "pixel"}}, None),
        ({}, None),
        (resolution(40_000, "none"), None),
        (resolution(72, "inch", 96), None),
        (ome(352.78, "µm"), None),
        *[(resolution(dpi, "inch"), None) for dpi in (71.12, 72, 96, 300, 600)],
    ],
)
def test_scale(tmp_path, how, mpp):
    with open_slide(saved(tmp_path, **how)) as slide:
        assert slide.mpp == mpp


@pytest.mark.parametrize(
    ("name", "dpi", "mpp"),
    [("a.png", 101_600, 0.25), ("a.jpg", 50_800, 0.5), ("a.png", 96, None), ("a.jpg", 300, None)],
)
def test_scale_of_pictures(tmp_path, name, dpi, mpp):
    Image.fromarray(tissue()).save(tmp_path / name, dpi=(dpi, dpi))
    assert open_slide(tmp_path / name).mpp == mpp


def test_a_given_scale_overrides_the_files_and_is_checked(tmp_path):
    path = saved(tmp_path, **resolution(40_000, "centimeter"))
    with open_slide(path, 0.5) as slide:
        assert slide.mpp == 0.5
    for mpp in (0, -1, float("nan"), float("inf")):
        with pytest.raises(SettingError, match="mpp"):
            open_slide(path, mpp)


@pytest.mark.parametrize("how", [resolution(40_000, "centimeter", 20_000), ome(0.25, "µm", 0.5)])
def test_pixels_that_are_not_square_are_refused(tmp_path, how):
    with pytest.raises(FileError, match=r"not square \(0.25 × 0.5 µm\)"):
        open_slide(saved(tmp_path, **how))


def fluorescence():
    pixels = np.random.default_rng(0).integers(0, 25, (210, 300, 3), np.uint8)
    pixels[50:120, 60:200, 1] = 220
    return pixels


@pytest.mark.parametrize(
    ("pixels", "how", "cause"),
    [
        (fluorescence(), {}, "fluorescence"),
        (deep(200)(fluorescence()[..., 1]), {}, "fluorescence"),
        (np.ones((5, 64, 64), np.uint16), {"ome": True, "metadata": {"axes": "CYX"}}, "5 channels"),
        (np.stack([tissue()] * 2), {}, "stack of 2"),
        (tissue().astype(np.float32), {"photometric": "rgb"}, "float32"),
        (np.zeros((64, 64, 4), np.uint8), {"photometric": "separated"}, "CMYK"),
    ],
)
def test_what_is_not_brightfield_is_refused(tmp_path, pixels, how, cause):
    with pytest.raises(FileError, match=f"slide.tif: .*{cause}"):
        open_slide(saved(tmp_path, pixels, **how))


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.9])
@pytest.mark.parametrize(
    ("name", "how"),
    [("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.png", {}), ("a.jpg", {})],
)
def test_a_truncated_file_is_refused(tmp_path, name, how, kept):
    path = tmp_path / name
    Image.fromarray(tissue()).save(path, **how)
    path.write_bytes(path.read_bytes()[: max(10, int(kept * path.stat().st_size))])
    with pytest.raises(FileError, match=f"{name}: .*cut short"):
        open_slide(path)


def test_what_is_no_slide_is_refused(tmp_path):
    (tmp_path / "empty.tif").touch()
    (tmp_path / "text.svs").write_text("not a slide")
    causes = {"empty.tif": "empty", "text.svs": "known format", "no.tif": "No such", "": "folder"}
    for name, cause in causes.items():
        with pytest.raises(FileError, match=cause):
            open_slide(tmp_path / name)


def test_a_blank_slide_opens(tmp_path):
    assert (whole(saved(tmp_path, np.full((99, 99, 3), GLASS, np.uint8))) == GLASS).all()


def test_sizes_past_the_limits_are_refused_from_the_header(tmp_path):
    png = bytearray(imagecodecs.png_encode(tissue()))
    png[16:24] = struct.pack(">II", 40_000, 40_000)
    (tmp_path / "a.png").write_bytes(png)
    with pytest.raises(FileError, match="40,000 × 40,000 px is over the limit"):
        open_slide(tmp_path / "a.png")
    for cause, how in {
        "one compressed strip": {"rowsperstrip": 10_000},
        "without a pyramid": {"tile": (4096, 4096)},
    }.items():
        chunks = (b"xx" for _ in range(225 if "tile" in how else 6))
        path = saved(tmp_path, chunks, shape=(60_000, 60_000, 3), dtype="u1", compression=8, **how)
        with pytest.raises(FileError, match=cause):
            open_slide(path)


def test_a_large_icc_profile_is_noted_and_not_applied(tmp_path):
    profile = bytes(1_700_000)
    png, chunk = imagecodecs.png_encode(tissue()), b"iCCPscanner\0\0" + zlib.compress(profile)
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + chunk + png[33:])
    for path in (tmp_path / "a.png", saved(tmp_path, iccprofile=profile)):
        with open_slide(path) as slide:
            assert slide.has_icc_profile
        assert np.array_equal(whole(path), tissue())


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("a.1.ome.tif", "a.1"),
        ("A.TIF", "A"),
        ("case_1_h&e.tiff", "case_1_h&e"),
        ("København/病理/=SUM(A1).png", "=SUM(A1)"),
        ("København/病理/ø.jpeg", "ø"),
    ],
)
def test_odd_names_open_and_are_not_written_to(tmp_path, file, name):
    path = tmp_path / file
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(tissue()).save(path)
    before = path.read_bytes()
    with open_slide(path) as slide:
        assert slide.name == slide_name(path) == name
    assert path.suffix.lower() in SUFFIXES
    assert path.read_bytes() == before


def test_the_fingerprint_follows_the_content(tmp_path):
    other = tissue()
    other[100, 100] += 1
    paths = saved(tmp_path), saved(tmp_path, name="b.tif"), saved(tmp_path, other, "c.tif")
    found = []
    for path in paths:
        with open_slide(path) as slide:
            found.append(slide.fingerprint)
    assert found[0] == found[1] != found[2]


def test_unscanned_tiles_are_glass(tmp_path):
    tiles = [np.full((64, 64, 3), GLASS, np.uint8), None, tissue()[60:124, 60:124], None]
    found = whole(saved(tmp_path, iter(tiles), shape=(128, 128, 3), dtype="u1", **TILED))
    assert (found[:, 64:] == GLASS).all()
    assert np.array_equal(found[64:, :64], tiles[2])


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_transparent_areas_are_glass(tmp_path, ending):
    rgba = cv2.cvtColor(tissue(), cv2.COLOR_RGB2RGBA)
    rgba[:, :100] = (90, 0, 0, 0)
    Image.fromarray(rgba).save(tmp_path / f"a.{ending}")
    found = whole(tmp_path / f"a.{ending}")
    assert (found[:, :100] == GLASS).all()
    assert np.array_equal(found[:, 100:], tissue()[:, 100:])


def spoil(path, index, how, page=0):
    with tifffile.TiffFile(path) as file:
        start, count = file.pages[page].dataoffsets[index], file.pages[page].databytecounts[index]
    data = bytearray(path.read_bytes())
    first, last = (0, count) if how == "all" else (count // 2, count - 40)
    noise = np.random.default_rng(0).bytes(last - first)
    data[start + first : start + last] = bytes(last - first) if how == "zeros" else noise
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("reader", "compression", "how"),
    [
        *[(open_slide, "jpeg", how) for how in ("all", "zeros", "noise")],
        *[(open_slide, compression, "all") for compression in ("zlib", "lzw", "jpeg2000")],
        (ScannerSlide, "jpeg", "all"),
    ],
)
def test_a_damaged_tile_is_glass_and_is_listed(tmp_path, reader, compression, how):
    pixels = tissue()
    pixels[64:128, 64:128] = np.random.default_rng(0).integers(60, 200, (64, 64, 3))
    path = saved(tmp_path, pixels, compression=compression, **TILED)
    sound = whole(path)
    spoil(path, 6, how)
    with reader(path) as slide:
        found, (box,) = slide.read(0, 0, 0, 300, 210), slide.damage(0)
        assert (found[64:128, 64:128] == slide.glass).all()
    assert box.left <= 64 < 128 <= box.right <= 256
    assert np.array_equal(found[:, int(box.right) :], sound[:, int(box.right) :])


def test_a_blank_jpeg_with_its_own_codes_is_not_taken_for_damage(tmp_path):
    file = io.BytesIO()
    Image.new("RGB", (512, 512), "white").save(file, "jpeg", optimize=True)
    assert bytes(200) in file.getvalue()
    (tmp_path / "a.jpg").write_bytes(file.getvalue())
    assert (whole(tmp_path / "a.jpg") == 255).all()


def test_a_damaged_tile_of_a_coarse_level_is_filled_from_the_finer(tmp_path):
    path, half = tmp_path / "a.tif", cv2.resize(tissue(), (150, 105), interpolation=cv2.INTER_AREA)
    with tifffile.TiffWriter(path) as file:
        file.write(tissue(), compression="zlib", **TILED)
        file.write(half, compression="zlib", subfiletype=1, **TILED)
    spoil(path, 1, "all", page=1)
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(1, 10, 10, 140, 95), half[10:, 10:])
        assert len(slide.damage(1)) == 1


LEICA = """<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
<collection sizeX="1000000" sizeY="1000000"><image>
<creationDate>2020-01-01T00:00:00Z</creationDate><device model="Leica SCN400" version="1"/>
<pixels><dimension sizeX="300" sizeY="210" r="0" ifd="0"/></pixels>
<view sizeX="150000" sizeY="105000" offsetX="150000" offsetY="250000"/>
<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
<illuminationSettings><numericalAperture>0.4</numericalAperture>
<illuminationSource>brightfield</illuminationSource>
</illuminationSettings></scanSettings></image></collection></scn>"""


def test_a_scanned_area_within_the_slide_gives_the_origin_and_lies_on_glass(tmp_path):
    with open_slide(saved(tmp_path, description=LEICA, metadata=None, **TILED)) as slide:
        assert slide.origin == (300, 500)
        assert (slide.scanned.right, slide.scanned.bottom) == (600, 710)
        assert np.array_equal(slide.read(0, 300, 500, 300, 210), tissue())
        assert (slide.read(0, 0, 0, 300, 900) == GLASS).all()


def test_a_scanner_s_file_that_is_closed_under_a_read_lets_it_finish(tmp_path, monkeypatch):
    slide, read = ScannerSlide(saved(tmp_path, tissue(), **TILED)), openslide.OpenSlide.read_region

    assert slide.glass == GLASS
    slide._cache.clear()

    def closing_first(*given):
        slide.close()
        return read(*given)

    monkeypatch.setattr(openslide.OpenSlide, "read_region", closing_first)
    assert np.array_equal(slide.read(0, 0, 0, 99, 99), tissue()[:99, :99])
    with pytest.raises(FileError, match="closed"):
        slide.read(0, 260, 0, 9, 9)


def test_a_closed_slide_says_so(tmp_path):
    slide = open_slide(saved(tmp_path, **TILED))
    slide.close()
    with pytest.raises(FileError, match="closed"):
        slide.read(0, 100, 100, 9, 9)


@pytest.mark.parametrize(
    ("name", "mpp"),
    [
        ("CMU-1-Small-Region.svs", 0.499),
        ("ihc_jp2k_ycbcr_big_icc.svs", 0.5026),
        ("tcga_jp2k_rgb_no_mpp.svs", None),
        ("camelyon.dcm", 28.969),
    ],
)
def test_scanner_files_agree_with_openslide(real_data, name, mpp):
    import openslide

    path = real_data / "formats" / name
    with open_slide(path) as slide, openslide.OpenSlide(path) as other:
        x, y = (4700, 6300) if "ihc" in name else (slide.width // 2, slide.height // 2)
        wanted = np.asarray(other.read_region((x, y), 0, (300, 300)), int)[..., :3]
        assert wanted.std() > 10
        assert np.abs(slide.read(0, x, y, 300, 300) - wanted).mean() < 1
        assert slide.mpp == mpp


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fluorescence_TRITC.ndpi", "fluorescence"),
        ("vsi-ets-test-jpg2k.vsi", "2 channels|needs the extra"),
        ("rgb_8bit_plant.czi", "background is dark|needs the extra"),
    ],
)
def test_other_scanner_files_are_refused_with_the_cause(real_data, name, cause):
    with pytest.raises(FileError, match=cause):
        open_slide(real_data / "formats" / name)
