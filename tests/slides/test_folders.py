"""Which files in a folder are slides, and the identity of a slide of several files."""

import hashlib
import shutil

import pytest
import tifffile
from bands import COLOURS, band_labels
from cohorts import rows
from PIL import Image
from scanner_files import write_dicom, write_mirax

from napari_patcher.cli import main
from napari_patcher.slides.folders import search, without_side_files
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.opening import open_slide

LABELS = band_labels()[:, :640]
PIXELS = COLOURS[LABELS]
SMALL, OTHER = PIXELS[::4, ::4].copy(), PIXELS[::-1, ::-1].copy()


def put(path, pixels=PIXELS):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels)
    else:
        Image.fromarray(pixels).save(path)
    return path


def exported(folder, out):
    """Return the fingerprint of each slide that the command exports."""
    options = ["--out", str(out), "--workers", "1", "--mpp", "1"]
    assert main(["run", str(folder), *options]) == 0
    return {row["slide"]: row["slide_fingerprint"] for row in rows(out)}


def hash_of_one_file(path):
    return hashlib.sha256(b"%d\n" % path.stat().st_size + path.read_bytes()).hexdigest()[:32]


def test_other_programs_thumbnails_are_no_slides(tmp_path):
    folder = tmp_path / "slides"
    put(folder / "a.tif"), put(folder / "a_mask.png", LABELS)
    for name in ("qupath/project.qpproj", "a.dzi"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    copies = ["a.jpg", "a.tif.jpg", "stitches/a.jpg", "qc/a.tif/a.tif_small.png"]
    copies += ["thumb_a.jpg", "tn_a.jpg", "a_thumb.tif", "a_overview.tif", "preview_a.tif"]
    named = ["a_thumb.png", "a_label.jpg", "a.macro.tif", "b_thumbnail.jpg", "b/thumbnail.jpg"]
    named += ["b/thumbnail.tif"]
    stored = ["qupath/data/1/view.jpg", "Thumbnails/c.jpg", "a_files/9/0_0.jpeg"]
    for name in copies:
        put(folder / name, SMALL)
    for name in named + stored:
        put(folder / name, OTHER)
    assert list(exported(folder, tmp_path / "out")) == ["a"]


def test_slides_with_names_like_a_thumbnails_are_kept(tmp_path):
    names = ["a.tif", "a.png", "a_thumb.tif", "case_3_thumb.png", "data/b.png", "thumb/c.png"]
    slides = [put(tmp_path / name) for name in names]
    slides.append(put(tmp_path / "other/a.png", OTHER[::4, ::4].copy()))
    assert sorted(search(tmp_path)) == sorted(slides)


@pytest.mark.parametrize("stray", ["patches.csv", "export.json", "UNFINISHED.txt"])
def test_a_stray_file_makes_no_export(tmp_path, stray):
    for name in ("a", "inner/b"):
        put(tmp_path / f"slides/{name}.png"), put(tmp_path / f"slides/{name}_mask.png", LABELS)
    (tmp_path / "slides" / stray).write_text("to do\n")
    assert list(exported(tmp_path / "slides", tmp_path / "out")) == ["a", "b"]


def test_an_export_among_the_slides_is_skipped_even_as_a_copy(tmp_path):
    slide, _ = put(tmp_path / "a.png"), put(tmp_path / "a_mask.png", LABELS)
    exported(tmp_path, tmp_path / "out")
    shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert list(search(tmp_path)) == [slide, tmp_path / "a_mask.png"]


def test_mirax_slides_are_told_apart_by_their_data(tmp_path):
    folder = tmp_path / "slides"
    for name, flip in (("a", 1), ("b", -1)):
        write_mirax(folder / f"{name}.mrxs", PIXELS[::flip].copy())
        put(folder / f"{name}_mask.png", LABELS[::flip].copy())
    put(folder / "a/view.jpg")
    found = exported(folder, tmp_path / "out")
    assert list(found) == ["a", "b"]
    assert found["a"] != found["b"]
    with open_slide(write_mirax(tmp_path / "renamed.mrxs", PIXELS)) as slide:
        assert slide.fingerprint == file_fingerprint(slide.path) == found["a"]
        assert slide.former_fingerprints == (hash_of_one_file(slide.path),)


def write_series(folder, name, series, pixels=PIXELS):
    images = (pixels, "VOLUME"), (pixels[::4, ::4], "VOLUME"), (pixels[:64, :64], "LABEL")
    return [
        write_dicom(folder / f"{name}{number}.dcm", image, series, kind)
        for number, (image, kind) in enumerate(images)
    ]


def test_a_dicom_series_is_one_slide_from_any_of_its_files(tmp_path):
    folder = tmp_path / "slides"
    first, second = write_series(folder, "a", 1), write_series(folder, "b", 12)
    put(folder / "a0_mask.png", LABELS), put(folder / "b0_mask.png", LABELS)
    found = exported(folder, tmp_path / "out")
    assert list(found) == ["a0", "b0"]
    assert without_side_files(first + second) == [first[0], second[0]]
    for path in first:
        with open_slide(path) as slide:
            assert slide.fingerprint == found["a0"] != found["b0"]
            assert set(slide.former_fingerprints) == set(map(hash_of_one_file, first))


def test_a_dicom_fingerprint_covers_the_levels_and_not_the_label(tmp_path):
    full, reduced, label = write_series(tmp_path, "a", 1)
    before = file_fingerprint(reduced)
    label.unlink()
    assert file_fingerprint(reduced) == before
    write_dicom(full, OTHER[:300], 1)
    assert file_fingerprint(reduced) != before


def test_a_slide_of_one_file_keeps_its_fingerprint(tmp_path):
    for path in (put(tmp_path / "a.tif"), write_dicom(tmp_path / "a.dcm", PIXELS, 1)):
        with open_slide(path) as slide:
            assert (slide.fingerprint, slide.former_fingerprints) == (hash_of_one_file(path), ())


def test_a_hamamatsu_index_stands_for_its_images(tmp_path):
    index = tmp_path / "a.vms"
    keys = "ImageFile=scan.jpg", "ImageFile(1,0)=scan 2.jpg", "MacroImage=whole.jpg"
    index.write_bytes("\r\n".join(["[Virtual Microscope Specimen]", *keys]).encode())
    for name in ("scan.jpg", "scan 2.jpg", "whole.jpg", "a_map.jpg", "another.jpg"):
        put(tmp_path / name)
    assert list(search(tmp_path)) == [index, tmp_path / "another.jpg"]
    before = file_fingerprint(index)
    put(tmp_path / "scan 2.jpg", OTHER)
    assert file_fingerprint(index) != before
