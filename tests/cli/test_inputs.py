"""Awkward inputs, from the command line to the files that it writes."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from cohorts import decide, rows
from PIL import Image
from shapely.geometry import mapping, shape

from napari_patcher.cli import main

GLASS = (240, 238, 240)
LABELS = np.zeros((320, 480), np.uint8)
LABELS[64:112, 48:400], LABELS[112:256, 48:400] = 1, 2
PIXELS = np.array([GLASS, (140, 95, 165), (228, 165, 195)], np.uint8)[LABELS]
CORNERS = "x1,y1,x2,y2,x3,y3,x4,y4\n"
OME_SCALE = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(LABELS).save("labels.png")
    tifffile.imwrite("a.tif", PIXELS)


def cut(slide, *boxes):
    lines = [f"{x},{y},{x + n},{y},{x + n},{y + n},{x},{y + n}" for x, y, n in boxes]
    Path("corners.csv").write_text(CORNERS + "\n".join(lines))
    return main(["cut", slide, "--patches", "corners.csv", "--out", "out"])


def run(*words, out="out"):
    return main(["run", *map(str, words), "--workers", "1", "--out", out])


def images(out):
    return [np.asarray(Image.open(out / row["file"])) for row in rows(out)]


@pytest.mark.parametrize(
    ("how", "side_um"),
    [
        ({"resolution": (40_000, 40_000), "resolutionunit": "CENTIMETER"}, "25.0"),
        ({"resolution": (101_600, 101_600), "resolutionunit": "INCH"}, "25.0"),
        ({"description": "Aperio Image Library\n480x320|MPP = 0.25", "metadata": None}, "25.0"),
        ({"ome": True, "metadata": OME_SCALE}, "25.0"),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, "25.0"),
        ({"resolution": (40_000, 40_000), "resolutionunit": "NONE"}, ""),
        ({"resolution": (71.12, 71.12), "resolutionunit": "INCH"}, ""),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, ""),
    ],
)
def test_the_scale_is_the_files_or_is_said_to_be_unknown(tmp_path, capsys, how, side_um):
    tifffile.imwrite("a.tif", PIXELS, **how)
    assert cut("a.tif", (0, 0, 100)) == 0
    assert rows(tmp_path / "out")[0]["side_um"] == side_um
    assert ("scale is unknown" in "".join(capsys.readouterr())) == (not side_um)


def test_pixels_that_are_not_square_are_refused(capsys):
    tifffile.imwrite("a.tif", PIXELS, resolution=(40_000, 20_000), resolutionunit="CENTIMETER")
    assert run("a.tif") == 1
    assert "a.tif: its pixels are not square (0.25 × 0.5 µm)" in capsys.readouterr().err


def test_black_padding_and_what_lies_past_the_edge_are_glass(tmp_path):
    tifffile.imwrite("a.tif", np.pad(PIXELS, ((0, 200), (0, 0), (0, 0))))
    assert cut("a.tif", (-50, 280, 300)) == 0
    assert (images(tmp_path / "out")[0] == GLASS).all()


def test_a_profile_is_recorded_and_neither_applied_nor_exported(tmp_path):
    tifffile.imwrite("a.tif", PIXELS, iccprofile=bytes(2_000_000), software="Jane Roe")
    assert cut("a.tif", (20, 30, 128)) == 0
    assert np.array_equal(images(tmp_path / "out")[0], PIXELS[30:158, 20:148])
    record = json.loads((tmp_path / "out/export.json").read_bytes())
    assert record["slides"][0]["icc_profile"] == "not applied"
    written = b"".join(p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file())
    assert b"Jane" not in written
    assert tmp_path.name.encode() not in written


def test_a_mask_in_any_spelling_gives_the_same_patches(tmp_path):
    band = (LABELS == 1).astype(np.uint8)
    Image.fromarray(band).save("ones.png")
    Image.fromarray(band[::4, ::4] * 255).save("quarter.png")
    red_on_white = np.array([(255, 255, 255), (255, 0, 0)], np.uint8)
    tifffile.imwrite("red.tif", red_on_white[band[::16, ::16]])
    found = []
    for name in ("ones.png", "quarter.png", "red.tif"):
        assert run("a.tif", "--mask", name, "--no-images", out=f"{name}_out") == 0
        found.append(rows(tmp_path / f"{name}_out"))
    assert found[0]
    assert found[0] == found[1] == found[2]


def test_a_mask_of_another_shape_is_refused_with_both_sizes(capsys):
    Image.fromarray(LABELS[:200]).save("short.png")
    assert run("a.tif", "--mask", "short.png") == 1
    assert "480 × 200 px, which is not the shape of the slide, 480 × 320" in capsys.readouterr().err


def test_outlines_ask_for_their_class_and_keep_their_holes(tmp_path, capsys):
    frame = shapely.box(100, 100, 200, 200) - shapely.box(130, 130, 170, 170)
    drawn = {"Band": frame, "Tumor": shapely.box(300, 100, 340, 140), "Dot": shapely.Point(1, 1)}
    features = [
        {"type": "Feature", "geometry": mapping(area), "properties": {"classification": name}}
        for name, area in drawn.items()
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(features), "utf-8-sig")
    assert main(["mask", "a.tif", "--out", "back.geojson"]) == 1
    assert '"Band" and "Tumor" (in a command, with --mask-class)' in capsys.readouterr().err
    assert main(["mask", "a.tif", "--out", "back.geojson", "--mask-class", "band"]) == 0
    back = json.loads((tmp_path / "back.geojson").read_bytes())["features"][0]
    assert shape(back["geometry"]).equals(frame)


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--out", "m.bmp"], "m.bmp: a mask's name"), (["--out", "m.png", "--strokes", "s"], "s: ")],
)
def test_a_slip_in_the_mask_command_is_caught_before_the_slide_is_opened(capsys, words, cause):
    assert main(["mask", "missing.tif", *words]) == 1
    assert cause in capsys.readouterr().err


def test_odd_and_repeated_names_stay_apart_and_stay_text(tmp_path):
    names = [
        "a.1.ome.tif",
        "a.2.ome.tif",
        "København/病理/h&e.TIF",
        "other/h&e.TIF",
        "=SUM(A1).tif",
    ]
    for shade, name in enumerate(names):
        path = tmp_path / "slides" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, PIXELS + np.uint8(shade))
        shutil.copy("labels.png", f"{path}_mask.png")
    assert run("slides") == 0
    found = rows(tmp_path / "out")
    assert {row["slide"] for row in found} == {"a.1", "a.2", "h&e", "h&e~2", "'=SUM(A1)"}
    assert len(images(tmp_path / "out")) == len(list((tmp_path / "out").glob("*.png")))


def test_a_case_table_as_excel_saves_it(tmp_path):
    shutil.copy("a.tif", "case_61_match_1_h&e.tif")
    (tmp_path / "cases.csv").write_text("Grades 2026;\nCASE;Grade\n061;benign\n", "utf-8-sig")
    assert run("case_61_match_1_h&e.tif", "--mask", "labels.png", "--case-table", "cases.csv") == 0
    assert {row["class"] for row in rows(tmp_path / "out")} == {"benign"}


def test_only_the_patch_on_a_damaged_tile_is_left_out(tmp_path, capsys):
    tifffile.imwrite("a.tif", cv2.blur(PIXELS, (5, 5)), tile=(64, 64), compression="zlib")
    with tifffile.TiffFile("a.tif") as tiff, (tmp_path / "a.tif").open("r+b") as file:
        file.seek(tiff.pages.first.dataoffsets[0])
        file.write(bytes(16))
    assert cut("a.tif", (10, 10, 100), (200, 10, 100)) == 0
    assert [row["number"] for row in rows(tmp_path / "out")] == ["2"]
    assert "left out 1 patch on a damaged tile (patch1)" in capsys.readouterr().err


def test_a_review_follows_its_slide_and_not_its_name(tmp_path):
    shutil.copy("labels.png", "a_mask.png")
    decide(tmp_path / "a.tif", approve=[2])
    shutil.move("a.tif", "moved.tif")
    tifffile.imwrite("a.tif", PIXELS + np.uint8(1))
    assert run("moved.tif") == run("a.tif", out="other") == 0
    assert [(row["number"], row["status"]) for row in rows(tmp_path / "out")] == [("2", "approved")]
    assert {row["status"] for row in rows(tmp_path / "other")} == {"unreviewed"}


def test_too_little_memory_is_not_taken_for_damage(monkeypatch, capsys):
    def exhausted(data):
        raise MemoryError

    Image.fromarray(PIXELS).save("a.png")
    monkeypatch.setattr("imagecodecs.png_decode", exhausted)
    assert cut("a.png", (0, 0, 100)) == 1
    assert "a.png: there is not enough memory" in capsys.readouterr().err
