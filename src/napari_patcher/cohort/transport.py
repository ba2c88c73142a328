"""Masks and patches as compact bytes, for another process of the same run or for later in it."""

import pickle
from typing import Any

import imagecodecs


def to_bytes(value: object) -> bytes:
    return bytes(imagecodecs.zstd_encode(pickle.dumps(value), 1))


def from_bytes(content: bytes) -> Any:
    """Return what `to_bytes` was given. Only this run's own bytes are safe to pass."""
    return pickle.loads(imagecodecs.zstd_decode(content))
