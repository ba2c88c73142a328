"""Counting the patches of an export, which must have been made at free sizes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from napari_patcher.cohort.sizes.findings import SlideSizes
from napari_patcher.cohort.sizes.overview import overview_of
from napari_patcher.errors import FileError
from napari_patcher.export.folder import RECORD, TABLE, UNFINISHED, is_finished
from napari_patcher.export.rows import CORNERS
from napari_patcher.numbers import decimal_marks, number_in
from napari_patcher.patchers.settings import TITLES
from napari_patcher.tables import read_table

_FIXED: dict[str, str] = {"static": TITLES["static"], "edge": TITLES["edge"]}
_NEEDED = ("slide", "side px", "side um", *CORNERS)


def exports_in(folder: Path) -> list[Path]:
    """Return the finished exports in and under `folder`, which may itself hold only a table."""
    found = [table.parent for table in sorted(folder.rglob(TABLE))]
    finished = list(filter(is_finished, found))
    return finished or [p for p in found if p == folder and not (p / UNFINISHED).exists()]


def read_export(folder: Path, mpp: float | None = None) -> list[SlideSizes]:
    """Return each slide's sizes. `mpp` is for the slides that were exported without a scale."""
    table = read_table(
        folder / TABLE,
        lambda headings: set(_NEEDED) <= set(headings),
        "slide, side_px, side_um and the corners x1 to y4",
    )
    rows = [row for _, row in table.rows]
    if how := _how_fixed(folder, rows):
        raise FileError(
            folder,
            f"was made at fixed sizes ({how}), which would answer the question by themselves; "
            "give the slides instead, or an export made at free sizes",
        )
    slides: dict[str, list[dict[str, str]]] = {}
    for row in rows:
        slides.setdefault(row["slide"], []).append(row)
    return [_sizes(folder / TABLE, name, own, mpp) for name, own in slides.items()]


def _how_fixed(folder: Path, rows: list[dict[str, str]]) -> str:
    algorithms = {row.get("algorithm", "") for row in rows}
    if fixed := sorted(algorithms & set(_FIXED)):
        return _FIXED[fixed[0]]
    if any(_lists_sizes(settings) for settings in _settings(folder / RECORD)):
        return "a list of sizes"
    # Squares cut from somebody's table say nothing of how they were chosen.
    alike = len(rows) > 1 and len({row["side px"] for row in rows}) == 1
    return "every patch has the same side" if alike and algorithms.isdisjoint(TITLES) else ""


def _settings(record: Path) -> list[dict[str, Any]]:
    if not record.exists():
        return []
    try:
        slides = json.loads(record.read_bytes())["slides"]
        return [dict(slide["settings"] or {}) for slide in slides if slide["patches"]]
    except (ValueError, KeyError, TypeError) as error:
        raise FileError(record, f"is damaged ({error})") from error


def _lists_sizes(settings: dict[str, Any]) -> bool:
    return bool(settings.get("sizes")) and settings.get("algorithm") != "dynamic"


def _sizes(table: Path, name: str, rows: list[dict[str, str]], mpp: float | None) -> SlideSizes:
    cells = [row[column] or "0" for row in rows for column in _NEEDED[1:]]
    mark = decimal_marks(cells)[0]
    numbers = np.reshape([number_in(cell, mark) for cell in cells], (len(rows), -1))
    if np.isnan(numbers).any():
        raise FileError(table, f"has a size or corner of {name} that is no number")
    sides_px, sides_um, corners = numbers[:, 0].copy(), numbers[:, 1], numbers[:, 2:]
    if not (np.isfinite(numbers).all() and (sides_px > 0).all() and (sides_um >= 0).all()):
        raise FileError(table, f"has an impossible size or corner for {name}")
    if sides_um.all():
        mpp = float(f"{sides_um.sum() / sides_px.sum():.5g}")
    overview = overview_of(corners.reshape(-1, 4, 2))
    return SlideSizes(name, mpp, sides_px, overview, rows[0].get("stain", ""))
