"""Assigning each piece of one slide to its partner on the other, and registering the pairs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.regions import Region, distance_to, parts_of
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.registration.coarse_to_fine import (
    CoarseMatch,
    register_coarsely,
    register_finely,
)
from napari_patcher.stains.registration.evidence import MATCHING_EVIDENCE
from napari_patcher.stains.registration.piece_images import TISSUE, PieceImage, nearest_piece
from napari_patcher.stains.registration.similarity_search import SimilaritySearch
from napari_patcher.stains.transforms.grids import coordinate_map
from napari_patcher.stains.transforms.similarity import SimilarityTransform

CANDIDATES = 8
"""How many transforms are tried for a piece's likeliest partner; runners-up get fewer."""
RUNNER_UP_CANDIDATES = 3
MOST_PARTNERS = 3
"""How many partners a piece is registered with at most."""
RUNNER_UP_SCORE_SHARE = 0.75
"""A runner-up is tried if its thumbnail scores this share of the likeliest partner's."""
SCALE_PIECES, LARGE_PIECE_SHARE = 3, 0.2
"""An unknown scale is found from this many of the largest pieces, down to this share of area."""
UNSURE_MARGIN = 1.5
"""A pairing is unsure if giving it up costs less evidence than this."""
CHANCE_EVIDENCE = 2.0
"""The evidence that two slides need in all, for each e-fold of possible pairs of large pieces."""
WHOLE_OVERLAP = 0.6
"""A match that overlaps by less than this may be half of a broken piece."""
LEAST_REMAINDER = 0.15
"""The share of a piece that must be left over for it to look for a second partner."""
ROUND_PROGRESS = (0.0, 0.85, 0.95, 1.0)

NO_HINTS = np.zeros((0, 2, 2))


@dataclass(frozen=True)
class Pairing:
    """The registered pairs, and each slide's whole pieces that have no partner."""

    pairs: list[Pair]
    fixed_alone: list[PieceImage]
    moving_alone: list[PieceImage]


def pair_pieces(
    fixed: list[PieceImage],
    moving: list[PieceImage],
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> Pairing:
    """Return the pairs of whole pieces, and then of their parts that are left uncovered.

    The later rounds find a piece that has broken in two.
    """
    search, pairs = SimilaritySearch(), list[Pair]()
    for start, end in pairwise(ROUND_PROGRESS):
        if not (fixed and moving):
            break
        share = part(progress, start, end)
        chosen = [(m, False) for m in _hinted_matches(search, fixed, moving, scale, hints, share)]
        if not chosen:
            tried = _coarse_matches(search, fixed, moving, scale, part(share, 0, 0.5))
            chosen = _assigned_matches(tried)
            evidence = _total_evidence([match for match, _ in chosen])
            if not pairs and evidence < _chance_evidence(fixed, moving):
                break
        if not chosen:
            break
        for (match, unsure), own in each(chosen, part(share, 0.5, 1), "Aligning the pieces"):
            pairs.append(register_finely(match, unsure, own))
        matches, hints = [match for match, _ in chosen], NO_HINTS
        scale = scale or max(matches, key=lambda match: match.fixed.area).transform.similarity.scale
        fixed, moving = _unpaired_parts(fixed, matches), _unpaired_parts(moving, matches)
    return Pairing(pairs, [p for p in fixed if p.is_whole], [p for p in moving if p.is_whole])


def match_pieces(
    search: SimilaritySearch,
    fixed: PieceImage,
    moving: PieceImage,
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> CoarseMatch:
    """Return the match of two pieces said to belong together, even against their scales."""
    candidates = search.candidates(fixed, moving, scale, hints, CANDIDATES)
    candidates = candidates or search.candidates(fixed, moving, None, hints, CANDIDATES)
    starts = [candidate.similarity for candidate in candidates]
    if len(hints) and np.ptp(hints, axis=0).max(1).min() > 0.1 * min(fixed.radius, moving.radius):
        starts += [
            SimilarityTransform.estimate(hints[:, 0], hints[:, 1], mirrored)
            for mirrored in (False, True)
        ]
    return register_coarsely(fixed, moving, starts, hints, progress)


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
    following = each(list(groups.items()), part(progress, 0, 0.5), "Following points")
    for (pieces, own), share in following:
        yield match_pieces(search, *pieces, scale, np.array(own), share)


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
        options = [
            (candidates, other)
            for other, _ in each(moving, part(share, 0, 0.4), "Pairing the pieces")
            if (candidates := search.candidates(piece, other, scale, NO_HINTS, CANDIDATES))
        ]
        options = sorted(options, key=lambda option: -option[0][0].score)[:MOST_PARTNERS]
        for (candidates, other), own in each(options, part(share, 0.4, 1), "Pairing"):
            likeliest = options[0][0]
            known = tried and tried.fixed is piece and tried.moving is other
            if not known and candidates[0].score >= RUNNER_UP_SCORE_SHARE * likeliest[0].score:
                count = CANDIDATES if candidates is likeliest else RUNNER_UP_CANDIDATES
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
    best = _best_assignment(matches)

    def unsure(match: CoarseMatch) -> bool:
        # The two halves of a broken piece don't compete.
        others = [m for m in matches if m is not match and (m in best or m.overlap > WHOLE_OVERLAP)]
        second = _best_assignment(others)
        nearly_as_good = _total_evidence(second) > _total_evidence(best) - UNSURE_MARGIN
        return nearly_as_good and not set(second) <= set(best)

    return [(match, unsure(match)) for match in best]


def _best_assignment(matches: list[CoarseMatch]) -> list[CoarseMatch]:
    fixed = list(dict.fromkeys(match.fixed for match in matches))
    moving = list(dict.fromkeys(match.moving for match in matches))
    table = {(fixed.index(m.fixed), moving.index(m.moving)): m for m in matches}
    gains = np.zeros((len(fixed), len(moving)))
    for index, match in table.items():
        gains[index] = _total_evidence([match])
    indices = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [table[index] for index in indices if index in table]


def _total_evidence(matches: Sequence[CoarseMatch]) -> float:
    return sum(match.evidence - MATCHING_EVIDENCE for match in matches)


def _unpaired_parts(pieces: list[PieceImage], matches: list[CoarseMatch]) -> list[PieceImage]:
    """Return the pieces that no match uses, and the large uncovered parts of the others."""
    left = []
    for piece in pieces:
        covers = [_covered_region(piece, m) for m in matches if piece in (m.fixed, m.moving)]
        if not covers:
            left.append(piece)
            continue
        reach = 0.05 * piece.radius / piece.grid.step
        parts, areas = parts_of(piece.tissue & (distance_to(np.any(covers, axis=0)) > reach))
        large = areas * piece.grid.step**2 >= LEAST_REMAINDER * piece.area
        left += [piece.restricted_to(parts == number) for number in np.flatnonzero(large)]
    return left


def _covered_region(piece: PieceImage, match: CoarseMatch) -> Region:
    other = match.moving if piece is match.fixed else match.fixed
    transform = match.transform if piece is match.fixed else match.transform.inverse
    opposite = other.sample(coordinate_map(piece.grid, 16, transform), other.grid.step)
    return opposite[..., TISSUE] > 0.5
