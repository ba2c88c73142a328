"""Pairing two slides' pieces and registering each pair: by texture if it agrees, else by band."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.names import Relation
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.registration.assignment import PieceMatch, unpaired_parts
from napari_patcher.stains.registration.band_pairing import (
    has_band,
    match_by_band,
    pair_by_band,
    verdict_of,
)
from napari_patcher.stains.registration.band_registration import finish_by_band
from napari_patcher.stains.registration.coarse_to_fine import CoarseMatch, register_finely
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.registration.stretches import stretches_of
from napari_patcher.stains.registration.texture_pairing import pair_by_texture

BAND_ROUNDS = (0.5, 0.65), (0.65, 0.7)
"""Each round's share of the progress. The second finds the other half of a broken piece."""
MISSED_HINT_RADII = 0.15
"""Texture that puts a hint further off than this has locked on the wrong place."""


@dataclass(frozen=True)
class Pairing:
    """The registered pairs, and each slide's whole pieces that have no partner."""

    pairs: list[Pair]
    fixed_alone: list[PieceImage]
    moving_alone: list[PieceImage]


@dataclass(frozen=True, eq=False)
class _Chosen:
    match: PieceMatch
    register: Callable[[Progress], Pair]


def pair_pieces(
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    hints: Points,
    relation: Relation,
    progress: Progress,
) -> Pairing:
    """Return the pairs. `scale` is the number of moving pixels to a fixed one, if known."""
    by_texture = pair_by_texture(fixed, moving, scale, hints, part(progress, 0, 0.5))
    good = [match for match, _ in by_texture if match.verdict is Verdict.GOOD]
    if good and not scale:
        scale = max(good, key=lambda match: match.fixed.area).transform.similarity.scale
    chosen, poor = list[_Chosen](), list[_Chosen]()
    for match, unsure in by_texture:
        if len(match.hints):
            chosen.append(_Chosen(match, partial(_hinted, match, hints, scale)))
        elif match in good or relation is not Relation.OTHER_CASE or not _have_bands(match):
            one = _Chosen(match, partial(_unhinted, match, unsure, scale))
            (chosen if match in good else poor).append(one)
    for start, end in BAND_ROUNDS:
        matches = [one.match for one in chosen]
        left = unpaired_parts(fixed, matches), unpaired_parts(moving, matches)
        found = pair_by_band(*left, scale, relation, part(progress, start, end))
        chosen += [_Chosen(m, partial(finish_by_band, m, verdict, u)) for m, verdict, u in found]
        if not found:
            break
    chosen += [
        one for one in poor if len(_unused([one.match.fixed, one.match.moving], chosen)) == 2
    ]
    steps = each(chosen, part(progress, 0.7, 1), "Aligning the pieces")
    pairs = [one.register(share) for one, share in steps]
    return Pairing(pairs, _unused(fixed, chosen), _unused(moving, chosen))


def _unused(pieces: list[PieceImage], chosen: list[_Chosen]) -> list[PieceImage]:
    used = {side for one in chosen for side in (one.match.fixed, one.match.moving)}
    return [piece for piece in pieces if piece not in used]


def _have_bands(match: CoarseMatch) -> bool:
    """Such strips can fit poorly by their outlines alone, which proves nothing between cases."""
    return has_band(match.fixed) and has_band(match.moving)


def _unhinted(match: CoarseMatch, unsure: bool, scale: float | None, progress: Progress) -> Pair:
    """Register two pieces that texture has paired. Where it fits poorly, their bands lead."""
    fixed, moving = match.fixed, match.moving
    if match.verdict is Verdict.GOOD or not _have_bands(match):
        return register_finely(match, unsure, progress)
    found = match_by_band(fixed, moving, scale, match.hints, [], part(progress, 0, 0.7))
    return finish_by_band(found, Verdict.POOR, unsure, part(progress, 0.7, 1))


def _hinted(match: CoarseMatch, hints: Points, scale: float | None, progress: Progress) -> Pair:
    """Register two pieces that the user has clicked on, and mark the stretches between clicks."""
    fixed, moving, own = match.fixed, match.moving, match.hints
    stretches = stretches_of(fixed, moving, hints, own)
    misses = np.linalg.norm(match.transform(own[:, 0]) - own[:, 1], axis=1)
    locked = match.verdict is Verdict.GOOD and misses.max() < MISSED_HINT_RADII * moving.radius
    if locked or not (stretches or _have_bands(match)):
        pair = register_finely(match, False, progress)
    else:
        found = match_by_band(fixed, moving, scale, own, stretches, part(progress, 0, 0.7))
        pair = finish_by_band(found, verdict_of(found), False, part(progress, 0.7, 1))
    return replace(pair, stretches=tuple(stretch[:, 0] for stretch in stretches))
