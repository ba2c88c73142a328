"""What a run exports, and what it keeps, redoes and takes out when it is resumed."""

import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bands import band_labels, write_band
from cohorts import contents, dates, decide, rows, statuses, write_cohort
from PIL import Image

from napari_patcher.cohort import survey
from napari_patcher.cohort.running import NothingExported, run_cohort
from napari_patcher.errors import FileError, PatcherError, SettingError
from napari_patcher.export.folder import FolderInUseError, is_finished
from napari_patcher.export.options import ExportOptions
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Cancelled
from napari_patcher.workspace.recipe import Recipe

APPROVED, UNREVIEWED = {"approved"}, {"unreviewed"}


@pytest.fixture
def slides(tmp_path):
    return write_cohort(tmp_path / "slides", "ab")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(slides, out):
    def run(recipe=None, to=out, **options):
        return run_cohort(slides[0].parent, to, recipe or Recipe(), workers=1, **options)

    return run


def cancel_once_written(out, pattern):
    def progress(fraction, doing):
        if any(out.glob(pattern)):
            raise Cancelled

    return progress


def test_unreviewed_slides_alone_are_exported_and_measured(run, out, home):
    fractions = []
    summary = run(progress=lambda fraction, doing: fractions.append(fraction))
    assert statuses(out) == {"a": UNREVIEWED, "b": UNREVIEWED}
    assert summary.export.patches == len(rows(out))
    assert [slide.measures.coverage > 95 for slide in summary.slides] == [True, True]
    assert f"{summary.slides[0].measures.study_score:.1f}" in summary.describe()
    assert "The scale is unknown, so sizes are in pixels: a and b." in summary.describe()
    assert 0 <= min(fractions) < 0.9 < max(fractions) <= 1
    assert not any(home.iterdir())


def test_a_reviewed_slide_gives_its_approved_patches_whatever_the_algorithm(run, slides, out):
    decide(slides[0], approve=[1, 3], reject=[2])
    summary = run(Recipe(patching=PatchSettings("static")))
    assert [row["patch_id"] for row in rows(out)] == ["a_patch1", "a_patch3"]
    assert statuses(out) == {"a": APPROVED}
    assert summary.left_out == (slides[1],)
    assert summary.slides[0].measures.coverage < 50
    assert "patches there are not approved" in summary.describe()
    assert "Left out 1 unreviewed slide: b.png." in summary.describe()


def test_a_review_with_only_rejections_has_begun(run, slides, out):
    decide(slides[0], reject=[1])
    summary = run()
    assert rows(out) == []
    assert summary.problems == ["a: no patches. Its review has begun, but no patch is approved."]


def test_unreviewed_slides_come_and_go_as_asked(run, slides, out):
    decide(slides[0], approve=[1])
    run(unreviewed="include")
    assert statuses(out) == {"a": APPROVED, "b": UNREVIEWED}
    summary = run(overwrite=True)
    assert statuses(out) == {"a": APPROVED}
    assert (summary.kept, summary.removed) == (("a",), ("b",))


def test_never_exports_nothing_that_is_unreviewed(run, slides, out):
    with pytest.raises(NothingExported, match="Left out 2 unreviewed slides"):
        run(unreviewed="never")
    assert not out.exists()


def test_a_review_since_the_last_run_can_take_the_unreviewed_patches_out(run, slides, out):
    run()
    decide(slides[1], approve=[2])
    summary = run(overwrite=True)
    assert statuses(out) == {"b": APPROVED}
    assert "Redone (reviewed since): b." in summary.describe()
    assert "Took out the earlier patches of a." in summary.describe()
    decide(slides[1], approve=[1], reject=[2])
    assert run().redone == {"b": "review changed"}
    assert [path.name for path in out.glob("*.png")] == ["b_patch1.png"]


def test_a_slide_reviewed_during_the_run_stays_out(run, slides, out):
    def progress(fraction, doing):
        if doing == "Cutting patches" and not reviewed:
            reviewed.append(decide(slides[1], approve=[1]))

    reviewed = []
    summary = run(progress=progress)
    assert statuses(out) == {"a": UNREVIEWED}
    assert "changed during the run" in summary.failures[0].cause


@pytest.mark.parametrize("pattern", ["work.json", "parts/*.json"])
def test_damaged_work_is_a_failure_and_not_unreviewed(run, slides, out, pattern):
    damaged = next(decide(slides[0], approve=[1]).glob(pattern))
    damaged.write_text("{")
    with pytest.raises(NothingExported, match=r"(?s)a\.png.*damaged.*Left out 1 unreviewed"):
        run()
    summary = run(unreviewed="include")
    assert statuses(out) == {"b": UNREVIEWED}
    assert [failure.path for failure in summary.failures] == slides[:1]
    assert damaged.read_text() == "{"


def test_a_rerun_keeps_everything_and_says_so(run, out):
    first = run()
    before = contents(out), dates(out)
    again = run()
    assert (contents(out), dates(out)) == before
    assert again.slides == first.slides
    assert "Kept from an earlier run: 2 slides." in again.describe()


