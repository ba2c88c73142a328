"""`napari-patcher run`, and the worker processes behind it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from cohorts import (
    STALL_ONCE,
    contents,
    decide,
    importing_first,
    on_opening,
    rows,
    stalled_pid,
    start_command,
    statuses,
    wait_for,
    write_cohort,
)

from napari_patcher.cli import main
from napari_patcher.cohort import pool
from napari_patcher.cohort.running import run_cohort
from napari_patcher.export.options import ExportOptions
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.store import Store
from napari_patcher.workspace.recipe import Recipe, write_recipe


@pytest.fixture
def slides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_cohort(tmp_path / "slides")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_options_go_on_top_of_saved_settings(slides, tmp_path):
    saved = Recipe(patching=PatchSettings("static", "none"), export=ExportOptions(size_px=24))
    write_recipe(tmp_path / "saved.json", saved)
    words = "--settings saved.json --sizes 80,96 --least-size 20 --margin 3 --overlap 5 --mpp 1"
    assert main(["run", "slides/a.png", "--out", "out", *words.split()]) == 0
    found = {(row["algorithm"], row["side_px"], row["image_px"]) for row in rows(tmp_path / "out")}
    assert found == {("static", "80", "24")}
    record = json.loads((tmp_path / "out/export.json").read_text())
    settings = list(record["slides"][0]["settings"].values())
    assert settings == ["static", "none", [80, 96], 20, 3, 5, None]


def test_a_folder_that_cannot_be_listed_is_named_and_the_rest_finish(slides, monkeypatch, capsys):
    locked, scandir = slides[0].with_name("locked"), os.scandir
    locked.mkdir()

    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert main(["run", "slides", "--out", "out", "--workers", "1", "--no-images"]) == 1
    assert f"{locked}: cannot be read" in capsys.readouterr().err
    assert {row["slide"] for row in rows(locked.parents[1] / "out")} == {"a", "b", "c"}


def test_a_mask_under_another_name_is_told_how_to_be_found(slides, capsys):
    slides[0].with_name("a_mask.png").rename("truth.png")
    assert main(["run", "slides/b.png", "truth.png", "--out", "out", "--workers", "1"]) == 1
    assert "truth.png: " in (said := capsys.readouterr().err)
    assert "SLIDE_mask.png" in said


def test_cut_takes_the_scale_given_in_the_app(slides, tmp_path):
    with open_slide(slides[0]) as slide:
        store = Store(slide)
        store.save(replace(store.load(), mpp=0.5), "Test")
    (tmp_path / "t.csv").write_text("x1,y1,x2,y2,x3,y3,x4,y4\n0,0,40,0,40,40,0,40")
    assert main(["cut", "slides/a.png", "--patches", "t.csv", "--out", "out"]) == 0
    assert rows(tmp_path / "out")[0]["side_um"] == "20.0"


def test_a_parameter_that_the_patcher_would_ignore_is_refused(slides, capsys):
    assert main(["run", "slides", "--out", "out", "--algorithm", "dynamic", "--sizes", "64"]) == 1
    assert "Dynamic width takes no sizes" in capsys.readouterr().err


def test_a_failure_is_named_on_standard_error_after_the_rest_finish(slides, tmp_path, capsys):
    slides[0].write_text("not a slide")
    assert main(["run", "slides", "--out", "out", "--workers", "1"]) == 1
    printed = capsys.readouterr()
    assert set(statuses(tmp_path / "out")) == {"b", "c"}
    assert f"{slides[0]}: is not a slide" in printed.err
    assert "Coverage  Full thickness  Overlap  Purity  Study score" in printed.out


def test_the_command_says_how_to_include_unreviewed_slides(slides, tmp_path, capsys):
    decide(slides[0], approve=[1])
    words = ["run", "slides", "--out", "out", "--workers", "1"]
    assert main(words) == 0
    assert "--include-unreviewed" in capsys.readouterr().out
    assert main([*words, "--include-unreviewed"]) == 0
    assert set(statuses(tmp_path / "out")) == set("abc")


def test_a_mask_that_a_review_overrules_is_mentioned(slides, capsys):
    decide(slides[0], approve=[1])
    assert main(["run", "slides/a.png", "--out", "out", "--mask", "slides/b_mask.png"]) == 0
    assert "b_mask.png was not used" in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    code = (
        "import atexit, sys; from napari_patcher.cli import main;"
        "atexit.register(lambda: print({'numpy', 'napari'} & set(sys.modules)));"
        "main(['run', '--help'])"
    )
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", code], encoding="utf-8")
    assert "--include-unreviewed" in printed
    assert printed.splitlines()[-1] == "set()"


@pytest.mark.parametrize(("shares", "workers"), [(0.5, 1), (3.5, 3), (100, 8)])
def test_memory_bounds_the_workers(monkeypatch, shares, workers):
    memory = SimpleNamespace(available=int(shares * pool.WORKER_BYTES))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(pool, "cores", lambda: 8)
    assert pool.default_workers() == workers


def test_a_slide_that_kills_its_worker_costs_only_itself(slides, tmp_path, monkeypatch):
    decide(slides[2], approve=[1, 2])
    monkeypatch.syspath_prepend(on_opening(tmp_path / "fault", "a_patch3.png", "os._exit(9)"))
    summary = run_cohort(slides, "out", workers=2, unreviewed="include")
    assert [failure.path for failure in summary.failures] == slides[:1]
    assert "its worker died (exit code 9)" in summary.failures[0].cause
    assert statuses(tmp_path / "out") == {"b": {"unreviewed"}, "c": {"approved"}}
    run_cohort(slides, "out", workers=1, unreviewed="include")
    run_cohort(slides, "here", workers=1, unreviewed="include")
    assert contents(tmp_path / "out") == contents(tmp_path / "here")


@pytest.mark.skipif(os.name == "nt", reason="sends signals as a POSIX terminal does")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_is_taken_up(slides, tmp_path, stop):
    fault, out = on_opening(tmp_path / "fault", "c_patch3.png", STALL_ONCE), tmp_path / "out"
    words = ["run", "slides", "--out", "out", "--workers", "2"]
    with start_command(
        *words,
        env=importing_first(fault),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            stalled_pid(fault)
            workers = psutil.Process(command.pid).children()
            os.killpg(command.pid, getattr(signal, stop))
            _, complaints = command.communicate(timeout=120)
        finally:
            command.kill()
    assert len(workers) == 2
    wait_for(lambda: all(map(has_ended, workers)))
    if stop == "SIGINT":
        assert command.returncode == 130
        assert complaints == "napari-patcher: stopped. Run the same command again to go on.\n"
    assert not (out / "patches.csv").exists()
    assert run_cohort(slides, out, workers=1).kept
    run_cohort(slides, "here", workers=1)
    assert contents(out) == contents(tmp_path / "here")
