"""What must be settled for all slides together before each can be exported on its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.export.cases import CaseFacts, CaseTable, identifier
from napari_patcher.export.naming import digest, distinct
from napari_patcher.export.options import ExportOptions
from napari_patcher.export.splits import UNASSIGNED, assign_splits
from napari_patcher.slides.case_names import SlideName, parse_name
from napari_patcher.slides.identity import file_fingerprint
from napari_patcher.slides.names import slide_name

_CODE_DIGITS = 8


@dataclass(frozen=True, slots=True)
class PlannedSlide:
    """One slide as the export will know it. Only `path` is never written into the export."""

    path: Path
    name: str
    """Unique within the export."""
    case: str = ""
    section: str = ""
    stain: str = ""
    label: str = ""
    """The case table's class, for patches that were given none in the review."""
    split: str = ""


Plan = tuple[PlannedSlide, ...]


def plan_export(
    paths: Iterable[Path], options: ExportOptions, names: Mapping[Path, SlideName] | None = None
) -> Plan:
    """Plan each slide once, in the order given. `names` overrides what file names say."""
    order = list(dict.fromkeys(map(Path, paths)))
    slides = [_named(path, (names or {}).get(path)) for path in sorted(order, key=Path.as_posix)]
    table = CaseTable(options.case_table, options) if options.case_table else None
    facts = _look_up(slides, table)
    slides = [replace(slide, label=facts[slide.path].label) for slide in slides]
    if options.splits:
        groups = _groups(slides, facts, table)
        classes = {group: slide.label for group, slide in zip(groups, slides, strict=True) if group}
        splits = assign_splits(classes, options.splits, options.seed)
        slides = [
            replace(slide, split=splits.get(group, UNASSIGNED))
            for slide, group in zip(slides, groups, strict=True)
        ]
    if options.codes:
        slides = _coded(slides)
    unique = zip(slides, distinct(slide.name for slide in slides), strict=True)
    planned = {slide.path: replace(slide, name=name) for slide, name in unique}
    return tuple(planned[path] for path in order)


def _named(path: Path, given: SlideName | None) -> PlannedSlide:
    name = slide_name(path)
    parsed = given or parse_name(name)
    return PlannedSlide(path, name, parsed.case or name, parsed.section, parsed.stain)


def _look_up(slides: list[PlannedSlide], table: CaseTable | None) -> dict[Path, CaseFacts]:
    found = {slide.path: table and table.find(slide.name, slide.case) for slide in slides}
    if table and slides and not any(found.values()):
        example = f"such as “{slides[0].case}” for {slides[0].name}"
        raise FileError(table.path, f"lists none of these slides' cases, {example}")
    return {path: facts or CaseFacts() for path, facts in found.items()}


def _groups(
    slides: list[PlannedSlide], facts: dict[Path, CaseFacts], table: CaseTable | None
) -> list[str]:
    """Return, for each slide, what must not be divided between splits; "" if that is unknown."""
    if not table or not table.has_patients:
        return [identifier(slide.case) or slide.case for slide in slides]
    patients: dict[str, str] = {}
    for slide in slides:
        patient = facts[slide.path].patient
        if patient and patients.setdefault(slide.case, patient) != patient:
            raise FileError(table.path, f"gives the case {slide.case} more than one patient")
    return [patients.get(slide.case, "") for slide in slides]


def _coded(slides: list[PlannedSlide]) -> list[PlannedSlide]:
    """Codes come from the slides' content: a hash of a name could be undone by trying names."""
    contents = defaultdict(list)
    for slide in slides:
        contents[slide.case].append(_content(slide.path))
    codes: dict[str, int] = {}
    lowest = 10 ** (_CODE_DIGITS - 1)
    for case, fingerprints in contents.items():
        code = lowest + int(digest(min(fingerprints)), 16) % (9 * lowest)
        while code in codes.values():
            code += 1
        codes[case] = code
    return [_with_code(slide, str(codes[slide.case])) for slide in slides]


def _with_code(slide: PlannedSlide, code: str) -> PlannedSlide:
    """Keep the form `case_12_match_1_h&e`, from which training code reads case and stain."""
    section = slide.section if re.fullmatch(r"\d{1,3}[a-z]?", slide.section) else ""
    words = [f"case_{code}", section and f"match_{section}", slide.stain.lower()]
    return replace(slide, name="_".join(filter(None, words)), case=code, section=section)


def _content(path: Path) -> str:
    try:
        return file_fingerprint(path)
    except OSError:
        return "unreadable"  # opening the slide will say why, and the others go on
