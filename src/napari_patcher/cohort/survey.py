"""The quick first look at a cohort, which makes one small job of each slide without opening it."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from napari_patcher.errors import PatcherError
from napari_patcher.export.naming import digest
from napari_patcher.export.planning import PlannedSlide
from napari_patcher.failures import explain
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.format.records import Index
from napari_patcher.work.store import read_index
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.locating import WorkLocator
from napari_patcher.workspace.problem_log import log_failure
from napari_patcher.workspace.recipe import Recipe

_VERSION = version("napari-patcher")


@dataclass(frozen=True, slots=True)
class SlideJob:
    """All that a worker needs to export one slide. Its paths are absolute."""

    planned: PlannedSlide
    out: Path
    recipe: Recipe
    inputs: Inputs
    leader: Path | None = None
    """The section in another stain whose patches this slide takes."""
    leads: bool = False
    reviewed: bool = False
    digests: dict[str, str] = field(default_factory=dict)
    """A hash of each thing that the slide's patches depend on, under its name in the summary."""
    identities: dict[Path, tuple[str, str]] = field(default_factory=dict)
    """For the slide and its leader: the file's fingerprint, and that of the work that applies."""
    partners: tuple[str, ...] = ()
    """The fingerprints of the slides in which the app has matched this one's patches."""
    same_size: bool = False
    """Whether matches that the app has not saved get their patches' size in µm."""
    shared: Path | bytes | None = None
    """The leader's selection, or a folder in which the run's jobs leave that for each other."""

    @property
    def path(self) -> Path:
        return self.planned.path

    @property
    def patched_path(self) -> Path:
        """The slide on which this one's patches are placed."""
        return self.leader or self.path

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the work that applies."""
        return self.identities[self.path][1]

    @property
    def key(self) -> str:
        return digest(self.digests)


@dataclass(frozen=True, slots=True)
class Failure:
    """Why one slide gave nothing."""

    path: Path
    cause: str
    maybe_reviewed: bool = False
    """True where the slide has saved work that cannot be read."""
    stops_the_run: bool = False
    """True where the fault lies with the export's folder or disk, and not with the slide."""

    @classmethod
    def of(cls, path: Path, error: BaseException) -> "Failure":
        log_failure(error)
        return cls(path, explain(error, path))

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def survey(job: SlideJob, locator: WorkLocator) -> SlideJob | Failure:
    """Return the job with all that its files and saved work say."""
    identities = {}
    for path in filter(None, (job.path, job.leader)):
        fingerprint = ""
        try:
            fingerprint = locator.fingerprint(path)
            identities[path] = fingerprint, locator.key(path)
        except (PatcherError, OSError) as error:
            failure = replace(Failure.of(path, error), maybe_reviewed=bool(fingerprint))
            return failure if path == job.path else _for_follower(failure, job)
    return refreshed(replace(job, identities=identities))


def refreshed(job: SlideJob) -> SlideJob | Failure:
    """Return a surveyed job with `reviewed` and `digests` as they are now."""
    try:
        # A large slide's fingerprint only samples it, so its date is asked too.
        slide = digest(job.identities[job.path][0], job.path.stat().st_mtime_ns)
    except OSError as error:
        return Failure.of(job.path, error)
    try:
        index = read_index(job.inputs.work, job.fingerprint, job.path.name)
    except (PatcherError, OSError) as error:
        return replace(Failure.of(job.path, error), maybe_reviewed=True)
    reviewed = summary_of(index).reviewed
    try:
        digests = {
            "slide": slide,
            "version": _VERSION,
            "scale": digest(job.inputs.scale(index.mpp if index else None)),
            **(_of_review(index) if index and reviewed else _of_patching(job, index)),
        }
    except (PatcherError, OSError) as error:
        return Failure.of(job.path, error)
    if index and index.name:
        digests["case and stain"] = digest(index.name.model_dump())
    if index and (index.remarks.diagnosis or index.remarks.note) and not job.recipe.export.codes:
        digests["diagnosis or note"] = digest(index.remarks.diagnosis, index.remarks.note)
    if job.leads:
        digests["stains"] = digest(
            [p.model_dump(exclude={"path"}) for p in index.partners] if index else []
        )
    partners = tuple(partner.fingerprint for partner in index.partners) if index else ()
    job = replace(job, reviewed=reviewed, digests=digests, partners=partners)
    return _following(job, job.leader) if job.leader and not reviewed else job


def _following(job: SlideJob, leader: Path) -> SlideJob | Failure:
    """Return the job of a slide that is as reviewed as its leader, and changes with it."""
    planned = replace(job.planned, path=leader)
    found = refreshed(replace(job, planned=planned, leader=None, leads=True))
    if isinstance(found, Failure):
        return _for_follower(found, job)
    stains = digest(found.key, "same size") if job.same_size else found.key
    return replace(job, reviewed=found.reviewed, digests=job.digests | {"stains": stains})


def _for_follower(failure: Failure, job: SlideJob) -> Failure:
    cause = f"it takes its patches from {failure.path.name}, which failed"
    return Failure(job.path, cause, failure.maybe_reviewed)


def _of_review(index: Index) -> dict[str, str]:
    chosen = index.results.get(index.chosen or 0)
    return {"review": digest(chosen and chosen.part), "mask": _saved_mask(index)}


def _of_patching(job: SlideJob, index: Index | None) -> dict[str, str]:
    inputs, saved = job.inputs, summary_of(index)
    digests = {"review": "", "settings": digest(asdict(job.recipe.patching))}
    if saved.touched and index:
        digests["notes"] = _of_review(index)["review"]
    if path := inputs.mask_file(job.path, saved):
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return digests | {"mask": digest(content, inputs.epithelium_class)}
    if inputs.model and not saved.mask_must_stay:
        digests["model"] = file_fingerprint(inputs.model)
    return digests | {"mask": _saved_mask(index)}


def _saved_mask(index: Index | None) -> str:
    if index is None or index.mask is None:
        return ""
    return digest([piece.model_dump() for piece in index.mask.pieces])
