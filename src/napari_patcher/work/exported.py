"""Remembering which slides were exported as they now stand, for the list of slides."""

import json
from pathlib import Path

from napari_patcher.export.folder import RECORD
from napari_patcher.files import write_atomically
from napari_patcher.work.format import Index
from napari_patcher.work.store import read_index, work_folder


def note_exported(folder: Path) -> None:
    """Note, for each slide in the finished export in `folder`, which decisions went into it."""
    for slide in json.loads((folder / RECORD).read_bytes())["slides"]:
        fingerprint = slide["fingerprint"]
        if slide["patches"] and (index := read_index(fingerprint, slide["name"])):
            write_atomically(work_folder(fingerprint) / "exported.txt", _decisions(index))


def is_exported(fingerprint: str, index: Index) -> bool:
    note = work_folder(fingerprint) / "exported.txt"
    return note.exists() and note.read_bytes() == _decisions(index)


def _decisions(index: Index) -> bytes:
    return (index.results[index.chosen].part if index.chosen else "").encode()
