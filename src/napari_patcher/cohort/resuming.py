"""Taking up an earlier run's export: what is kept, what is redone, and what must not be lost."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_patcher.cohort.outcome import Outcome, earlier_outcome, outcome_path
from napari_patcher.cohort.survey import Failure, SlideJob
from napari_patcher.cohort.unpacking import unpack_shards
from napari_patcher.errors import PatcherError
from napari_patcher.export.edits import edited_files, is_edited
from napari_patcher.export.folder import RECORD, TABLE, is_finished, mark_unfinished
from napari_patcher.export.key import key_file, key_table
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.parts import all_parts, load_part
from napari_patcher.export.planning import Plan
from napari_patcher.export.writing import finished_slide
from napari_patcher.failures import writing_into
from napari_patcher.files import remove_file
from napari_patcher.wording import counted, listed

_NOT_ITS_OWN = ("version", "stains")
"""The inputs that can change while a slide, its mask and its saved work stay the same."""


class WouldLoseWork(PatcherError):
    """A rerun stopped, as it would take patches out of the export or overwrite edited files."""

    def __init__(self, losses: Sequence[str], unreviewed: bool = False) -> None:
        super().__init__(losses, unreviewed)
        self.losses, self.unreviewed = tuple(losses), unreviewed

    def explain(self, overwrite: str, include: str) -> str:
        """Return the losses and the ways on, with the two options as the caller spells them."""
        keep = [f"Add {include} to keep the unreviewed slides."] * self.unreviewed
        go_on = f"Export to a new folder, or add {overwrite} to go on and accept the loss."
        return "\n".join([*self.losses, *keep, go_on])

    def __str__(self) -> str:
        return self.explain("overwrite=True", 'unreviewed="include"')


@dataclass
class EarlierExport:
    """What an earlier run left of each slide, by its name in the export."""

    kept: dict[str, Outcome] = field(default_factory=dict)
    redone: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    removed: list[str] = field(default_factory=list)
    """Slides that had patches in the export and have no job now."""
    unchanged: list[str] = field(default_factory=list)
    """Slides that are redone from the same inputs. Their patches stay until there are new ones."""


def check_nothing_is_lost(
    out: Path,
    plan: Plan,
    options: ExportOptions,
    failures: Sequence[Failure],
    left_out: Collection[Path] = (),
) -> None:
    """Raise `WouldLoseWork` if a file was edited, or a slide that gives nothing now has patches."""
    parts = {part.name: part for part in all_parts(out)}
    patches = {slide.path: len(parts[slide.name].rows) for slide in plan if slide.name in parts}
    losses = [
        f"{_would_remove(patches[failure.path], [failure.path])}, which fails: {failure.cause}"
        for failure in failures
        if patches.get(failure.path)
    ]
    if unreviewed := [path for path in left_out if patches.get(path)]:
        removal = _would_remove(sum(patches[path] for path in unreviewed), unreviewed)
        losses.append(f"{removal}: unreviewed slides are left out beside reviewed ones.")
    if edited := [str(path) for path in _edited(out, plan, options)]:
        losses.append(
            f"This run would overwrite what was edited since the last: {listed(edited)}. "
            "To keep your edits, move each such file elsewhere and run again."
        )
    if losses:
        raise WouldLoseWork(losses, bool(unreviewed))


def take_up(
    out: Path, plan: Plan, options: ExportOptions, jobs: Sequence[SlideJob]
) -> EarlierExport:
    """Return what is kept and redone, with the export marked unfinished and stale files gone."""
    found, by_name = EarlierExport(), {job.planned.name: job for job in jobs}
    with writing_into(out):
        if is_finished(out) and options.layout == "shards":
            unpack_shards(out)
        mark_unfinished(out, overwrite=True)
        if options.codes and not (key := key_file(out)).is_replaceable(key_table(plan)):
            remove_file(key.path)
        for planned in plan:
            name, job = planned.name, by_name.get(planned.name)
            if (part := load_part(out, name)) is None:
                continue
            earlier = earlier_outcome(job) if job else None
            if job and earlier and _is_up_to_date(job, earlier):
                found.kept[name] = earlier
                continue
            if job and part.recipe:
                found.redone[name] = _reason_to_redo(job, earlier)
                if earlier and set(_changed_inputs(job, earlier)) <= set(_NOT_ITS_OWN):
                    found.unchanged.append(name)
                    continue
            elif part.rows:
                found.removed.append(name)
            part.remove(out)
            remove_file(outcome_path(out, name))
    return found


def _would_remove(patches: int, slides: Sequence[Path]) -> str:
    names = listed(path.name for path in slides)
    return f"This run would remove {counted(patches, 'patch', 'patches')} of {names}"


def _edited(out: Path, plan: Plan, options: ExportOptions) -> Iterator[Path]:
    yield from (out / name for name in (TABLE, RECORD) if is_edited(out, name))
    if options.codes and not (key := key_file(out)).is_replaceable(key_table(plan)):
        yield key.path
    for part in all_parts(out):
        yield from edited_files(out, part)


def _is_up_to_date(job: SlideJob, earlier: Outcome) -> bool:
    written = finished_slide(job.out, job.planned, job.recipe.export, job.key)
    return written is not None and earlier.inputs == job.digests


def _changed_inputs(job: SlideJob, earlier: Outcome) -> list[str]:
    return [what for what, key in job.digests.items() if earlier.inputs.get(what, key) != key]


def _reason_to_redo(job: SlideJob, earlier: Outcome | None) -> str:
    if earlier and job.reviewed and not earlier.reviewed:
        return "reviewed since"
    if earlier and earlier.inputs != job.digests:
        changed = _changed_inputs(job, earlier) or sorted(
            job.digests.keys() ^ earlier.inputs.keys()
        )
        return f"{' and '.join(changed)} changed"
    return "files missing, or class or split changed"
