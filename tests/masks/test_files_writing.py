"""No mask is written over somebody's work."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_patcher.cli import main
from napari_patcher.errors import FileError
from napari_patcher.masks.files.palette import PALETTE
from napari_patcher.masks.files.writing import check_overwrite, write_mask
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.slides.memory import ArraySlide

TRUTH = np.zeros((80, 120), np.uint8)
TRUTH[16:28, 12:100], TRUTH[28:64, 12:100] = 1, 2
PIXELS = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)[TRUTH]
SLIDE = ArraySlide(PIXELS, 1)
MASK, OTHER = (mask_from_labels(labels, SLIDE.box, 1) for labels in (TRUTH, TRUTH[::-1].copy()))
NAMES = ["m.png", "m.tif", "m.geojson"]


def assert_kept(path, mask=OTHER):
    before = path.read_bytes()
    for attempt in lambda: check_overwrite(path), lambda: write_mask(path, mask, SLIDE):
        with pytest.raises(FileError, match=f"{path.name}: exists"):
            attempt()
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
def test_our_own_file_is_replaced_until_it_is_changed(tmp_path, name):
    path = tmp_path / name
    path.touch()
    write_mask(path, MASK, SLIDE)
    first = path.read_bytes()
    check_overwrite(path)
    write_mask(path, OTHER, SLIDE)
    assert path.read_bytes() != first
    changed = bytearray(first)
    changed[len(first) // 2] ^= 1
    path.write_bytes(changed)
    assert_kept(path)
    write_mask(path, MASK, SLIDE, overwrite=True)
    assert path.read_bytes() == first


@pytest.mark.parametrize("name", NAMES[:2])
def test_an_unmarked_image_is_never_replaced_and_passes_only_as_our_own_mask(tmp_path, name):
    path, image = tmp_path / name, Image.fromarray(TRUTH)
    image.save(path)
    assert_kept(path, MASK)
    image.putpalette(PALETTE.tobytes())
    image.save(path)
    before = path.read_bytes()
    write_mask(path, MASK, SLIDE)
    assert path.read_bytes() == before
    assert_kept(path)


def test_a_tiff_with_more_than_the_mask_is_kept(tmp_path):
    for image in TRUTH, PIXELS:
        tifffile.imwrite(tmp_path / "m.tif", image, append=True)
    assert_kept(tmp_path / "m.tif", MASK)


def test_unmarked_geojson_is_never_replaced_and_passes_only_with_the_same_features(tmp_path):
    path = tmp_path / "m.geojson"
    write_mask(path, MASK, SLIDE)
    features = json.loads(path.read_text())["features"]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))
    write_mask(path, MASK, SLIDE)
    assert_kept(path)
    features[0]["properties"]["name"] = "ask about this"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert_kept(path, MASK)


def test_the_command_keeps_its_source_and_other_slides_and_can_be_rerun(tmp_path, capsys):
    for name in "a.tif", "b.tif":
        tifffile.imwrite(tmp_path / name, PIXELS)
    band = {"type": "Polygon", "coordinates": [[[12, 16], [100, 16], [100, 28], [12, 28]]]}
    (tmp_path / "a.geojson").write_text(json.dumps(band))

    def mask_to(name):
        return main(["mask", str(tmp_path / "a.tif"), "--mpp", "1", "--out", str(tmp_path / name)])

    for name in "a.geojson", "a.tif", "b.tif":
        before = (tmp_path / name).read_bytes()
        assert mask_to(name) == 1
        assert name in capsys.readouterr().err
        assert (tmp_path / name).read_bytes() == before
    assert [mask_to("out.png"), mask_to("out.png")] == [0, 0]
    assert np.array_equal(np.asarray(Image.open(tmp_path / "out.png")) == 1, TRUTH == 1)
