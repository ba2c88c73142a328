"""Whether a file's content is a mask: scanners and viewers leave files of their own by slides."""

import re
from pathlib import Path

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.masks.files.areas import Kind
from napari_patcher.masks.files.formats import NotOutlines, ending_of, read_areas
from napari_patcher.masks.files.images import is_mask_by_header, read_image
from napari_patcher.masks.files.values import is_mask

_COMMON_ENDINGS = (".json", ".xml", ".zip", ".gz")
"""By themselves, these do not say that a file is meant as outlines."""
_OURS = re.compile(rb'<(?:ASAP_)?Annotations\b|"(?:geometry|coordinates)"\s*:|\.geojson')
"""The last is a member's name, which gzip and ZIP files have at their start."""
_ANY_PROGRAMS = re.compile(
    rb'polygon|[<"](?:annotations?|vertex|vertices|(?:all_)?point(?:s|list)?|shapes)\b|\.roi', re.I
)
_SNIFFED_BYTES = 2**16


def is_plainly_label_image(path: Path) -> bool:
    """Return whether a file's header is that of a label image."""
    try:
        return bool(is_mask_by_header(path))
    except FileError:
        return False


def is_label_image(path: Path) -> bool:
    """Return whether a file is a label image, decoding it if its header cannot tell."""
    try:
        told = is_mask_by_header(path)
        return is_mask(read_image(path)) if told is None else told
    except FileError:
        return False


def holds_areas(path: Path) -> bool:
    """Return whether an outline file has areas, or was meant to and is damaged."""
    try:
        _, areas = read_areas(path)
    except NotOutlines:
        return ending_of(path) not in _COMMON_ENDINGS
    except FileError:
        return ending_of(path) not in _COMMON_ENDINGS or _starts_with(path, _OURS)
    return any(area.kind is not Kind.MARKER and not area.shape.is_empty for area in areas)


def looks_like_outlines(path: Path) -> bool:
    """Return whether an outline file holds any program's annotations, with or without areas."""
    try:
        read_areas(path)
    except FileError:
        meant = ending_of(path) not in _COMMON_ENDINGS
        return meant or _starts_with(path, _OURS) or _starts_with(path, _ANY_PROGRAMS)
    return True


def _starts_with(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Return whether `pattern` is near a file's start."""
    with reading(path, "a mask"), path.open("rb") as file:
        return bool(pattern.search(file.read(_SNIFFED_BYTES)))
