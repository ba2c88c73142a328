"""Pairing each piece of one slide with the one on the other whose texture agrees with it."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.pairs import Verdict
from napari_patcher.stains.registration.assignment import (
    NO_HINTS,
    assigned,
    likely_partners,
    unpaired_parts,
)
from napari_patcher.stains.registration.coarse_to_fine import CoarseMatch, register_coarsely
from napari_patcher.stains.registration.evidence import MATCHING_EVIDENCE
from napari_patcher.stains.registration.features import features_of
from napari_patcher.stains.registration.piece_images import PieceImage, nearest_piece
from napari_patcher.stains.registration.similarity_search import SimilaritySearch, hinted_starts

CANDIDATES = 8
"""How many transforms are tried for a piece's likeliest partner; runners-up get fewer."""
RUNNER_UP_CANDIDATES = 3
SCALE_PIECES, LARGE_PIECE_SHARE = 3, 0.2
"""An unknown scale is found from this many of the largest pieces, down to this share of area."""
CHANCE_EVIDENCE = 2.0
"""The evidence that two slides need in all, for each e-fold of possible pairs of large pieces."""
WHOLE_OVERLAP = 0.6
"""A match that overlaps by less than this may be half of a broken piece."""
ROUND_PROGRESS = (0.0, 0.85, 0.95, 1.0)


def pair_by_texture(
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> list[tuple[CoarseMatch, bool]]:
    """Return the matches of whole pieces, and then of their parts that are left uncovered.

    Each comes with whether it is unsure. The later rounds find a piece that has broken in two.
    """
    search, found = SimilaritySearch(features_of), list[tuple[CoarseMatch, bool]]()
    for start, end in pairwise(ROUND_PROGRESS):
        if not (fixed and moving):
            break
        share = part(progress, start, end)
        chosen = [(m, False) for m in _hinted_matches(search, fixed, moving, scale, hints, share)]
        if not chosen:
            chosen = _assigned_matches(_coarse_matches(search, fixed, moving, scale, share))
            evidence = sum(_gain(match) for match, _ in chosen)
            if not found and evidence < _chance_evidence(fixed, moving):
                break
        if not chosen:
            break
        found += chosen
        matches, hints = [match for match, _ in chosen], NO_HINTS
        scale = scale or max(matches, key=lambda match: match.fixed.area).transform.similarity.scale
        fixed, moving = unpaired_parts(fixed, matches), unpaired_parts(moving, matches)
    return found


def _hinted_matches(
    search: SimilaritySearch,
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> Iterator[CoarseMatch]:
    groups: dict[tuple[PieceImage, PieceImage], list[Points]] = {}
    for hint in hints:
        pieces = nearest_piece(fixed, hint[0]), nearest_piece(moving, hint[1])
        groups.setdefault(pieces, []).append(hint)
    following = each(list(groups.items()), progress, "Following points")
    for (pieces, own), share in following:
        starts = hinted_starts(search, *pieces, scale, np.array(own), CANDIDATES)
        yield register_coarsely(*pieces, starts, np.array(own), share)


def _coarse_matches(
    search: SimilaritySearch,
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    progress: Progress,
) -> list[CoarseMatch]:
    if scale is not None:
        return _likely_matches(search, fixed, moving, scale, progress)
    # A speck can be blown up to look like anything, so the largest pieces settle the scale.
    largest, large = _large_pieces(fixed)[:SCALE_PIECES], _large_pieces(moving)
    matches = _likely_matches(search, largest, large, None, part(progress, 0, 0.4))
    best = max(matches, key=lambda match: match.evidence)
    if best.verdict is Verdict.NOT_MATCHING or len(fixed) == len(moving) == 1:
        return matches
    scale = best.transform.similarity.scale
    return [best, *_likely_matches(search, fixed, moving, scale, part(progress, 0.4, 1), best)]


def _large_pieces(pieces: list[PieceImage]) -> list[PieceImage]:
    pieces = sorted(pieces, key=lambda piece: -piece.area)
    return [piece for piece in pieces if piece.area >= LARGE_PIECE_SHARE * pieces[0].area]


def _chance_evidence(fixed: list[PieceImage], moving: list[PieceImage]) -> float:
    """Return the evidence that unrelated slides may show, which grows with the pairs to try."""
    return CHANCE_EVIDENCE * math.log(len(_large_pieces(fixed)) * len(_large_pieces(moving)))


def _likely_matches(
    search: SimilaritySearch,
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    progress: Progress,
    tried: CoarseMatch | None = None,
) -> list[CoarseMatch]:
    """Return each fixed piece's matches with the few whose thumbnails are most like its own."""
    matches = []
    for piece, share in each(fixed, progress, "Pairing the pieces"):
        options = likely_partners(search, piece, moving, scale, CANDIDATES, part(share, 0, 0.4))
        for (candidates, other), own in each(options, part(share, 0.4, 1), "Pairing"):
            if not (tried and tried.fixed is piece and tried.moving is other):
                count = CANDIDATES if other is options[0][1] else RUNNER_UP_CANDIDATES
                starts = [candidate.similarity for candidate in candidates[:count]]
                matches.append(register_coarsely(piece, other, starts, NO_HINTS, own))
    return matches


def _assigned_matches(matches: list[CoarseMatch]) -> list[tuple[CoarseMatch, bool]]:
    """Return the matches that have the most evidence together, and whether each is unsure."""
    # Left-over parts have few features to go wrong by, so they must fit well.
    matches = [
        match
        for match in matches
        if match.verdict is Verdict.GOOD
        or (match.verdict is Verdict.POOR and match.fixed.is_whole and match.moving.is_whole)
    ]
    # The two halves of a broken piece don't compete.
    return assigned(matches, _gain, lambda match: match.overlap > WHOLE_OVERLAP)


def _gain(match: CoarseMatch) -> float:
    return match.evidence - MATCHING_EVIDENCE
