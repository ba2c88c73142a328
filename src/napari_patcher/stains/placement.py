"""Placing a patch's match: through the alignment, and then on the other slide's own band."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.band.analysis import analyse, labels_of
from napari_patcher.patchers.facts import (
    BAND_CUT,
    NO_EPITHELIUM,
    SURFACE_NOT_UP,
    turned_surface_up,
)
from napari_patcher.patchers.place import describe_patch, suggest_patch
from napari_patcher.patchers.result import Facts
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.patchers.squares.vectors import angle_of, to_the_right
from napari_patcher.stains.alignment import Alignment
from napari_patcher.stains.confidence import (
    OFF_THE_BAND,
    PAIRING_UNSURE,
    POOR_FIT,
    POOR_PAIR,
    TISSUE_MISSING,
    Confidence,
)
from napari_patcher.stains.pairs import Fit, Pair, Verdict
from napari_patcher.stains.stations import Stations

LEAST_SHARED = 0.5
"""Tissue is missing where less than this share of a patch's tissue has any opposite it."""
MOST_SHIFT_SIDES, MOST_SHIFT_RADII = 0.5, 0.05
"""How far a patch may be moved to sit on the band: the further of these."""
MOST_TURN_DEGREES = 45
"""Where texture gives the angle, a patch is never turned further."""
LEAST_EPITHELIUM_IF_POOR = 0.25
"""Where only a poor fit of texture places a patch, it needs this share of epithelium."""
GROWTHS, MOST_GROWTH = (1.12, 1.25, 1.4, 1.6, 1.8, 2.1, 2.5), 6
"""The factors that are tried to show a thicker band whole, and the most that a match may grow."""
MOST_BAND_STRETCH = 3.0
"""Where the band is this many times longer or shorter, the place along it is in doubt."""
BURIED_GLASS, SURFACE_GLASS = 0.005, 0.3
"""The most glass in a patch that is buried in stroma, and the least in one that clearly is not."""

_FLAG_PENALTIES = {NO_EPITHELIUM: 4, SURFACE_NOT_UP: 2, BAND_CUT: 1}
_NO_SHIFT = np.zeros(2)


@dataclass(frozen=True, slots=True)
class CarriedPatch:
    """A patch's place in the other stain."""

    patch: Patch | None
    """None where that slide has no such place."""
    fit: Fit
    flags: tuple[str, ...] = ()
    """Reasons to doubt that it shows the same place. With none, it is a match."""
    facts: Facts = field(default_factory=Facts)
    """What the other stain's mask says of it."""
    confidence: Confidence = Confidence.UNSURE


