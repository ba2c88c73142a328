"""Trying every turn, mirror, scale and shift of one piece on another, on thumbnails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_patcher.geometry import Points
from napari_patcher.stains.features import features_of
from napari_patcher.stains.field import Pose
from napari_patcher.stains.views import View

Spectra = NDArray[np.complex64]

SIDE = 80
RADIUS = 16
"""A thumbnail's side, and the fixed piece's radius in it."""
TURNS = 48
RUNG = 1.13
"""Scales are tried on a ladder, each this much above the last."""
RUNGS = 4
"""How many rungs are tried either side of the scale that makes both pieces one size."""
ALIKE = 0.3
"""Poses are one and the same if they put the piece within this many radii of each other."""

_OFFSETS = np.dstack(np.meshgrid(*[np.arange(SIDE) - SIDE // 2] * 2)).astype(float)
_SHIFTS = fft.ifftshift(_OFFSETS, axes=(0, 1)).reshape(-1, 2)
_TURNS = [
    np.array([[math.cos(a), math.sin(a)], [-math.sin(a) * flip, math.cos(a) * flip]])
    for flip in (1, -1)
    for a in np.linspace(0, math.tau, TURNS, endpoint=False)
]


@dataclass(frozen=True, slots=True)
class Guess:
    pose: Pose
    score: float


class Search:
    """Guesses at poses. It keeps each piece's thumbnails, so that further pairs cost little."""

    def __init__(self) -> None:
        self._turned: tuple[View, Spectra] | None = None
        self._scaled: dict[tuple[View, int], Spectra] = {}

    def guesses(
        self, fixed: View, moving: View, scale: float | None, hints: Points, count: int
    ) -> list[Guess]:
        """Return up to `count` distinct poses, the likeliest first.

        `scale` is the number of moving pixels to a fixed one, where that is known.
        """
        if self._turned is None or self._turned[0] is not fixed:
            step = fixed.radius / RADIUS
            self._turned = fixed, np.stack([_spectra(fixed, t, step) for t in _TURNS]).conj()
        found = []
        for rung in _rungs(fixed, moving, scale):
            found += self._at_rung(fixed, self._turned[1], moving, rung, hints)
        return _distinct(sorted(found, key=lambda guess: -guess.score), fixed, count)

    def _at_rung(
        self, fixed: View, turned: Spectra, moving: View, rung: int, hints: Points
    ) -> list[Guess]:
        step = moving.radius / RADIUS * RUNG**rung
        if (moving, rung) not in self._scaled:
            self._scaled[moving, rung] = _spectra(moving, np.eye(2), step)
        products = (turned * self._scaled[moving, rung]).sum(1)
        scores = fft.irfft2(products, (SIDE, SIDE)).reshape(len(_TURNS), -1)
        guesses = []
        for turn, score in zip(_TURNS, scores, strict=True):
            matrix = turn.T * (step * RADIUS / fixed.radius)
            shift = moving.centre - fixed.centre @ matrix
            if len(hints):
                wanted = (hints[:, 1] - hints[:, 0] @ matrix - shift) / step
                misses = ((_SHIFTS - wanted.mean(0)) ** 2).sum(1) + wanted.var(0).sum()
                score = score - np.sqrt(misses + 2**2) / RADIUS
            best = score.argmax()
            guesses.append(Guess(Pose(matrix, shift + _SHIFTS[best] * step), float(score[best])))
        return guesses


def _rungs(fixed: View, moving: View, scale: float | None) -> Sequence[int]:
    if scale is None:
        return range(-RUNGS, RUNGS + 1)
    rung = math.log(scale * fixed.radius / moving.radius, RUNG)
    return [math.floor(rung), math.floor(rung) + 1] if abs(rung) <= 2 * RUNGS else []


def _spectra(view: View, turn: Points, step: float) -> Spectra:
    features = features_of(view.sample(_OFFSETS @ (turn * step) + view.centre, step))
    features /= np.linalg.norm(features) + 1e-6
    return fft.rfft2(np.moveaxis(features, 2, 0))


def _distinct(guesses: list[Guess], fixed: View, count: int) -> list[Guess]:
    probes = fixed.centre + fixed.radius * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    kept: list[Guess] = []
    places = np.empty((0, *probes.shape))
    for guess in guesses:
        place = guess.pose(probes)
        apart = np.linalg.norm(places - place, axis=2).mean(1)
        if (apart > ALIKE * fixed.radius * guess.pose.scale).all():
            kept.append(guess)
            places = np.concatenate([places, place[None]])
            if len(kept) == count:
                break
    return kept
