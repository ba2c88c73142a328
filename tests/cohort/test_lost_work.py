"""No command loses patches or the user's files, and no half export looks finished."""

import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bands import COLOURS, write_band
from cohorts import contents, dates, decide, rows, statuses, write_cohort
from PIL import Image

from napari_patcher.cli import main
from napari_patcher.cohort import slide_job, survey
from napari_patcher.cohort.resuming import WouldLoseWork
from napari_patcher.cohort.running import run_cohort
from napari_patcher.work.partners import Partner, SavedAlignment
from napari_patcher.workspace.workspace import Workspace

OUT = Path("out")
SQUARES = "x1,y1,x2,y2,x3,y3,x4,y4\n0,0,40,0,40,40,0,40\n50,0,90,0,90,40,50,40"


@pytest.fixture(autouse=True)
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_cohort(tmp_path / "slides", "ab")


def run(*more, out="out"):
    return main(["run", "slides", "--out", out, "--workers", "1", *more])


def cut(slide, table, *more, out="cut"):
    return main(["cut", str(slide), "--patches", str(table), "--out", out, *more])


def everything():
    files = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


def marks(out=OUT):
    names = ("export.json", "patches.csv", "UNFINISHED.txt")
    return [name for name in names if (out / name).exists()]


def refuse(monkeypatch, method, ending, code=errno.EACCES, times=10**6):
    """Make a method of `Path` fail on files whose name has this ending, unless it only reads."""
    real, left = getattr(Path, method), iter(range(times))

    def refusing(path, *arguments, **options):
        reads = method == "open" and "r" in (arguments or [options.get("mode", "r")])[0]
        named = any(str(name).endswith(ending) for name in (path, *arguments))
        if named and not reads and next(left, None) is not None:
            raise OSError(code, os.strerror(code), str(path))
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, refusing)


def test_a_review_of_one_slide_does_not_remove_the_patches_of_another(slides, capsys):
    assert run() == 0
    decide(slides[1], approve=[2])
    before, count = everything(), len(list(OUT.glob("a_*")))
    assert run() == 1
    said = capsys.readouterr().err
    assert f"would remove {count} patches of a.png" in said
    assert "--include-unreviewed" in said
    assert "--overwrite" in said
    with pytest.raises(WouldLoseWork, match="overwrite=True"):
        run_cohort(slides, OUT, workers=1)
    assert everything() == before
    assert run("--include-unreviewed") == 0
    assert statuses(OUT) == {"a": {"unreviewed"}, "b": {"approved"}}
    assert run("--overwrite") == 0
    assert statuses(OUT) == {"b": {"approved"}}


def test_a_slide_whose_work_cannot_be_read_keeps_its_patches(slides, capsys):
    work = decide(slides[0], approve=[1, 2])
    decide(slides[1], approve=[1])
    assert run() == 0
    (work / "work.json").write_text("{")
    before = everything()
    assert run() == 1
    assert "would remove 2 patches of a.png, which fails" in capsys.readouterr().err
    assert everything() == before


def test_a_slide_that_fails_under_a_new_version_keeps_its_patches(monkeypatch, capsys):
    assert run() == 0
    before, select = dates(OUT, "a_*"), slide_job._select

    def failing(job, *more):
        if job.planned.name == "a":
            raise MemoryError
        return select(job, *more)

    monkeypatch.setattr(survey, "_VERSION", "99")
    monkeypatch.setattr(slide_job, "_select", failing)
    for _ in range(2):
        assert run() == 1
        assert "patches of a.png, which fails" in capsys.readouterr().err
        assert (dates(OUT, "a_*"), marks()) == (before, ["UNFINISHED.txt"])
    assert run("--overwrite") == 1
    assert set(statuses(OUT)) == {"b"}


def test_the_summary_says_why_matches_from_the_app_are_not_exported(slides, capsys):
    decide(slides[0], approve=[1, 2])
    decide(slides[1], approve=[3])
    with Workspace(slides[0]) as first, Workspace(slides[1]) as second:
        partner = Partner(second.slide.fingerprint, "b", str(slides[1]), SavedAlignment(b"unused"))
        first.store.save(replace(first.saved, partners=(partner,)), "Test")
    assert run() == 0
    why = "b.png is exported without its matches of a.png, as it has a review of its own"
    assert why in capsys.readouterr().out
    assert [row["patch_id"] for row in rows(OUT)] == ["a_patch1", "a_patch2", "b_patch3"]


