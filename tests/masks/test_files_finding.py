import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_patcher.masks.files.finding import find_mask, find_slides
from napari_patcher.sample.drawing import draw_sample

SAMPLE = draw_sample(mpp=10)
OUTLINE = json.dumps({"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9], [0, 0]]]})
RED_ON_WHITE = np.array([[255, 255, 255], [255, 0, 0], [255, 255, 255]], np.uint8)[SAMPLE.labels]


def put(folder, name, content=SAMPLE.pixels):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix.lower() in (".png", ".jpg"):
        Image.fromarray(content).save(path)
    else:
        tifffile.imwrite(path, content)
    return path


@pytest.mark.parametrize(
    ("slide", "mask", "content"),
    [
        ("a.tif", "a.png", SAMPLE.labels),
        ("a.tif", "a.png", RED_ON_WHITE),
        ("a.png", "a.tif", SAMPLE.labels),
        ("a.svs", "A.TIF", RED_ON_WHITE),
        ("a.png", "a_mask.png", SAMPLE.labels),
        ("a.1.ome.tif", "a.1-labels.ome.tif", SAMPLE.labels),
        ("a.tif", "a_mask.png", "damaged"),
        ("h&e [1].tif", "h&e [1].geojson", OUTLINE),
        ("a.svs", "a.svs.json", OUTLINE),
        ("a.svs", "a.xml", "<Annotations><Annotation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mask_is_found_and_is_no_slide(tmp_path, slide, mask, content):
    slide, mask = put(tmp_path, slide), put(tmp_path, mask, content)
    assert find_mask(slide) == mask
    assert find_slides([tmp_path]) == find_slides([mask, slide]) == [slide]


def test_other_files_under_the_slides_name_are_no_masks(tmp_path):
    slides = [put(tmp_path, name) for name in ("a.jpg", "a.png", "a.tif")]
    put(tmp_path, "a.xml", "<Annotations><Annotation/></Annotations>")
    put(tmp_path, "a.json", '{"scanner": "x"}')
    put(tmp_path, "a2_mask.png", SAMPLE.labels)
    assert [find_mask(slide) for slide in slides] == [None] * 3
    assert find_slides([tmp_path]) == slides


def test_a_slide_in_flat_colours_is_not_taken_for_its_masks_mask(tmp_path):
    slide, mask = put(tmp_path, "a.tif", RED_ON_WHITE), put(tmp_path, "a.png", SAMPLE.labels)
    assert find_slides([tmp_path]) == [slide]
    assert find_mask(slide) == mask


def test_folders_are_searched_in_natural_order(tmp_path):
    names = ["b/case_2.TIF", "b/case_10.tif", "c.mrxs", "d.vms", "København/病理/case_2.tif"]
    slides = [put(tmp_path, name, "") for name in names]
    others = [".a.tif", ".cache/a.tif", "b/._case_2.TIF", "notes.txt", "c/a.jpg", "d_map.jpg"]
    others += ["stopped/UNFINISHED.txt", "stopped/a_patch1.tif"]
    for name in [*others, "out/patches.csv", "out/a_patch1.png", "out/benign/a_patch2.png"]:
        put(tmp_path, name, "")
    assert find_slides([tmp_path, tmp_path / "b" / ".." / "b", slides[0]]) == slides


def test_a_table_of_patches_does_not_hide_the_slides_beside_it(tmp_path):
    put(tmp_path, "patches.csv", "")
    assert find_slides([put(tmp_path, "a.svs", "").parent]) == [tmp_path / "a.svs"]


def test_a_missing_file_is_left_for_its_reader_to_report(tmp_path):
    missing = tmp_path / "no" / "a.tif"
    assert find_slides([missing]) == [missing]
    assert find_mask(missing) is None


def test_real_photographs_are_not_masks(real_data, tmp_path):
    slide = put(tmp_path, "a.svs", "")
    for photo in (real_data / "stains").iterdir():
        copy = tmp_path / f"a{photo.suffix}"
        copy.write_bytes(photo.read_bytes())
        assert find_mask(slide) is None, photo.name
    assert len(find_slides([real_data / "formats"])) == 8
