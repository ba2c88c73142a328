import gzip
import json
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_patcher.masks.files.finding import find_mask, find_slides, unused_outlines
from napari_patcher.masks.files.formats import ENDINGS, is_outline_file
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.work.state import State
from napari_patcher.workspace.seen import Seen
from napari_patcher.workspace.workspace import Workspace

SAMPLE = draw_sample(mpp=10)
OUTLINE = json.dumps({"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9], [0, 0]]]})
RED_ON_WHITE = np.array([[255, 255, 255], [255, 0, 0], [255, 255, 255]], np.uint8)[SAMPLE.labels]


def put(folder, name, content=SAMPLE.pixels):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif isinstance(content, bytes):
        path.write_bytes(content)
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
        ("a.svs", "a.geojson.gz", gzip.compress(OUTLINE.encode())),
        ("a.svs", "a_annotations.geojson.zip", "damaged"),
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


def test_a_zip_is_a_mask_only_if_it_holds_outlines(tmp_path):
    slide = put(tmp_path, "a.svs", "")
    for member, found in ("a.svs", None), ("a.geojson", tmp_path / "a.zip"):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr(member, OUTLINE if found else "pixels")
        assert find_mask(slide) == found
        assert unused_outlines(slide) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("case 1 (copy).geojson", OUTLINE),
        ("case 1.svs - Series 1.geojson", OUTLINE),
        ("Annotations_CASE_1.json", OUTLINE),
        ("case 1.geojson", '{"type": "LineString", "coordinates": [[0, 0], [9, 9]]}'),
        ("case 1.json", '{"shapes": [{"label": "band", "points": [[0, 0], [9, 9]]}]}'),
        ("case 1.session.xml", '<session><graphic type="polygon"/></session>'),
        ("case 1.qpdata", ""),
        ("case 1.annotations", ""),
        ("case 1.geojson.bz2", ""),
        ("case 1_mask.npy", ""),
        ("case 1_final.png", SAMPLE.labels),
        ("mask_case 1.png", RED_ON_WHITE),
        ("case 1 [x=0,y=0,w=80,h=50].png", RED_ON_WHITE),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_looks_like_a_slides_outlines_and_is_not_used_is_listed(tmp_path, name, content):
    slide, other = put(tmp_path, "case 1.svs", ""), put(tmp_path, name, content)
    assert find_mask(slide) is None
    assert unused_outlines(slide) == [other]


def test_a_second_mask_is_listed_and_other_slides_files_are_not(tmp_path):
    slide, second = put(tmp_path, "a.tif"), put(tmp_path, "a_mask.png", SAMPLE.labels)
    for name in "a.geojson", "a2.geojson", "a_2.geojson", "a_2.svs", "data.geojson":
        put(tmp_path, name, OUTLINE)
    put(tmp_path, "a_2_mask.png", SAMPLE.labels)
    put(tmp_path, "a_thumbnail.jpg")
    put(tmp_path, "a.json", '{"scanner": "x"}')
    put(tmp_path, "a.txt", "")
    assert unused_outlines(slide) == [second]


def test_the_mask_of_a_region_is_no_slide(tmp_path):
    put(tmp_path, "a [x=0,y=0,w=80,h=50].png", SAMPLE.labels)
    tile = put(tmp_path, "a [x=0,y=0,w=80,h=50].tif")
    put(tmp_path, "a [x=80,y=0,w=80,h=50].png", SAMPLE.labels)
    assert find_slides(tmp_path) == [tile]


def test_outline_files_are_known_by_their_ending():
    names = ["a.GeoJSON", "a.geojson.gz", "a.zip", "a.xml", "a.ndpi.ndpa", "a.png", "a.svs"]
    assert [is_outline_file(name) for name in names] == [True] * 5 + [False] * 2
    assert [name.lower().endswith(ENDINGS) for name in names] == [True] * 6 + [False]


@pytest.mark.parametrize("name", ["a_mask.npy", "aMask.png", "mask_a.png", "a_seg.tif", "a_gt.png"])
def test_a_mask_under_another_name_is_listed_and_is_no_slide(tmp_path, name):
    slide = put(tmp_path, "a.tif")
    other = put(tmp_path, name, "" if name.endswith(".npy") else SAMPLE.labels)
    assert unused_outlines(slide) == [other]
    photograph = put(tmp_path, "a_epithelium.png")
    assert find_slides(tmp_path) == [slide, photograph]


def test_saved_work_among_the_slides_is_no_slide(tmp_path, monkeypatch):
    path = put(tmp_path, "parts/a.png")
    with Workspace(path, work=tmp_path) as workspace:
        mask = mask_from_labels(SAMPLE.labels, workspace.slide.box, 10)
        workspace.store.save(State(mask=mask), "")
        Seen(workspace.slide, tmp_path).add(workspace.slide.box.corners)
    assert len(list(tmp_path.rglob("*.png"))) > 2
    monkeypatch.chdir(tmp_path)
    assert find_slides(".") == [path.relative_to(tmp_path)]