def thicken_mask(slides, out):
    labels = band_labels()
    labels[140:170][labels[140:170] > 0] = 1
    Image.fromarray(labels).save(slides[0].with_name("a_mask.png"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (thicken_mask, "mask changed"),
        (lambda slides, out: write_band(slides[0], seed=5), "slide changed"),
        (lambda slides, out: (out / "a_patch2.png").unlink(), "files missing"),
    ],
)
def test_only_what_changed_is_redone(run, slides, out, tmp_path, change, reason):
    run()
    before = dates(out, "b_*")
    change(slides, out)
    summary = run()
    assert summary.redone["a"].startswith(reason)
    assert dates(out, "b_*") == before
    run(to=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_another_version_redoes_everything(run, monkeypatch):
    run()
    monkeypatch.setattr(survey, "_VERSION", "99")
    assert run().redone == dict.fromkeys("ab", "version changed")


def test_packed_slides_are_kept_too(run, slides, out, tmp_path):
    recipe = Recipe(export=ExportOptions(layout="shards", masks=True))
    run(recipe)
    thicken_mask(slides, out)
    summary = run(recipe)
    assert (summary.kept, list(summary.redone)) == (("b",), ["a"])
    run(recipe, to=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    "other",
    [
        {"recipe": Recipe(patching=PatchSettings("static"))},
        {"recipe": Recipe(export=ExportOptions(size_px=32))},
        {"mpp": 2.0},
        {"resume": False},
    ],
)
def test_other_settings_are_refused_and_change_nothing(run, out, other):
    run()
    before = contents(out)
    with pytest.raises(FolderInUseError):
        run(**other)
    assert contents(out) == before


def test_a_stopped_run_is_taken_up_even_among_its_slides(run, slides, tmp_path):
    run(to=tmp_path / "fresh")
    out = slides[0].parent / "patches"
    with pytest.raises(Cancelled):
        run(to=out, progress=cancel_once_written(out, "b_*"))
    assert not (out / "patches.csv").exists()
    before = dates(out, "a_*")
    assert run(to=out).kept == ("a",)
    assert dates(out, "a_*") == before
    assert contents(out) == contents(tmp_path / "fresh")


def test_as_the_app_runs_it_no_process_starts_and_cancel_leaves_nothing(run, out, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(Cancelled):
            thread.submit(run, resume=False, progress=cancel_once_written(out, "b_*")).result()
        assert list(out.iterdir()) == []
        assert len(thread.submit(run, resume=False).result().slides) == 2


def test_a_second_run_into_the_same_folder_is_refused(run, out):
    writing, refused = threading.Event(), threading.Event()

    def pause(fraction, doing):
        if doing == "Cutting patches":
            writing.set()
            refused.wait()

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(run, progress=pause)
        try:
            assert writing.wait(120)
            with pytest.raises(FolderInUseError, match="another run"):
                run()
        finally:
            refused.set()
        assert not first.result().failures
    assert statuses(out) == {"a": UNREVIEWED, "b": UNREVIEWED}


def test_bad_slides_say_why_and_the_rest_finish(run, slides, out):
    folder = slides[0].parent
    Image.fromarray(np.full((300, 300, 3), 240, np.uint8)).save(folder / "blank.jpg")
    (folder / "cut.png").write_bytes(slides[0].read_bytes()[:2000])
    Image.fromarray(np.minimum(band_labels(), 1) * 0).save(folder / "b_mask.png")
    summary = run()
    assert statuses(out) == {"a": UNREVIEWED}
    assert is_finished(out)
    assert [failure.path.name for failure in summary.failures] == ["blank.jpg", "cut.png"]
    assert summary.failures[0].cause == "no tissue was found"
    assert "b: no patches. The mask has no epithelium." in summary.describe()


def test_where_every_slide_fails_the_folder_stays_free(run, out):
    with pytest.raises(NothingExported, match="scale is unknown"):
        run(Recipe(export=ExportOptions(target_mpp=2)))
    assert len(run(Recipe(export=ExportOptions(target_mpp=2)), mpp=1).slides) == 2


def test_no_byte_of_a_coded_export_names_a_slide_or_a_folder(slides, out, tmp_path):
    shutil.move(slides[0], slides[0].with_name("Jensen.png"))
    shutil.move(slides[0].with_name("a_mask.png"), slides[0].with_name("Jensen_mask.png"))
    slides[0].with_name("Jensen2.tif").write_text("not a slide")
    run_cohort(slides[0].parent, out, Recipe(export=ExportOptions(codes=True)), workers=1)
    files = [path for path in out.rglob("*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        for secret in ("Jensen", tmp_path.name):
            assert secret.encode() not in path.name.encode() + path.read_bytes()


def test_what_cannot_work_is_refused_before_anything_is_written(slides, out, tmp_path):
    with pytest.raises(FileError, match="one mask cannot serve 2 slides"):
        run_cohort(slides, out, mask=slides[0].with_name("a_mask.png"))
    with pytest.raises(FileError, match="no such mask"):
        run_cohort(slides[0], out, mask=tmp_path / "none.png")
    with pytest.raises(SettingError, match="workers"):
        run_cohort(slides, out, workers=0)
    with pytest.raises(SettingError, match="unreviewed"):
        run_cohort(slides, out, unreviewed="always")
    with pytest.raises(NothingExported, match=r"none\.svs"):
        run_cohort(tmp_path / "none.svs", out)
    (tmp_path / "empty").mkdir()
    with pytest.raises(PatcherError, match="no slides in"):
        run_cohort(tmp_path / "empty", out)
    assert not out.exists()
