"""Checksums by which a later run tells a file that it wrote from one that the user has changed."""

import codecs
import hashlib
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from napari_patcher.errors import FileError
from napari_patcher.files import remove_file, write_atomically


@dataclass(frozen=True)
class EmbeddedChecksum:
    """Where and how a format holds the checksum of all its other bytes."""

    wrap: Callable[[bytes, bytes], bytes]
    """Returns a key and a digest as a part of the file that other programs pass over."""
    bytes_after: int

    def added_to(self, content: bytes, key: bytes) -> bytes:
        """Return a file's `content` with its checksum inside."""
        at = len(content) - self.bytes_after
        return content[:at] + self.wrap(key, _sha256(content)) + content[at:]

    def holds_for(self, path: Path, key: bytes) -> bool:
        """Return whether a file has a true checksum. Of one without, only the end is read."""
        tail = len(self.added_to(bytes(self.bytes_after), key))
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - tail))
            if key not in file.read():
                return False
        content = path.read_bytes()
        return (
            self.added_to(content[:-tail] + content[len(content) - self.bytes_after :], key)
            == content
        )


def _png_text_chunk(key: bytes, digest: bytes) -> bytes:
    kind, data = b"tEXt", key + b"\0" + digest
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


IN_PNG = EmbeddedChecksum(_png_text_chunk, bytes_after=12)
"""A text chunk before the closing chunk."""
IN_TIFF = EmbeddedChecksum(lambda key, digest: key + b"=" + digest, bytes_after=0)
"""Bytes at the end, to which no tag points."""
IN_JSON = EmbeddedChecksum(lambda key, digest: b',"%s":"%s"' % (key, digest), bytes_after=1)
"""The last member of the outermost object."""
IN_HTML = EmbeddedChecksum(lambda key, digest: b"\n<!-- %s %s -->\n" % (key, digest), bytes_after=0)
"""A comment at the end."""


@dataclass(frozen=True)
class CheckedFile:
    """A text file with no room for a checksum, which therefore lies in a file of its own."""

    path: Path
    checksum: Path

    @classmethod
    def at(cls, path: Path) -> Self:
        """Return the file at `path`, with its checksum hidden beside it."""
        return cls(path, path.with_name(f".{path.name}.sha256"))

    def is_edited(self, is_ours: Callable[[bytes], bool]) -> bool:
        """Return whether the file is there and is not as it was written.

        `is_ours` judges the content of one that has no checksum, as version 0.1 wrote none.
        """
        if not self.path.is_file() or not (present := self.path.read_bytes()):
            return False
        if self.checksum.is_file():
            return _sha256(present) not in self.checksum.read_bytes().split()
        return not is_ours(present)

    def is_replaceable(self, content: bytes = b"") -> bool:
        """Return whether writing `content` would lose nothing that someone else has written.

        A file without a checksum may be replaced only by one that has all of its lines.
        """
        if not self.path.is_file():
            return not self.path.exists()
        is_edited = self.is_edited(lambda present: _lines(present) <= _lines(content))
        return not is_edited or self.path.read_bytes() == content

    def write(self, content: bytes) -> None:
        """Write the file, unless that would lose what someone else has written."""
        if not self.is_replaceable(content):
            cause = "was edited, or was not written by this command; move it or choose another name"
            raise FileError(self.path, cause)
        self.overwrite(content)

    def overwrite(self, content: bytes) -> None:
        """Write the file. If that is cut short, the checksum holds for the old and the new."""
        is_ours = self.path.is_file() and not self.is_edited(lambda _: True)
        versions = [content, self.path.read_bytes()] if is_ours else [content]
        write_atomically(self.checksum, b" ".join(map(_sha256, versions)))
        write_atomically(self.path, content)

    def remove(self) -> None:
        if self.is_replaceable():
            remove_file(self.path)
            remove_file(self.checksum)


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _lines(content: bytes) -> set[bytes]:
    return set(content.removeprefix(codecs.BOM_UTF8).splitlines())
