"""A slide's case, section and stain: as the user has set them, or else as its name says."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_patcher.errors import PatcherError, SettingError
from napari_patcher.slides.case_names import SlideName, parse_name, tidied
from napari_patcher.slides.names import slide_name
from napari_patcher.work.format.conversion import decode_name
from napari_patcher.work.format.records import Index
from napari_patcher.work.state import State
from napari_patcher.work.store import SLIDES, read_index
from napari_patcher.workspace.locating import work_key

LONGEST = 60


def name_in(index: Index | None, path: Path) -> SlideName:
    return decode_name(index) or parse_name(slide_name(path))


def name_of(path: Path, work: Path) -> SlideName:
    """Return a slide's name without opening it. Work that cannot be read says nothing."""
    with suppress(PatcherError, OSError):
        return name_in(read_index(work, work_key(work, path), slide_name(path)), path)
    return name_in(None, path)


def renamed_slides(work: Path, case: str) -> set[str]:
    """Return the files' names, when last saved, of the slides that the user has put in `case`."""
    found = set()
    for folder in (work / SLIDES).glob("*/"):
        with suppress(PatcherError, OSError):
            if (index := read_index(work, folder.name, "")) and index.name:
                found |= {index.slide_name} if index.name.case == case else set()
    return found


def set_name(state: State, file_name: str, case: str, section: str, stain: str) -> State:
    """Return the state with a typed name, spelt as names of files are, so that they group."""
    if max(map(len, (case, section, stain))) > LONGEST:
        raise SettingError(f"A case, section or stain can have at most {LONGEST} letters.")
    case = parse_name(case).case if case.casefold().startswith("case") else tidied(case.casefold())
    if not (case and stain.strip()):
        raise SettingError("Give both the case and the stain.")
    known = parse_name(stain)
    stain = known.stain if known.stain and not known.case else stain.strip()
    name = SlideName(case, tidied(section.casefold()), stain)
    given = None if name == parse_name(file_name) else name
    return state if given == state.name else replace(state, name=given)
