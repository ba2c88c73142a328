"""Aligning two given pieces: a quick trial that tells whether they match, and then the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.bending import bend
from napari_patcher.stains.cells import Cells
from napari_patcher.stains.field import Field, Pose, centres_of
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.polishing import polish
from napari_patcher.stains.views import View

TRIAL_SCALES = ((32, 5.0, 3), (64, 4.0, 1))
"""The piece's radius in pixels, the sheet's stiffness, and how many poses go on from there."""
FINE_RADIUS, FINE_STIFFNESS = 128, 8.0
BENDS = 2

# The evidence is the log-odds that two pieces are sections of one block. Its weights are those
# of a logistic regression on related and unrelated sections, rounded.
PER_SHARPNESS, PER_OVERLAP, PER_STRAIN, AT_NOTHING = 600, 16, -50, -8.0
MATCHING, GOOD = 0.0, 3.5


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
    cells = Cells(fixed, FINE_RADIUS)
    for _ in each(range(BENDS), part(progress, 0, 0.3), "Aligning the pieces"):
        field = bend(field, cells, moving, FINE_STIFFNESS, trial.hints)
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
    evidence = AT_NOTHING + PER_SHARPNESS * sharpness + PER_OVERLAP * overlap + PER_STRAIN * strain
    return Trial(fixed, moving, hints, field, float(evidence), float(overlap))
