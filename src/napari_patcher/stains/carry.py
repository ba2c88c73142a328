"""Carrying the mask and the patches of one stain over to another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_patcher.geometry import Grid, Patch, Pixels, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, UNPAINTED, Mask, Piece
from napari_patcher.patchers.facts import BAND_CUT, NO_EPITHELIUM, SURFACE_NOT_UP
from napari_patcher.patchers.place import describe_patch, suggest_patch
from napari_patcher.patchers.result import Facts
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.patchers.squares.vectors import angle_of
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import distance_to, nearest_in
from napari_patcher.stains.alignment import Alignment, known_scale
from napari_patcher.stains.pairs import Fit, Pair, Verdict
from napari_patcher.stains.transforms.grids import interpolate

POOR_FIT = "poor fit"
TISSUE_MISSING = "tissue missing"
PAIRING_UNSURE = "pairing unsure"
OFF_THE_BAND = "off the band"
POOR_PAIR = "poor pair"

LEAST_SHARED = 0.5
"""Tissue is missing where less than this share of a patch's tissue has any opposite it."""
MOST_SHIFT_SIDES, MOST_SHIFT_RADII = 0.5, 0.05
"""How far a patch may be moved across the band to sit on it: the further of these."""
MOST_TURN_DEGREES = 45
"""A patch is never turned further, so one that the user has flipped is flipped in every stain."""
SAME_BAND_DICE = 0.5
"""Two masks show the same band if their epithelium has a Dice score above this."""
LEAST_EPITHELIUM = {Verdict.GOOD: 0.0, Verdict.POOR: 0.25}
"""A patch is off the band unless more than this share of it is epithelium."""
RIM_SHARE = 0.04
"""Tissue that sticks out by less than this share of its piece's length takes the labels beside."""

_FLAG_PENALTIES = {NO_EPITHELIUM: 4, SURFACE_NOT_UP: 2, BAND_CUT: 1}
_LEFT_OUT, _ERASED = 3, 4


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


def carry_mask(
    mask: Mask,
    alignment: Alignment,
    moving: Slide,
    progress: Progress = silent,
    segmenter: Segmenter | None = None,
) -> Mask:
    """Return the moving slide's first mask: its own tissue, divided as in the fixed slide."""
    carried = (segmenter or Segmenter(moving)).first_mask(part(progress, 0, 0.6))
    source = replace(mask, pieces=[_with_exclusions_as_labels(piece) for piece in mask.pieces])
    strokes = mask.paint
    for piece, share in each(carried.pieces, part(progress, 0.6, 1), "Carrying the mask over"):
        labels = alignment.unwarp_labels(source.render, piece.grid, part(share, 0, 0.7))
        if _same_band(piece.labels, labels) and _poorly_paired(piece, alignment):
            # Between distant sections the band changes shape, so its own edges are the truer.
            painted = alignment.unwarp_labels(strokes.render, piece.grid, part(share, 0.7, 1))
            free = (painted == UNPAINTED) & (labels != _LEFT_OUT)
            labels = np.where(free, piece.labels, labels)
        own = piece.labels.copy()
        _fit_to_tissue(piece, labels)
        if not np.array_equal(own, piece.labels):  # they are now as sure as their source
            piece.confidence = _confidence_under(piece, mask, alignment)
    return carried


def carry_patches(
    patches: Sequence[Patch],
    alignment: Alignment,
    fixed: Slide,
    moving: Slide,
    moving_mask: Mask,
    progress: Progress = silent,
) -> list[CarriedPatch]:
    """Return each patch's place on the moving slide, in the same order."""
    scale = known_scale(fixed, moving)
    return [
        _carried_patch(patch, alignment.pair_at(patch.x, patch.y), scale, moving_mask)
        for patch, _ in each(patches, progress, "Carrying the patches over")
    ]


def _with_exclusions_as_labels(piece: Piece) -> Piece:
    """Return the piece with what the user has ruled out as labels, so that this is carried too."""
    if not piece.included:
        return replace(piece, labels=(piece.labels != GLASS) * np.uint8(_LEFT_OUT), included=True)
    erased = piece.strokes == PAINTED_GLASS
    return replace(piece, labels=np.where(erased, np.uint8(_ERASED), piece.labels))


def _confidence_under(piece: Piece, mask: Mask, alignment: Alignment) -> float | None:
    """Return the lowest confidence among the fixed slide's unchecked pieces that lie on `piece`."""
    rated = [p for p in mask.unchecked if p.confidence is not None]
    coarse = Grid.over(piece.grid.box, 8 * piece.grid.step)
    tissue = sample_nearest(piece.labels, piece.grid.box, coarse) != GLASS
    for source in sorted(rated, key=lambda source: source.confidence or 0):
        carried = alignment.unwarp_labels(replace(mask, pieces=[source]).render, coarse, silent)
        if carried[tissue].any():
            return source.confidence
    return None


