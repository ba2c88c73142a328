"""The wand: the part of a circle that looks like the place where a stroke began."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Points
from napari_patcher.masks.model import GLASS
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, blurred, closed, opened, touching

HALF = 48
"""The wand looks at its circle with this many pixels to the radius."""
CELLS = 4.0
"""In those pixels: tissue's colour is averaged over this, so that single cells do not count."""
TOLERANCE = 15
"""The default, in CIELAB units of colour difference."""
GLASS_TOLERANCE = 7
"""What differs less than this from the slide's glass is bare."""


@dataclass(frozen=True, eq=False)
class Wand:
    """It keeps the colour that it was taken up on, so a stroke that strays takes nothing else."""

    slide: Slide
    radius: float
    label: int
    colour: Floats
    on_glass: bool

    @classmethod
    def at(cls, slide: Slide, point: Points, radius: float, label: int) -> Self:
        _, sharp, bare = _look(slide, point, radius)
        on_glass = bool(bare[HALF - 1 : HALF + 2, HALF - 1 : HALF + 2].mean() > 0.5)
        colours = sharp if on_glass else _tissue_colours(sharp, bare)
        return cls(slide, radius, label, colours[HALF, HALF], on_glass)

    def region(self, point: Points, tolerance: float) -> tuple[Grid, Region]:
        """Return what is like the wand's colour, and connected with the middle of its circle."""
        grid, sharp, bare = _look(self.slide, point, self.radius)
        distance = np.hypot(*np.ogrid[-HALF : HALF + 1, -HALF : HALF + 1])
        if self.on_glass:  # a cleft is narrow, so nothing is averaged
            near = _difference(sharp, self.colour) < min(tolerance, 2 * GLASS_TOLERANCE)
            alike = near & (self.label == GLASS)
        else:
            alike = _difference(_tissue_colours(sharp, bare), self.colour) < tolerance
            alike = opened(closed(alike, 2) & ~bare, 2)
        return grid, touching(alike & (distance <= HALF), distance <= HALF / 6)


def _look(slide: Slide, point: Points, radius: float) -> tuple[Grid, Floats, Region]:
    """Return a grid around `point`, its colours in CIELAB, and where it is bare glass."""
    step = radius / HALF
    corner = Box.around(point).grown((HALF + 0.5) * step)
    grid = Grid(corner.left, corner.top, 2 * HALF + 1, 2 * HALF + 1, step)
    colours = blurred(_lab(slide.read_grid(grid)), 0.7)
    bare = _difference(colours, _lab(np.array([[slide.glass]]))[0, 0]) < GLASS_TOLERANCE
    return grid, colours, opened(bare, 1)


def _tissue_colours(colours: Floats, bare: Region) -> Floats:
    """Average over the tissue alone: glass would make its surface look pale."""
    weights = (~bare)[..., None] + np.float32(1e-3)
    return blurred(colours * weights, CELLS) / blurred(weights, CELLS)[..., None]


def _lab(rgb: np.ndarray) -> Floats:
    return cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2LAB)


def _difference(colours: Floats, colour: Floats) -> Floats:
    return np.linalg.norm(colours - colour, axis=-1)
