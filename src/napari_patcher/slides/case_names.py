"""What a slide's name says of its case, section and stain."""

import re
import unicodedata
from dataclasses import dataclass

HE = "H&E"

_GAP = r"[\W_]*"
# A space in a spelling stands for any punctuation or none. The study's stains come first, so that
# in "S100_HE" the number is the case.
_SPELLINGS = {
    HE: r"h (?:and|n|amp|26)? e|ha?ematoxylin(?: (?:and)? eosin)?",
    "Melan-A": r"melan a mart 1|melan(?: a)?|mel a|mart(?: 1)?",
    "Sox-10": r"sox(?: 10)?",
    "HMB-45": r"hmb 45",
    "PRAME": r"prame",
    "MITF": r"mitf",
    "Ki-67": r"ki 67|mib 1",
    "S-100": r"s 100",
    "CD31": r"cd 31",
    "CD34": r"cd 34",
    "CD68": r"cd 68",
    "p16": r"p16",
    "p53": r"p53",
    "PAS": r"pas",
    "IHC": r"ihc",
}
STAINS = tuple(_SPELLINGS)
_STAINS = {
    # "case12HE" and "HE12" hold a stain; "the" and "s1001" don't.
    stain: re.compile(rf"(?<![^\W\d_])(?:{spelling.replace(' ', _GAP)})(?![^\W\d_]|(?<=\d)\d)")
    for stain, spelling in _SPELLINGS.items()
}
_SECTION = re.compile(rf"(?<![a-z])(?:match(?:ed)?|section){_GAP}(\d+[a-z]?)(?![a-z])")
_CASE = re.compile(r"(?<![a-z])case(?:[\W_]+|(?=\d))([^\W_]+(?:[-.]\d+)*)")
# Letters, a year and a serial number. In "P01_0002" the letter stands for a patient.
_ACCESSION = re.compile(
    r"(?<![^\W_])(?:(?!(?:p|pt|pat|id|img|no|wsi)[\W_]?\d)[a-z]{1,3}[\W_]?(?:19|20)?\d\d[\W_]"
    r"|(?:19|20)?\d\d[a-z]{1,2}[\W_]?)\d{4,}(?=[a-z]?\d{0,2}(?![^\W_]))"
)
_UNMATCHED = re.compile(rf"(?<![a-z])(?:un|no|non){_GAP}match(?:ed)?")
_CUT = "\N{BROKEN BAR}"
"""Stands where a word was taken out, so that its neighbours don't run together."""


@dataclass(frozen=True, slots=True)
class SlideName:
    """The parts of a slide's name.

    Each is "" where the name doesn't give it. Cases and sections are in lower case.
    """

    case: str
    section: str
    stain: str


def parse_name(name: str) -> SlideName:
    """Return the parts of a name such as `case_12_match_1_h&e` or `S24-1001_A1_HE`.

    An accession number at the start is the case, and the block after it is the section.
    """
    rest = _UNMATCHED.sub(_CUT, unicodedata.normalize("NFKC", name).casefold())
    stain = next((stain for stain, pattern in _STAINS.items() if pattern.search(rest)), "")
    if stain:
        rest = _STAINS[stain].sub(_CUT, rest, count=1)
    section, rest = _take(_SECTION, rest)
    case, _ = _take(_CASE, rest)
    if not case and (found := _ACCESSION.match(rest.lstrip(f"{_CUT}_- "))):
        case, section = found[0], f"{found.string[found.end() :]} {section}"
    return SlideName(tidied(case or rest), tidied(section), stain)


def accession_in(text: str) -> str:
    """Return the first accession number in `text`, such as `s24_1001`, or "" if it has none."""
    found = _ACCESSION.search(unicodedata.normalize("NFKC", text).casefold())
    return tidied(found[0]) if found else ""


def without_stain_and_accession(name: str) -> str:
    """Return the rest of a name, in lower case."""
    rest = unicodedata.normalize("NFKC", name).casefold()
    for pattern in _ACCESSION, *_STAINS.values():
        rest = pattern.sub(_CUT, rest)
    return rest


def states_case(name: str) -> bool:
    """Return whether a name has the word `case` with its number, or an accession number."""
    return bool(_CASE.search(name.casefold()) or accession_in(name))


def is_unmatched(name: str) -> bool:
    """Return whether a name says that the piece has no partner in the other stains."""
    return bool(_UNMATCHED.search(name.casefold()))


def _take(pattern: re.Pattern[str], text: str) -> tuple[str, str]:
    found = pattern.search(text)
    return (found[1], pattern.sub(_CUT, text, count=1)) if found else ("", text)


def tidied(text: str) -> str:
    """Return a case or section with its words joined by "_", and no zeros before a number."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", "_".join(re.findall(r"[^\W_]+", text)))
