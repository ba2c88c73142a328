"""Output files with a checksum, by which a later run tells them from the user's own."""

import codecs
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from napari_patcher.errors import FileError
from napari_patcher.files import remove_file, write_atomically


@dataclass(frozen=True)
class CheckedFile:
    """A text file that is replaced or removed only while it is as it was last written."""

    path: Path
    checksum: Path

    @classmethod
    def at(cls, path: Path) -> Self:
        """Return the file at `path`, with its checksum hidden beside it."""
        return cls(path, path.with_name(f".{path.name}.sha256"))

    def is_replaceable(self, content: bytes = b"") -> bool:
        """Return whether writing `content` would lose nothing that someone else has written.

        A file without a checksum may be replaced only by one that has all of its lines.
        """
        if not self.path.is_file():
            return not self.path.exists()
        present = self.path.read_bytes()
        if present in (b"", content):
            return True
        if self.checksum.is_file():
            return self.checksum.read_bytes() == _sha256(present)
        return _lines(present) <= _lines(content)

    def write(self, content: bytes) -> None:
        if not self.is_replaceable(content):
            cause = "was edited, or was not written by this command; move it or choose another name"
            raise FileError(self.path, cause)
        write_atomically(self.path, content)
        write_atomically(self.checksum, _sha256(content))

    def remove(self) -> None:
        if self.is_replaceable():
            remove_file(self.path)
            remove_file(self.checksum)


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _lines(content: bytes) -> set[bytes]:
    return set(content.removeprefix(codecs.BOM_UTF8).splitlines())
