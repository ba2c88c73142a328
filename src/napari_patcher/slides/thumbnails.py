"""Thumbnails, labels and previews that other programs leave among slides."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.slides.formats import PICTURE
from napari_patcher.slides.names import slide_name

_KINDS = "thumb|thumbnail|label|macro|preview|overview"
_THUMBNAIL = re.compile(rf"(?:{_KINDS})|(?:.*[-_. ])?thumbnail(?:[-_. ].*)?")
"""Names that are never a slide's. `case_3_thumb` may be: the skin of a thumb."""
_ASSOCIATED = re.compile(rf"(.+)[-_. ]({_KINDS})(?:[-_. ]?(?:image|small|\d+))?")
_PREFIXED = re.compile(rf"(?:{_KINDS}|tn|small)[-_. ](.+)")
_NEVER_SCANS = ("thumbnail", "label", "macro")
_SEPARATOR = re.compile(r"[-_. ]|$")
_LARGEST_THUMBNAIL_PX = 4096


def preview_folders(files: list[str], folders: list[str]) -> set[str]:
    """Return those of a folder's subfolders that hold another program's views of slides."""
    found = {name for name in folders if name.casefold() in ("thumbnails", "thumbs")}
    if any(name.endswith(".qpproj") for name in files):
        found.add("data")
    deep_zoom = (name.removesuffix(".dzi") for name in files if name.endswith(".dzi"))
    return found | {f"{name}_files" for name in deep_zoom}


def without_thumbnails(paths: list[Path]) -> list[Path]:
    """Return `paths` without the images that only show a slide, or its label, in small."""
    by_name: defaultdict[str, list[Path]] = defaultdict(list)
    for path in paths:
        for name in {slide_name(path).casefold(), path.name.casefold()}:
            by_name[name].append(path)
    return [path for path in paths if not _is_thumbnail(path, by_name)]


def _is_thumbnail(path: Path, by_name: dict[str, list[Path]]) -> bool:
    name = slide_name(path).casefold()
    associated = _ASSOCIATED.fullmatch(name)
    kind = associated[2] if associated and associated[1] in by_name else None
    shown = {prefixed[1]} if (prefixed := _PREFIXED.fullmatch(name)) else set()
    if _is_picture(path):
        if kind or _THUMBNAIL.fullmatch(name):
            return True
        shown |= {name[: separator.start()] for separator in _SEPARATOR.finditer(name)}
    elif path.suffix.lower() not in (".tif", ".tiff"):
        return False
    elif kind in _NEVER_SCANS or name == "thumbnail":
        return True
    elif associated:
        shown.add(associated[1])
    scans = {scan for each in shown for scan in by_name.get(each, ()) if not _is_picture(scan)}
    return any(_shows_in_small(path, scan) for scan in scans)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE.suffixes


def _shows_in_small(picture: Path, scan: Path) -> bool:
    from napari_patcher.slides.appearance import has_reduced_shape, is_reduced_copy
    from napari_patcher.slides.reading import slide_from_file

    with suppress(FileError), reading(picture):
        if max(size := _size_of(picture)) <= _LARGEST_THUMBNAIL_PX:
            with slide_from_file(scan) as large:
                if has_reduced_shape(size, (large.width, large.height)):
                    with slide_from_file(picture) as small:
                        return is_reduced_copy(small, large)
    return False


def _size_of(path: Path) -> tuple[int, int]:
    """Return an image's width and height, without decoding it."""
    from napari_patcher.slides.readers.picture import read_size
    from napari_patcher.slides.reading import slide_from_file

    if _is_picture(path):
        return read_size(path)
    with slide_from_file(path) as slide:
        return slide.width, slide.height
