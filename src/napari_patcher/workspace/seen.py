"""Which parts of a slide the user has looked at closely. It is kept apart from the work, since
looking is no edit to undo."""

from contextlib import suppress
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from napari_patcher.files import write_atomically
from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.base import Slide

CELLS = 400
"""Along the slide's longer side."""


class Seen:
    def __init__(self, slide: Slide, work: Path) -> None:
        self.grid = Grid.over(slide.box, max(slide.width, slide.height) / CELLS)
        self.cells = np.zeros(self.grid.shape, np.uint8)
        self._path = work / "seen" / f"{slide.fingerprint}.png"
        with suppress(OSError, ValueError, imagecodecs.PngError):
            self.cells[:] = imagecodecs.png_decode(self._path.read_bytes())

    def add(self, corners: Points) -> None:
        before = cv2.countNonZero(self.cells)
        cv2.fillConvexPoly(self.cells, np.rint(self.grid.from_slide(corners)).astype(np.int32), 255)
        if cv2.countNonZero(self.cells) > before:
            with suppress(OSError):  # the work's own saving tells of a full disk
                write_atomically(self._path, bytes(imagecodecs.png_encode(self.cells)))
