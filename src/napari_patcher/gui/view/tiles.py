"""The slide's pixels for the canvas, read in the background so that the Qt thread never waits.

Where a tile is still being read, the picture before or the smallest level stands in for it.
Only the canvas sees that: the layer's data are `levels`, which give true pixels.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_patcher.failures import reading
from napari_patcher.geometry import Box, Pixels, Window
from napari_patcher.gui.tasks import message_for
from napari_patcher.slides.base import Slide
from napari_patcher.slides.pyramid import DisplayLevel, halved_levels

TILE, STRIP_TILE = (256, 512), (64, 2048)
"""Rows and columns. A slide in strips is decoded in whole rows, so its tiles are flat."""
AHEAD_PIXELS = 512
"""So much is read around the view, ahead of a pan or the next patch."""
SPARE_TILES = 32
"""So many are kept from earlier views."""
PATIENCE_SECONDS, FEW_TILES = 0.03, 12
"""A sharp view that lacks only a few tiles waits this long, rather than blur for a moment."""
CHECK_MS, PARTIAL_REDRAW_SECONDS = 10, 0.25
BLANK = 240


class Part(NamedTuple):
    """A rectangle of a level, in that level's pixels."""

    level: int
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return max(0, self.bottom - self.top), max(0, self.right - self.left)

    def grown(self, by: int) -> "Part":
        return Part(self.level, self.top - by, self.left - by, self.bottom + by, self.right + by)

    def clipped(self, to: "Part") -> "Part":
        top, left = max(self.top, to.top), max(self.left, to.left)
        return Part(self.level, top, left, min(self.bottom, to.bottom), min(self.right, to.right))

    def window_in(self, around: "Part") -> Window:
        rows = slice(self.top - around.top, self.bottom - around.top)
        return rows, slice(self.left - around.left, self.right - around.left)


