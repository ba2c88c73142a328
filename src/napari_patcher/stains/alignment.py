"""Aligning two slides, and going from a place on one to the same place on the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Box, Grid, Patch, Pixels, Points
from napari_patcher.progress import Progress, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.stains import saving
from napari_patcher.stains.pairing import NO_HINTS, pair_pieces, try_pair
from napari_patcher.stains.pairs import Fit, Pair, Verdict
from napari_patcher.stains.saving import Hint
from napari_patcher.stains.search import Search
from napari_patcher.stains.trials import finish
from napari_patcher.stains.views import nearest, views_of
from napari_patcher.stains.ways import Leg, NotMatching, Way

__all__ = [
    "Alignment",
    "Fit",
    "Hint",
    "NotMatching",
    "Pair",
    "Verdict",
    "align_pieces",
    "align_slides",
]

MOST_HINTS = 200


@dataclass(frozen=True, eq=False)
class Alignment:
    """The pairs of pieces that match. Each point follows the pair whose tissue is nearest."""

    pairs: tuple[Pair, ...]
    fixed_alone: tuple[Box, ...] = ()
    moving_alone: tuple[Box, ...] = ()
    """The pieces that match nothing on the other slide."""
    hints: tuple[Hint, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """Good where most of the paired tissue fits well and has one clear partner."""
        if not self.pairs:
            return Verdict.NOT_MATCHING
        areas = np.array([pair.shared.sum() * pair.grid.step**2 for pair in self.pairs])
        good = [pair.verdict is Verdict.GOOD and not pair.unsure for pair in self.pairs]
        return Verdict.GOOD if areas[good].sum() >= 0.75 * areas.sum() else Verdict.POOR

    def to_moving(self, points: ArrayLike) -> Points:
        """Convert fixed points, in any shape (..., 2). Raises `NotMatching` if there is no pair."""
        return self._forwards.convert(points)

    def to_fixed(self, points: ArrayLike) -> Points:
        return self._backwards.convert(points)

    def pair_at(self, x: float, y: float) -> Pair | None:
        """Return the pair that a fixed point belongs to, if it is on or near paired tissue."""
        index = self._forwards.owners(np.array([x, y]))
        return self.pairs[index] if index >= 0 else None

    def lost(self, points: Points) -> NDArray[np.bool_]:
        """Return which fixed points lie on a piece without a partner, and so have no place."""
        return self._forwards.on_lone_piece(points)

    def fit_at(self, patch: Patch) -> Fit:
        pair = self.pair_at(patch.x, patch.y)
        return pair.fit_at(patch) if pair else Fit(Verdict.NOT_MATCHING)

    def warp(self, moving: Slide, grid: Grid, progress: Progress = silent) -> Pixels:
        """Show the moving slide on a grid of the fixed one, with glass away from paired tissue."""
        picture = np.full((*grid.shape, 3), moving.glass, np.uint8)
        self._forwards.paint(picture, grid, moving.read_grid, cv2.INTER_LINEAR, progress)
        return picture

    def unwarp_labels(
        self, render: Callable[[Grid], Pixels], grid: Grid, progress: Progress = silent
    ) -> Pixels:
        """Show labels of the fixed slide on a grid of the moving one, with 0 away from a pair."""
        labels = np.zeros(grid.shape, np.uint8)
        self._backwards.paint(labels, grid, render, cv2.INTER_NEAREST, progress)
        return labels

    def to_bytes(self) -> bytes:
        return saving.write(self.pairs, self.fixed_alone, self.moving_alone, self.hints)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(*saving.read(content))

    @cached_property
    def _forwards(self) -> Way:
        legs = [Leg(p.field, p.anchors, p.radius, p.scale) for p in self.pairs]
        return Way(legs, self.fixed_alone)

    @cached_property
    def _backwards(self) -> Way:
        legs = [
            Leg(p.field.inverse, p.field(p.anchors), p.radius * p.scale, 1 / p.scale)
            for p in self.pairs
        ]
        return Way(legs, self.moving_alone)


def align_slides(
    fixed: Slide, moving: Slide, hints: Sequence[Hint] = (), progress: Progress = silent
) -> Alignment:
    """Pair the pieces of two slides and align each pair. Pieces joined by a hint are paired."""
    points = _checked(hints, fixed, moving)
    first = views_of(fixed, part(progress, 0, 0.08))
    second = views_of(moving, part(progress, 0.08, 0.16))
    found = pair_pieces(first, second, known_scale(fixed, moving), points, part(progress, 0.16, 1))
    return Alignment(
        tuple(sorted(found.pairs, key=lambda pair: pair.fixed_box.centre)),
        tuple(view.box for view in found.fixed_alone),
        tuple(view.box for view in found.moving_alone),
        tuple((tuple(here), tuple(there)) for here, there in points.tolist()),
    )


def align_pieces(
    fixed: Slide,
    fixed_point: tuple[float, float],
    moving: Slide,
    moving_point: tuple[float, float],
    progress: Progress = silent,
) -> Alignment:
    """Align the piece nearest to each point, which may be two pieces of one slide."""
    first = views_of(fixed, part(progress, 0, 0.15))
    second = first if moving is fixed else views_of(moving, part(progress, 0.15, 0.3))
    if not (first and second):
        return Alignment(())
    one, other = nearest(first, np.array(fixed_point)), nearest(second, np.array(moving_point))
    scale = known_scale(fixed, moving)
    trial = try_pair(Search(), one, other, scale, NO_HINTS, part(progress, 0.3, 0.6))
    if trial.verdict is Verdict.NOT_MATCHING:
        return Alignment((), (one.box,), (other.box,))
    return Alignment((finish(trial, False, part(progress, 0.6, 1)),))


def known_scale(fixed: Slide, moving: Slide) -> float | None:
    """Return the number of moving pixels to a fixed one, if both slides know their scale."""
    return fixed.mpp / moving.mpp if fixed.mpp and moving.mpp else None


def _checked(hints: Sequence[Hint], fixed: Slide, moving: Slide) -> Points:
    if len(hints) > MOST_HINTS:
        raise SettingError(f"at most {MOST_HINTS} pairs of points can be used, not {len(hints)}")
    points = np.array(hints, float).reshape(len(hints), 2, 2)
    for slide, own in ((fixed, points[:, 0]), (moving, points[:, 1])):
        for x, y in own:
            if not (0 <= x <= slide.width and 0 <= y <= slide.height):
                raise SettingError(f"the point {x:g}, {y:g} lies outside {slide.name}")
    return points
