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
    """The texture agrees."""
    LIKELY = "likely"
    """The band, the outline and the large structures agree, and the slides are one case."""
    POOR = "poor"
    """The best fit that there is, which may be no match at all."""
    NOT_MATCHING = "not matching"


LEAST_CORRELATION = {Verdict.GOOD: 0.15, Verdict.LIKELY: 0.15, Verdict.POOR: 0.25}
"""The least correlation at a patch that fits. A poor pair needs more."""
MOST_STRAIN = 0.3
MARKED_SIDES = 0.6
"""A patch is on a marked stretch if its centre is within this many sides of it."""

_WORDS = {
    Verdict.GOOD: "sure: the texture agrees",
    Verdict.LIKELY: "likely: the band and the outline agree",
    Verdict.POOR: "unsure: this is the best fit, but they may be different pieces",
}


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
    """A piece of the fixed slide and its partner. The arrays lie on `grid`."""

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
    by_band: bool = False
    """True where the band, and not the texture, decided the transform."""
    band_agreement: Floats | None = None
    """The share of each block that is epithelium in both masks, less that in the fixed alone."""
    stretches: tuple[Points, ...] = ()
    """Lines along the fixed band, between two points that the user clicked on both slides."""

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
        """Return how sure the pair is, and why, as in "sure: the texture agrees; mirrored"."""
        notes = {"mirrored": self.mirrored, "another piece fits nearly as well": self.unsure}
        return "; ".join([_WORDS[self.verdict], *(note for note, true in notes.items() if true)])

    def is_marked(self, patch: Patch) -> bool:
        """Return whether the patch lies on a stretch whose ends the user has clicked."""
        for stretch in self.stretches:
            starts, steps = stretch[:-1], np.diff(stretch, axis=0)
            offsets = (patch.x, patch.y) - starts
            along = (offsets * steps).sum(1) / ((steps**2).sum(1) + 1e-9)
            distances = np.linalg.norm(offsets - along.clip(0, 1)[:, None] * steps, axis=1)
            if distances.min() <= MARKED_SIDES * patch.side_px:
                return True
        return False

    def fit_at(self, patch: Patch) -> Fit:
        """Return the fit there: good where texture agrees, and likely where only the bands do."""
        top_left, top_right, _, bottom_left = patch.corners
        centre = np.array([patch.x, patch.y])
        points = centre + _PATCH_SAMPLES @ np.array([top_right - top_left, bottom_left - top_left])
        arrays = self.tissue, self.shared, self.correlation
        score, shared = _score_and_shared(
            *(interpolate(array, self.grid, points) for array in arrays)
        )
        strain = self.transform.strain(centre, max(patch.side_px / 2, self.grid.step))
        fits = score >= LEAST_CORRELATION[self.verdict] and strain <= MOST_STRAIN
        if fits or self.band_agreement is None:
            return Fit(Verdict.GOOD if fits else Verdict.POOR, score, shared)
        bands_meet = interpolate(self.band_agreement, self.grid, points).sum() > 0
        return Fit(Verdict.LIKELY if bands_meet else Verdict.POOR, score, shared)


def _score_and_shared(
    tissue: Floats | Points, shared: Floats | Points, correlation: Floats | Points
) -> tuple[float, float]:
    score = (correlation * shared).sum() / (shared.sum() + 1e-6)
    return float(score), float(shared.sum() / (tissue.sum() + 1e-6))
