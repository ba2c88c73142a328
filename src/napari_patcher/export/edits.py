"""Finding the files of an export that the user has changed since they were written."""

import csv
import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from napari_patcher.export.naming import PARTS
from napari_patcher.export.parts import Part, all_parts
from napari_patcher.export.rows import COLUMNS
from napari_patcher.files import write_atomically
from napari_patcher.tables import write_table

_SET_AT_THE_END = ("file", "mask_file", "shard")


def write_with_checksum(folder: Path, name: str, content: bytes) -> None:
    """Write the export's table or record, after the checksum that `is_edited` will look for."""
    write_atomically(_checksum(folder, name), hashlib.sha256(content).hexdigest().encode())
    write_atomically(folder / name, content)


def is_edited(folder: Path, name: str) -> bool:
    """Return whether the export's table or record is there and is not as it was written."""
    path, checksum = folder / name, _checksum(folder, name)
    if not path.is_file() or not (content := path.read_bytes()):
        return False
    if checksum.is_file():
        return checksum.read_bytes() != hashlib.sha256(content).hexdigest().encode()
    # Version 0.1 kept no checksums, but its table can be held against the slides' own rows.
    return path.suffix == ".csv" and not _has_the_rows_written(folder, content)


def edited_files(folder: Path, part: Part) -> Iterator[Path]:
    """Yield a slide's images and outlines that were saved anew. Damaged ones do not count."""
    for name, size in part.files.items() if part.recipe else ():
        path = folder / name
        if path.is_file() and path.stat().st_size != size and _can_be_read(path):
            yield path


def _checksum(folder: Path, name: str) -> Path:
    return folder / PARTS / f"{name}.sha256"


def _has_the_rows_written(folder: Path, table: bytes) -> bool:
    rows = [row for part in all_parts(folder) for row in part.rows]
    try:
        found, written = _records(table), _records(write_table(COLUMNS, rows))
    except (csv.Error, ValueError):
        return False
    by_id = {row["patch_id"]: row for row in written}
    return len(found) == len(written) and all(
        by_id.get(row.get("patch_id", ""), {}).get(column) == cell
        for row in found
        for column, cell in row.items()
        if column not in _SET_AT_THE_END
    )


def _records(table: bytes) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline="")))


def _can_be_read(path: Path) -> bool:
    try:
        if path.suffix == ".geojson":
            json.loads(path.read_bytes())
        else:
            with Image.open(path) as image:
                image.load()
    except (OSError, ValueError, SyntaxError):
        return False
    return True
