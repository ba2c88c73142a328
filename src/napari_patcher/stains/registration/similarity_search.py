"""Exhaustive search for the similarity transform, by cross-correlating thumbnails with FFTs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_patcher.geometry import Points
from napari_patcher.slides.regions import Floats
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.transforms.similarity import SimilarityTransform

Spectra = NDArray[np.complex64]
Features = Callable[[Floats], Floats]
"""Turns a piece's channels into those that are correlated."""

THUMBNAIL_SIDE = 80
THUMBNAIL_RADIUS = 16
"""A thumbnail's side, and the fixed piece's radius in it."""
ANGLE_COUNT = 48
SCALE_RATIO = 1.13
"""The ratio between one scale that is tried and the next."""
SCALE_STEPS = 4
"""How many scales are tried either side of the one that makes both pieces one size."""
DUPLICATE_RADII = 0.3
"""Two transforms are duplicates if they put the piece within this many radii of each other."""

_AXIS = np.arange(THUMBNAIL_SIDE, dtype=float) - THUMBNAIL_SIDE // 2
_OFFSETS = np.dstack(np.meshgrid(_AXIS, _AXIS))
_SHIFTS = fft.ifftshift(_OFFSETS, axes=(0, 1)).reshape(-1, 2)
_ROTATIONS = [
    np.array([[math.cos(a), math.sin(a)], [-math.sin(a) * reflection, math.cos(a) * reflection]])
    for reflection in (1, -1)
    for a in np.linspace(0, math.tau, ANGLE_COUNT, endpoint=False)
]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A similarity transform, and the thumbnails' correlation under it."""

    similarity: SimilarityTransform
    score: float


class SimilaritySearch:
    """The search, with a cache of the thumbnails' spectra so that further pairs cost little."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._fixed_spectra: tuple[PieceImage, Spectra] | None = None
        self._moving_spectra: dict[tuple[PieceImage, int], Spectra] = {}

    def candidates(
        self, fixed: PieceImage, moving: PieceImage, scale: float | None, hints: Points, count: int
    ) -> list[Candidate]:
        """Return up to `count` distinct candidates, the likeliest first.

        `scale` is the number of moving pixels to a fixed one, where that is known.
        """
        if self._fixed_spectra is None or self._fixed_spectra[0] is not fixed:
            step = fixed.radius / THUMBNAIL_RADIUS
            spectra = [_spectra(fixed, self._features, rotation, step) for rotation in _ROTATIONS]
            self._fixed_spectra = fixed, np.stack(spectra).conj()
        found = []
        for scale_step in _scale_steps(fixed, moving, scale):
            found += self._best_per_rotation(
                fixed, self._fixed_spectra[1], moving, scale_step, hints
            )
        found.sort(key=lambda candidate: -candidate.score)
        return _without_duplicates(found, fixed, count)

    def _best_per_rotation(
        self,
        fixed: PieceImage,
        fixed_spectra: Spectra,
        moving: PieceImage,
        scale_step: int,
        hints: Points,
    ) -> list[Candidate]:
        step = moving.radius / THUMBNAIL_RADIUS * SCALE_RATIO**scale_step
        if (moving, scale_step) not in self._moving_spectra:
            spectra = _spectra(moving, self._features, np.eye(2), step)
            self._moving_spectra[moving, scale_step] = spectra
        products = (fixed_spectra * self._moving_spectra[moving, scale_step]).sum(1)
        scores = fft.irfft2(products, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)).reshape(len(_ROTATIONS), -1)
        candidates = []
        for rotation, score in zip(_ROTATIONS, scores, strict=True):
            matrix = rotation.T * (step * THUMBNAIL_RADIUS / fixed.radius)
            shift = moving.centre - fixed.centre @ matrix
            if len(hints):
                hinted = (hints[:, 1] - hints[:, 0] @ matrix - shift) / step
                squared_errors = ((_SHIFTS - hinted.mean(0)) ** 2).sum(1) + hinted.var(0).sum()
                score = score - np.sqrt(squared_errors + 2**2) / THUMBNAIL_RADIUS
            best = score.argmax()
            similarity = SimilarityTransform(matrix, shift + _SHIFTS[best] * step)
            candidates.append(Candidate(similarity, float(score[best])))
        return candidates


def hinted_starts(
    search: SimilaritySearch,
    fixed: PieceImage,
    moving: PieceImage,
    scale: float | None,
    hints: Points,
    count: int,
) -> list[SimilarityTransform]:
    """Return the transforms to try on two pieces said to match, even against their scales."""
    candidates = search.candidates(fixed, moving, scale, hints, count)
    candidates = candidates or search.candidates(fixed, moving, None, hints, count)
    starts = [candidate.similarity for candidate in candidates]
    if len(hints) and np.ptp(hints, axis=0).max(1).min() > 0.1 * min(fixed.radius, moving.radius):
        starts += [
            SimilarityTransform.estimate(hints[:, 0], hints[:, 1], mirrored)
            for mirrored in (False, True)
        ]
    return starts


def _scale_steps(fixed: PieceImage, moving: PieceImage, scale: float | None) -> Sequence[int]:
    if scale is None:
        return range(-SCALE_STEPS, SCALE_STEPS + 1)
    exact = math.log(scale * fixed.radius / moving.radius, SCALE_RATIO)
    return [math.floor(exact), math.floor(exact) + 1] if abs(exact) <= 2 * SCALE_STEPS else []


def _spectra(image: PieceImage, features_of: Features, rotation: Points, step: float) -> Spectra:
    features = features_of(image.sample(_OFFSETS @ (rotation * step) + image.centre, step))
    features /= np.linalg.norm(features) + 1e-6
    return fft.rfft2(np.moveaxis(features, 2, 0))


def _without_duplicates(
    candidates: list[Candidate], fixed: PieceImage, count: int
) -> list[Candidate]:
    probes = fixed.centre + fixed.radius * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    kept: list[Candidate] = []
    kept_probes = np.empty((0, *probes.shape))
    for candidate in candidates:
        mapped_probes = candidate.similarity(probes)
        distances = np.linalg.norm(kept_probes - mapped_probes, axis=2).mean(1)
        if (distances > DUPLICATE_RADII * fixed.radius * candidate.similarity.scale).all():
            kept.append(candidate)
            kept_probes = np.concatenate([kept_probes, mapped_probes[None]])
            if len(kept) == count:
                break
    return kept
