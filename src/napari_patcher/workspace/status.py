"""Where each slide of a cohort stands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from napari_patcher.errors import FileError
from napari_patcher.failures import explain
from napari_patcher.geometry import Grid, Pixels
from napari_patcher.patchers.entries import Status
from napari_patcher.slides.case_names import SlideName
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.reading import slide_from_file
from napari_patcher.work.format.conversion import (
    decode_matches,
    decode_name,
    decode_result,
    summary_of,
)
from napari_patcher.work.format.records import Index
from napari_patcher.work.partners import MatchTally
from napari_patcher.work.store import SLIDES, leader_name, read_index
from napari_patcher.workspace.exported import is_exported
from napari_patcher.workspace.locating import work_key

POOR_COVERAGE = 85.0
Stage = Literal[
    "new",
    "masked",
    "aligned",
    "matched",
    "not matched",
    "in review",
    "reviewed",
    "partly exported",
    "exported",
    "unreadable",
]
_FOLLOWING = "aligned", "matched", "not matched"


@dataclass(frozen=True, slots=True)
class SlideStatus:
    stage: Stage = "new"
    patches: int = 0
    approved: int = 0
    warning: str = ""
    finished: bool = False
    """True once every patch is decided."""
    matches: str = ""
    """For a slide that takes another's patches: "43 of 51 matched"."""
    name: SlideName | None = None
    """Where the user has set its case and stain."""


def slide_status(path: Path, work: Path) -> SlideStatus:
    """Return where a slide stands, from the summary of its saved work, without opening it."""
    try:
        fingerprint = work_key(work, path)
        index = read_index(work, fingerprint, slide_name(path))
    except (FileError, OSError) as error:
        return SlideStatus("unreadable", warning=explain(error, path))
    return replace(_status_of(index, work, fingerprint), name=decode_name(index))


def _status_of(index: Index | None, work: Path, fingerprint: str) -> SlideStatus:
    summary = summary_of(index)
    if index and not summary.reviewed and leader_name(work, fingerprint, index.leader):
        return _as_follower(work, fingerprint, index.leader or "")
    if index is None or index.chosen is None:
        is_beside = summary.origin is not None and summary.origin.kind == "beside"
        return SlideStatus("masked" if summary.mask_must_stay or is_beside else "new")
    result = index.results[index.chosen]
    stage: Stage = "masked"
    if result.undecided < result.patches:
        stage = "in review" if result.undecided else "reviewed"
    if result.approved and is_exported(work, fingerprint, index):
        stage = "partly exported" if result.undecided else "exported"
    warning = f"only {result.coverage:.0f} % covered" if result.coverage < POOR_COVERAGE else ""
    return SlideStatus(
        stage,
        result.patches,
        result.approved,
        warning,
        bool(result.patches and not result.undecided),
    )


def _as_follower(work: Path, fingerprint: str, leader: str) -> SlideStatus:
    """Count the matches of the leader's patches, less those that were rejected there."""
    tally = MatchTally(0)
    with suppress(FileError, OSError, ValueError):  # the leader's own row says what is wrong
        index = read_index(work, leader, "another stain")
        partners = [p for p in index.partners if p.fingerprint == fingerprint] if index else []
        if index and partners and (chosen := index.results.get(index.chosen or 0)):
            parts = work / SLIDES / leader / "parts"
            entries = decode_result((parts / chosen.part).read_bytes()).entries
            matches = decode_matches((parts / partners[0].matches).read_bytes())
            patches = (entry.patch for entry in entries if entry.status is not Status.REJECTED)
            tally = MatchTally.of(patches, {match.source: match for match in matches})
    if not (tally.matched or tally.missing):
        return SlideStatus("aligned")
    warning = f"left out: {tally.reasons}" if tally.missing else ""
    stage: Stage = "matched" if tally.matched else "not matched"
    return SlideStatus(stage, warning=warning, matches=str(tally))


def next_to_work_on(statuses: Sequence[SlideStatus | None], at: int, by: int) -> int | None:
    """Return the nearest slide's index in a direction. Those that follow another come last."""
    rows = range(at + by, len(statuses) if by > 0 else -1, by)
    waiting = (row for row in rows if (statuses[row] or SlideStatus()).stage not in _FOLLOWING)
    return next(waiting, rows[0] if rows else None)


def thumbnail(path: Path, side: int) -> Pixels:
    with slide_from_file(path) as slide:
        return slide.read_grid(Grid.over(slide.box, max(slide.width, slide.height) / side))
