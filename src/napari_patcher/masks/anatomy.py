"""What is known of every section: a band of epithelium, with glass outside and stroma within.

Evidence is the logarithm of the odds for epithelium, on a survey's cells.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.masks.surface import Surface
from napari_patcher.slides.regions import (
    Floats,
    Region,
    blurred,
    closed,
    distance_to,
    filled,
    grown,
    nearest_in,
    opened,
    parts_of,
    touching,
)

THINNEST_BAND = 3.0
SMALLEST_PATCH = 25
"""Fewer cells than this, on their own, are debris."""
LARGEST_SPOT = 350
LARGEST_GAP = 60
"""A hole in the epithelium of up to this many cells is a pale cell or a crack."""
SPECK_SHARE = 0.02
LONGEST_SPECK = 100
"""A speck is less than this share of a piece's epithelium, and fewer fine pixels long than this."""
SURELY_STROMA = 14
"""Keratin is never so thick that a disc of this radius fits in."""


@dataclass(frozen=True, eq=False)
class Band:
    """The band that starts at the surface and best explains some evidence."""

    depth: Floats
    thickness: Floats
    """For each cell, the band's thickness at the nearest point of the surface."""
    usual: float
    """The median thickness, where there is a band."""

    @classmethod
    def fit(cls, surface: Surface, evidence: Floats) -> Self:
        depth = surface.depth
        votes = np.clip(evidence, -2, 2) - np.float32(0.1)
        # Loose flakes have much outline, and would pass for a thin band.
        outline = (depth > 0) & (depth < 1.5) & (distance_to(depth > 5) < 6.5)
        found = surface.thickness(votes)[outline]
        found = found[found >= THINNEST_BAND]
        usual = float(np.median(found)) if found.size else THINNEST_BAND
        # To run much deeper than usual, the band needs better evidence.
        toll = 0.5 * np.log2(np.clip(depth / usual, 1, 8))
        return cls(depth, surface.thickness(votes - toll), usual)

    @property
    def cells(self) -> Region:
        return (self.depth > 0) & (self.depth <= self.thickness)

    @property
    def beneath(self) -> Region:
        """The cells under the band, for as deep again as it is thick."""
        below = self.depth - self.thickness
        return (self.thickness >= THINNEST_BAND) & (below > 0) & (below < self.thickness + 2)

    def epithelium(self, evidence: Floats, keratinised: bool) -> Region:
        """Return the cells with `evidence` that hang together with the surface.

        Unless it may be `keratinised`, all that lies above the band's base counts, however pale.
        """
        room = self.thickness - self.depth
        odds = blurred(evidence, 1) + 0.15 * np.clip(room + 0.5, -4, 4)
        if not keratinised:
            odds += 2 * np.clip(room - 1, 0, 3)
        # Ridges and folds reach below the band, but follicles and glands go on much further.
        around = blurred(cv2.medianBlur(self.thickness.astype(np.uint8), 31), 4)
        deepest = 2 * np.maximum(self.usual, around) + 4
        odds -= np.clip(self.depth - deepest, 0, 8)
        likely = (odds > 0) & (self.depth > 0)
        found = touching(likely, self.cells, SMALLEST_PATCH)
        # A band is longer than it is thick; a lone spot at the edge is a cluster of other cells.
        found = (
            touching(grown(found, 3), found, min(round(0.4 * self.usual**2), LARGEST_SPOT)) & found
        )
        # A short break along the surface is a goblet cell or a pale stretch.
        found |= closed(found, 6) & (self.depth > 0) & (self.depth < 0.7 * self.usual)
        return filled(found, LARGEST_GAP)


def without_specks(epithelium: Region) -> Region:
    """Return `epithelium`, on the fine grid, without the parts that are tiny beside the rest.

    Those are shed cells, or crushed and inked spots on the cut edge.
    """
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(grown(epithelium, 2).view(np.uint8))
    areas = np.bincount(numbers[epithelium], minlength=len(stats))
    lengths = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    speck = (areas < SPECK_SHARE * areas.sum()) & (lengths < LONGEST_SPECK)
    return epithelium & ~speck.take(numbers)


def stroma_beside(epithelium: Region, body: Region) -> Region:
    """Return the bulk of the `body` that isn't epithelium, without what lies on its surface."""
    body = body | epithelium
    rest = body & ~epithelium
    core = _core(rest, body)
    if core.any():
        outer = _behind(epithelium, rest & ~core, core)
        rest &= ~touching(outer, grown(~body, 1))
    # Whatever is left must have some bulk, unless the epithelium encloses it.
    bulk = grown(opened(rest, 2), 2) & rest
    numbers, areas = parts_of(bulk)
    large = (areas >= max(SMALLEST_PATCH, 0.02 * areas.max())).take(numbers)
    stroma = large | (rest & ~touching(rest & ~large, grown(~body, 1)))
    # It runs on under the epithelium, so that no sliver of glass parts them on a finer grid.
    return stroma | (grown(stroma, 2) & epithelium & ~grown(~body, 1))


def _core(rest: Region, body: Region) -> Region:
    """Return the thick parts of `rest`, judging each large fragment of `body` by itself."""
    room = distance_to(~rest)
    fragments, areas = parts_of(grown(body, 3))
    small = (areas < 0.1 * areas.max()).take(fragments)
    thickest = np.where(small, room.max(), _greatest(room, fragments))
    needed = np.clip(0.5 * thickest, 2, SURELY_STROMA)
    return rest & (distance_to(room >= needed) <= needed + 1)


def _greatest(values: Floats, numbers: NDArray[np.int32]) -> Floats:
    greatest = np.zeros(numbers.max() + 1, np.float32)
    np.maximum.at(greatest, numbers.ravel(), values.ravel())
    return greatest.take(numbers)


def _behind(screen: Region, cells: Region, core: Region) -> Region:
    """Return those of `cells` whose straight way to the `core` lies largely through `screen`."""
    starts = np.argwhere(cells)
    ends = np.column_stack(np.unravel_index(nearest_in(core)[cells], core.shape))
    shares = np.linspace(0.03, 0.97, 16)
    ways = (np.rint(starts + share * (ends - starts)).astype(int) for share in shares)
    behind = np.zeros_like(cells)
    behind[cells] = np.mean([screen[way[:, 0], way[:, 1]] for way in ways], axis=0) >= 0.25
    return behind
