import csv

import numpy as np
import pytest
from PIL import Image

from napari_patcher.cli import main


@pytest.fixture
def align(tmp_path, section):
    def run(table, moving=None, out="out.csv"):
        moving = section("Sox-10").pixels if moving is None else moving
        Image.fromarray(section("H&E").pixels).save(tmp_path / "病理 h&e.png")
        Image.fromarray(moving).save(tmp_path / "sox10.png")
        (tmp_path / "in.csv").write_text(table, encoding="utf-8-sig")
        paths = [str(tmp_path / name) for name in ("病理 h&e.png", "sox10.png", "in.csv", out)]
        return main(["align", *paths[:2], "--points", paths[2], "--out", paths[3]])

    return run


def test_points_are_moved_and_other_columns_kept(align, section, tmp_path):
    rows = [f"-{n};{y:.2f};{x:.2f};=a;b;c" for n, (x, y) in enumerate(section("H&E").landmarks, 1)]
    assert align("\n".join(["Point ID;Y;X;=Größe;CD3+;CD3-", *rows]).replace(".", ",")) == 0
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file))
    assert list(found[0]) == ["Point ID", "Y", "X", "'=Größe", "CD3+", "CD3-"]
    assert [cell for name, cell in found[1].items() if name not in "XY"] == ["-2", "'=a", "b", "c"]
    points = np.array([(row["X"], row["Y"]) for row in found], float)
    assert np.median(np.hypot(*(points - section("Sox-10").landmarks).T)) < 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("a,b\n1,2", "columns x and y"),
        ("x,y\n1,2\n3,", "row 3 needs a number"),
        ("x,y\n1,90000", "lies outside"),
        ("x,y\nnan,2", "needs a number"),
        ("x,y,X\n1,2,3", "two columns called x"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(align, capsys, table, cause):
    assert align(table) == 1
    message = capsys.readouterr().err
    assert "in.csv" in message
    assert cause in message


def test_unrelated_and_blank_slides_fail_and_write_nothing(align, section, capsys, tmp_path):
    assert align("x,y\n1,2", section("Sox-10", 5).pixels) == 1
    assert "not matching" in capsys.readouterr().err
    assert align("x,y\n1,2", np.full((99, 99, 3), 240, np.uint8)) == 1
    assert "sox10.png: no tissue" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_a_slide_is_never_written_over(align, capsys):
    assert align("x,y\n1,2", out="sox10.png") == 1
    assert "one of the files to read" in capsys.readouterr().err


def test_a_match_by_the_band_alone_of_unnamed_slides_is_called_unsure(section, tmp_path, capsys):
    paths = [tmp_path / name for name in ("fixed.png", "moving.png", "in.csv", "out.csv")]
    for path, sample in zip(paths, (section("H&E"), section("Sox-10", 5)), strict=False):
        Image.fromarray(sample.pixels).save(path)
    paths[2].write_text("x,y\n400,150")
    fixed, moving, points, out = map(str, paths)
    assert main(["align", fixed, moving, "--points", points, "--out", out]) == 0
    said = capsys.readouterr()
    assert "pair 1: unsure" in said.out
    assert "the match is unsure" in said.err