class Tiles(QObject):
    improved = Signal()
    """The last picture would be better now."""
    failed = Signal(str)

    def __init__(self, slide: Slide, icc: Callable[[], bool], parent: QObject) -> None:
        super().__init__(parent)
        self.levels = halved_levels(slide, icc)
        self.smallest: Pixels = np.full((1, 1, 3), BLANK, np.uint8)
        """The smallest level, once it has been read."""
        self.sharp = True
        """Whether the last picture had no stand-ins."""
        self._path, self._shape = slide.path, STRIP_TILE if slide.in_strips else TILE
        self._readers = ThreadPoolExecutor(2, "view")
        self._smallest_part = self._whole(len(self.levels) - 1)
        self._reads = {self._smallest_part: self._start(self._smallest_part)}
        self._awaited: list[Future[Pixels]] = []
        self._expected: list[Part] = []
        self._view: Part | None = None
        self._before: tuple[Part, Pixels] | None = None
        self._has_failed = False
        self._drawn_at = 0.0
        self._checks = QTimer(self, interval=CHECK_MS, timeout=self._check)

    @property
    def settled(self) -> bool:
        """Whether the last picture is as good as it will get."""
        return not self._awaited

    def picture(self, level: int, window: Window) -> Pixels:
        """Return a window of a level as sharp as it is at hand, and start reading what is not."""
        rows, columns = window
        view = Part(level, rows.start, columns.start, rows.stop, columns.stop)
        view, smallest = view.clipped(self._whole(level)), self._smallest_part
        tiles = self._tiles_of(view)
        around = self._tiles_of(view.grown(AHEAD_PIXELS))
        self._ask([smallest, *tiles, *self._expected, *around], view)
        reads = {tile: self._reads[tile] for tile in (smallest, *tiles)}
        if self.sharp and sum(not read.done() for read in reads.values()) <= FEW_TILES:
            wait(reads.values(), PATIENCE_SECONDS)
        ended = {tile: read for tile, read in reads.items() if read.done()}
        self._awaited = [read for tile, read in reads.items() if tile not in ended]
        self._drawn_at = time.monotonic()
        if self._awaited and not self._checks.isActive():
            self._checks.start()
        found = {tile: read.result() for tile, read in ended.items() if not read.exception()}
        self.smallest = found.get(smallest, self.smallest)
        self.sharp = all(tile in found for tile in tiles)
        self._report([error for read in ended.values() if (error := read.exception())])
        pixels = self._joined(view, tiles, found)
        if smallest in found and pixels.size:
            self._before = view, pixels
        return pixels

    def expect(self, box: Box, step: float) -> None:
        """After each picture's tiles, read those of `box` whose pixels are just under `step`."""
        steps = [self.levels[0].shape[1] / level.shape[1] for level in self.levels]
        level = max(0, sum(own < step for own in steps) - 1)
        edges = (int(edge / steps[level]) for edge in (box.top, box.left, box.bottom, box.right))
        self._expected = self._tiles_of(Part(level, *edges).grown(1))

    def finish(self) -> None:
        """Wait for the last picture's tiles, however long that takes, and have it drawn again."""
        wait(self._awaited)
        self._check()

    def forget(self) -> None:
        """Drop the tiles, and call off the reads that have not begun."""
        for read in self._reads.values():
            read.cancel()
        self._reads, self._awaited = {}, []

    def close(self) -> Callable[[], None]:
        """Stop reading. Return what waits for the reads under way, before the file is closed."""
        self.forget()
        self.deleteLater()
        return self._readers.shutdown

    def _whole(self, level: int) -> Part:
        return Part(level, 0, 0, *self.levels[level].shape[:2])

    def _tiles_of(self, part: Part) -> list[Part]:
        whole = self._whole(part.level)
        level, top, left, bottom, right = part = part.clipped(whole)
        rows, columns = whole.shape if whole == self._smallest_part else self._shape
        return [
            Part(level, y, x, y + rows, x + columns).clipped(whole)
            for y in range(top - top % rows, bottom, rows)
            for x in range(left - left % columns, right, columns)
            if all(part.shape)
        ]

    def _ask(self, tiles: list[Part], view: Part) -> None:
        """Have these tiles read, in this order. A failed read is tried again in another view."""
        moved, self._view = view != self._view, view
        earlier = {
            tile: read
            for tile, read in self._reads.items()
            if not (moved and (read.cancel() or (read.done() and read.exception())))
        }
        wanted = {
            tile: earlier.pop(tile) if tile in earlier else self._start(tile)
            for tile in dict.fromkeys(tiles)
        }
        self._reads = wanted | dict(list(earlier.items())[:SPARE_TILES])

    def _start(self, tile: Part) -> Future[Pixels]:
        return self._readers.submit(_read, self._path, self.levels[tile.level], tile)

    def _check(self) -> None:
        """Have the view drawn again once its tiles are read, and now and then until they are."""
        ended = [read.done() for read in self._awaited]
        is_due = time.monotonic() - self._drawn_at > PARTIAL_REDRAW_SECONDS
        if any(ended) and (all(ended) or is_due):
            self._awaited = [read for read in self._awaited if not read.done()]
            self.improved.emit()
        if self.settled:
            self._checks.stop()

    def _report(self, errors: list[BaseException]) -> None:
        """Tell of a failure, and of no other until the view has been sharp again."""
        if errors and not self._has_failed:
            self.failed.emit(message_for(errors[0], "Showing the slide"))
        self._has_failed = bool(errors) or (self._has_failed and not self.sharp)

    def _joined(self, view: Part, tiles: list[Part], found: dict[Part, Pixels]) -> Pixels:
        pixels = np.empty((*view.shape, 3), np.uint8)
        for tile in tiles:
            part = tile.clipped(view)
            pixels[part.window_in(view)] = (
                found[tile][part.window_in(tile)] if tile in found else self._stand_in(part)
            )
        return pixels

    def _stand_in(self, part: Part) -> Pixels:
        """Return the smallest level, enlarged, with the picture before on it where that reaches."""
        pixels = np.full((*part.shape, 3), BLANK, np.uint8)
        if self.smallest.shape[:2] == self._smallest_part.shape:
            self._stretch(self._smallest_part, self.smallest, part, pixels)
        if self._before:
            self._stretch(*self._before, part, pixels)
        return pixels

    def _stretch(self, source: Part, pixels: Pixels, around: Part, on: Pixels) -> None:
        """Draw the `pixels` of `source` on those of `around`, as far as they reach."""
        scale = np.divide(self._whole(source.level).shape, self._whole(around.level).shape)
        edges = np.rint(np.divide(source[1:], np.tile(scale, 2))).astype(int).tolist()
        part = Part(around.level, *edges).clipped(around)
        if not all(part.shape):
            return
        # Levels share their corners, and OpenCV counts from the middle of the first pixel.
        y, x = (np.add((part.top, part.left), 0.5)) * scale - 0.5 - (source.top, source.left)
        matrix = np.array([[scale[1], 0, x], [0, scale[0], y]])
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        on[part.window_in(around)] = cv2.warpAffine(
            pixels, matrix, part.shape[::-1], flags=how, borderMode=cv2.BORDER_REPLICATE
        )


def _read(path: Path, level: DisplayLevel, tile: Part) -> Pixels:
    with reading(path):
        return level[tile.top : tile.bottom, tile.left : tile.right]
