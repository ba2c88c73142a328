"""Finding the files of an export that the user has changed since they were written."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from napari_patcher.checksums import CheckedFile
from napari_patcher.export.naming import PARTS
from napari_patcher.export.parts import Part, all_parts
from napari_patcher.export.rows import COLUMNS
from napari_patcher.tables import write_table

_SET_AT_THE_END = ("file", "mask_file", "shard")


def checked_file(folder: Path, name: str) -> CheckedFile:
    """Return the export's table or record, whose checksum lies among the working files."""
    return CheckedFile(folder / name, folder / PARTS / f"{name}.sha256")


def is_edited(folder: Path, name: str) -> bool:
    """Return whether the export's table or record is there and is not as it was written."""
    # Version 0.1 kept no checksums, but its table can be held against the slides' own rows.
    return checked_file(folder, name).is_edited(
        lambda content: not name.endswith(".csv") or _has_the_rows_written(folder, content)
    )


def edited_files(folder: Path, part: Part) -> Iterator[Path]:
    """Yield a slide's images and outlines that were saved anew. Damaged ones do not count."""
    for name, size in part.files.items() if part.recipe else ():
        path = folder / name
        if path.is_file() and path.stat().st_size != size and _can_be_read(path):
            yield path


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
