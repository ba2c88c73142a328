"""What came of one slide. It is kept in the export, so that a resumed run can tell it again."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from napari_patcher.cohort.survey import SlideJob
from napari_patcher.export.naming import PARTS, digest
from napari_patcher.files import write_atomically
from napari_patcher.patchers.result import Measures, Missed


@dataclass(frozen=True)
class Outcome:
    """One exported slide's inputs and measures."""

    name: str
    """The slide's name in the export."""
    inputs: dict[str, str]
    reviewed: bool
    mpp: float | None
    measures: Measures
    missed: tuple[Missed, ...]
    """The largest stretches of epithelium that no exported patch shows."""
    message: str
    """Why there are no patches, where there are none."""
    unmatched: int = 0
    """How many of another stain's patches have no match here that holds."""
    doubtful_pieces: tuple[int, ...] = ()
    """The pieces whose automatic mask is doubtful, and which nobody has checked."""
    notices: tuple[str, ...] = ()
    """Sentences on the slide's file, and on outlines beside it that were not used."""
    matches: str = ""
    """For a slide that takes another's patches: how many have a match, and why not the others."""
    mpp_is_derived: bool = False


_OUTCOME = TypeAdapter(Outcome)


def save_outcome(job: SlideJob, outcome: Outcome) -> None:
    write_atomically(outcome_path(job.out, job.planned.name), _OUTCOME.dump_json(outcome))


def earlier_outcome(job: SlideJob) -> Outcome | None:
    try:
        return _OUTCOME.validate_json(outcome_path(job.out, job.planned.name).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def outcome_path(out: Path, name: str) -> Path:
    return out / PARTS / f"outcome-{digest(name)[:16]}.json"
