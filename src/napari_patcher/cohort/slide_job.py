"""Doing one slide's job. It is the same in this process, in a worker and on a cluster."""

import errno
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_patcher.cohort.outcome import Outcome, save_outcome
from napari_patcher.cohort.sharing import leading_selection
from napari_patcher.cohort.survey import Failure, SlideJob, refreshed
from napari_patcher.cohort.transport import to_bytes
from napari_patcher.errors import FileError
from napari_patcher.export.source import SlideSource
from napari_patcher.export.writing import write_slide
from napari_patcher.masks.files.recognition import is_plainly_label_image
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.place import assess
from napari_patcher.patchers.result import Missed
from napari_patcher.progress import Cancelled, Progress, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.work.state import Result
from napari_patcher.workspace.workspace import Selection, Workspace

MOST_MISSED = 3
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_BAD_NAME = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ)


def do_job(
    job: SlideJob, progress: Progress = silent, threads: int | None = None
) -> Outcome | Failure:
    """Write the slide into the started export. Only a cancellation is raised."""
    try:
        with Workspace.of(job.path, job.inputs) as workspace:
            slide = workspace.slide
            selection = _select(job, workspace, part(progress, 0, 0.65))
            outcome = _outcome(job, slide, selection, part(progress, 0.65, 0.7))
            # Notices name files, which a coded export must not hold.
            told = replace(outcome, notices=tuple(workspace.notices))
            save_outcome(job, outcome if job.recipe.export.codes else told)
            source = source_of(workspace, selection)
            cutting = part(progress, 0.7, 1)
            write_slide(job.out, job.planned, source, job.recipe.export, cutting, threads, job.key)
    except Cancelled:
        raise
    except Exception as error:  # one slide, however odd, must not cost the whole cohort
        return replace(Failure.of(job.path, error), stops_the_run=_is_disk_fault(error, job.out))
    return told


def lead(job: SlideJob, progress: Progress) -> bytes | None:
    """Return `shared` for the jobs of this one's case. Where that fails, each will tell why."""
    with suppress(Exception), Workspace.of(job.patched_path, job.inputs) as leader:
        return to_bytes(leader.selection(job.recipe.patching, progress))
    return None


def source_of(workspace: Workspace, selection: Selection) -> SlideSource:
    """Return what the export is told of a slide."""
    result, remarks = selection.result, workspace.saved.remarks
    if selection.tally:
        left_out = {f"no match: {reason}": count for reason, count in selection.tally.left_out}
    else:
        others = (e.status for e in result.entries if e.status is not Status.APPROVED)
        left_out = Counter(map(str, others)) if selection.reviewed else {}
    return SlideSource(
        *(workspace.slide, selection.entries, result.settings.algorithm, selection.mask),
        settings=result.settings,
        bands=selection.bands,
        left_out=left_out,
        diagnosis=remarks.diagnosis,
        note=remarks.note,
    )


def _is_disk_fault(error: Exception, out: Path) -> bool:
    """Return whether a disk is full, or the export cannot be written whatever the slide's name."""
    cause = error if isinstance(error, OSError) else error.__cause__
    if not isinstance(cause, OSError):
        return False
    in_export = isinstance(error, FileError) and error.path.is_relative_to(out)
    return cause.errno in _DISK_FULL or (in_export and cause.errno not in _BAD_NAME)


def _select(job: SlideJob, workspace: Workspace, progress: Progress) -> Selection:
    if job.leader or job.leads:  # the registration is slow to import, and most runs have none
        from napari_patcher.workspace.matching import matched_selection, with_match_ids
    if job.leader:
        with Workspace.of(job.leader, job.inputs) as leader:
            theirs = partial(leading_selection, job, leader)
            selection = matched_selection(
                leader, theirs, workspace, progress, same_size=job.same_size
            )
    elif job.leads:
        selection = leading_selection(job, workspace, progress)
    else:
        selection = workspace.selection(job.recipe.patching, progress)
    if job.leads:
        entries = with_match_ids(workspace.slide, selection.result.entries)
        selection = replace(selection, result=replace(selection.result, entries=entries))
    # Which slides go into the export was settled by the survey, so it must still hold.
    if selection.reviewed != job.reviewed or refreshed(job) != job:
        cause = "it, its mask or its saved work changed during the run; run again to export it"
        raise FileError(job.path, cause)
    if not selection.mask.pieces and not job.inputs.mask:
        raise FileError(job.path, _why_no_tissue(job.path))
    return selection


def _why_no_tissue(path: Path) -> str:
    if is_plainly_label_image(path):
        return "no tissue was found; if it is a slide's mask, name it like SLIDE_mask.png"
    return "no tissue was found"


def _outcome(job: SlideJob, slide: Slide, selection: Selection, progress: Progress) -> Outcome:
    result = selection.result
    measures, missed, message = result.measures, result.missed, result.message
    if selection.reviewed or job.leader:
        patches = [entry.patch for entry in selection.entries]
        approved = assess(selection.mask, patches, slide.mpp, progress)
        measures = approved.measures
        missed = tuple(
            replace(stretch, reason="no match lies there")
            if job.leader
            else _after_review(stretch, result)
            for stretch in approved.missed[:MOST_MISSED]
        )
        none = (
            "Every match is doubtful or rejected."
            if job.leader
            else "Its review has begun, but no patch is approved."
        )
        if message and job.leader and job.recipe.export.codes:  # it names the other slide
            message = "It does not match the slide whose patches it takes."
        message = "" if patches else message or none
    name = job.planned.name
    return Outcome(
        name,
        job.digests,
        job.reviewed,
        slide.mpp,
        measures,
        missed[:MOST_MISSED],
        message,
        selection.tally.missing if selection.tally else 0,
        tuple(piece.number for piece in selection.mask.doubtful),
        matches=selection.tally.describe() if selection.tally else "",
        mpp_is_derived=bool(slide.mpp_from),
    )


def _after_review(stretch: Missed, result: Result) -> Missed:
    others = (entry for entry in result.entries if entry.status is not Status.APPROVED)
    if any(entry.patch.box.meets(stretch.box) for entry in others):
        return replace(stretch, reason="patches there are not approved")
    return stretch
