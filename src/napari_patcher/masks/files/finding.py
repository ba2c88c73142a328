"""Telling slides from the masks and other files that lie beside them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from natsort import natsorted, ns

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.masks.files import formats
from napari_patcher.slides.folders import search, visible
from napari_patcher.slides.names import SUFFIXES, slide_name

_ENDING = re.compile(r"[-_. ](?:masks?|labels|annotations?)$")
_ANNOTATIONS = re.compile(rb'<(?:ASAP_)?Annotations\b|"(?:geometry|coordinates)"\s*:')
_SNIFFED_BYTES = 2**16


def find_mask(slide_path: Path | str) -> Path | None:
    """Return the mask that lies beside a slide under its name, with or without an ending.

    Of several, outlines come before images, in the order of `formats.READABLE`.
    """
    slide_path = Path(slide_path)
    try:
        names = visible(os.listdir(slide_path.parent))  # noqa: PTH208 - no Path for each file
    except OSError:
        return None
    own = _names_of(slide_path)
    alike = [name for name in names if _folded(name).startswith(tuple(own))]
    beside = [slide_path.with_name(name) for name in alike if name != slide_path.name]
    candidates = [path for path in beside if own & _names_served(path) and path.is_file()]
    candidates.sort(key=lambda path: (formats.READABLE.index(path.suffix.lower()), path.name))
    return next((path for path in candidates if _is_mask(path)), None)


def is_mask_file(path: Path) -> bool:
    """Whether a file is plainly a mask or outlines, and so no slide."""
    suffix = path.suffix.lower()
    return suffix in formats.READABLE and (suffix not in formats.IMAGES or _is_mask(path))


def find_slides(paths: Iterable[Path | str] | Path | str) -> list[Path]:
    """Return the slides among files and in folders, once each and naturally sorted.

    A file that is named outright is kept, even a missing one, so that opening it can say what is
    wrong; it is dropped only if it is the mask of another slide found. A folder that cannot be
    listed is kept too, so that it fails by itself and not in silence.
    """
    found: dict[Path, Path] = {}
    for given in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        is_folder = os.path.isdir(given)  # noqa: PTH112 - `Path.is_dir` raises without permission
        for path in _slides_in(given) if is_folder else [given]:
            found.setdefault(Path(os.path.realpath(path)), path)
    return natsorted(_without_masks(list(found.values())), alg=ns.PATH | ns.IGNORECASE)


def _slides_in(folder: Path) -> Iterator[Path]:
    return (path for path in search(folder) if not (_has_ending(path) and _is_label_image(path)))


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
    return _is_label_image(path) and bool(
        is_mask_by_header(path) or not all(map(_is_label_image, owners))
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
    return _has_ending(path) or _is_label_image(path)


def _is_label_image(path: Path) -> bool:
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
