"""An export's report: one HTML page that needs no other file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_patcher.checksums import IN_HTML
from napari_patcher.export.contact_sheets import contact_sheets
from napari_patcher.export.options import SPLITS
from napari_patcher.export.parts import Row
from napari_patcher.files import remove_file, write_atomically
from napari_patcher.wording import counted

if TYPE_CHECKING:
    from jinja2 import Template

REPORT = "report.html"
_CHECKSUM_KEY = b"napari-patcher sha256"
_HOW_MADE = {
    "Patcher": "algorithm",
    "Status": "status",
    "Decided": "decided",
    "Reviewer": "reviewer",
    "Mask from": "mask_source",
    "Mask corrected by a person": "mask_corrected",
    "Mask checked by a person": "mask_checked",
    "Match's confidence": "match_confidence",
}


@dataclass(frozen=True, slots=True)
class Tally:
    """The patches that have one value in a column."""

    cases: int
    slides: int
    patches: int
    of: dict[str, Counter[str]]
    """How many have each class, stain and split."""


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined  # workers import this module, and write no page

    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {"number": "{:,}".format, "counted": counted}
    return pages.from_string(files(__package__).joinpath(REPORT).read_text("utf-8"))


def render_report(
    folder: Path,
    rows: Sequence[Row],
    record: Mapping[str, Any],
    left_out: Mapping[str, str],
    warnings: Sequence[str],
) -> bytes:
    """Return the page. `record` is that of `export.json`; `left_out` gives slides their reasons."""
    made = {
        title: Counter(filter(None, (r.get(c) for r in rows))) for title, c in _HOW_MADE.items()
    }
    page = _template().render(
        record=record,
        whole=_tally(rows),
        by={column: _tallies(rows, column) for column in ("class", "stain", "split", "case")},
        made={title: counts.most_common() for title, counts in made.items() if counts},
        sides={
            unit: sorted(filter(None, (r[f"side_{unit}"] for r in rows))) for unit in ("um", "px")
        },
        sheets=contact_sheets(folder, rows),
        slides_left_out={
            **left_out,
            **{s["name"]: "no patches" for s in record["slides"] if not s["patches"]},
        },
        patches_left_out=_patches_left_out(record["slides"]),
        warnings=warnings,
    )
    return IN_HTML.added_to(page.encode(errors="replace"), _CHECKSUM_KEY)


def remove_report(folder: Path) -> None:
    """Delete the report, unless the user has edited it or it is a file of their own."""
    if (path := folder / REPORT).is_file() and IN_HTML.holds_for(path, _CHECKSUM_KEY):
        remove_file(path)


def write_report(folder: Path, page: bytes) -> list[str]:
    """Write the page, or return a warning that another file is in its way."""
    if (folder / REPORT).exists():
        return [f"No new report was written, as {REPORT} was edited; move it and run again."]
    write_atomically(folder / REPORT, page)
    return []


def _tally(rows: Sequence[Row]) -> Tally:
    cases, slides = (len({row[column] for row in rows}) for column in ("case", "slide"))
    of = {column: Counter(row[column] for row in rows) for column in ("class", "stain", "split")}
    return Tally(cases, slides, len(rows), of)


def _tallies(rows: Sequence[Row], column: str) -> dict[str, Tally]:
    """Return a tally for each value in the column; none if it is empty throughout."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)

    def order(value: str) -> tuple[object, ...]:
        rank = SPLITS.index(value) if value in SPLITS else len(SPLITS)
        return not value, rank, len(value) * value.isdigit(), value

    values = sorted(groups, key=order) if any(groups) else []
    return {value: _tally(groups[value]) for value in values}


def _patches_left_out(slides: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, int]]:
    """Return for each reason the number of patches on each slide."""
    reasons: dict[str, dict[str, int]] = defaultdict(dict)
    for slide in slides:
        damaged = {"on a damaged tile": len(slide["damaged_patches"])}
        for reason, count in (slide.get("left_out", {}) | damaged).items():
            if count:
                reasons[reason][slide["name"]] = count
    return reasons
