import json

import numpy as np
import pytest

from napari_patcher.cli import main
from napari_patcher.cohort.sizes.study import study_paths
from napari_patcher.errors import FileError
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.source import SlideSource
from napari_patcher.export.writing import export_slides
from napari_patcher.geometry import Patch
from napari_patcher.patchers.entries import Entry
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.slides.memory import ArraySlide

SIDES = [100, 100, 100, 300]


def export(folder, sides=SIDES, algorithm="full-thickness", settings=None, mpp=0.5, **options):
    slide = ArraySlide(np.full((400, 400, 3), 230, np.uint8), mpp, "=case_1_sox10")
    entries = [Entry(number, Patch(200, 200, side)) for number, side in enumerate(sides, 1)]
    source = SlideSource(slide, entries, algorithm, settings=settings)
    export_slides(folder, [source], ExportOptions(**options))
    return folder


def test_an_exports_patches_are_counted(tmp_path, capsys):
    report = tmp_path / "report.html"
    assert main(["sizes", str(export(tmp_path / "out")), "--json", "--report", str(report)]) == 0
    out, err = capsys.readouterr()
    found = json.loads(out)
    assert (found["best_side_um"], found["best_side_px"], found["share"]) == (50, 100, 0.75)
    assert found["recommended"]["sizes_um"] == [50, 150]
    assert "not measured" in err
    assert "<strong>=case_1_sox10<" in report.read_text("utf-8")


def test_exports_under_one_folder_are_pooled_once_each(tmp_path):
    first = export(tmp_path / "a")
    export(tmp_path / "b", [50, 50], mpp=1, codes=True)
    study = study_paths([tmp_path, first])
    assert study.best.share == 5 / 6
    assert [(stain.stain, stain.slides) for stain in study.stains] == [("Sox-10", 2)]


def test_an_export_without_a_scale_takes_the_one_given(tmp_path):
    export(tmp_path, mpp=None)
    assert study_paths([tmp_path]).as_json()["best_side_um"] is None
    assert study_paths([tmp_path], mpp=0.25).as_json()["best_side_um"] == 25


@pytest.mark.parametrize(
    ("made", "how"),
    [
        ({"algorithm": "static"}, "Static width"),
        ({"algorithm": "edge"}, "Edge following"),
        ({"settings": PatchSettings(sizes=(50, 150))}, "a list of sizes"),
        ({"algorithm": "", "sides": [64, 64]}, "the same side"),
    ],
)
def test_an_export_at_fixed_sizes_is_refused(tmp_path, made, how):
    with pytest.raises(FileError, match=f"fixed sizes .*{how}"):
        study_paths([export(tmp_path, **made)])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("patches.csv", "side_px", "x"), ("patches.csv", ",300,", ",big,"), ("export.json", "{", "")],
)
def test_a_damaged_export_is_named(tmp_path, name, old, new):
    path = export(tmp_path) / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(FileError, match=name):
        study_paths([tmp_path])
