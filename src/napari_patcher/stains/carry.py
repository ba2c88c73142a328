"""Carrying the mask and the patches of one stain over to another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_patcher.geometry import Grid, Patch, Pixels, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, UNPAINTED, Mask, Piece
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import distance_to, nearest_in
from napari_patcher.stains.alignment import Alignment, known_scale
from napari_patcher.stains.corrections import CorrectedPlacer
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.placement import CarriedPatch, Placer
from napari_patcher.stains.transforms.grids import interpolate

SAME_BAND_DICE = 0.5
"""Two masks show the same band if their epithelium has a Dice score above this."""
RIM_SHARE = 0.04
"""Tissue that sticks out by less than this share of its piece's length takes the labels beside."""

_LEFT_OUT, _ERASED = 3, 4


def carry_mask(
    mask: Mask,
    alignment: Alignment,
    moving: Slide,
    progress: Progress = silent,
    own: Mask | None = None,
) -> Mask:
    """Return the moving slide's first mask: its own tissue, divided as in the fixed slide.

    `own` is its automatic mask. A piece that was aligned by its band keeps that as it is.
    """
    own = own or Segmenter(moving).first_mask(part(progress, 0, 0.6))
    carried = replace(own, pieces=[piece.copy() for piece in own.pieces])
    source = replace(mask, pieces=[_with_exclusions_as_labels(piece) for piece in mask.pieces])
    strokes = mask.paint
    for piece, share in each(carried.pieces, part(progress, 0.6, 1), "Carrying the mask over"):
        pair = _pair_on(piece, alignment)
        if pair is None or pair.by_band:
            continue
        labels = alignment.unwarp_labels(source.render, piece.grid, part(share, 0, 0.7))
        if pair.verdict is Verdict.POOR and _same_band(piece.labels, labels):
            # Between distant sections the band changes shape, so its own edges are the truer.
            painted = alignment.unwarp_labels(strokes.render, piece.grid, part(share, 0.7, 1))
            free = (painted == UNPAINTED) & (labels != _LEFT_OUT)
            labels = np.where(free, piece.labels, labels)
        before = piece.labels.copy()
        _fit_to_tissue(piece, labels)
        if not np.array_equal(before, piece.labels):  # they are now as sure as their source
            piece.confidence = _confidence_under(piece, mask, alignment)
    return carried


def carry_patches(
    patches: Sequence[Patch],
    alignment: Alignment,
    fixed: Slide,
    moving: Slide,
    moving_mask: Mask,
    progress: Progress = silent,
    *,
    fixed_mask: Mask | None = None,
    same_size: bool = False,
    by_hand: Mapping[Patch, Patch] | None = None,
) -> list[CarriedPatch]:
    """Return each patch's place on the moving slide, in the same order.

    `by_hand` gives the matches that the user has set. Their neighbours follow them.
    """
    scale = known_scale(fixed, moving)
    placer = Placer(alignment, moving_mask, scale, same_size, fixed_mask)
    place = CorrectedPlacer(placer, by_hand or {}).place
    return [place(patch) for patch, _ in each(patches, progress, "Carrying the patches over")]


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


def _pair_on(piece: Piece, alignment: Alignment) -> Pair | None:
    """Return the pair that covers most of a moving piece."""

    def covered(pair: Pair) -> float:
        on_it = interpolate(piece.labels != GLASS, piece.grid, pair.transform(pair.shared_points))
        return float(on_it.sum() * pair.grid.step**2)

    return max(alignment.pairs, key=covered, default=None)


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
