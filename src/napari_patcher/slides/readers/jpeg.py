"""Checks on JPEG data that the decoder does not make: damage, and chroma subsampling."""

import re

_START_OF_SCAN, _HUFFMAN_TABLES, _BASELINE, _END = 0xDA, 0xC4, 0xC0, b"\xff\xd9"
_FRAMES = (0xC0, 0xC1, 0xC2)
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_LOST_BYTES = bytes(64)
_FIRST_AC_TABLE, _END_OF_BLOCK = 0x10, 0


def is_intact(data: bytes, tables: bytes | None = None) -> bool:
    """Return False if the data is cut short, or overwritten with what no encoder writes."""
    segments, start = _header(data)
    if not any(kind == _BASELINE for kind, _ in segments) or _has_more_scans(segments):
        return data.find(_END, start) >= 0
    marker = _MARKER.search(data, start)
    if not marker or marker[0] != _END:
        return False
    lost = data.find(_LOST_BYTES, start, marker.start()) >= 0
    return not lost or _zeros_are_blank(_header(tables or b"")[0] + segments)


def is_subsampled(data: bytes) -> bool:
    """Return whether the components differ in resolution, which only YCbCr's do."""
    frame = next((content for kind, content in _header(data)[0] if kind in _FRAMES), b"")
    return len(set(frame[7::3])) > 1


def _header(data: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """Return the kind and content of each segment before the pixels, and where those start."""
    segments, at = [], 2
    while at + 4 <= len(data) and data[at] == 0xFF:
        kind, end = data[at + 1], at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if kind == 0xFF:  # a filler
            at += 1
            continue
        segments.append((kind, data[at + 4 : end]))
        at = end
        if kind == _START_OF_SCAN:
            break
    return segments, at


def _has_more_scans(segments: list[tuple[int, bytes]]) -> bool:
    content = dict(segments)
    return content.get(_START_OF_SCAN, b"")[:1] != content[_BASELINE][5:6]


def _zeros_are_blank(segments: list[tuple[int, bytes]]) -> bool:
    """Return whether the Huffman codes make a long run of zeros spell empty blocks."""
    for kind, content in segments:
        while kind == _HUFFMAN_TABLES and len(content) > 17:
            if content[0] >= _FIRST_AC_TABLE and content[17] != _END_OF_BLOCK:
                return False
            content = content[17 + sum(content[1:17]) :]
    return True
