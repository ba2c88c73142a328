"""Which slides are one section in several stains, by their names."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from natsort import natsorted

from napari_patcher.slides.case_names import STAINS, SlideName, is_unmatched, parse_name
from napari_patcher.slides.names import slide_name

_REPEAT = re.compile(r"(?<=\d)_\d$")
"""The last digit of a name such as `014_he_2` counts the case's pictures."""


class Relation(Enum):
    """What is known of two slides beforehand, which decides how much their bands may prove."""

    SAME_CASE = auto()
    PRESUMED = auto()
    """The user has put them together, and their names do not say otherwise."""
    UNKNOWN = auto()
    OTHER_CASE = auto()


@dataclass(frozen=True, slots=True)
class Group:
    """The slides of one section of a case, each in another stain, with the H&E first."""

    case: str
    section: str
    paths: tuple[Path, ...]
    stains: tuple[str, ...]
    note: str = ""
    """Why a slide stands alone although others share its case and section."""


def group_slides(
    paths: Iterable[Path], given: Mapping[Path, SlideName] | None = None
) -> list[Group]:
    """Return the slides in groups, each slide in exactly one. No group holds a stain twice.

    The names in `given` go before the files' own.
    """
    ordered, groups = natsorted(set(paths), key=str), []
    names = {path: (given or {}).get(path) or _parsed(path) for path in ordered}
    for slides in _split(ordered, lambda path: _place(path, names[path])):
        # Two folders may each hold a "case 1" of their own.
        for folder in _split(slides, lambda p: p.parent) if _repeats(slides, names) else [slides]:
            groups += _without_repeats(folder, names)
    return natsorted(groups, key=lambda group: (group.case, group.section))


def relation_of(first: SlideName, second: SlideName) -> Relation:
    """Return what two slides' names say of their relation."""
    cases = {_REPEAT.sub("", name.case) for name in (first, second)}
    if len(cases) == 1 and (first.stain or second.stain):
        return Relation.SAME_CASE
    return Relation.OTHER_CASE if first.stain and second.stain else Relation.UNKNOWN


def _parsed(path: Path) -> SlideName:
    return parse_name(slide_name(path))


def _place(path: Path, name: SlideName) -> Hashable:
    """Return what a group's slides share. A piece called "unmatched" shares it with none."""
    return path if is_unmatched(path.stem) and name == _parsed(path) else (name.case, name.section)


def _split(paths: list[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    parts: dict[Hashable, list[Path]] = {}
    for path in paths:
        parts.setdefault(key(path), []).append(path)
    return list(parts.values())


def _repeats(paths: list[Path], names: Mapping[Path, SlideName]) -> bool:
    return len({names[path].stain for path in paths}) < len(paths)


def _without_repeats(paths: list[Path], names: Mapping[Path, SlideName]) -> list[Group]:
    """Return a group of the first slide of each stain, and one for each further slide."""
    by_stain = _split(paths, lambda path: names[path].stain)
    alone = [
        _group([path], names, f"{first.name} has the same case, section and stain")
        for first, *others in by_stain
        for path in others
    ]
    return [_group([same[0] for same in by_stain], names), *alone]


def _group(paths: list[Path], names: Mapping[Path, SlideName], note: str = "") -> Group:
    def rank(path: Path) -> int:
        stain = names[path].stain
        return STAINS.index(stain) if stain in STAINS else len(STAINS) + (not stain)

    paths = sorted(paths, key=rank)
    name, stains = names[paths[0]], tuple(names[path].stain for path in paths)
    return Group(name.case, name.section, tuple(paths), stains, note)