def test_a_coded_export_does_not_name_the_slide_that_another_fails_to_match(capsys):
    Path("case").mkdir()
    shutil.copy("slides/a.png", "case/Jensen_HE.png")
    shutil.copy("slides/a_mask.png", "case/Jensen_HE_mask.png")
    labels = np.pad(np.repeat(np.uint8([1, 2]), [40, 460])[:, None].repeat(500, 1), 60)
    Image.fromarray(COLOURS[labels]).save("case/Jensen_sox10.jpg")
    Image.fromarray(labels).save("case/Jensen_sox10_mask.png")
    words = "run case --out out --workers 1 --codes --match-stains --no-images"
    assert main(words.split()) == 0
    assert "does not match" in capsys.readouterr().err
    assert not [p for p in OUT.rglob("*") if p.is_file() and b"Jensen" in p.read_bytes()]


def add_a_column(path):
    path.write_text("".join(f"{line},mine\n" for line in path.read_text().splitlines()))


def drop_a_row(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


def add_a_field(path):
    path.write_text(json.dumps({**json.loads(path.read_text()), "mine": 1}))


@pytest.mark.parametrize(
    ("pattern", "edit"),
    [
        ("out/patches.csv", add_a_column),
        ("out/patches.csv", drop_a_row),
        ("out/export.json", add_a_field),
        ("out/qupath/*.geojson", add_a_field),
        ("out/masks/*.png", lambda path: Image.new("L", (3, 3)).save(path)),
        ("out_key.csv", add_a_column),
        ("out_key.csv", drop_a_row),
    ],
)
def test_an_edited_file_stops_a_rerun(pattern, edit, capsys):
    words = "--codes", "--geojson", "--patch-masks"
    assert run(*words) == 0
    path = min(Path().glob(pattern))
    written = path.read_bytes()
    edit(path)
    before = everything()
    assert run(*words) == 1
    assert path.name in capsys.readouterr().err
    assert everything() == before
    assert run(*words, "--overwrite") == 0
    assert path.read_bytes() == written


@pytest.mark.parametrize("layout", ["flat", "shards"])
def test_an_export_without_checksums_is_taken_up_unless_it_was_edited(layout):
    for edit, code in ((Path.touch, 0), (add_a_column, 1)):
        assert run("--layout", layout, "--codes") == 0
        for checksum in list(Path().rglob("*.sha256")):
            checksum.unlink()
        edit(OUT / "patches.csv")
        assert run("--layout", layout, "--codes") == code


def test_a_damaged_patch_is_cut_again():
    assert run() == 0
    before = contents(OUT)
    (OUT / "a_patch1.png").write_bytes(before[Path("a_patch1.png")][:200])
    assert run() == 0
    assert contents(OUT) == before


def test_a_file_under_a_new_patchs_name_is_left_alone(slides, capsys):
    assert run() == 0
    write_cohort(slides[0].parent, "c")
    (OUT / "c_patch2.png").write_text("mine")
    assert run() == 1
    assert "c_patch2.png: was not written by this export" in capsys.readouterr().err
    assert (OUT / "c_patch2.png").read_text() == "mine"


def test_files_among_the_shards_are_left_alone():
    assert run("--layout", "shards") == 0
    mine = [OUT / "shards" / name for name in ("mine-000000.tar", "patches-000000.tar.bak")]
    for path in mine:
        path.write_text("mine")
    assert run("--layout", "shards") == 0
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO])
def test_a_full_disk_leaves_the_export_unfinished(monkeypatch, capsys, code):
    with monkeypatch.context() as patched:
        refuse(patched, "open", "b_patch2.png", code)
        assert run() == 1
    assert f"({os.strerror(code)}). The export is not finished" in capsys.readouterr().err
    assert marks() == ["UNFINISHED.txt"]
    assert run() == 0
    assert "Kept from an earlier run: 1 slide." in capsys.readouterr().out
    assert run(out="fresh") == 0
    assert contents(OUT) == contents(Path("fresh"))


