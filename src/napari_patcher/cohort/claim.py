"""Holding an export's folder for one run, and checking what earlier runs left there."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from napari_patcher.cohort.outcome import Outcome, earlier_outcome, outcome_path
from napari_patcher.cohort.survey import SlideJob
from napari_patcher.cohort.unpacking import unpack_shards
from napari_patcher.export.folder import (
    FolderInUseError,
    is_finished,
    mark_unfinished,
    start_export,
)
from napari_patcher.export.naming import PARTS
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.parts import load_part
from napari_patcher.export.planning import Plan
from napari_patcher.export.writing import finished_slide

TOKEN = f"{PARTS}/run.token"
"""Names the run that holds the folder. A cluster's workers stop when it is no longer theirs."""


@dataclass
class EarlierExport:
    """What an earlier run left of each slide, by its name in the export."""

    kept: dict[str, Outcome] = field(default_factory=dict)
    redone: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    removed: list[str] = field(default_factory=list)
    """Slides that had patches in the export and have no job now."""


def has_export(out: Path) -> bool:
    return (out / PARTS).is_dir()


@contextmanager
def holding(
    out: Path, plan: Plan, options: ExportOptions, resume: bool, settings: Any
) -> Iterator[None]:
    """Start or take up the export. The lock ends with the process, however that ends."""
    resume = resume and has_export(out)
    with ExitStack() as stack:
        if not resume:
            start_export(out, plan, options, settings=settings)
        try:
            stack.enter_context(FileLock(out / PARTS / "run.lock", timeout=0))
        except Timeout:
            raise FolderInUseError(out, "is being written by another run") from None
        if resume:
            start_export(out, plan, options, resume=True, settings=settings)
        stack.callback((out / TOKEN).unlink, missing_ok=True)
        (out / TOKEN).write_text(uuid.uuid4().hex)
        yield


def check_earlier_export(out: Path, plan: Plan, jobs: Sequence[SlideJob]) -> EarlierExport:
    """Remove all that cannot be kept, before anything new is written beside it."""
    found, by_name = EarlierExport(), {job.planned.name: job for job in jobs}
    if is_finished(out) and jobs[0].recipe.export.layout == "shards":
        unpack_shards(out)
    for planned in plan:
        name, job = planned.name, by_name.get(planned.name)
        if (part := load_part(out, name)) is None:
            continue
        earlier = earlier_outcome(job) if job else None
        if job and earlier and finished_slide(out, planned, job.recipe.export, job.key):
            found.kept[name] = earlier
            continue
        if job and part.recipe:
            found.redone[name] = _what_changed(job, earlier)
        elif part.rows:
            found.removed.append(name)
        mark_unfinished(out)
        part.remove(out)
        outcome_path(out, name).unlink(missing_ok=True)
    return found


def _what_changed(job: SlideJob, earlier: Outcome | None) -> str:
    if earlier and job.reviewed and not earlier.reviewed:
        return "reviewed since"
    before = earlier.inputs if earlier else job.inputs
    if changed := [what for what, key in job.inputs.items() if before.get(what, key) != key]:
        return f"{' and '.join(changed)} changed"
    return "files missing, or class or split changed"
