"""Searching folders for what may be slides, past exports, junk and a scanner's side files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from napari_patcher.export.naming import PARTS
from napari_patcher.slides.names import SUFFIXES

_EXPORT_MARKS = {"patches.csv", "UNFINISHED.txt"}
_JPEG = (".jpg", ".jpeg")
_JUNK_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")


def search(top: Path) -> Iterator[Path]:
    """Yield the slides and images under `top`, and last the folders that cannot be listed."""
    visited = set()
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or PARTS in folders or _is_export(names):
            folders.clear()
            continue
        visited.add(real)
        files = [Path(folder, name) for name in sorted(visible(names))]
        stores = {_store_of(path) for path in files}
        folders[:] = sorted(set(visible(folders)) - stores - set(_JUNK_FOLDERS))
        slides = [path for path in files if path.suffix.lower() in SUFFIXES]
        yield from _without_side_files(slides)
    yield from (Path(error.filename) for error in unreadable)


def _is_export(names: list[str]) -> bool:
    """A table of patches to cut may also lie among slides; an export holds no scanner's file."""
    scans = set(SUFFIXES) - {".png", *_JPEG}
    others = (Path(name) for name in names if "_patch" not in name)
    return bool(_EXPORT_MARKS.intersection(names)) and not any(
        path.suffix.lower() in scans for path in others
    )


def visible(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]


def _store_of(path: Path) -> str | None:
    """Return the name of the folder in which a slide keeps its pixels, if its format has one."""
    return {".mrxs": path.stem, ".vsi": f"_{path.stem}_"}.get(path.suffix.lower())


def _without_side_files(files: list[Path]) -> list[Path]:
    """Drop the JPEGs of a Hamamatsu index, and all but one file of each DICOM series."""
    indexes = tuple(path.stem for path in files if path.suffix.lower() in (".vms", ".vmu"))
    files = [p for p in files if not (p.suffix.lower() in _JPEG and p.stem.startswith(indexes))]
    kept: dict[object, Path] = {}
    for path in files:
        kept.setdefault(_series_of(path) if path.suffix.lower() == ".dcm" else path, path)
    return list(kept.values())


def _series_of(path: Path) -> object:
    """OpenSlide opens a whole series from any one of its files."""
    import openslide

    try:
        with openslide.OpenSlide(path) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID", path)
    except openslide.OpenSlideError:
        return path
