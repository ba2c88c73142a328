"""Edge following: squares of one size along the skeleton, kept if they show all three layers."""

from dataclasses import replace

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.squares import Frame
from napari_patcher.patchers.targets import lines_to_patch
from napari_patcher.patchers.walk import Crossing, walk
from napari_patcher.progress import Progress

SPANNED_SHARE = 0.88
"""The size spans the band for this share of the epithelium."""
LEAST_SHARE = 0.005
"""A layer is in a square if it fills this much of it."""
CELLS = 40


def place(bands: Bands, rules: Rules, progress: Progress) -> list[Patch]:
    (side,) = rules.sizes

    def if_it_shows_all(crossing: Crossing) -> Patch | None:
        patch = crossing.square(side)
        seen = replace(patch, angle_deg=0) if rules.tilt == "none" else patch
        return patch if shows_all(bands, seen, float(crossing.height(crossing.thickness))) else None

    return walk(bands, rules, if_it_shows_all, progress)


def choose_sizes(bands: Bands, rules: Rules) -> tuple[int, ...]:
    """Return the one size: the user's, that of the patches to keep, or one from the band."""
    kept = [patch.side_px for patch in rules.keep if patch.side_px >= rules.least]
    if kept and not rules.sizes and 2 * kept.count(usual := int(np.median(kept))) > len(kept):
        return (usual,)
    lines = lines_to_patch(bands, rules)
    thickness = np.concatenate([line.thickness for line in lines])
    # Stations are spaced by the thickness, so each stands for an area of its square.
    spanned = np.quantile(thickness, SPANNED_SHARE, weights=thickness**2, method="inverted_cdf")
    return (int(rules.side_for(rules.with_margin(spanned))),)


def shows_all(bands: Bands, patch: Patch, thickness: float) -> bool:
    """Say whether the patch holds all three layers or, with no stroma near, spans the band."""
    border = CELLS // 4
    around = Frame.of_patch(patch, CELLS, border).view(bands.labels)
    if not (around == STROMA).any():
        return thickness <= patch.side_px
    counts = np.bincount(around[border:-border, border:-border].ravel(), minlength=3)
    return counts[[GLASS, EPITHELIUM, STROMA]].min() >= LEAST_SHARE * CELLS**2
