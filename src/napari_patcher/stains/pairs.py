"""Two aligned pieces, and how well they fit: as a whole, and at any patch."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Points
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.field import Field, centres_of, interpolate

_SAMPLES = np.dstack(np.meshgrid(*[np.linspace(-0.4, 0.4, 7)] * 2)).reshape(-1, 2)


class Verdict(StrEnum):
    GOOD = "good"
    POOR = "poor"
    NOT_MATCHING = "not matching"


LEAST_CORRELATION = {Verdict.GOOD: 0.15, Verdict.POOR: 0.25}
"""How well the stains must agree at a patch. In a poor pair, its surroundings vouch for nothing."""
MOST_STRAIN = 0.3


@dataclass(frozen=True, slots=True)
class Fit:
    verdict: Verdict
    score: float = 0.0
    """The correlation of the two stains' structure: about 0 by chance, and 1 for one picture."""
    shared: float = 0.0
    """The share of the fixed tissue that has tissue opposite it."""


@dataclass(frozen=True, eq=False)
class Pair:
    """A piece of the fixed slide and its partner. The three arrays lie on `grid`."""

    field: Field
    verdict: Verdict
    unsure: bool
    """True where another piece would make nearly as good a partner."""
    radius: float
    """The fixed piece's size: the root mean square of its tissue's distance from its centre."""
    grid: Grid
    tissue: Floats
    shared: Floats
    """The shares of each cell that are tissue in the fixed slide, and in both."""
    correlation: Floats

    @property
    def scale(self) -> float:
        """Moving pixels to a fixed one."""
        return self.field.pose.scale

    @property
    def mirrored(self) -> bool:
        return self.field.pose.mirrored

    @property
    def fixed_box(self) -> Box:
        return Box.around(self.anchors).grown(self.grid.step)

    @property
    def moving_box(self) -> Box:
        return Box.around(self.field(self.anchors)).grown(self.grid.step * self.scale)

    @property
    def fit(self) -> Fit:
        return Fit(self.verdict, *_summed(self.tissue, self.shared, self.correlation))

    @cached_property
    def anchors(self) -> Points:
        """Fixed points all over the tissue that both pieces have."""
        return centres_of(self.grid)[self.shared >= self.shared.max() / 2]

    def describe(self) -> str:
        """Say how the pieces fit, as in "good fit (0.45), mirrored"."""
        notes = {"mirrored": self.mirrored, "pairing unsure": self.unsure}
        said = [note for note, true in notes.items() if true]
        return ", ".join([f"{self.verdict} fit ({self.fit.score:.2f})", *said])

    def fit_at(self, patch: Patch) -> Fit:
        top_left, top_right, _, bottom_left = patch.corners
        centre = np.array([patch.x, patch.y])
        points = centre + _SAMPLES @ np.array([top_right - top_left, bottom_left - top_left])
        layers = self.tissue, self.shared, self.correlation
        score, shared = _summed(*(interpolate(layer, self.grid, points) for layer in layers))
        strain = self.field.strain(centre, max(patch.side_px / 2, self.grid.step))
        fits = score >= LEAST_CORRELATION[self.verdict] and strain <= MOST_STRAIN
        return Fit(Verdict.GOOD if fits else Verdict.POOR, score, shared)


def _summed(
    tissue: Floats | Points, shared: Floats | Points, correlation: Floats | Points
) -> tuple[float, float]:
    score = (correlation * shared).sum() / (shared.sum() + 1e-6)
    return float(score), float(shared.sum() / (tissue.sum() + 1e-6))
