"""Static width: the smallest size from a list that spans the band, in one pass."""

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.cross_section import CrossSection
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.walk import walk
from napari_patcher.progress import Progress

STUDY_SIZES_PX = (128, 256, 512, 1024)
STUDY_MPP = 0.25


def place(bands: Bands, rules: PlacementRules, progress: Progress) -> list[Patch]:
    sides = np.array(rules.sizes, float)

    def smallest_that_spans(cross_section: CrossSection) -> Patch:
        spans = rules.with_margin(cross_section.height(sides)) <= sides
        return cross_section.square(sides[spans.argmax() if spans.any() else -1])

    return walk(bands, rules, smallest_that_spans, progress)


def choose_sizes(bands: Bands, rules: PlacementRules) -> tuple[int, ...]:
    """Return the user's list, or else the study's."""
    if rules.sizes:
        return rules.sizes
    scale = STUDY_MPP / (rules.mpp or STUDY_MPP)
    sizes = sorted({min(round(size * scale), rules.largest_px) for size in STUDY_SIZES_PX})
    return tuple(size for size in sizes if size >= rules.least_px) or (rules.least_px,)
