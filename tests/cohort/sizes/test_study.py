import gc
import json

import numpy as np
import pytest
import tifffile
from cohorts import wait_for
from PIL import Image

from napari_patcher.cli import main
from napari_patcher.cohort.sizes import repatching
from napari_patcher.cohort.sizes.study import study_paths, study_slide
from napari_patcher.cohort.worker_handle import Worker
from napari_patcher.errors import FileError
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.patchers.place import Bands, place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Cancelled
from napari_patcher.slides.memory import ArraySlide

TISSUE = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)


def band(*thicknesses, length=800):
    """A gently waving band, with a stretch of each thickness."""
    thickness = np.repeat(thicknesses, length)
    base = max(thicknesses) + 80 + 20 * np.sin(np.arange(len(thickness)) / 200)
    below = np.arange(max(thicknesses) + 260)[:, None] - base
    labels = np.select([below < -thickness, below < 0, below < 120], [0, 1, 2]).astype(np.uint8)
    return np.pad(labels, ((0, 0), (60, 60)))


def studied(labels, mpp=1.0):
    slide = ArraySlide(TISSUE[labels], mpp)
    mask = mask_from_labels(labels, slide.box, mpp)
    return study_slide(slide, mask), mask


def save(folder, name, labels, mpp=1.0):
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
    tifffile.imwrite(folder / f"{name}.tif", TISSUE[labels], **scale)
    Image.fromarray(labels).save(folder / f"{name}.png")


def test_one_size_will_do_for_an_even_band():
    study, mask = studied(band(60, 60))
    (size,) = study.verdict.sizes
    assert study.verdict.sentence.startswith(f"One size will do, {size:g} µm")
    assert 60 <= size <= 80
    layout = place_patches(mask, PatchSettings(sizes=study.verdict.sizes), 1.0)
    cost = next(c.cost for c in study.candidates if c.sizes == (size,))
    assert cost.patches == len(layout.patches)
    assert cost.full_thickness == pytest.approx(layout.measures.full_thickness)
    assert cost.full_thickness > 90


@pytest.mark.parametrize(("thin", "thick"), [(40, 120), (25, 200)])
def test_two_thicknesses_get_two_sizes_although_the_thin_one_has_most_patches(thin, thick):
    study, _ = studied(band(thin, thick))
    small, large = study.verdict.sizes
    assert study.verdict.sentence.startswith(f"Two sizes will do, {small:g} and {large:g} µm")
    assert thin <= small <= 1.5 * thin
    assert thick <= large <= 1.35 * thick


def test_a_band_of_every_thickness_keeps_its_sizes_free():
    study, _ = studied(band(20, 28, *np.repeat([40, 56, 80, 112, 160], 2), *[225] * 3, length=220))
    assert study.verdict.sizes == ()
    assert study.verdict.sentence.startswith("Keep the sizes free")


