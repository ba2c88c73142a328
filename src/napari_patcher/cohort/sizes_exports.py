"""Counting the patches of an export, which must have been made at free sizes."""

import csv
from pathlib import Path

import numpy as np

from napari_patcher.cohort.sizes_overview import overview_of
from napari_patcher.cohort.sizes_study import SlideSizes
from napari_patcher.errors import FileError
from napari_patcher.masks.files.finding import EXPORT_TABLE
from napari_patcher.patchers.settings import TITLES

_FIXED: dict[str, str] = {"static": TITLES["static"], "edge": TITLES["edge"]}
_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]


def exports_in(folder: Path) -> list[Path]:
    tables = (table.relative_to(folder) for table in sorted(folder.rglob(EXPORT_TABLE)))
    return [folder / t.parent for t in tables if not any(p.startswith(".") for p in t.parts)]


def read_export(folder: Path, mpp: float | None = None) -> list[SlideSizes]:
    """Return each slide's sizes. `mpp` is for the slides that were exported without a scale."""
    table = folder / EXPORT_TABLE
    slides: dict[str, list[list[float]]] = {}
    try:
        with table.open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file, restval=""):
                if (algorithm := row["algorithm"]) in _FIXED:
                    raise _fixed(folder, _FIXED[algorithm])
                numbers = [row["side_px"], row["side_um"] or 0, *(row[name] for name in _CORNERS)]
                slides.setdefault(row["slide"], []).append([float(text) for text in numbers])
    except KeyError as error:
        raise FileError(table, f"has no column {error}") from error
    except (ValueError, csv.Error) as error:
        raise FileError(table, f"is damaged ({error})") from error
    return [_sizes(table, name, np.array(rows), mpp) for name, rows in slides.items()]


def _sizes(table: Path, name: str, rows: np.ndarray, mpp: float | None) -> SlideSizes:
    sides_px, sides_um = rows[:, 0].copy(), rows[:, 1]
    if not (np.isfinite(rows).all() and (sides_px > 0).all() and (sides_um >= 0).all()):
        raise FileError(table, f"has an impossible size or corner for {name}")
    if sides_um.all():
        mpp = float(f"{sides_um.sum() / sides_px.sum():.5g}")
    return SlideSizes(name, mpp, sides_px, overview_of(rows[:, 2:].reshape(-1, 4, 2)))


def _fixed(folder: Path, how: str) -> FileError:
    return FileError(
        folder,
        f"was made at fixed sizes ({how}), which would answer the question by themselves; "
        "give the slides instead, or an export made at free sizes",
    )
