"""Deciding which piece of one slide goes with which piece of the other."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.slides.regions import Region, distance_to, parts_of
from napari_patcher.stains.field import Pose, places_on
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.search import Search
from napari_patcher.stains.trials import MATCHING, Trial, finish, try_poses
from napari_patcher.stains.views import TISSUE, View, nearest

POSES = 8
"""How many poses are tried for a piece's likeliest partner; its rivals get fewer."""
RIVAL_POSES = 3
RIVALS = 3
PROMISE = 0.75
"""A rival is tried if its thumbnail scores this share of what the likeliest partner's does."""
SCOUTS, SCOUT_SHARE = 3, 0.2
"""An unknown scale is found from this many of the largest pieces, down to this share of area."""
DOUBT = 1.5
"""A pairing is unsure if giving it up costs less evidence than this."""
CHANCE = 2.0
WHOLE_OVERLAP = 0.6
LEAST_REMAINDER = 0.15
"""The share of a piece that must be left over for it to look for a second partner."""
ROUND_ENDS = (0.0, 0.85, 0.95, 1.0)

NO_HINTS = np.zeros((0, 2, 2))


@dataclass(frozen=True)
class Pairing:
    pairs: list[Pair]
    fixed_alone: list[View]
    moving_alone: list[View]


def pair_pieces(
    fixed: list[View], moving: list[View], scale: float | None, hints: Points, progress: Progress
) -> Pairing:
    """Pair whole pieces, and then what is left over of them, as when one has broken in two."""
    search, pairs = Search(), list[Pair]()
    for start, end in pairwise(ROUND_ENDS):
        if not (fixed and moving):
            break
        share = part(progress, start, end)
        chosen = [(t, False) for t in _hinted(search, fixed, moving, scale, hints, share)]
        if not chosen:
            chosen = _assigned(_trials(search, fixed, moving, scale, part(share, 0, 0.5)))
            if not pairs and _total([trial for trial, _ in chosen]) < _chance(fixed, moving):
                break
        if not chosen:
            break
        for (trial, unsure), own in each(chosen, part(share, 0.5, 1), "Aligning the pieces"):
            pairs.append(finish(trial, unsure, own))
        trials, hints = [trial for trial, _ in chosen], NO_HINTS
        scale = scale or max(trials, key=lambda trial: trial.fixed.area).field.pose.scale
        fixed, moving = _left_over(fixed, trials), _left_over(moving, trials)
    return Pairing(pairs, [v for v in fixed if v.whole], [v for v in moving if v.whole])


