"""The reader of DICOM slides: a series of files in one folder, any of which opens them all."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from napari_patcher.slides.readers import Reader
from napari_patcher.slides.readers.scanner import ScannerSlide

_HEADER_BYTES = 2**16
_SERIES_UID = re.compile(rb"\x20\0\x0d\0.{4}[!-~]*[\0 ]?\x20\0\x0e\0.{4}([!-~]+)", re.S)
"""Tag (0020,000E) straight after (0020,000D); a reference to another series never stands so."""
_ASSOCIATED = re.compile(rb"\\PRIMARY\\(?:LABEL|OVERVIEW|THUMBNAIL)")


class _Header(NamedTuple):
    series: bytes | None
    is_level: bool


def data_files(path: Path) -> list[Path]:
    """Return the levels of the series. Deleting its label or overview leaves the slide the same."""
    return [file for file in (path, *side_files(path)) if _header_of(file).is_level]


def side_files(path: Path) -> list[Path]:
    """Return the other files of the series."""
    if not (series := _header_of(path).series):
        return []
    beside = sorted(path.parent.glob("[!.]*.[Dd][Cc][Mm]"))
    return [file for file in beside if file != path and _header_of(file).series == series]


READER = Reader(ScannerSlide, data_files, side_files)


def _header_of(path: Path) -> _Header:
    with suppress(OSError):
        status = path.stat()
        return _read_header(path.absolute(), status.st_mtime_ns, status.st_size)
    return _Header(None, is_level=False)


@lru_cache(maxsize=2**14)
def _read_header(path: Path, *version: int) -> _Header:
    """Return what groups a file. OpenSlide would parse the whole folder again for each file."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    found = _SERIES_UID.search(start)
    return _Header(found[1] if found else None, is_level=not _ASSOCIATED.search(start))
