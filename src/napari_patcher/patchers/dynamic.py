"""Dynamic width: each square grows until it spans the band."""

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.walk import Crossing, walk
from napari_patcher.progress import Progress

GROWTH = 1.02 ** np.arange(70)
"""The sides tried, as multiples of the first: up to four times, which spans deep rete ridges."""


def place(bands: Bands, rules: Rules, progress: Progress) -> list[Patch]:
    return walk(bands, rules, lambda crossing: grow(crossing, rules), progress)


def grow(crossing: Crossing, rules: Rules) -> Patch:
    first = max(rules.least, float(rules.with_margin(crossing.thickness)))
    sides = rules.side_for(first * GROWTH)
    lacking = np.maximum(rules.with_margin(crossing.height(sides)) / sides, 1)
    return crossing.square(sides[np.argmin(lacking)])
