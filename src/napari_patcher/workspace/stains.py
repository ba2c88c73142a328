"""Finding a slide's sections in other stains among the files near it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import PatcherError
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.slides.case_names import SlideName, parse_name
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.stains.names import group_slides
from napari_patcher.work.partners import Partner
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.locating import work_key
from napari_patcher.workspace.naming import name_of, renamed_slides
from napari_patcher.workspace.workspace import Workspace


def find_stains(
    path: Path, ours: SlideName, cohort: Sequence[Path], partners: Sequence[Partner], inputs: Inputs
) -> tuple[dict[Path, str], dict[str, Workspace]]:
    """Return the other stains by name, and each partner that is found, by its fingerprint."""
    beside = [p for p in path.parent.iterdir() if p.suffix.lower() in SUFFIXES]
    nearby = cohort if path in cohort else beside
    names = {other: name_of(other, inputs.work) for other in _maybe_kin(nearby, ours, inputs)}
    names[path] = ours
    kin = [other for other, name in names.items() if name.case == ours.case]
    masks = {find_mask(other) for other in kin}
    group = next(g for g in group_slides(set(kin) - (masks - {path}), names) if path in g.paths)
    named = {other: stain for other, stain in zip(group.paths, group.stains, strict=True) if stain}
    found = {}
    for partner in partners:
        for candidate in (Path(partner.path), *named, *nearby):
            with suppress(PatcherError, OSError):
                if work_key(inputs.work, candidate) == partner.fingerprint:
                    found[partner.fingerprint] = Workspace.of(candidate, inputs)
                    break
    return {other: stain for other, stain in named.items() if other != path}, found


def _maybe_kin(nearby: Sequence[Path], ours: SlideName, inputs: Inputs) -> list[Path]:
    """Only these are worth the read that finds a slide's work, and with it a name set by hand."""
    renamed, names = renamed_slides(inputs.work, ours.case), map(slide_name, nearby)
    return [
        path
        for path, name in zip(nearby, names, strict=True)
        if name in renamed or parse_name(name).case == ours.case
    ]
