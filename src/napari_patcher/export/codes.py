"""Codes in place of the names of slides and cases."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from napari_patcher.errors import SettingError
from napari_patcher.export.identifiers import identifier
from napari_patcher.export.naming import digest
from napari_patcher.export.planned import KnownSlide, PlannedSlide
from napari_patcher.slides.case_names import accession_in, parse_name

_LOWEST = 10**7
_CODE = re.compile(r"case_(\d{8})(?!\d)")


def with_codes(
    slides: Sequence[PlannedSlide], known: Mapping[Path, KnownSlide]
) -> list[PlannedSlide]:
    """Return the slides under codes. Those already in the export keep theirs.

    Codes come from the slides' content: a hash of a name could be undone by trying names.
    """
    earlier = {s.path: m for s in slides if (m := _CODE.match(known[s.path].earlier_name))}
    codes = {slide.case: int(earlier[slide.path][1]) for slide in slides if slide.path in earlier}
    contents = defaultdict(list)
    for slide in slides:
        contents[slide.case].append(known[slide.path].fingerprint or "unreadable")
    for case, fingerprints in contents.items():
        code = _LOWEST + int(digest(min(fingerprints)), 16) % (9 * _LOWEST)
        while code in codes.values():
            code += 1
        codes.setdefault(case, code)
    return [
        replace(_coded(slide, found[1]), name=found.string)
        if (found := earlier.get(slide.path))
        else _coded(slide, str(codes[slide.case]))
        for slide in slides
    ]


def check_classes(slide: PlannedSlide, private: Collection[str]) -> None:
    """Raise if a class holds an accession number or any of the `private` identifiers."""
    for label in (slide.label, *dict(slide.spellings).values()):
        words = f" {identifier(label)} "
        if accession_in(label) or any(f" {word} " in words for word in private):
            raise SettingError(
                f"The class “{label}” of {slide.path.name} holds a patient's name or number, which "
                "codes would not hide. Change it in the case table or in the review."
            )


def _coded(slide: PlannedSlide, code: str) -> PlannedSlide:
    """Return it named like `case_12_match_1_h&e`, from which training code reads case and stain."""
    section = slide.section if re.fullmatch(r"\d{1,3}[a-z]?", slide.section) else ""
    stain = parse_name(slide.stain).stain  # a script may give any text as the stain
    name = "_".join(filter(None, [f"case_{code}", section and f"match_{section}", stain.lower()]))
    return replace(slide, name=name, case=code, section=section, stain=stain)
