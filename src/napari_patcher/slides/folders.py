"""The search of a folder for slides."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from napari_patcher.slides.formats import format_by_suffix, is_folder_slide
from napari_patcher.slides.thumbnails import preview_folders, without_thumbnails

_EXPORT_STATE = ".parts"
_EXPORT_FILES = {"patches.csv", "export.json", "UNFINISHED.txt"}
_PATCH_STEM = re.compile(r"_patch\d+$")
_SAVED_PICTURE = re.compile(r"\b(parts/[0-9a-f]{24}|seen/[0-9a-f]{32})\.png$")
"""What the folder of saved work holds as PNG. That folder may lie among the slides."""
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}


def search(top: Path) -> Iterator[Path]:
    """Yield one file for each slide under `top`, and last the folders that cannot be listed."""
    unreadable: list[OSError] = []
    yield from without_thumbnails(list(_slide_files(top, unreadable)))
    yield from (Path(error.filename) for error in unreadable)


def visible(names: Iterable[str]) -> list[str]:
    """Return the names that are not hidden."""
    return [name for name in names if not name.startswith(".")]


def without_side_files(paths: Iterable[Path]) -> list[Path]:
    """Return `paths` without those that are part of another one's slide, as in a DICOM series."""
    paths = list(paths)
    side_files = _side_files(paths)
    return [path for path in paths if path not in side_files]


def _slide_files(top: Path, unreadable: list[OSError]) -> Iterator[Path]:
    visited: set[str] = set()
    in_exports: set[Path] = set()
    for name, folders, names in os.walk(top, onerror=unreadable.append, followlinks=True):
        folder, real = Path(name), os.path.realpath(name)
        if real in visited or _EXPORT_STATE in folders:
            folders.clear()
            continue
        visited.add(real)
        if is_folder_slide(folder):
            folders.clear()
            yield folder
            continue
        files = [path for n in sorted(visible(names)) if format_by_suffix(path := folder / n)]
        files = [path for path in files if not _SAVED_PICTURE.search(path.as_posix())]
        # These names are common, so they hide nothing but patches.
        if folder.parent in in_exports or _EXPORT_FILES.intersection(names):
            in_exports.add(folder)
            files = [path for path in files if not _PATCH_STEM.search(path.stem)]
        side_files = _side_files(files)
        others = set(visible(folders)) - _SYSTEM_FOLDERS - preview_folders(names, folders)
        folders[:] = sorted(other for other in others if folder / other not in side_files)
        yield from (path for path in files if path not in side_files)


def _side_files(paths: list[Path]) -> set[Path]:
    """Return the side files of these slides. Of files that list each other, the first is kept."""
    found: set[Path] = set()
    for path in paths:
        if path not in found and (row := format_by_suffix(path)):
            with suppress(OSError):  # opening the slide will give the cause
                found.update(row.reader.side_files(path))
    return found
