"""Where each slide of a cohort stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_patcher.errors import FileError
from napari_patcher.geometry import Grid, Pixels
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.names import slide_name
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.exported import is_exported
from napari_patcher.work.store import leader_name, read_index

POOR_COVERAGE = 85.0
Stage = Literal["new", "masked", "matched", "in review", "reviewed", "exported", "unreadable"]


@dataclass(frozen=True, slots=True)
class Standing:
    stage: Stage = "new"
    patches: int = 0
    approved: int = 0
    warning: str = ""
    finished: bool = False
    """True once every patch is decided."""


def standing(path: Path) -> Standing:
    """Read where a slide stands from the summary of its saved work, without opening it."""
    try:
        fingerprint = file_fingerprint(path)
        index = read_index(fingerprint, slide_name(path))
    except FileError as error:
        return Standing("unreadable", warning=error.cause)
    except OSError as error:
        return Standing("unreadable", warning=error.strerror or "")
    if index and not index.review_has_begun and leader_name(fingerprint, index.leader):
        return Standing("matched")
    if index is None or index.chosen is None:
        return Standing("masked" if index and index.mask_source != "automatic" else "new")
    result = index.results[index.chosen]
    stage: Stage = "masked"
    if result.decisions:
        stage = "in review" if result.undecided else "reviewed"
    if result.approved and is_exported(fingerprint, index):
        stage = "exported"
    warning = f"only {result.coverage:.0f} % covered" if result.coverage < POOR_COVERAGE else ""
    return Standing(
        stage,
        result.patches,
        result.approved,
        warning,
        bool(result.decisions and not result.undecided),
    )


def thumbnail(path: Path, side: int) -> Pixels:
    with open_slide(path) as slide:
        return slide.read_grid(Grid.over(slide.box, max(slide.width, slide.height) / side))
