"""Telling slides from the masks and other files that lie beside them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsorted, ns

from napari_patcher.errors import FileError
from napari_patcher.export.naming import PARTS
from napari_patcher.failures import reading
from napari_patcher.masks.files import formats
from napari_patcher.slides.names import SUFFIXES, slide_name

_EXPORT_MARKS = {"patches.csv", "UNFINISHED.txt"}
_ENDING = re.compile(r"[-_. ](?:masks?|labels|annotations?)$")
_ANNOTATIONS = re.compile(rb'<(?:ASAP_)?Annotations\b|"(?:geometry|coordinates)"\s*:')
_SNIFFED_BYTES = 2**16
_JUNK_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")


def find_mask(slide_path: Path | str) -> Path | None:
    """Return the mask that lies beside a slide under its name, with or without an ending.

    Of several, outlines come before images, in the order of `formats.READABLE`.
    """
    slide_path = Path(slide_path)
    try:
        names = _visible(os.listdir(slide_path.parent))  # noqa: PTH208 - no Path for each file
    except OSError:
        return None
    own = _names_of(slide_path)
    alike = [name for name in names if _folded(name).startswith(tuple(own))]
    beside = [slide_path.with_name(name) for name in alike if name != slide_path.name]
    candidates = [path for path in beside if own & _names_served(path) and path.is_file()]
    candidates.sort(key=lambda path: (formats.READABLE.index(path.suffix.lower()), path.name))
    return next((path for path in candidates if _is_mask(path)), None)


def find_slides(paths: Iterable[Path | str] | Path | str) -> list[Path]:
    """Return the slides among files and in folders, once each and naturally sorted.

    A file that is named outright is kept, even a missing one, so that opening it can say what is
    wrong; it is dropped only if it is the mask of another slide found. A folder that cannot be
    listed is kept too, so that it fails by itself and not in silence.
    """
    found: dict[Path, Path] = {}
    for given in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        for path in _walk(given) if given.is_dir() else [given]:
            found.setdefault(Path(os.path.realpath(path)), path)
    return natsorted(_without_masks(list(found.values())), alg=ns.PATH | ns.IGNORECASE)


def _walk(top: Path) -> Iterator[Path]:
    visited = set()
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or PARTS in folders or _is_export(names):
            folders.clear()
            continue
        visited.add(real)
        files = [Path(folder, name) for name in sorted(_visible(names))]
        stores = {_store_of(path) for path in files}
        folders[:] = sorted(set(_visible(folders)) - stores - set(_JUNK_FOLDERS))
        slides = [path for path in files if path.suffix.lower() in SUFFIXES]
        for path in _without_side_files(slides):
            if not (_has_ending(path) and is_label_image(path)):
                yield path
    yield from (Path(error.filename) for error in unreadable)


def _is_export(names: list[str]) -> bool:
    """A table of patches to cut may also lie among slides; an export holds no scanner's file."""
    scans = set(SUFFIXES) - {*formats.PNG, *formats.JPEG}
    others = (Path(name) for name in names if "_patch" not in name)
    return bool(_EXPORT_MARKS.intersection(names)) and not any(
        path.suffix.lower() in scans for path in others
    )


def _visible(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]


def _store_of(path: Path) -> str | None:
    """Return the name of the folder in which a slide keeps its pixels, if its format has one."""
    return {".mrxs": path.stem, ".vsi": f"_{path.stem}_"}.get(path.suffix.lower())


def _without_side_files(files: list[Path]) -> list[Path]:
    """Drop the JPEGs of a Hamamatsu index, and all but one file of each DICOM series."""
    indexes = tuple(path.stem for path in files if path.suffix.lower() in (".vms", ".vmu"))
    files = [
        p for p in files if not (p.suffix.lower() in formats.JPEG and p.stem.startswith(indexes))
    ]
    kept: dict[object, Path] = {}
    for path in files:
        kept.setdefault(_series_of(path) if path.suffix.lower() == ".dcm" else path, path)
    return list(kept.values())


def _series_of(path: Path) -> object:
    """OpenSlide opens a whole series from any one of its files."""
    import openslide

    try:
        with openslide.OpenSlide(path) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID", path)
    except openslide.OpenSlideError:
        return path


def _without_masks(paths: list[Path]) -> Iterator[Path]:
    named: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        for name in _names_of(path) if path.suffix.lower() in SUFFIXES else ():
            named.setdefault((path.parent.resolve(), name), []).append(path)
    for path in paths:
        owners = [
            owner
            for name in _names_served(path)
            for owner in named.get((path.parent.resolve(), name), ())
            if owner != path
        ]
        if not (owners and _belongs_to(path, owners)):
            yield path


def _belongs_to(path: Path, owners: list[Path]) -> bool:
    """Where a drawing in flat colours lies beside its mask, the one in colour is the slide."""
    from napari_patcher.masks.files.images import is_mask_by_header

    if path.suffix.lower() not in SUFFIXES or _has_ending(path):
        return True
    return is_label_image(path) and bool(
        is_mask_by_header(path) or not all(map(is_label_image, owners))
    )


def _folded(name: str) -> str:
    """macOS spells accents differently in file names."""
    return unicodedata.normalize("NFC", name).casefold()


def _names_of(slide_path: Path) -> set[str]:
    return {_folded(name) for name in (slide_name(slide_path), slide_path.stem, slide_path.name)}


def _names_served(path: Path) -> set[str]:
    """Return the names of the slides whose mask `path` could be."""
    if path.suffix.lower() not in formats.READABLE:
        return set()
    name = _folded(slide_name(path) if path.suffix.lower() in formats.IMAGES else path.stem)
    return {name, _ENDING.sub("", name)}


def _has_ending(path: Path) -> bool:
    return bool(_ENDING.search(_folded(slide_name(path))))


def _is_mask(path: Path) -> bool:
    """A damaged file that is plainly meant as a mask counts, so that reading it says why not."""
    if path.suffix.lower() not in formats.IMAGES:
        return _holds_areas(path)
    return _has_ending(path) or is_label_image(path)


def is_label_image(path: Path) -> bool:
    from napari_patcher.masks.files.images import is_mask_by_header, read_image
    from napari_patcher.masks.files.values import is_mask

    if path.suffix.lower() not in formats.IMAGES:
        return False
    try:
        told = is_mask_by_header(path)
        return is_mask(read_image(path)) if told is None else told
    except FileError:
        return False


def _holds_areas(path: Path) -> bool:
    """Scanners leave XML and JSON of their own beside slides, and viewers leave rulers."""
    from napari_patcher.masks.files.geojson import read_geojson
    from napari_patcher.masks.files.xml import read_xml

    try:
        areas = read_xml(path) if path.suffix.lower() in formats.XML else read_geojson(path)
    except FileError:
        return path.suffix.lower() == ".geojson" or _starts_as_annotations(path)
    return any(not shape.is_empty for _, shape in areas)


def _starts_as_annotations(path: Path) -> bool:
    with reading(path, "a mask"), path.open("rb") as file:
        return bool(_ANNOTATIONS.search(file.read(_SNIFFED_BYTES)))
