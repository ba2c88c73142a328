"""The sizes that are worth trying in place of free ones."""

from dataclasses import replace

from napari_patcher.cohort.sizes.findings import ENOUGH, Candidate
from napari_patcher.cohort.sizes.fit import Sides, best_sizes, enlarged, powers_of_two, suited
from napari_patcher.patchers.rules import default_least_px
from napari_patcher.patchers.settings import LARGEST_SIDE_PX

NETWORK_PX = 224
"""The input of most pretrained image networks."""
_BEST_TITLES = ("Best single size", "Best two sizes", "Best three sizes")


def candidates_for(sides: Sides, mpp: float | None) -> list[Candidate]:
    """Return the best single size first, then the best two and three, then the usual ones."""
    candidates = []
    for count, title in enumerate(_BEST_TITLES, start=1):
        best = _candidate(sides, title, best_sizes(sides, count))
        if len(best.sizes) < count:  # fewer sizes already suit every patch
            break
        # Thin stretches have many small patches, which can outvote most of the band.
        by_length = best_sizes(sides, count, by_length=True)
        if not _is_enough(best) and by_length != best.sizes:
            candidates.append(best)
            best = _candidate(sides, f"{title}, by length", by_length)
        candidates.append(replace(best, proposed=_is_enough(best)))
        # Half the patches that a size suits may be larger than it, and it would cut their band.
        if _is_enough(best) and (larger := enlarged(sides, best.sizes)) != best.sizes:
            roomy = _candidate(sides, f"{title}, enlarged", larger)
            candidates.append(replace(roomy, proposed=True))
    pixel = mpp or 1
    usual = [(side, "Power of two") for side in powers_of_two(candidates[0].sizes[0] / pixel)]
    for side, title in [*usual, (NETWORK_PX, "Usual network input")]:
        candidates += [_candidate(sides, title, sizes) for sizes in if_allowed(side, mpp)]
    return candidates


def if_allowed(side_px: int, mpp: float | None) -> list[tuple[float, ...]]:
    """Return the choice of this one size, or no choice if a patch cannot have it."""
    return [(side_px * (mpp or 1),)] if default_least_px(mpp) <= side_px <= LARGEST_SIDE_PX else []


def _candidate(sides: Sides, title: str, sizes: tuple[float, ...]) -> Candidate:
    fits = suited(sides, sizes)
    return Candidate(title, sizes, float(fits.mean()), float(sides[fits].sum() / sides.sum()))


def _is_enough(candidate: Candidate) -> bool:
    return min(candidate.share, candidate.length_share) >= ENOUGH
