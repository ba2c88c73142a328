"""Where each slide of a cohort stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_patcher.errors import FileError
from napari_patcher.failures import explain
from napari_patcher.geometry import Grid, Pixels
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.reading import slide_from_file
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.store import leader_name, read_index
from napari_patcher.workspace.exported import is_exported
from napari_patcher.workspace.locating import work_key

POOR_COVERAGE = 85.0
Stage = Literal["new", "masked", "matched", "in review", "reviewed", "exported", "unreadable"]


@dataclass(frozen=True, slots=True)
class SlideStatus:
    stage: Stage = "new"
    patches: int = 0
    approved: int = 0
    warning: str = ""
    finished: bool = False
    """True once every patch is decided."""


def slide_status(path: Path, work: Path) -> SlideStatus:
    """Return where a slide stands, from the summary of its saved work, without opening it."""
    try:
        fingerprint = work_key(work, path)
        index = read_index(work, fingerprint, slide_name(path))
    except (FileError, OSError) as error:
        return SlideStatus("unreadable", warning=explain(error, path))
    summary = summary_of(index)
    if index and not summary.reviewed and leader_name(work, fingerprint, index.leader):
        return SlideStatus("matched")
    if index is None or index.chosen is None:
        is_beside = summary.origin is not None and summary.origin.kind == "beside"
        return SlideStatus("masked" if summary.mask_must_stay or is_beside else "new")
    result = index.results[index.chosen]
    stage: Stage = "masked"
    if result.undecided < result.patches:
        stage = "in review" if result.undecided else "reviewed"
    if result.approved and is_exported(work, fingerprint, index):
        stage = "exported"
    warning = f"only {result.coverage:.0f} % covered" if result.coverage < POOR_COVERAGE else ""
    return SlideStatus(
        stage,
        result.patches,
        result.approved,
        warning,
        bool(result.patches and not result.undecided),
    )


def next_to_work_on(statuses: Sequence[SlideStatus | None], at: int, by: int) -> int | None:
    """Return the nearest slide's index in a direction. Matched ones need no work, and come last."""
    rows = range(at + by, len(statuses) if by > 0 else -1, by)
    waiting = (row for row in rows if (statuses[row] or SlideStatus()).stage != "matched")
    return next(waiting, rows[0] if rows else None)


def thumbnail(path: Path, side: int) -> Pixels:
    with slide_from_file(path) as slide:
        return slide.read_grid(Grid.over(slide.box, max(slide.width, slide.height) / side))
