"""What the names of a slide and its folders say of its patient."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from napari_patcher.export.classes import CLASS_WORD
from napari_patcher.export.identifiers import identifier
from napari_patcher.slides.case_names import (
    SlideName,
    accession_in,
    parse_name,
    states_case,
    without_stain_and_accession,
)
from napari_patcher.slides.names import slide_name

_PATIENT = re.compile(
    r"(?<![a-z])(?:tcga-\w\w-[a-z0-9]{4}"
    r"|(?:patient|pat|pt|subject|subj|sub|donor|mrn|pid)[\W_]*(?:id[\W_]*)?[a-z]{0,3}\d+)"
)
_PART_WORD = (
    r"block|blk|part|level|lvl|slide|slice|piece|scene|region|roi|scan|rescan|recut|copy|deeper"
    r"|left|right|od|os"
)
_PART = re.compile(
    rf"(?:(?:_(?:{_PART_WORD})(?:_?[a-z]?\d{{0,2}})|(?:_|(?<=\d))[a-z](?:\d{{1,2}}(?:_\d)?)?))+$"
)
"""The end of a name that tells apart the blocks, levels or scans of one case."""
_BATCH = r"(?:batch|box|set|run|year|cohort)_?\d*"
_NO_CASE = re.compile(rf"(?:{_BATCH}|20\d\d(?:[01]\d[0-3]\d)?)_(?:slide|scan)_?\d+")
"""A batch or a day, with the number of a slide in it."""
_COMMON_WORD = re.compile(
    rf"[a-z]|slides?|img|image|dsc|scan|sample|specimen|biopsy|wsi|id|no|nr|{_BATCH}"
)
_COMMON_FOLDER = re.compile(
    rf"(?:{_BATCH}|(?:scans?|slides?)_?\d*|(?:19|20)\d\d|train(?:ing)?|val(?:idation)?|test"
    rf"|(?:(?:low|high)_?)?(?:{CLASS_WORD.pattern}))?"
)
_NAME_OR_NUMBER = re.compile(r"[a-z]{1,2}\d{3,}|\d{5,}|[^\W\d_]{2,}")
_NO_PATIENT = re.compile(
    rf"{_PART_WORD}|{_COMMON_WORD.pattern}|{_COMMON_FOLDER.pattern}|cases?|(?:un)?match(?:ed)?"
    r"|section|low|high|skin|eye|conj\w*|excision|punch|shave|stain|tiff?|svs|ome|20\d\d[01]\d[0-3]\d"
)
_CASE_FOLDER = re.compile(r"case[\W_]*\d+")
_NAMED_FOLDERS = 2


def listed_as(path: Path, name: SlideName) -> list[str]:
    """Return the names under which a case table may list a slide, the most exact first."""
    names = [slide_name(path)]
    if accession := accession_in(names[0]):
        block = name.section.split("_") if name.case == accession else []
        names += ["_".join([name.case, *block[:n]]) for n in range(len(block), 0, -1)]
    names += [name.case, _without_part(name.case), accession, _patient_in(names[0])]
    if not name.case:
        names.append(path.absolute().parent.name)
    elif not states_case(names[0]):
        names += _folder_cases(path)
    return list(dict.fromkeys(filter(None, names)))


def certain_links(path: Path, name: SlideName) -> set[str]:
    """Return the names that a slide shares with any other slide of its patient."""
    text, folder = slide_name(path), path.absolute().parent
    names = [name.case, _without_part(name.case), accession_in(text), _patient_in(text)]
    # `patient_1/slide_1` and `patient_2/slide_1` share nothing.
    if folders := _folder_cases(path):
        names = [*names, *folders] if states_case(text) or _patient_in(text) else folders
    links = {identifier(found) or found for found in names if found}
    return links or {folder.as_posix()}


def possible_patients(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield sets of slides that may be one patient's: their names start alike, or share a folder.

    Words that all the names start with are the study's, and a folder that holds all is too.
    """
    words = {path: _words(path) for path in paths}
    columns = zip(*words.values(), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    found = defaultdict(list)
    several_folders = len({path.parent for path in paths}) > 1
    for path in paths:
        text, own = slide_name(path), words[path]
        if _patient_in(text) or _folder_cases(path):
            continue
        start = _first_name(own[min(shared, len(own) - 1) :])
        if start and parse_name(text).case != accession_in(text):
            found["name", start].append(path)
        folder = parse_name(path.parent.name).case
        if several_folders and not states_case(text) and not _COMMON_FOLDER.fullmatch(folder):
            found["folder", path.parent.as_posix()].append(path)
    yield from found.values()


def possible_patient_words(path: Path) -> set[str]:
    """Return the words of a slide's name and folder that could be a surname or record number."""
    text = slide_name(path)
    if _patient_in(text) or _folder_cases(path):
        return set()
    rests = (without_stain_and_accession(name) for name in (text, path.absolute().parent.name))
    words = (word for rest in rests for word in _NAME_OR_NUMBER.findall(rest))
    return {word for word in words if not _NO_PATIENT.fullmatch(word)}


def _words(path: Path) -> list[str]:
    """Return the words of its case. `tumour_1` and `normal_1` may be one patient's."""
    words = parse_name(slide_name(path)).case.split("_")
    return [word for word in words if word and not CLASS_WORD.fullmatch(word)]


def _first_name(words: list[str]) -> str:
    """Return the first word that could stand for a patient, with any like `slide` before it."""
    common = len(list(takewhile(_COMMON_WORD.fullmatch, words)))
    return "_".join(words[: common + 1])


def _without_part(case: str) -> str:
    """Return `12` for `12b` or `12_block_2`, but leave `sample_a`, where the letter is the case."""
    rest = _PART.sub("", case)
    return rest if any(map(str.isdigit, rest)) and not _NO_CASE.fullmatch(case) else case


def _patient_in(text: str) -> str:
    found = _PATIENT.search(text.casefold())
    return found[0] if found else ""


def _folder_cases(path: Path) -> list[str]:
    """Return the cases and patients that the slide's nearest folders are named after."""
    folders = path.absolute().parents[:_NAMED_FOLDERS]
    return list(filter(None, (_folder_case(folder.name.casefold()) for folder in folders)))


def _folder_case(name: str) -> str:
    """Return the one case or patient in a folder's name; `patient_1_to_50` has none."""
    if found := _PATIENT.match(name) or _CASE_FOLDER.match(name):
        return "" if re.search(r"\d", name[found.end() :]) else found[0]
    return accession if (accession := accession_in(name)) == parse_name(name).case else ""
