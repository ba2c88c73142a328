"""A slide's identity. Saved work is keyed on it, so nothing here may ever change its value."""

import hashlib
from pathlib import Path

import numpy as np

from napari_patcher.geometry import Pixels

_WHOLE_BYTES = 16 * 2**20
_SAMPLES, _SAMPLE_BYTES = 512, 8192
_DIGITS = 32


def file_fingerprint(path: Path) -> str:
    """Hash a file's length and its bytes: all of a small file's, even samples of a large one's."""
    size = path.stat().st_size
    digest = hashlib.sha256(f"{size}\n".encode())
    with path.open("rb") as file:
        if size <= _WHOLE_BYTES:
            digest.update(file.read())
        else:
            for index in range(_SAMPLES):
                file.seek(index * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:_DIGITS]


def pixels_fingerprint(pixels: Pixels) -> str:
    digest = hashlib.sha256(" ".join(map(str, pixels.shape)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:_DIGITS]