@dataclass(frozen=True, eq=False)
class Placer:
    """Places matches on the moving slide, whose mask is `mask`."""

    alignment: Alignment
    mask: Mask
    scale: float | None
    """Moving pixels to a fixed one, where both slides have a scale."""
    same_size: bool = False
    """Whether a match keeps its source's size in µm, even where that cuts its band."""
    fixed_mask: Mask | None = None

    def place(self, source: Patch, shift: Points = _NO_SHIFT) -> CarriedPatch:
        """Return the match of `source`. It is sought `shift` away from where the alignment says."""
        pair = self.alignment.pair_at(source.x, source.y)
        if pair is None:
            return CarriedPatch(None, Fit(Verdict.NOT_MATCHING), (TISSUE_MISSING,))
        fit, mapped = pair.fit_at(source), _mapped_patch(source, pair, self.scale or pair.scale)
        mapped = replace(mapped, x=mapped.x + float(shift[0]), y=mapped.y + float(shift[1]))
        on_slide = 0 <= mapped.x <= self.mask.width and 0 <= mapped.y <= self.mask.height
        if not (on_slide or pair.by_band) or mapped.side_px > LARGEST_SIDE_PX:
            return CarriedPatch(None, fit, (TISSUE_MISSING,))
        reach = max(MOST_SHIFT_SIDES * mapped.side_px, MOST_SHIFT_RADII * pair.radius * pair.scale)
        if pair.by_band:
            seated = self._on_own_band(source, mapped, pair, shift, reach)
            if not (seated or on_slide):
                return CarriedPatch(None, fit, (TISSUE_MISSING,))
            placed, facts = self._showing_the_band(source, seated or mapped)
            flags = _band_flags(source, seated if facts.epithelium else None, pair, fit)
            flags[POOR_FIT] |= self._has_surfaced(source, facts)
        else:
            placed, facts = self._showing_the_band(source, self._adjusted(mapped, reach))
            flags = _texture_flags(pair, fit, facts)
        # Unrelated strips of one outline can pair as well as distant sections of one piece.
        flags |= {PAIRING_UNSURE: pair.unsure, POOR_PAIR: pair.verdict is Verdict.POOR}
        raised = tuple(flag for flag in _FLAG_ORDER if flags[flag])
        if raised and pair.is_marked(source):
            return CarriedPatch(placed, fit, (), facts, Confidence.BY_HAND)
        sure = pair.verdict is fit.verdict is Verdict.GOOD
        confidence = Confidence.UNSURE if raised else Confidence.SURE if sure else Confidence.LIKELY
        return CarriedPatch(placed, fit, raised, facts, confidence)

    @cached_property
    def _stations(self) -> Stations:
        return Stations.of(analyse(self.mask))

    @cached_property
    def _fixed_stations(self) -> Stations | None:
        return Stations.of(analyse(self.fixed_mask)) if self.fixed_mask else None

    def _on_own_band(
        self, source: Patch, mapped: Patch, pair: Pair, shift: Points, reach: float
    ) -> Patch | None:
        """Return the square across the band at the place that corresponds, if a band is there."""
        ours, theirs = self._fixed_stations, self._stations
        if not len(theirs):
            return None
        point, turn = np.array([mapped.x, mapped.y]), 0.0
        if ours and source.contains(*(own := _middle_of(ours, source))[0]):
            # Only the centre line was laid on the other band, and a patch's centre may be off it.
            point = pair.transform(own[0]) + shift
            turn = 180.0 if own[1] @ source.up < -0.5 else 0.0
        distance, nearest = theirs.tree.query(point)
        beyond_its_end = abs((theirs.centres[nearest] - point) @ to_the_right(theirs.up[nearest]))
        beyond = np.array([distance - reach, beyond_its_end - mapped.side_px / 2])
        if beyond.max() > theirs.thickness[nearest] / 2:
            return None
        (x, y), up = _middle_of(theirs, replace(mapped, x=point[0], y=point[1]), centred=True)
        seated = square(x, y, mapped.side_px, float(angle_of(up)))
        seated = turned_surface_up(labels_of(self.mask), seated)
        return square(seated.x, seated.y, seated.side_px, seated.angle_deg + turn)

    def _has_surfaced(self, source: Patch, facts: Facts) -> bool:
        """Return whether a buried crypt, which the other level lacks, was laid on its surface."""
        if not self.fixed_mask or facts.glass < SURFACE_GLASS:
            return False
        return describe_patch(self.fixed_mask, source).glass < BURIED_GLASS

    def _adjusted(self, patch: Patch, reach: float) -> Patch:
        """Return the patch, shifted or turned only if that shows the band better."""
        if not self._penalty(patch):
            return patch
        return min([patch, *self._adjustments(patch, reach)], key=self._penalty)

    def _adjustments(self, patch: Patch, reach: float) -> Iterator[Patch]:
        """Yield the patch moved across the band, but never along it, and then turned too."""
        suggested = suggest_patch(self.mask, patch.x, patch.y)
        centre = np.array([patch.x, patch.y])
        across = ((suggested.x, suggested.y) - centre) @ suggested.up
        if abs(across) <= reach:
            x, y = centre + across * suggested.up
            yield square(x, y, patch.side_px, patch.angle_deg)
            if suggested.up @ patch.up > math.cos(math.radians(MOST_TURN_DEGREES)):
                yield square(x, y, patch.side_px, suggested.angle_deg)

    def _showing_the_band(self, source: Patch, patch: Patch) -> tuple[Patch, Facts]:
        """Return the patch and its facts, grown until it no longer cuts the band, if it can be."""
        facts = describe_patch(self.mask, patch)
        if self.same_size or BAND_CUT not in facts.flags:
            return patch, facts
        if self.fixed_mask and BAND_CUT in describe_patch(self.fixed_mask, source).flags:
            return patch, facts  # it was meant to show only a part
        for larger in (patch.resized(growth) for growth in GROWTHS):
            shown = describe_patch(self.mask, larger)
            if BAND_CUT not in shown.flags and larger.side_px <= LARGEST_SIDE_PX:
                return larger, shown
        # In a tight bend the band leaves any square by its top or bottom. Its thickness must do.
        if not len(band := self._stations):
            return patch, facts
        nearest = band.tree.query((patch.x, patch.y))[1]
        most = min(MOST_GROWTH * patch.side_px, LARGEST_SIDE_PX)
        sides = (growth * band.thickness[nearest] for growth in GROWTHS[:4])
        (x, y), angle = band.centres[nearest], patch.angle_deg
        centred = [square(x, y, side, angle) for side in sides if patch.side_px < side <= most]
        described = ((one, describe_patch(self.mask, one)) for one in centred)
        return min(described, key=lambda one: BAND_CUT in one[1].flags, default=(patch, facts))

    def _penalty(self, patch: Patch) -> int:
        return sum(_FLAG_PENALTIES.get(flag, 0) for flag in describe_patch(self.mask, patch).flags)


