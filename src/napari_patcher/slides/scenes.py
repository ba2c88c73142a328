"""A file of several scenes, read as one slide."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.slides.base import Slide

_GAP_PX = 1024
"""The least glass between two scenes. Saved coordinates depend on it, so it may never change."""


class MultiSceneSlide(Slide):
    """Scenes of one scale, each below the one before. The first keeps its own coordinates."""

    def __init__(self, scenes: Sequence[Slide]) -> None:
        self._placed: list[tuple[Slide, Box]] = []
        top = 0
        for scene in scenes:
            self._placed.append((scene, Box(0, top, scene.width, top + scene.height)))
            # A multiple of the gap is also a whole pixel of each usual level.
            top += (math.ceil(scene.height / _GAP_PX) + 1) * _GAP_PX
        self._first = first = scenes[0]
        width, height = max(scene.width for scene in scenes), self._placed[-1][1].bottom
        self._steps = [level.step for level in first.levels]
        sizes = [(math.ceil(width / step), math.ceil(height / step)) for step in self._steps]
        super().__init__(first.path, first.name, sizes, first.mpp)
        self.scanned = first.box
        self.has_icc_profile = any(scene.has_icc_profile for scene in scenes)
        self.in_strips = any(scene.in_strips for scene in scenes)
        tops = ", ".join(f"{box.top:.0f}" for _, box in self._placed)
        self.notices = (f"Its {len(scenes)} scenes are shown one below the other, at y = {tops}.",)

    def samples(self) -> Iterator[Pixels]:
        return self._first.samples()

    def damage(self, level: int) -> list[Box]:
        step = self._steps[self.levels[level].stored]
        return [
            Box(tile.left, tile.top + box.top, tile.right, tile.bottom + box.top)
            for scene, box in self._placed
            for tile in scene.damage(scene.level_for(step))
        ]

    def close(self) -> None:
        super().close()
        for scene, _ in self._placed:
            scene.close()

    def _read_stored(self, stored: int, x: int, y: int, width: int, height: int) -> Pixels:
        step = self._steps[stored]
        grid = Grid(x * step, y * step, width, height, step)
        pixels = np.full((height, width, 3), self.glass, np.uint8)
        for scene, box in self._placed:
            if box.meets(grid.box):
                window = grid.window(box)
                part = grid.cropped(window)
                own = Grid(part.x, part.y - box.top, part.columns, part.rows, step)
                pixels[window] = scene.read_grid(own)
        return pixels
