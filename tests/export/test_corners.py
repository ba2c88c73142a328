"""Tables of corners as spreadsheets save them."""

import csv

import numpy as np
import pytest

from napari_patcher.errors import FileError
from napari_patcher.export.corners import read_patches
from napari_patcher.export.rows import CORNERS
from napari_patcher.geometry import Patch
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.tables import MOST_ROWS

SLIDE = ArraySlide(np.broadcast_to(np.uint8(240), (16_000, 16_000, 3)))
SLIDE.fingerprint = "none"
WHOLE = [Patch(300, 300, 200), Patch(11_000, 13_000, 2000), Patch(1000, 1000, 512)]
TILTED = [Patch(300.25, 400.5, 128, 30), Patch(12_000.25, 1000.5, 512, 200)]


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\u202f,", "'.", ("", "."), ("", ",")])
@pytest.mark.parametrize(
    ("patches", "decimals"),
    [(WHOLE, 0), (WHOLE[1:], 0), (WHOLE[2:], 0), (TILTED, 2), (TILTED, 3), (TILTED[:1], 3)],
)
def test_thousands_and_decimals_are_told_apart(tmp_path, marks, patches, decimals):
    spelling = str.maketrans(dict(zip(",.", marks, strict=True)))
    rows = [
        [f"{value:,.{decimals}f}".translate(spelling) for value in patch.corners.ravel()]
        for patch in patches
    ]
    with (tmp_path / "corners.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([CORNERS, *rows])
    entries = read_patches(tmp_path / "corners.csv", SLIDE).source.entries
    found = [entry.patch.corners for entry in entries]
    assert np.allclose(found, [patch.corners for patch in patches], atol=0.02)


@pytest.mark.parametrize(("count", "limit"), [(MOST_ROWS + 1, "1,000,000"), (12, "10$")])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, count, limit):
    monkeypatch.setattr("napari_patcher.export.corners.MOST_PATCHES", 10)
    (tmp_path / "corners.csv").write_text(",".join(CORNERS) + "\n0,0,9,0,9,9,0,9" * count)
    with pytest.raises(FileError, match=f"limit of {limit}"):
        read_patches(tmp_path / "corners.csv", SLIDE)
