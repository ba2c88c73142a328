"""A cache of tiles or strips, and the mosaic that joins them."""

import copy
import threading
from collections.abc import Callable
from typing import Self

import cv2
import numpy as np
from cachetools import LRUCache

from napari_patcher.geometry import Pixels

MEGABYTE = 2**20
_LOCKS = 61


class ChunkCache:
    """The most recently used chunks, up to a size in bytes. Two threads never make the same one."""

    def __init__(self, size: int) -> None:
        self._chunks = LRUCache(size, getsizeof=lambda chunk: chunk.nbytes)
        self._lock = threading.Lock()
        self._owner, self._making = object(), [threading.Lock() for _ in range(_LOCKS)]

    def share(self) -> Self:
        """Return a cache with chunks of its own, which count towards this one's size."""
        other = copy.copy(self)
        other._owner, other._making = object(), [threading.Lock() for _ in range(_LOCKS)]
        return other

    def get(self, make: Callable[..., Pixels], *key: int) -> Pixels:
        """Return the chunk kept under `key`, or else `make(*key)`."""
        with self._making[hash(key) % _LOCKS]:
            with self._lock:
                chunk = self._chunks.get((self._owner, key))
            if chunk is None:
                chunk = make(*key)
                with self._lock:
                    if chunk.nbytes <= self._chunks.maxsize:
                        self._chunks[self._owner, key] = chunk
            return chunk

    def clear(self) -> None:
        with self._lock:
            for key in [key for key in self._chunks if key[0] is self._owner]:
                del self._chunks[key]


def mosaic(
    chunk_at: Callable[[int, int], Pixels],
    shape: tuple[int, int],
    x: int,
    y: int,
    width: int,
    height: int,
) -> Pixels:
    """Join a rectangle from chunks of `shape`, found by row and column. It is RGBA if any is."""
    rows, columns = shape
    joined = np.empty((height, width, 3), np.uint8)
    for top in range(y - y % rows, y + height, rows):
        for left in range(x - x % columns, x + width, columns):
            chunk = chunk_at(top // rows, left // columns)
            part = chunk[max(y - top, 0) : y + height - top, max(x - left, 0) : x + width - left]
            if part.shape[2] > joined.shape[2]:
                joined = cv2.cvtColor(joined, cv2.COLOR_RGB2RGBA)
            row, column = max(top - y, 0), max(left - x, 0)
            target = joined[row : row + part.shape[0], column : column + part.shape[1]]
            target[..., : part.shape[2]] = part
            target[..., part.shape[2] :] = 255
    return joined
