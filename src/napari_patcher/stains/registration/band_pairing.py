"""Pairing, by their bands, the pieces whose texture has found no good partner."""

import math
from collections.abc import Sequence

import numpy as np

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.names import Relation
from napari_patcher.stains.pairs import Verdict
from napari_patcher.stains.registration.assignment import NO_HINTS, assigned, likely_partners
from napari_patcher.stains.registration.band_registration import BandMatch, register_by_band
from napari_patcher.stains.registration.features import layout_features_of
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.registration.similarity_search import SimilaritySearch, hinted_starts

CANDIDATES = 12
SHORTEST_BAND_RADII = 1.0
"""A piece with less band than this has too little to be paired by."""
LIKELY_EVIDENCE = 1.5
LEAST_EVIDENCE = {Relation.SAME_CASE: -6.5, Relation.PRESUMED: -1.0}
"""The least evidence for a likely pair, and for a poor one."""
CLEAR_MARGIN = 1.0
"""A fit is not likely if the pieces can lie on each other in another way for less than this."""


def has_band(piece: PieceImage) -> bool:
    return bool(piece.stations.length.sum() >= SHORTEST_BAND_RADII * piece.radius)


def pair_by_band(
    fixed: Sequence[PieceImage],
    moving: Sequence[PieceImage],
    scale: float | None,
    relation: Relation,
    progress: Progress,
) -> list[tuple[BandMatch, Verdict, bool]]:
    """Return the matches with the most evidence together, their verdicts, and if each is unsure.

    Unrelated strips can look more alike than two levels of one block do. So the band alone pairs
    nothing unless the slides are known, or presumed, to belong together.
    """
    if relation not in LEAST_EVIDENCE:
        return []
    fixed, moving = list(filter(has_band, fixed)), list(filter(has_band, moving))
    search, matches = SimilaritySearch(layout_features_of), []
    for piece, share in each(fixed if moving else [], progress, "Pairing the pieces"):
        options = likely_partners(search, piece, moving, scale, CANDIDATES, part(share, 0, 0.3))
        for (candidates, other), own in each(options, part(share, 0.3, 1), "Pairing the pieces"):
            starts = [candidate.similarity for candidate in candidates]
            matches.append(register_by_band(piece, other, starts, scale, NO_HINTS, [], own))
    # The more partners there are to choose from, the better the best looks by chance.
    chance = math.log(max(len(moving), 1))
    least = chance + LEAST_EVIDENCE[relation]
    # Any strip fits some part of another, so a part that is left over must be likely.
    matches = [
        match
        for match in matches
        if match.evidence > least
        and (
            (match.fixed.is_whole and match.moving.is_whole)
            or verdict_of(match, chance) is Verdict.LIKELY
        )
    ]
    chosen = assigned(matches, lambda match: match.evidence - least)
    same_case = relation is Relation.SAME_CASE
    return [(m, verdict_of(m, chance) if same_case else Verdict.POOR, u) for m, u in chosen]


def verdict_of(match: BandMatch, chance: float = 0) -> Verdict:
    """Return the verdict on two pieces of one case."""
    likely = match.evidence >= LIKELY_EVIDENCE + chance and match.margin >= CLEAR_MARGIN
    return Verdict.LIKELY if likely else Verdict.POOR


def match_by_band(
    fixed: PieceImage,
    moving: PieceImage,
    scale: float | None,
    hints: Points,
    stretches: Sequence[Points],
    progress: Progress,
) -> BandMatch:
    """Return the match of two pieces said to belong together, even against their scales."""
    search = SimilaritySearch(layout_features_of)
    points = np.concatenate([hints, *stretches])
    starts = hinted_starts(search, fixed, moving, scale, points, CANDIDATES)
    return register_by_band(fixed, moving, starts, scale, hints, stretches, progress)