@pytest.mark.parametrize("thicknesses", [(60, 60), (25, 200), (20, 36, 64, 115, 115, 210, 210)])
def test_the_quick_study_has_the_full_ones_verdict_from_fewer_patchings(thicknesses):
    labels = band(*thicknesses, length=1540 // len(thicknesses))
    full, mask = studied(labels)
    quick = study_slide(ArraySlide(TISSUE[labels], 1.0), mask, all_costs=False)
    assert (quick.verdict, quick.free) == (full.verdict, full.free)
    measured = [candidate for candidate in quick.candidates if candidate.cost]
    assert set(measured) < set(full.candidates)
    assert all(candidate.cost for candidate in full.candidates)


@pytest.mark.parametrize("threshold", ["costs.PATCHES_A_WORKER", "study.WHOLE_SCAN_PX"])
def test_workers_measure_what_this_process_does_and_end_with_the_study(monkeypatch, threshold):
    labels = band(40, 120)
    alone, mask = studied(labels)
    monkeypatch.setattr(f"napari_patcher.cohort.sizes.{threshold}", 1)
    monkeypatch.setattr(repatching, "cores", lambda: 2)
    workers, asked, do = set(), [], Worker.do

    def noted(worker, function, job):
        workers.add(worker)
        asked.append(function.split(":")[1])
        return do(worker, function, job)

    def leave_it_some(fraction, doing):
        if ": " in doing:  # patching again, which this process could finish alone
            wait_for(lambda: "try_held" in asked)

    def cancel(fraction, doing):
        if len(workers) > 1:
            raise Cancelled

    monkeypatch.setattr(Worker, "do", noted)
    slide = ArraySlide(TISSUE[labels], 1.0)
    assert study_slide(slide, mask, progress=leave_it_some).candidates == alone.candidates
    assert asked[:3] == ["hold", "hold", "try_held"]
    assert asked.count("hold") == 2  # to start it, and with the slide
    with pytest.raises(Cancelled):
        study_slide(slide, mask, progress=cancel)
    assert all(worker.is_dead for worker in workers)


def test_the_usual_sizes_are_measured_in_pixels():
    study, _ = studied(band(80), mpp=0.5)
    costs = {study.in_px(c.sizes[0]): c.cost for c in study.candidates}
    assert costs[64].full_thickness < 20 < 90 < costs[128].full_thickness
    assert costs[224].purity < costs[128].purity < study.free.purity


def test_a_mask_without_epithelium_is_refused():
    with pytest.raises(FileError, match="no epithelium"):
        studied(band(40) & 2)


def test_scales_are_pooled_in_micrometres_and_unknown_ones_are_named(tmp_path):
    save(tmp_path, "case_1_h&e", band(40))
    save(tmp_path, "case_1_sox10", band(80), mpp=0.5)
    save(tmp_path, "case_1_melan", band(120))
    save(tmp_path, "snapshot", band(200), mpp=None)
    study = study_paths([tmp_path])
    carried = {stain.stain: stain.share_at_first for stain in study.stains}
    assert list(carried) == ["H&E", "Melan-A", "Sox-10"]
    assert carried["Melan-A"] < 0.3 < 0.8 < carried["Sox-10"]
    assert [reason.split(",")[0] for reason in study.left_out] == ["snapshot: its scale is unknown"]
    assert "0.5 to 1 µm/px" in study.notes[0]


def test_without_any_scale_sizes_stay_in_pixels(tmp_path):
    for name in "ab":
        save(tmp_path, name, band(60), mpp=None)
    found = study_paths([tmp_path]).as_json()
    assert found["best_side_um"] is None
    assert 60 <= found["best_side_px"] <= 80
    assert "as if they all had the same scale" in found["notes"][0]
    assert 30 <= study_paths([tmp_path], mpp=0.5).as_json()["best_side_um"] <= 40


def test_masks_are_held_one_at_a_time(tmp_path):
    def masks():
        return sum(type(item) is Bands for item in gc.get_objects())

    for name in "abcd":
        save(tmp_path, name, band(60, length=400))
    gc.collect()
    before, held = masks(), {}

    def count(fraction, doing):
        if doing not in held:
            held[doing] = masks() - before

    study_paths([tmp_path], progress=count)
    assert max(held.values()) == 1


def test_a_large_cohorts_costs_come_from_an_announced_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_patcher.cohort.sizes.study.MOST_MEASURED", 1)
    for name in "ab":
        save(tmp_path, name, band(60, length=400))
    study = study_paths([tmp_path])
    assert study.notes == ("Costs are measured on a random 1 of 2 slides.",)
    assert study.as_json()["patches"] == 2 * study.free.patches


def test_cancelling_is_not_taken_for_a_bad_slide(tmp_path):
    def cancel(fraction, doing):
        if doing.startswith("a.tif"):
            raise Cancelled

    save(tmp_path, "a", band(60))
    with pytest.raises(Cancelled):
        study_paths([tmp_path], progress=cancel)


def test_the_command_goes_on_past_a_bad_slide(tmp_path, capsys):
    save(tmp_path, "good", band(60))
    (tmp_path / "bad.tif").write_bytes(b"II*\0cut")
    report = tmp_path / "sizes.html"
    assert main(["sizes", str(tmp_path), "--json", "--report", str(report)]) == 1
    out, err = capsys.readouterr()
    assert 60 <= json.loads(out)["best_side_um"] <= 80
    assert json.loads(out)["share"] > 0.8
    assert all(candidate["cost"] for candidate in json.loads(out)["candidates"])
    assert "bad.tif" in err
    assert "bad.tif" in report.read_text("utf-8")
    assert tmp_path.name not in report.read_text("utf-8")
    assert main(["sizes", str(tmp_path / "good.tif")]) == 0
    assert capsys.readouterr().out.startswith("One size will do")


def test_the_command_names_an_empty_folder(tmp_path, capsys):
    assert main(["sizes", str(tmp_path)]) == 1
    assert "holds no slides and no finished export" in capsys.readouterr().err
