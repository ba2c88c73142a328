"""Aligning two given pieces: a quick trial that tells whether they match, and then the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Grid, Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.regions import Floats, blurred, shrunk
from napari_patcher.stains.bending import bend
from napari_patcher.stains.cells import Cells
from napari_patcher.stains.field import Field, Pose, centres_of, places_on
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.polishing import polish
from napari_patcher.stains.views import DENSITY, TISSUE, View

TRIAL_SCALES = ((20, 5.0, 4), (32, 5.0, 2), (64, 4.0, 1))
"""The piece's radius in pixels, the sheet's stiffness, and how many poses go on from there."""
FINE_SCALES = {
    Verdict.GOOD: ((128, 8.0),),
    # Distant sections differ in shape, and have no detail in common that a limp sheet could lose.
    Verdict.POOR: ((32, 0.05), (45, 0.1), (64, 0.3), (128, 2.0)),
}
BENDS = 2
LIKENESS_RADIUS, LIKENESS_SIZES = 32, (2.0, 8.0)
"""The piece's radius in pixels, and the sizes between which its parts are compared."""

# The evidence is roughly the log-odds that two pieces are sections of one block. Its weights
# started as those of a logistic regression on related and unrelated sections.
PER_OVERLAP, PER_STRAIN, PER_CORRELATION, AT_NOTHING = 22, -55, 6, -15.3
PER_SHARPNESS, PER_BLUNTNESS = 600, 150
"""Distant sections don't lock either, so failing to says far less than locking does."""
PER_LIKENESS, CHANCE_LIKENESS = 8, 0.5
MATCHING, GOOD = 0.0, 5.0


@dataclass(frozen=True, eq=False)
class Trial:
    fixed: View
    moving: View
    hints: Points
    field: Field
    evidence: float
    overlap: float
    """The product of the shares of the two pieces that lie on each other."""

    @property
    def verdict(self) -> Verdict:
        if self.evidence >= GOOD:
            return Verdict.GOOD
        # Whoever clicked on both pieces has said that they match.
        matching = self.evidence >= MATCHING or len(self.hints)
        return Verdict.POOR if matching else Verdict.NOT_MATCHING


def try_poses(
    fixed: View, moving: View, poses: Sequence[Pose], hints: Points, progress: Progress
) -> Trial:
    """Bend each pose roughly into place, and return the one with the most evidence for it."""
    fields = [Field.rigid(pose) for pose in poses]
    for (radius, stiffness, kept), share in each(TRIAL_SCALES, progress, "Trying the pieces"):
        cells, trials = Cells(fixed, radius), []
        for field, _ in each(fields, share, "Trying the pieces"):
            for _round in range(BENDS):
                field = bend(field, cells, moving, stiffness, hints)
            trials.append(_judged(fixed, moving, hints, field, cells))
        trials.sort(key=lambda trial: -trial.evidence)
        fields = [trial.field for trial in trials[:kept]]
    return trials[0]


def finish(trial: Trial, unsure: bool, progress: Progress) -> Pair:
    """Align the detail of a trial that matches, and measure the fit."""
    fixed, moving, field = trial.fixed, trial.moving, trial.field
    scales = FINE_SCALES[trial.verdict]
    for (radius, stiffness), _ in each(scales, part(progress, 0, 0.3), "Aligning the pieces"):
        cells = Cells(fixed, radius)
        for _round in range(BENDS):
            field = bend(field, cells, moving, stiffness, trial.hints)
    # Measured before polishing, which would find some agreement between any two pictures.
    seen = cells.compare(field, moving)
    field = polish(field, fixed, moving, part(progress, 0.3, 1))
    layers = cells.tissue, seen.shared, seen.correlation
    return Pair(field, trial.verdict, unsure, fixed.radius, cells.grid, *layers)


def _judged(fixed: View, moving: View, hints: Points, field: Field, cells: Cells) -> Trial:
    seen = cells.compare(field, moving)
    weights = seen.shared + 1e-6
    area = weights.sum() * cells.grid.step**2
    overlap = min(1, area / fixed.area) * min(1, area * field.pose.scale**2 / moving.area)
    strains = field.strain(centres_of(cells.grid), fixed.radius / 4)
    sharpness = np.average(seen.sharpness, weights=weights)
    strain = np.sqrt(np.average(strains**2, weights=weights))
    evidence = (
        AT_NOTHING
        + PER_OVERLAP * overlap
        + PER_STRAIN * strain
        + PER_CORRELATION * np.average(seen.correlation, weights=weights)
        + (PER_SHARPNESS if sharpness > 0 else PER_BLUNTNESS) * sharpness
        + PER_LIKENESS * max(0, _likeness(fixed, moving, field) - CHANCE_LIKENESS)
    )
    return Trial(fixed, moving, hints, field, float(evidence), float(overlap))


def _likeness(fixed: View, moving: View, field: Field) -> float:
    """Return the correlation of the large dense and loose parts, leaving the outline out."""
    grid = Grid.over(fixed.box, fixed.radius / LIKENESS_RADIUS)
    first = fixed.sample(places_on(grid, 4, np.asarray), grid.step)
    second = moving.sample(places_on(grid, 4, field), grid.step * field.pose.scale)
    inside = shrunk(np.minimum(first, second)[..., TISSUE] > 0.9, 1).astype(np.float32)

    def mean(layers: Floats, size: float) -> Floats:
        return blurred(layers[..., DENSITY] * inside, size) / (blurred(inside, size) + 1e-6)

    small, large = LIKENESS_SIZES
    one, other = ((mean(x, small) - mean(x, large)) * inside for x in (first, second))
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
