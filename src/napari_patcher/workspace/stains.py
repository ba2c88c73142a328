"""Finding a slide's sections in other stains among the files near it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import PatcherError
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.slides.case_names import parse_name
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.stains.names import group_slides
from napari_patcher.work.partners import Partner
from napari_patcher.workspace.inputs import Inputs
from napari_patcher.workspace.locating import work_key
from napari_patcher.workspace.workspace import Workspace


def find_stains(
    path: Path, cohort: Sequence[Path], partners: Sequence[Partner], inputs: Inputs
) -> tuple[list[Path], dict[str, Workspace]]:
    """Return the other stains by name, and each partner that is found, by its fingerprint."""
    beside = [p for p in path.parent.iterdir() if p.suffix.lower() in SUFFIXES]
    nearby = cohort if path in cohort else beside
    ours = parse_name(slide_name(path))
    kin = [other for other in nearby if parse_name(slide_name(other)).case == ours.case]
    masks = {find_mask(other) for other in kin}
    group = next(g for g in group_slides({*kin, path} - (masks - {path})) if path in g.paths)
    named = [other for other, stain in zip(group.paths, group.stains, strict=True) if stain]
    found = {}
    for partner in partners:
        for candidate in (Path(partner.path), *named, *nearby):
            with suppress(PatcherError, OSError):
                if work_key(inputs.work, candidate) == partner.fingerprint:
                    found[partner.fingerprint] = Workspace.of(candidate, inputs)
                    break
    return [other for other in named if other != path], found
