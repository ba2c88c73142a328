"""Work is found again when a slide is saved anew, or is now read in another way."""

import shutil

import numpy as np
import pytest
from bands import COLOURS, band_labels
from cohorts import decide, rows, statuses, write_cohort
from PIL import Image
from sections import sample_of

import napari_patcher as patcher
from napari_patcher.cli import main
from napari_patcher.masks.model import EPITHELIUM, Origin
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.state import State
from napari_patcher.work.store import Store

ORIENTATION = 274


def run(path, out, *options):
    return main(["run", str(path), "--out", str(out), "--workers", "1", *options])


@pytest.fixture
def reviewed(tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(sample_of().pixels).save(path := tmp_path / "in/a.png")
    Image.fromarray(sample_of().labels).save(tmp_path / "in/a_mask.png")
    decide(path, approve=[2], reject=[1])
    path.unlink()
    return path


@pytest.mark.parametrize("name", ["a.tif", "a.jpg", "renamed.tif"])
def test_a_slide_that_was_saved_again_stops_until_the_user_chooses(reviewed, capsys, name):
    Image.fromarray(sample_of().pixels).save(path := reviewed.with_name(name))
    out = reviewed.parents[1]
    assert run(path, out / "asked") == 1
    assert "looks like a saved again" in capsys.readouterr().err
    assert run(path, out / "used", "--earlier-work", "use") == 0
    assert [(row["number"], row["status"]) for row in rows(out / "used")] == [("2", "approved")]
    assert run(path, out / "afresh", "--earlier-work", "ignore") == 0
    assert statuses(out / "afresh") == {path.stem: {"unreviewed"}}


def test_it_is_not_merely_left_out_beside_reviewed_slides(reviewed, capsys):
    Image.fromarray(sample_of().pixels).save(reviewed.with_suffix(".tif"))
    decide(write_cohort(reviewed.parent, "b")[0], approve=[1])
    assert run(reviewed.parent, reviewed.parents[1] / "out") == 1
    assert "saved again" in capsys.readouterr().err


def test_another_slide_under_the_old_name_starts_afresh(reviewed):
    Image.fromarray(sample_of(seed=1).pixels).save(reviewed)
    assert patcher.Workspace(reviewed).approved == ()


def photograph(path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(COLOURS[band_labels()]).save(path, exif=exif, quality=95)
    return path


def test_a_rotated_photograph_with_earlier_work_keeps_its_coordinates(tmp_path):
    path = photograph(tmp_path / "a.jpg", 6)
    assert patcher.open_slide(path).width == 320
    stored = open_slide(path).as_stored()
    mask = mask_from_labels(band_labels(), stored.box)
    mask.origin = Origin(corrected=True)
    Store(stored).save(State(mask), "Brush")
    assert np.array_equal(patcher.Workspace(path).mask().to_array(1), band_labels())
    assert run(path, tmp_path / "out") == 0
    table = ["--patches", str(tmp_path / "out/patches.csv")]
    assert main(["cut", str(path), *table, "--out", str(tmp_path / "again")]) == 0


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1)])
@pytest.mark.parametrize("drawn_upright", [True, False])
def test_a_photographs_mask_fits_however_it_was_drawn(tmp_path, orientation, turns, drawn_upright):
    upright = np.rot90(band_labels(), turns)
    labels = upright if drawn_upright else band_labels()
    Image.fromarray(labels).save(tmp_path / "a_mask.png")
    found = patcher.Workspace(photograph(tmp_path / "a.jpg", orientation)).mask().to_array(1)
    assert np.array_equal(found == EPITHELIUM, upright == EPITHELIUM)


@pytest.mark.parametrize("command", ["run", "mask"])
def test_outlines_that_are_not_used_are_mentioned(tmp_path, capsys, command):
    (path,) = write_cohort(tmp_path / "in", "a")
    shutil.copy(tmp_path / "in/a_mask.png", tmp_path / "in/a_mask_v2.png")
    assert main([command, str(path), "--out", str(tmp_path / "out.png")]) == 0
    assert "Not used, though beside the slide: a_mask_v2.png" in "".join(capsys.readouterr())


def test_masks_in_a_folder_of_their_own_are_mentioned_and_are_no_slides(tmp_path, capsys):
    write_cohort(tmp_path / "in", "a")
    (tmp_path / "in/masks").mkdir()
    (tmp_path / "in/a_mask.png").rename(tmp_path / "in/masks/a.png")
    assert run(tmp_path / "in", tmp_path / "out", "--mpp", "2.5") == 0
    assert "beside the slide: masks/a.png" in capsys.readouterr().out
    assert list(statuses(tmp_path / "out")) == ["a"]