_FLAG_ORDER = TISSUE_MISSING, POOR_FIT, PAIRING_UNSURE, OFF_THE_BAND, POOR_PAIR


def _middle_of(stations: Stations, patch: Patch, centred: bool = False) -> tuple[Points, Points]:
    """Return the nearest station to a patch's centre, and the band's mean "up" around it.

    If `centred`, the point is moved across the band to the middle of the bend that it is on.
    """
    nearest = stations.tree.query((patch.x, patch.y))[1]
    point = stations.centres[nearest]
    near = stations[np.array(stations.tree.query_ball_point(point, patch.side_px / 2))]
    weights = (near.length + 1e-6) * (near.up @ stations.up[nearest] > 0)
    up = weights @ near.up
    up /= np.linalg.norm(up)
    across = (np.average(near.centres, 0, weights) - point) @ up
    return point + centred * across * up, up


def _mapped_patch(patch: Patch, pair: Pair, scale: float) -> Patch:
    """Return the square at the mapped centre whose top runs as the mapped top does."""
    centre = np.array([patch.x, patch.y])
    jacobian = pair.transform.jacobians(centre, max(patch.side_px / 2, pair.grid.step))
    # A direction across lines, unlike one along them, is mapped by the inverse transpose.
    up = np.linalg.pinv(jacobian) @ patch.up
    x, y = pair.transform(centre)
    return square(x, y, max(1, patch.side_px * scale), float(angle_of(up)))


def _texture_flags(pair: Pair, fit: Fit, facts: Facts) -> dict[str, bool]:
    missing = fit.shared < LEAST_SHARED
    least = LEAST_EPITHELIUM_IF_POOR if pair.verdict is Verdict.POOR else 0
    return {
        TISSUE_MISSING: missing,
        POOR_FIT: fit.verdict is Verdict.POOR,
        OFF_THE_BAND: facts.epithelium <= least and not missing,
    }


def _band_flags(source: Patch, seated: Patch | None, pair: Pair, fit: Fit) -> dict[str, bool]:
    if seated is None:
        missing = fit.shared < LEAST_SHARED
        return {TISSUE_MISSING: missing, POOR_FIT: False, OFF_THE_BAND: not missing}
    half = to_the_right(source.up) * source.side_px / 2
    ends = pair.transform(np.array([-half, half]) + (source.x, source.y))
    length = abs((ends[1] - ends[0]) @ to_the_right(seated.up)) / (source.side_px * pair.scale)
    even = 1 / MOST_BAND_STRETCH < length < MOST_BAND_STRETCH
    return {TISSUE_MISSING: False, POOR_FIT: not even, OFF_THE_BAND: False}
