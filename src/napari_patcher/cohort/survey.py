"""The quick first look at a cohort, which makes one small job of each slide without opening it."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.export.naming import digest
from napari_patcher.export.planning import PlannedSlide
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.work.format import Index
from napari_patcher.work.recipe import Recipe
from napari_patcher.work.store import read_index

_VERSION = version("napari-patcher")


@dataclass(frozen=True, slots=True)
class SlideJob:
    """All that a worker needs to export one slide. Its paths are absolute."""

    planned: PlannedSlide
    out: Path
    recipe: Recipe
    mpp: float | None = None
    mask: Path | None = None
    epithelium_class: str | None = None
    leader: Path | None = None
    """The section in another stain whose patches this slide takes."""
    leads: bool = False
    model: Path | None = None
    reviewed: bool = False
    inputs: dict[str, str] = field(default_factory=dict)
    """A hash of each thing that the slide's patches depend on, under its name in the summary."""

    @property
    def path(self) -> Path:
        return self.planned.path

    @property
    def key(self) -> str:
        return digest(self.inputs)


@dataclass(frozen=True, slots=True)
class Failure:
    path: Path
    cause: str
    maybe_reviewed: bool = False
    """True where the slide has saved work that cannot be read."""

    @classmethod
    def of(cls, path: Path, error: BaseException) -> "Failure":
        if isinstance(error, FileError) and error.path == path:
            return cls(path, error.cause)
        if isinstance(error, PatcherError):
            return cls(path, str(error))
        if isinstance(error, MemoryError):
            return cls(path, "there is not enough memory for it")
        if isinstance(error, OSError) and error.strerror:
            other = error.filename and Path(error.filename) != path
            what = f"{error.filename} cannot be used" if other else "cannot be read"
            return cls(path, f"{what} ({error.strerror})")
        return cls(path, f"failed unexpectedly ({type(error).__name__}: {error})")

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def survey(job: SlideJob) -> SlideJob | Failure:
    """Return the job with `reviewed` and `inputs` as they are now."""
    try:
        fingerprint = file_fingerprint(job.path)
        # A large slide's fingerprint only samples it, so its date is asked too.
        slide = digest(fingerprint, job.path.stat().st_mtime_ns)
    except OSError as error:
        return Failure.of(job.path, error)
    try:
        index = read_index(fingerprint, job.path.name)
    except (PatcherError, OSError) as error:
        return replace(Failure.of(job.path, error), maybe_reviewed=True)
    reviewed = index is not None and index.review_has_begun
    try:
        inputs = {
            "slide": slide,
            "version": _VERSION,
            "scale": digest(job.mpp or (index and index.mpp)),
            **(_of_review(index) if index and reviewed else _of_patching(job, index)),
        }
    except (PatcherError, OSError) as error:
        return Failure.of(job.path, error)
    if job.leads:
        inputs["stains"] = digest(
            [p.model_dump(exclude={"path"}) for p in index.partners] if index else []
        )
    job = replace(job, reviewed=reviewed, inputs=inputs)
    return _following(job, job.leader) if job.leader and not reviewed else job


def _following(job: SlideJob, leader: Path) -> SlideJob | Failure:
    """A slide that takes another's patches is as reviewed as that one, and changes with it."""
    planned = replace(job.planned, path=leader)
    found = survey(replace(job, planned=planned, leader=None, leads=True))
    if isinstance(found, Failure):
        cause = f"it takes its patches from {leader.name}, which failed"
        return Failure(job.path, cause, found.maybe_reviewed)
    return replace(job, reviewed=found.reviewed, inputs=job.inputs | {"stains": found.key})


def _of_review(index: Index) -> dict[str, str]:
    chosen = index.results.get(index.chosen or 0)
    return {"review": digest(chosen and chosen.part), "mask": _saved_mask(index)}


def _of_patching(job: SlideJob, index: Index | None) -> dict[str, str]:
    """The mask is chosen as `work.job.mask_for` chooses it."""
    corrected = index is not None and index.mask is not None and index.mask_source == "user"
    if path := job.mask or (None if corrected else find_mask(job.path)):
        with path.open("rb") as file:
            mask = digest(hashlib.file_digest(file, "sha256").hexdigest(), job.epithelium_class)
    else:
        mask = _saved_mask(index)
    inputs = {"review": "", "mask": mask, "settings": digest(asdict(job.recipe.patching))}
    if job.model and not path and not corrected:
        inputs["model"] = file_fingerprint(job.model)
    return inputs


def _saved_mask(index: Index | None) -> str:
    if index is None or index.mask is None:
        return ""
    return digest([piece.model_dump() for piece in index.mask.pieces])
