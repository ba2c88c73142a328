"""Dynamic width: each square grows until it spans the band."""

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.cross_section import CrossSection
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.walk import walk
from napari_patcher.progress import Progress

SIDE_FACTORS = 1.02 ** np.arange(70)
"""The sides tried, as multiples of the first: up to four times, which spans deep rete ridges."""


def place(bands: Bands, rules: PlacementRules, progress: Progress) -> list[Patch]:
    return walk(bands, rules, lambda cross_section: spanning_square(cross_section, rules), progress)


def spanning_square(cross_section: CrossSection, rules: PlacementRules) -> Patch:
    """Return the smallest square that spans the band with its margin, or comes nearest to it."""
    first = max(rules.least_px, float(rules.with_margin(cross_section.thickness)))
    sides = rules.side_for(first * SIDE_FACTORS)
    shortfall = np.maximum(rules.with_margin(cross_section.height(sides)) / sides, 1)
    return cross_section.square(sides[np.argmin(shortfall)])
