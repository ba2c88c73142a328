"""The checksum inside a written mask, which shows that it is ours and has not been changed."""

import hashlib
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SOUND, DOUBTFUL = b"napari-patcher-sha256", b"napari-patcher-doubtful-sha256"
"""The checksum's key, which also says whether the mask had a doubtful piece."""


@dataclass(frozen=True)
class Checksum:
    """Where and how a format holds the checksum of all its other bytes."""

    wrap: Callable[[bytes, bytes], bytes]
    """Returns a key and a digest as a part of the file that other programs pass over."""
    bytes_after: int

    def added_to(self, content: bytes, key: bytes) -> bytes:
        """Return a file's `content` with its checksum inside."""
        digest, at = hashlib.sha256(content).hexdigest().encode(), len(content) - self.bytes_after
        return content[:at] + self.wrap(key, digest) + content[at:]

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


IN_PNG = Checksum(_png_text_chunk, bytes_after=12)
"""A text chunk before the closing chunk."""
IN_TIFF = Checksum(lambda key, digest: key + b"=" + digest, bytes_after=0)
"""Bytes at the end, to which no tag points."""
IN_JSON = Checksum(lambda key, digest: b',"%s":"%s"' % (key, digest), bytes_after=1)
"""The last member of the outermost object."""
