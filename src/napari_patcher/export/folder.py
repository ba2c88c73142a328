"""Claiming a folder for an export, so that nothing is overwritten and nothing is mixed in."""

import json
import os
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from napari_patcher.errors import FileError
from napari_patcher.export.naming import IMAGES, MASKS, PARTS, QUPATH, UNLABELLED, digest
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.parts import all_parts, public_options
from napari_patcher.export.planning import Plan
from napari_patcher.failures import writing_into
from napari_patcher.files import write_atomically
from napari_patcher.tables import write_table

TABLE, RECORD, UNFINISHED, SHARDS = "patches.csv", "export.json", "UNFINISHED.txt", "shards"
_CLAIM = f"{PARTS}/claim.json"
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_UNFINISHED_TEXT = b"This export is still running, or was stopped. Do not train on it.\n"


class FolderInUseError(FileError):
    """The folder holds an earlier export or other files. `next_free_folder` offers another."""


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def key_path(folder: Path) -> Path:
    """Return where the key to an export's codes goes: beside it, so that it isn't shared too."""
    folder = folder.resolve()
    return folder.parent / f"{folder.name}_key.csv"


def next_free_folder(path: Path) -> Path:
    """Return `path` if an export can start there, or else the first of `path_2`, `path_3`…"""
    for number in count(1):
        folder = (
            path if number == 1 else path.resolve().with_name(f"{path.resolve().name}_{number}")
        )
        if _is_empty(folder) and not key_path(folder).exists():
            break
    return folder


def start_export(
    folder: Path, plan: Plan, options: ExportOptions, resume: bool = False, settings: Any = None
) -> None:
    """Claim an empty or new folder, before any slide is written.

    With `resume`, an earlier export is taken up, but only if it has the same options, the same
    `settings` (any JSON value that the caller chooses) and no slide that `plan` lacks.
    """
    claim = digest(public_options(options), settings)
    with writing_into(folder):
        if resume and (folder / _CLAIM).is_file():
            _check_same_export(folder, plan, claim)
        else:
            _claim(folder, options, claim)
    if options.codes:
        rows = [
            {"code": slide.name, "case_code": slide.case, "slide": str(slide.path.absolute())}
            for slide in plan
        ]
        write_atomically(key_path(folder), write_table(("code", "case_code", "slide"), rows))


def mark_unfinished(folder: Path) -> None:
    """Take away what makes an export look finished, before anything in it changes."""
    if not (folder / _CLAIM).is_file():
        raise FileError(folder, "no export has been started in this folder")
    (folder / RECORD).unlink(missing_ok=True)
    (folder / TABLE).unlink(missing_ok=True)
    (folder / UNFINISHED).write_bytes(_UNFINISHED_TEXT)


def remove_empty_folders(folder: Path) -> None:
    """ImageFolder refuses a class without images, which a slide that was taken out may leave."""
    for name in (IMAGES, MASKS, QUPATH, UNLABELLED):
        for inner, _, _ in os.walk(folder / name, topdown=False):
            if not any(Path(inner).iterdir()):
                Path(inner).rmdir()


def discard_export(folder: Path, options: ExportOptions) -> None:
    """Delete what an export has written, and nothing else."""
    if not (folder / _CLAIM).is_file():
        return
    (folder / RECORD).unlink(missing_ok=True)
    (folder / TABLE).unlink(missing_ok=True)
    for part in all_parts(folder):
        part.remove(folder)
    remove_empty_folders(folder)
    if options.layout == "shards":
        shutil.rmtree(folder / SHARDS, ignore_errors=True)
    if options.codes:
        key_path(folder).unlink(missing_ok=True)
    shutil.rmtree(folder / PARTS)
    (folder / UNFINISHED).unlink(missing_ok=True)


def _claim(folder: Path, options: ExportOptions, claim: str) -> None:
    if folder.is_file():
        raise _in_use(folder, "is a file, not a folder")
    if not _is_empty(folder):
        kind = "an earlier" if is_finished(folder) else "an unfinished"
        raise _in_use(
            folder, f"holds {kind} export" if (folder / PARTS).exists() else "is not empty"
        )
    if options.codes and key_path(folder).exists():
        raise _in_use(
            folder, f"has the key of an earlier export beside it ({key_path(folder).name})"
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / PARTS).mkdir(exist_ok=True)
        with (folder / _CLAIM).open("x") as file:  # of two exports that start at once, one fails
            json.dump(claim, file)
    except FileExistsError as error:
        raise _in_use(folder, "is being used by another export") from error
    mark_unfinished(folder)


def _check_same_export(folder: Path, plan: Plan, claim: str) -> None:
    if (folder / _CLAIM).read_text() != json.dumps(claim):
        raise _in_use(folder, "holds an export made with other settings")
    names = {slide.name for slide in plan}
    if other := next((part.name for part in all_parts(folder) if part.name not in names), None):
        raise _in_use(folder, f"holds an export of other slides, such as {other}")


def _is_empty(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return all(path.name in _SYSTEM_FILES for path in folder.iterdir())


def _in_use(folder: Path, cause: str) -> FolderInUseError:
    advice = f"choose a new or empty folder, such as {next_free_folder(folder).name}"
    return FolderInUseError(folder, f"{cause}; {advice}")
