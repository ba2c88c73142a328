"""Choosing, among the matches that were tried, one partner for each piece."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each
from napari_patcher.slides.regions import Region, distance_to, parts_of
from napari_patcher.stains.registration.piece_images import TISSUE, PieceImage
from napari_patcher.stains.registration.similarity_search import Candidate, SimilaritySearch
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.grids import coordinate_map

MOST_PARTNERS = 3
"""How many partners a piece is registered with at most."""
RUNNER_UP_SCORE_SHARE = 0.75
"""A runner-up is tried if its thumbnail scores this share of the likeliest partner's."""
UNSURE_MARGIN = 1.5
"""A pairing is unsure if giving it up costs less evidence than this."""
LEAST_REMAINDER = 0.15
"""The share of a piece that must be left over for it to look for a second partner."""

NO_HINTS: Points = np.zeros((0, 2, 2))


class PieceMatch(Protocol):
    @property
    def fixed(self) -> PieceImage: ...
    @property
    def moving(self) -> PieceImage: ...
    @property
    def transform(self) -> DeformableTransform: ...


M = TypeVar("M", bound=PieceMatch)


def likely_partners(
    search: SimilaritySearch,
    piece: PieceImage,
    moving: Sequence[PieceImage],
    scale: float | None,
    count: int,
    progress: Progress,
) -> list[tuple[list[Candidate], PieceImage]]:
    """Return the few pieces whose thumbnails are most like its own, each with its candidates."""
    options = [
        (candidates, other)
        for other, _ in each(moving, progress, "Pairing the pieces")
        if (candidates := search.candidates(piece, other, scale, NO_HINTS, count))
    ]
    options = sorted(options, key=lambda option: -option[0][0].score)[:MOST_PARTNERS]
    return [o for o in options if o[0][0].score >= RUNNER_UP_SCORE_SHARE * options[0][0][0].score]


def assigned(
    matches: list[M], gain: Callable[[M], float], competes: Callable[[M], bool] = lambda match: True
) -> list[tuple[M, bool]]:
    """Return the matches that have the most gain together, and whether each is unsure."""
    best = _best_assignment(matches, gain)

    def unsure(match: M) -> bool:
        others = [m for m in matches if m is not match and (m in best or competes(m))]
        second = _best_assignment(others, gain)
        nearly_as_good = sum(map(gain, second)) > sum(map(gain, best)) - UNSURE_MARGIN
        return nearly_as_good and not set(second) <= set(best)

    return [(match, unsure(match)) for match in best]


def _best_assignment(matches: list[M], gain: Callable[[M], float]) -> list[M]:
    fixed = list(dict.fromkeys(match.fixed for match in matches))
    moving = list(dict.fromkeys(match.moving for match in matches))
    table = {(fixed.index(m.fixed), moving.index(m.moving)): m for m in matches}
    gains = np.zeros((len(fixed), len(moving)))
    for index, match in table.items():
        gains[index] = gain(match)
    indices = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [table[index] for index in indices if index in table]


def unpaired_parts(pieces: list[PieceImage], matches: Sequence[PieceMatch]) -> list[PieceImage]:
    """Return the pieces that no match uses, and the large uncovered parts of the others."""
    left = []
    for piece in pieces:
        covers = [
            _covered_region(piece, match)
            for match in matches
            if piece.whole in (match.fixed.whole, match.moving.whole)
        ]
        if not covers:
            left.append(piece)
            continue
        reach = 0.05 * piece.radius / piece.grid.step
        parts, areas = parts_of(piece.tissue & (distance_to(np.any(covers, axis=0)) > reach))
        large = areas * piece.grid.step**2 >= LEAST_REMAINDER * piece.area
        left += [piece.restricted_to(parts == number) for number in np.flatnonzero(large)]
    return left


def _covered_region(piece: PieceImage, match: PieceMatch) -> Region:
    is_fixed = piece.whole is match.fixed.whole
    other = match.moving if is_fixed else match.fixed
    transform = match.transform if is_fixed else match.transform.inverse
    opposite = other.sample(coordinate_map(piece.grid, 16, transform), other.grid.step)
    return opposite[..., TISSUE] > 0.5
