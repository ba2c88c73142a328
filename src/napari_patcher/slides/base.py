"""The one interface through which every slide and plain image is read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from napari_patcher.geometry import Box, Grid, Pixels


@dataclass(frozen=True, slots=True)
class Level:
    """One level of a slide's pyramid; a pixel of it is `step` full-resolution pixels wide."""

    width: int
    height: int
    step: float


class Slide(ABC):
    """A brightfield image in 8-bit RGB. Reading is lazy and safe from several threads."""

    path: Path
    name: str
    """The file's name without its format's ending."""
    width: int
    height: int
    mpp: float | None
    """Micrometres a pixel, or None where the scale is unknown."""
    levels: tuple[Level, ...]
    origin: tuple[int, int] = (0, 0)
    """Where the scanned area starts; QuPath counts its coordinates from here."""

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @abstractmethod
    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """Read a rectangle given in the level's own pixels. Outside the slide is glass."""

    @abstractmethod
    def read_grid(self, grid: Grid) -> Pixels:
        """Read the slide as it looks on `grid`, from the coarsest level that is fine enough."""