def _poorly_paired(piece: Piece, alignment: Alignment) -> bool:
    """Return whether the pair that covers most of a moving piece is a poor one."""

    def covered(pair: Pair) -> float:
        on_it = interpolate(piece.labels != GLASS, piece.grid, pair.transform(pair.shared_points))
        return float(on_it.sum() * pair.grid.step**2)

    return max(alignment.pairs, key=covered).verdict is Verdict.POOR


def _same_band(own: Pixels, carried: Pixels) -> bool:
    first, second = own == EPITHELIUM, carried == EPITHELIUM
    return bool(2 * (first & second).sum() > SAME_BAND_DICE * (first.sum() + second.sum()))


def _fit_to_tissue(piece: Piece, carried: Pixels) -> None:
    """Change the piece's automatic labels to the carried ones, wherever those reach."""
    tissue = piece.labels != GLASS
    if np.count_nonzero(tissue & (carried == _LEFT_OUT)) > np.count_nonzero(tissue) / 2:
        piece.included = False
    known = (carried != GLASS) & (carried != _LEFT_OUT)
    if not piece.included or not (known & tissue).any():
        return
    # Glass is often painted generously, far beyond the debris that was meant.
    filled = known & (carried != _ERASED)
    distance = distance_to(filled)
    reach = RIM_SHARE * max(piece.grid.shape)
    labels = np.where(tissue & (distance <= reach), carried.take(nearest_in(filled)), piece.labels)
    labels[(carried == _ERASED) & (distance > reach / 10)] = GLASS
    piece.labels = piece.respecting_strokes(labels)


def _carried_patch(
    patch: Patch, pair: Pair | None, scale: float | None, mask: Mask
) -> CarriedPatch:
    if pair is None:
        return CarriedPatch(None, Fit(Verdict.NOT_MATCHING), (TISSUE_MISSING,))
    fit, mapped = pair.fit_at(patch), _mapped_patch(patch, pair, scale or pair.scale)
    on_slide = 0 <= mapped.x <= mask.width and 0 <= mapped.y <= mask.height
    if not on_slide or mapped.side_px > LARGEST_SIDE_PX:
        return CarriedPatch(None, fit, (TISSUE_MISSING,))
    placed, facts = _adjusted_to_band(mapped, mask, MOST_SHIFT_RADII * pair.radius * pair.scale)
    missing = fit.shared < LEAST_SHARED
    flags = {
        TISSUE_MISSING: missing,
        POOR_FIT: fit.verdict is not Verdict.GOOD,
        PAIRING_UNSURE: pair.unsure,
        OFF_THE_BAND: facts.epithelium <= LEAST_EPITHELIUM[pair.verdict] and not missing,
        # Unrelated strips of one outline can pair as well as distant sections of one piece.
        POOR_PAIR: pair.verdict is Verdict.POOR,
    }
    return CarriedPatch(placed, fit, tuple(flag for flag, raised in flags.items() if raised), facts)


def _mapped_patch(patch: Patch, pair: Pair, scale: float) -> Patch:
    """Return the square at the mapped centre whose top runs as the mapped top does."""
    centre = np.array([patch.x, patch.y])
    jacobian = pair.transform.jacobians(centre, max(patch.side_px / 2, pair.grid.step))
    # A direction across lines, unlike one along them, is mapped by the inverse transpose.
    up = np.linalg.pinv(jacobian) @ patch.up
    x, y = pair.transform(centre)
    return square(x, y, max(1, patch.side_px * scale), float(angle_of(up)))


def _adjusted_to_band(patch: Patch, mask: Mask, reach: float) -> tuple[Patch, Facts]:
    """Return the patch and its facts, shifted or turned only if that shows the band better."""
    facts = describe_patch(mask, patch)
    if not _penalty(facts):
        return patch, facts
    options = [
        (patch, facts),
        *((p, describe_patch(mask, p)) for p in _adjustments(patch, mask, reach)),
    ]
    return min(options, key=lambda option: _penalty(option[1]))


def _adjustments(patch: Patch, mask: Mask, reach: float) -> Iterator[Patch]:
    """Yield the patch moved across the band, but never along it, and then turned too."""
    suggested = suggest_patch(mask, patch.x, patch.y)
    centre = np.array([patch.x, patch.y])
    across = ((suggested.x, suggested.y) - centre) @ suggested.up
    if abs(across) <= max(MOST_SHIFT_SIDES * patch.side_px, reach):
        x, y = centre + across * suggested.up
        yield square(x, y, patch.side_px, patch.angle_deg)
        if suggested.up @ patch.up > math.cos(math.radians(MOST_TURN_DEGREES)):
            yield square(x, y, patch.side_px, suggested.angle_deg)


def _penalty(facts: Facts) -> int:
    return sum(_FLAG_PENALTIES.get(flag, 0) for flag in facts.flags)
