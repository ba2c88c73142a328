"""Two registered pieces, and how well they fit: as a whole, and at any patch."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Points
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import interpolate, pixel_centres

Hint = tuple[tuple[float, float], tuple[float, float]]
"""A point on the fixed slide, and the same place on the moving one."""

_PATCH_SAMPLES = np.dstack(np.meshgrid(*[np.linspace(-0.4, 0.4, 7)] * 2)).reshape(-1, 2)


class Verdict(StrEnum):
    GOOD = "good"
    POOR = "poor"
    NOT_MATCHING = "not matching"


LEAST_CORRELATION = {Verdict.GOOD: 0.15, Verdict.POOR: 0.25}
"""The least correlation at a patch that fits. A poor pair needs more."""
MOST_STRAIN = 0.3


@dataclass(frozen=True, slots=True)
class Fit:
    """How well two stains agree, over a pair or at one patch."""

    verdict: Verdict
    score: float = 0.0
    """The correlation of the two stains' structure: about 0 by chance, and 1 for one picture."""
    shared: float = 0.0
    """The share of the fixed tissue that has tissue opposite it."""


@dataclass(frozen=True, eq=False)
class Pair:
    """A piece of the fixed slide and its partner. The three arrays lie on `grid`."""

    transform: DeformableTransform
    verdict: Verdict
    unsure: bool
    """True where another piece would make nearly as good a partner."""
    radius: float
    """The fixed piece's size: the root mean square of its tissue's distance from its centre."""
    grid: Grid
    tissue: Floats
    shared: Floats
    """The shares of each block that are tissue in the fixed slide, and in both."""
    correlation: Floats

    @property
    def scale(self) -> float:
        """Moving pixels to a fixed one."""
        return self.transform.similarity.scale

    @property
    def mirrored(self) -> bool:
        return self.transform.similarity.mirrored

    @property
    def fixed_box(self) -> Box:
        return Box.around(self.shared_points).grown(self.grid.step)

    @property
    def fit(self) -> Fit:
        return Fit(self.verdict, *_score_and_shared(self.tissue, self.shared, self.correlation))

    @cached_property
    def shared_points(self) -> Points:
        """Fixed points all over the tissue that both pieces have."""
        return pixel_centres(self.grid)[self.shared >= self.shared.max() / 2]

    def describe(self) -> str:
        """Return the fit in words, as in "good fit (0.45), mirrored"."""
        notes = {"mirrored": self.mirrored, "pairing unsure": self.unsure}
        shown = [note for note, true in notes.items() if true]
        return ", ".join([f"{self.verdict} fit ({self.fit.score:.2f})", *shown])

    def fit_at(self, patch: Patch) -> Fit:
        top_left, top_right, _, bottom_left = patch.corners
        centre = np.array([patch.x, patch.y])
        points = centre + _PATCH_SAMPLES @ np.array([top_right - top_left, bottom_left - top_left])
        arrays = self.tissue, self.shared, self.correlation
        score, shared = _score_and_shared(
            *(interpolate(array, self.grid, points) for array in arrays)
        )
        strain = self.transform.strain(centre, max(patch.side_px / 2, self.grid.step))
        fits = score >= LEAST_CORRELATION[self.verdict] and strain <= MOST_STRAIN
        return Fit(Verdict.GOOD if fits else Verdict.POOR, score, shared)


def _score_and_shared(
    tissue: Floats | Points, shared: Floats | Points, correlation: Floats | Points
) -> tuple[float, float]:
    score = (correlation * shared).sum() / (shared.sum() + 1e-6)
    return float(score), float(shared.sum() / (tissue.sum() + 1e-6))
