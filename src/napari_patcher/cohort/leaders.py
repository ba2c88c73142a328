"""Which slides of a cohort take their patches from a section in another stain."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import PatcherError
from napari_patcher.slides.case_names import SlideName, parse_name
from napari_patcher.slides.names import slide_name
from napari_patcher.stains.names import group_slides
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.format.records import Index
from napari_patcher.work.store import read_index
from napari_patcher.workspace.locating import WorkLocator


def find_leaders(slides: Sequence[Path], work: WorkLocator, *, by_name: bool) -> dict[Path, Path]:
    """Return, for each slide that follows another, the one that it follows.

    Slides that were matched in the app always follow; with `by_name`, so do the other stains of
    a case. A slide with a review of its own never does.
    """
    paths: dict[str, Path] = {}
    indices: dict[Path, Index | None] = {}
    for path in slides:
        with suppress(PatcherError, OSError):  # the survey will say what is wrong with it
            fingerprint = work.key(path)
            indices[path], paths[fingerprint] = (
                read_index(work.inputs.work, fingerprint, path.name),
                path,
            )
    reviewed = {path for path, index in indices.items() if summary_of(index).reviewed}
    links = [
        (path, paths[partner.fingerprint])
        for path, index in sorted(indices.items(), key=lambda item: item[0] not in reviewed)
        for partner in (index.partners if index else ())
        if partner.fingerprint in paths
    ]
    for group in group_slides(indices) if by_name else ():
        first, *others = sorted(group.paths, key=lambda path: path not in reviewed)
        links += [(first, other) for other in others]
    leaders: dict[Path, Path] = {}
    for leader, follower in links:
        taken = follower in reviewed or follower in leaders or follower in leaders.values()
        if not taken and leader not in leaders:
            leaders[follower] = leader
    return leaders


def shared_names(leaders: Mapping[Path, Path]) -> dict[Path, SlideName]:
    """Return each follower's name, with its leader's case and section."""
    names = {}
    for follower, leader in leaders.items():
        ours, theirs = parse_name(slide_name(follower)), parse_name(slide_name(leader))
        names[follower] = SlideName(theirs.case or slide_name(leader), theirs.section, ours.stain)
    return names
