"""The JSON or XML document in an outline file, which may be packed with gzip or ZIP."""

import gzip
import io
import json
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse

from napari_patcher.errors import FileError
from napari_patcher.wording import listed

MOST_BYTES = 200_000_000
"""The limit on a document, once it is unpacked."""


def read_json(path: Path) -> Any:
    """Return the document, or None for a ZIP file without one."""
    if path.suffix.lower() == ".zip":
        content = _only_json_member(path)
        return None if content is None else json.loads(content)
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            content = file.read(MOST_BYTES + 1)
        _check_size(path, len(content))
        return json.loads(content)
    return json.loads(_content(path))


def read_xml(path: Path, root_tag: str) -> Element | None:
    """Return the document's root, or None if it has another tag."""
    events = iterparse(io.BytesIO(_content(path).lstrip(b" \t\r\n")), events=("start",))
    _, root = next(events)
    if root.tag != root_tag:
        return None
    for _ in events:  # the tree grows as it is parsed
        pass
    return root


def number(text: str) -> float:
    """Return a number from XML, which has decimal commas where the system's language has them."""
    return float(text.replace(",", "."))


def _content(path: Path) -> bytes:
    _check_size(path, path.stat().st_size)
    return path.read_bytes()


def _only_json_member(path: Path) -> bytes | None:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if _is_json(PurePosixPath(name))]
        names = [name for name in names if name.lower().endswith(".geojson")] or names
        if len(names) > 1:
            raise FileError(path, f"holds {listed(names)}; unpack it, and give this slide's file")
        if not names:
            return None
        _check_size(path, archive.getinfo(names[0]).file_size)
        with archive.open(names[0]) as member:
            return member.read(MOST_BYTES)


def _is_json(member: PurePosixPath) -> bool:
    """Return False too for the hidden twin that macOS packs with each file."""
    return member.suffix.lower() in (".geojson", ".json") and not member.name.startswith(".")


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MOST_BYTES:
        cause = f"holds over the limit of {MOST_BYTES / 1e6:,.0f} MB"
        raise FileError(path, f"{cause}; export the annotations without cells or other detections")