@pytest.mark.parametrize("name", ["patches.csv", "export.json"])
def test_a_table_that_is_open_elsewhere_leaves_the_export_whole(slides, monkeypatch, capsys, name):
    assert run() == 0
    write_band(slides[0], seed=5)
    before = everything()
    with monkeypatch.context() as patched:
        refuse(patched, "unlink", name)
        refuse(patched, "replace", name)
        assert run() == 1
    assert f"{name}: cannot be replaced" in capsys.readouterr().err
    assert everything() == before
    assert run() == 0


def test_a_shards_rename_is_tried_again_and_its_failure_keeps_the_patches(slides, monkeypatch):
    Path("t.csv").write_text(SQUARES)
    with monkeypatch.context() as patched:
        refuse(patched, "replace", ".tar", times=2)
        assert cut(slides[0], "t.csv", "--layout", "shards", out="fresh") == 0
    with monkeypatch.context() as patched:
        refuse(patched, "replace", ".tar")
        assert cut(slides[0], "t.csv", "--layout", "shards") == 1
    assert marks(Path("cut")) == ["UNFINISHED.txt"]
    assert len(list(Path("cut").rglob("*.png"))) == 2
    assert cut(slides[0], "t.csv", "--layout", "shards") == 0
    assert contents(Path("cut")) == contents(Path("fresh"))


@pytest.mark.parametrize(
    "left", [[], [".parts/claim.json"], [".parts/.0a.partial", ".parts/run.lock", "UNFINISHED.txt"]]
)
def test_a_kill_at_the_very_start_does_not_block_the_folder(slides, left):
    Path("t.csv").write_text(SQUARES)
    for out in (OUT, Path("cut")):
        (out / ".parts").mkdir(parents=True)
        for name in left:
            (out / name).touch()
    assert run("--no-images") == cut(slides[0], "t.csv") == 0
    assert marks() == marks(Path("cut")) == ["export.json", "patches.csv"]


def test_cut_refuses_the_table_of_another_slide(slides, capsys):
    assert run("--no-images") == 0
    assert cut(slides[0], OUT / "patches.csv", "--no-images", out="one") == 0
    for table in ("out/patches.csv", "one/patches.csv"):
        assert cut(write_band(Path("a.png"), seed=5), table) == 1
        assert "patches.csv: was made on another file than" in capsys.readouterr().err
    assert cut(slides[1], "one/patches.csv") == 1
    assert "was made on a, not" in capsys.readouterr().err
    assert not Path("cut").exists()
    assert cut("a.png", "out/patches.csv", "--any-slide") == 0
    assert len(rows(Path("cut"))) == len(rows(Path("one")))


def test_cut_takes_rows_that_were_added_without_a_fingerprint(slides):
    heads, first, second = SQUARES.splitlines()
    assert run("--no-images") == 0
    fingerprint = rows(OUT)[0]["slide_fingerprint"]
    Path("t.csv").write_text(f"{heads},slide_fingerprint\n{first},{fingerprint}\n{second},")
    assert cut(slides[0], "t.csv") == 0
    assert len(rows(Path("cut"))) == 2


def test_a_size_report_replaces_only_an_unedited_one(capsys):
    assert run("--no-images") == 0
    words, report = ["sizes", "out", "--report", "sizes.html"], Path("sizes.html")
    assert main(words) == 0
    written = report.read_bytes()
    for content in (b"<html>mine</html>", written.replace(b"<h1>", b"<h1>Mine"), written + b"x"):
        report.write_bytes(content)
        assert main(words) == 1
        assert "sizes.html: was edited" in capsys.readouterr().err
        assert report.read_bytes() == content
    for content in (written, written[: written.rindex(b"\n<!--")]):
        report.write_bytes(content)
        assert main(words) == 0


def test_align_replaces_only_what_it_wrote(slides, capsys):
    shutil.copy(slides[0], "moving.png")
    words = ["align", str(slides[0]), "moving.png", "--points", "in.csv", "--out", "moved.csv"]
    points, moved = Path("in.csv"), Path("moved.csv")
    points.write_text("x,y\n100,120\n")
    moved.write_text("x,y\n7,7\n")
    assert main(words) == 1
    assert "moved.csv: was edited, or was not written" in capsys.readouterr().err
    assert moved.read_text() == "x,y\n7,7\n"
    moved.unlink()
    assert main(words) == 0
    points.write_text("x,y\n200,120\n300,120\n")
    assert main(words) == 0
    assert len(moved.read_text().splitlines()) == 3
    add_a_column(moved)
    assert main(words) == 1
    assert "mine" in moved.read_text()
