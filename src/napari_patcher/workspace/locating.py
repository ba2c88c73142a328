"""Finding a slide's saved work where it does not lie under the slide's present fingerprint."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.slides.appearance import looks_same
from napari_patcher.slides.base import Slide
from napari_patcher.slides.identity import all_fingerprints, data_fingerprint
from napari_patcher.slides.names import SUFFIXES, slide_name
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.format.conversion import summary_of
from napari_patcher.work.format.records import Index
from napari_patcher.work.store import INDEX, SLIDES, read_index
from napari_patcher.workspace.inputs import Inputs


class EarlierWork(FileError):
    """The slide has no work, but another file with the same picture has. The user must choose."""

    def __init__(self, path: Path, fingerprint: str, name: str) -> None:
        super().__init__(
            path,
            f"looks like {name} saved again, and you have worked on that slide. Open it in the "
            "app to take the work over, or give --earlier-work use or --earlier-work ignore",
        )
        self.fingerprint, self.name = fingerprint, name
        self.args = path, fingerprint, name  # lets it cross from a worker process


def work_key(work: Path, path: Path) -> str:
    """Return the fingerprint under which the slide's work lies, or will lie.

    Format 1 knew a rotated photograph, and a slide of several files, by other fingerprints. A
    slide that has such work keeps that identity.
    """
    present, *former = all_fingerprints(path)
    if (work / SLIDES / present).exists():
        return present
    for key in former:
        index = read_index(work, key, slide_name(path))
        # Two slides of several files may have shared one, which then covered only a preview.
        is_own = index and (index.slide_name == slide_name(path) or key == data_fingerprint(path))
        if (
            index
            and is_own
            and (summary_of(index).mask_must_stay or index.mpp or index.leader or index.partners)
        ):
            return key
    return present


def with_work_key(work: Path, slide: Slide) -> Slide:
    """Return the slide with the identity, and so the coordinates, that its work was saved in."""
    if slide.has_file and (slide.orientation != 1 or slide.former_fingerprints):
        key = work_key(work, slide.path)
        if key != slide.fingerprint:
            slide = slide.as_stored()
            slide.fingerprint = key
    return slide


def key_to_read(inputs: Inputs, path: Path, slide: Slide | None = None) -> str:
    """Return the fingerprint of the work that applies, which may be that of an earlier file.

    Without `slide`, the file is opened only where earlier work is likely, or is asked for.
    """
    key = slide.fingerprint if slide else work_key(inputs.work, path)
    if inputs.earlier_work == "ignore" or (inputs.work / SLIDES / key).exists():
        return key
    candidates = list(_candidates(inputs.work, path))
    if slide is None:
        named = any(index.slide_name == slide_name(path) for _, index in candidates)
        if candidates and (named or inputs.earlier_work == "use"):
            with open_slide(path) as opened:
                return key_to_read(inputs, path, opened)
        return key
    for earlier, index in candidates:
        if _shows(index, slide) and not _was_renamed(earlier, path, inputs.work):
            if inputs.earlier_work == "use":
                return earlier
            raise EarlierWork(path, earlier, index.slide_name)
    return key


def _candidates(work: Path, path: Path) -> Iterator[tuple[str, Index]]:
    """Yield the slides that have been worked on, the latest first, but not those beside `path`."""
    dated = [(file.stat().st_mtime_ns, file) for file in (work / SLIDES).glob(f"*/{INDEX}")]
    if dated:
        beside = set(map(slide_name, _otherwise_named(path)))
        for modified, file in sorted(dated, reverse=True):
            index = _worked_on(file, modified) if file.parent.name.isalnum() else None
            if index and index.slide_name not in beside:
                yield file.parent.name, index


def _otherwise_named(path: Path) -> list[Path]:
    slides = (p for p in path.parent.iterdir() if p.suffix.lower() in SUFFIXES and p.is_file())
    return [other for other in slides if slide_name(other) != slide_name(path)]


def _was_renamed(key: str, path: Path, work: Path) -> bool:
    """Whether the earlier file lies beside `path` under a new name, and so keeps its work."""
    for other in _otherwise_named(path):
        with suppress(FileError, OSError):
            if work_key(work, other) == key:
                return True
    return False


@lru_cache(maxsize=4096)
def _worked_on(file: Path, modified: int) -> Index | None:
    with suppress(FileError, OSError):  # its own slide will say what is wrong with it
        index = read_index(file.parents[2], file.parent.name, "")
        if index and summary_of(index).mask_must_stay:
            return index.model_copy(update={"earlier_masks": []})
    return None


def _shows(index: Index, slide: Slide) -> bool:
    if index.mask is None or (index.mask.width, index.mask.height) != (slide.width, slide.height):
        return False
    if not index.appearance:  # format 1 saved none
        return index.slide_name == slide.name
    return looks_same(index.appearance, slide.appearance)
