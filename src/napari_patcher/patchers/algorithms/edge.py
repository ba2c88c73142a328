"""Edge following: squares of one size along the skeleton, kept if they show all three layers."""

from dataclasses import replace

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.cross_section import CrossSection
from napari_patcher.patchers.constraints.targets import lines_to_patch
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.squares.sampling import RotatedGrid
from napari_patcher.patchers.walk import walk
from napari_patcher.progress import Progress

SPANNED_SHARE = 0.88
"""The size spans the band for this share of the epithelium."""
LEAST_SHARE = 0.005
"""A layer is in a square if it fills this much of it."""
SAMPLES = 40


def place(bands: Bands, rules: PlacementRules, progress: Progress) -> list[Patch]:
    (side,) = rules.sizes

    def propose(cross_section: CrossSection) -> Patch | None:
        patch = cross_section.square(side)
        judged = replace(patch, angle_deg=0) if rules.tilt == "none" else patch
        return (
            patch
            if shows_all_layers(bands, judged, float(cross_section.height(cross_section.thickness)))
            else None
        )

    return walk(bands, rules, propose, progress)


def choose_sizes(bands: Bands, rules: PlacementRules) -> tuple[int, ...]:
    """Return the one size: the user's, that of the patches to keep, or one from the band."""
    kept = [patch.side_px for patch in rules.keep if patch.side_px >= rules.least_px]
    if kept and not rules.sizes and 2 * kept.count(median := int(np.median(kept))) > len(kept):
        return (median,)
    lines = lines_to_patch(bands, rules)
    thickness = np.concatenate([line.thickness for line in lines])
    # Stations are spaced by the thickness, so each stands for an area of its square.
    spanned = np.quantile(thickness, SPANNED_SHARE, weights=thickness**2, method="inverted_cdf")
    return (int(rules.side_for(rules.with_margin(spanned))),)


def shows_all_layers(bands: Bands, patch: Patch, thickness: float) -> bool:
    """Return whether the patch has all three layers or, with no stroma near, spans the band."""
    border = SAMPLES // 4
    around = RotatedGrid.of_patch(patch, SAMPLES, border).sample(bands.labels)
    if not (around == STROMA).any():
        return thickness <= patch.side_px
    counts = np.bincount(around[border:-border, border:-border].ravel(), minlength=3)
    return counts[[GLASS, EPITHELIUM, STROMA]].min() >= LEAST_SHARE * SAMPLES**2
