"""Telling slides from the masks and other files that lie beside them."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from natsort import natsorted, ns

from napari_patcher.masks.files import formats
from napari_patcher.masks.files.placement import region_in_name
from napari_patcher.masks.files.recognition import (
    holds_areas,
    is_label_image,
    is_plainly_label_image,
    looks_like_outlines,
)
from napari_patcher.slides.folders import search, visible, without_side_files
from napari_patcher.slides.names import SUFFIXES, slide_name

_ENDING = re.compile(r"[-_. ](?:masks?|labels|annotations?)$")
_MASK_WORD = re.compile(r"mask|label(?:s|l?ed)|annot|outline|segment|truth|epith|\b(?:seg|gt)\b")
_OTHER_OUTLINES = (".qpdata", ".annotations", ".roi", ".mld", ".itn", ".wkt", ".shp")
"""Outlines that cannot be read: QuPath's own data, HALO's, ImageJ's, Visiopharm's and others."""


def find_mask(slide_path: Path | str) -> Path | None:
    """Return the mask that lies beside a slide under its name, with or without an ending.

    Of several, outlines come before images, in the order of `formats.ENDINGS`.
    """
    slide_path = Path(slide_path)
    own = _names_of(slide_path)
    candidates = [path for path in _named_after(slide_path) if own & _names_served(path)]
    candidates.sort(key=lambda path: (formats.ENDINGS.index(formats.ending_of(path)), path.name))
    return next((path for path in candidates if _is_mask(path)), None)


def is_mask_file(path: Path) -> bool:
    """Return whether a file is plainly a mask or outlines, and so no slide."""
    return formats.is_outline_file(path) or bool(formats.image_format(path) and _is_mask(path))


def unused_outlines(slide_path: Path | str) -> list[Path]:
    """Return the files beside a slide that look like its outlines or mask, but for `find_mask`'s.

    They have the slide's name in theirs: a second mask, another spelling, the mask of a region, a
    file with only lines, or a format that cannot be read.
    """
    slide_path = Path(slide_path)
    used, alike = find_mask(slide_path), _named_after(slide_path)
    unused = [path for path in alike if path != used and _looks_drawn(path, slide_path)]
    # `a_2.geojson` is not for `a.svs` where there is an `a_2.svs`.
    others = {
        _folded(slide_name(path))
        for path in alike
        if path.suffix.lower() in SUFFIXES and path != used and path not in unused
    } - _names_of(slide_path)
    own = [path for path in unused if not any(_has_name(path.name, name) for name in others)]
    return natsorted([*own, *_in_mask_folders(slide_path)], alg=ns.PATH | ns.IGNORECASE)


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
    return natsorted(
        _without_masks(without_side_files(found.values())), alg=ns.PATH | ns.IGNORECASE
    )


def _slides_in(folder: Path) -> Iterator[Path]:
    for path in search(folder):
        says_mask = _has_ending(path) or _MASK_WORD.search(_folded(path.parent.name))
        if not ((says_mask or region_in_name(path.name)) and is_label_image(path)):
            yield path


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
        if not (owners and _belongs_to(path, owners)) and not _is_unused_mask(path, named):
            yield path


def _is_unused_mask(path: Path, named: Iterable[tuple[Path, str]]) -> bool:
    """Return whether it is a label image like `mask_a.png`, where there is a slide `a`."""
    folded = _folded(path.name)
    if not _MASK_WORD.search(folded.replace("_", " ")):
        return False
    folder = path.parent.resolve()
    names = (name for parent, name in named if name in folded and parent == folder)
    return any(_says_mask_of(path, name) for name in names) and is_label_image(path)


def _belongs_to(path: Path, owners: list[Path]) -> bool:
    """Return whether `path` is their mask. Of two flat images, the one in colour is the slide."""
    if path.suffix.lower() not in SUFFIXES or _has_ending(path):
        return True
    return is_plainly_label_image(path) or (
        is_label_image(path) and not all(map(is_label_image, owners))
    )


def _folded(name: str) -> str:
    """Return a name as it is compared. macOS spells accents differently in file names."""
    return unicodedata.normalize("NFC", name).casefold()


def _names_of(slide_path: Path) -> set[str]:
    return {_folded(name) for name in (slide_name(slide_path), slide_path.stem, slide_path.name)}


def _has_name(file_name: str, name: str) -> bool:
    """Return whether `name` stands in a file's name as whole words, however they are parted."""
    return bool(re.search(_as_words(name), _folded(file_name)))


def _as_words(name: str) -> str:
    """Return the pattern of a name in whole words. `mask` may follow without a gap."""
    words = map(re.escape, re.split(r"[-_ ]+", name))
    return rf"(?<![^\W_]){'[-_ ]+'.join(words)}(?=mask|[\W_]|$)"


def _says_mask_of(path: Path, name: str) -> bool:
    """Return whether a file's name has a word for a mask besides a slide's `name`."""
    rest, found = re.subn(_as_words(name), " ", _folded(path.name), count=1)
    return bool(found and _MASK_WORD.search(rest.replace("_", " ")))


def _named_after(slide_path: Path) -> list[Path]:
    """Return the other files in a slide's folder that have its name in theirs."""
    try:
        names = visible(os.listdir(slide_path.parent))  # noqa: PTH208 - no Path for each file
    except OSError:
        return []
    own = _folded(slide_name(slide_path))
    longest_word = max(re.split(r"[-_ ]+", own), key=len)
    alike = (name for name in names if longest_word in _folded(name) and _has_name(name, own))
    beside = (slide_path.with_name(name) for name in alike if name != slide_path.name)
    return [path for path in beside if path.is_file()]


def _in_mask_folders(slide_path: Path) -> Iterator[Path]:
    """Yield the slide's mask files in folders beside it, such as `annotations/` or `masks/`."""
    own = _names_of(slide_path)
    with suppress(OSError), os.scandir(slide_path.parent) as entries:
        for entry in entries:
            if _MASK_WORD.search(_folded(entry.name)) and entry.is_dir():
                names = visible(os.listdir(entry))  # noqa: PTH208 - no Path for each file
                paths = (
                    Path(entry, name) for name in names if _folded(name).startswith(tuple(own))
                )
                yield from (path for path in paths if own & _names_served(path) and _is_mask(path))


def _names_served(path: Path) -> set[str]:
    """Return the names of the slides whose mask `path` could be."""
    if not (ending := formats.ending_of(path)):
        return set()
    name = _folded(path.name[: -len(ending)] if formats.is_outline_file(path) else slide_name(path))
    return {name, _ENDING.sub("", name)}


def _has_ending(path: Path) -> bool:
    return bool(_ENDING.search(_folded(slide_name(path))))


def _is_mask(path: Path) -> bool:
    """Return True too for a damaged file that is meant as a mask, so that reading it says why."""
    if formats.is_outline_file(path):
        return holds_areas(path)
    return _has_ending(path) or is_label_image(path)


def _looks_drawn(path: Path, slide_path: Path) -> bool:
    """Return whether a file that is named after a slide looks like outlines or a mask."""
    if formats.is_outline_file(path):
        return looks_like_outlines(path)
    says_so = _says_mask_of(path, _folded(slide_name(slide_path)))
    if path.suffix.lower() not in SUFFIXES:
        return says_so or ".geojson" in path.name.lower() or path.suffix.lower() in _OTHER_OUTLINES
    if _has_ending(path) or is_plainly_label_image(path):
        return True
    served = _names_served(path) & _names_of(slide_path)
    return bool(says_so or served or region_in_name(path.name)) and is_label_image(path)
