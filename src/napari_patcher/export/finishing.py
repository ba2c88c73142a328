"""The last step of an export: the table, the shards and, last of all, the record."""

import json
import shutil
from collections.abc import Collection, Sequence
from importlib.metadata import version
from pathlib import Path

from napari_patcher.errors import FileError, SettingError
from napari_patcher.export.edits import checked_file
from napari_patcher.export.folder import (
    RECORD,
    TABLE,
    UNFINISHED,
    mark_unfinished,
    remove_empty_folders,
)
from napari_patcher.export.key import key_file, key_table
from napari_patcher.export.naming import IMAGES, MASKS, PARTS
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.parts import Part, Row, load_part, public_options
from napari_patcher.export.planning import Plan
from napari_patcher.export.rows import COLUMNS
from napari_patcher.export.shards import write_shards
from napari_patcher.export.summary import Summary, count, find_warnings
from napari_patcher.failures import writing_into
from napari_patcher.files import remove_file
from napari_patcher.progress import Progress, silent
from napari_patcher.tables import inert_path, write_table

FORMAT_VERSION = 1


def finish_export(
    folder: Path,
    plan: Plan,
    options: ExportOptions,
    left_out: Collection[Path] = (),
    progress: Progress = silent,
) -> Summary:
    """Finish an export once each planned slide is written or is `left_out`, by its path.

    Whatever a slide that is left out had written, as when it failed midway, is removed.
    """
    with writing_into(folder):
        mark_unfinished(folder)
        parts = _collect(folder, plan, options, set(left_out))
        rows = [row for part in parts for row in part.rows]
        _check_matches(rows)
        remove_empty_folders(folder)
        classes = count(rows, "class")
        if options.layout == "shards":
            write_shards(folder, rows, list(classes), options.seed, progress)
        omitted = [slide.name for slide in plan if slide.path in left_out]
        record = _record(parts, omitted, list(classes), options)
        inert = ({**row, "file": inert_path(row["file"])} for row in rows)
        if options.codes:
            key_file(folder).write(key_table(plan))
        checked_file(folder, TABLE).overwrite(write_table(COLUMNS, inert))
        checked_file(folder, RECORD).overwrite(record)
        remove_file(folder / UNFINISHED)
        for staged in (IMAGES, MASKS):
            shutil.rmtree(folder / PARTS / staged, ignore_errors=True)
    reports = tuple(part.report for part in parts)
    warnings = tuple(find_warnings(rows, reports, options))
    key = key_file(folder).path if options.codes else None
    return Summary(folder, reports, classes, count(rows, "split"), warnings, key)


def _collect(folder: Path, plan: Plan, options: ExportOptions, left_out: set[Path]) -> list[Part]:
    parts = []
    for planned in plan:
        part = load_part(folder, planned.name)
        if planned.path in left_out:
            if part:
                part.remove(folder)
        elif part and part.is_whole(folder, planned, options):
            parts.append(part)
        else:
            raise FileError(folder, f"cannot be finished: {planned.name} is not wholly written")
    return parts


def _check_matches(rows: Sequence[Row]) -> None:
    """Refuse one place in two splits: in another stain it is as good as the same patch."""
    first: dict[str, Row] = {}
    for row in rows:
        other = first.setdefault(row["match_id"], row)
        if row["match_id"] and other["split"] != row["split"]:
            raise SettingError(
                f"{other['slide']} and {row['slide']} show the same tissue, but as different "
                "cases they fall into different splits; give them the same case"
            )


def _record(
    parts: list[Part], left_out: list[str], classes: list[str], options: ExportOptions
) -> bytes:
    record = {
        "format": FORMAT_VERSION,
        "napari_patcher": version("napari-patcher"),
        "options": public_options(options),
        "classes": classes,
        "patches": sum(len(part.rows) for part in parts),
        "slides": [{"name": part.name, **part.record} for part in parts],
        "left_out": left_out,
    }
    return json.dumps(record, indent=2).encode()