def try_pair(
    search: Search,
    fixed: View,
    moving: View,
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> Trial:
    """Try two pieces that are said to belong together, even if their scales say otherwise."""
    guesses = search.guesses(fixed, moving, scale, hints, POSES)
    poses = [g.pose for g in guesses or search.guesses(fixed, moving, None, hints, POSES)]
    if len(hints) and np.ptp(hints, axis=0).max(1).min() > 0.1 * min(fixed.radius, moving.radius):
        poses += [Pose.through(hints[:, 0], hints[:, 1], mirrored) for mirrored in (False, True)]
    return try_poses(fixed, moving, poses, hints, progress)


def _hinted(
    search: Search,
    fixed: list[View],
    moving: list[View],
    scale: float | None,
    hints: Points,
    progress: Progress,
) -> Iterator[Trial]:
    groups: dict[tuple[View, View], list[Points]] = {}
    for hint in hints:
        groups.setdefault((nearest(fixed, hint[0]), nearest(moving, hint[1])), []).append(hint)
    for (views, own), share in each(
        list(groups.items()), part(progress, 0, 0.5), "Following points"
    ):
        yield try_pair(search, *views, scale, np.array(own), share)


def _trials(
    search: Search, fixed: list[View], moving: list[View], scale: float | None, progress: Progress
) -> list[Trial]:
    if scale is not None:
        return _promising(search, fixed, moving, scale, progress)
    # A speck can be blown up to look like anything, so the largest pieces settle the scale.
    scouts, large = _largest(fixed)[:SCOUTS], _largest(moving)
    trials = _promising(search, scouts, large, None, part(progress, 0, 0.4))
    best = max(trials, key=lambda trial: trial.evidence)
    if best.verdict is Verdict.NOT_MATCHING or len(fixed) == len(moving) == 1:
        return trials
    scale = best.field.pose.scale
    return [best, *_promising(search, fixed, moving, scale, part(progress, 0.4, 1), best)]


def _largest(views: list[View]) -> list[View]:
    views = sorted(views, key=lambda view: -view.area)
    return [view for view in views if view.area >= SCOUT_SHARE * views[0].area]


def _chance(fixed: list[View], moving: list[View]) -> float:
    """Return the evidence that unrelated slides may show, which grows with the pairs to try."""
    return CHANCE * math.log(len(_largest(fixed)) * len(_largest(moving)))


def _promising(
    search: Search,
    fixed: list[View],
    moving: list[View],
    scale: float | None,
    progress: Progress,
    tried: Trial | None = None,
) -> list[Trial]:
    """Try each fixed piece on the few moving ones whose thumbnails look most like its own."""
    trials = []
    for view, share in each(fixed, progress, "Pairing the pieces"):
        options = [
            (guesses, other)
            for other, _ in each(moving, part(share, 0, 0.4), "Pairing the pieces")
            if (guesses := search.guesses(view, other, scale, NO_HINTS, POSES))
        ]
        options.sort(key=lambda option: -option[0][0].score)
        for (guesses, other), own in each(options[:RIVALS], part(share, 0.4, 1), "Pairing"):
            likeliest = options[0][0]
            known = tried and tried.fixed is view and tried.moving is other
            if not known and guesses[0].score >= PROMISE * likeliest[0].score:
                poses = [g.pose for g in guesses[: POSES if guesses is likeliest else RIVAL_POSES]]
                trials.append(try_poses(view, other, poses, NO_HINTS, own))
    return trials


def _assigned(trials: list[Trial]) -> list[tuple[Trial, bool]]:
    """Return the trials that have the most evidence together, each with whether it is unsure."""
    # Scraps have few features to go wrong by, so they must fit well.
    trials = [
        trial
        for trial in trials
        if trial.verdict is Verdict.GOOD
        or (trial.verdict is Verdict.POOR and trial.fixed.whole and trial.moving.whole)
    ]
    best = _best_of(trials)

    def unsure(trial: Trial) -> bool:
        # The two halves of a broken piece are no rivals.
        others = [t for t in trials if t is not trial and (t in best or t.overlap > WHOLE_OVERLAP)]
        second = _best_of(others)
        return not set(second) <= set(best) and _total(second) > _total(best) - DOUBT

    return [(trial, unsure(trial)) for trial in best]


def _best_of(trials: list[Trial]) -> list[Trial]:
    fixed = list(dict.fromkeys(trial.fixed for trial in trials))
    moving = list(dict.fromkeys(trial.moving for trial in trials))
    table = {(fixed.index(t.fixed), moving.index(t.moving)): t for t in trials}
    gains = np.zeros((len(fixed), len(moving)))
    for place, trial in table.items():
        gains[place] = _total([trial])
    places = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [table[place] for place in places if place in table]


def _total(trials: Sequence[Trial]) -> float:
    return sum(trial.evidence - MATCHING for trial in trials)


def _left_over(views: list[View], trials: list[Trial]) -> list[View]:
    """Return the pieces that no trial uses, and any large part of the others that none covers."""
    left = []
    for view in views:
        covers = [_covered(view, t) for t in trials if view in (t.fixed, t.moving)]
        if not covers:
            left.append(view)
            continue
        reach = 0.05 * view.radius / view.grid.step
        parts, areas = parts_of(view.tissue & (distance_to(np.any(covers, axis=0)) > reach))
        large = areas * view.grid.step**2 >= LEAST_REMAINDER * view.area
        left += [view.only(parts == number) for number in np.flatnonzero(large)]
    return left


def _covered(view: View, trial: Trial) -> Region:
    is_fixed = view is trial.fixed
    other, place = (trial.moving, trial.field) if is_fixed else (trial.fixed, trial.field.inverse)
    return other.sample(places_on(view.grid, 16, place), other.grid.step)[..., TISSUE] > 0.5
