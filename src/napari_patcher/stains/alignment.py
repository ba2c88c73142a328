"""The alignment of two slides, which maps a place on one to the same place on the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Box, Grid, Pixels, Points
from napari_patcher.progress import Progress, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.stains import saving
from napari_patcher.stains.pairs import Fit, Hint, Pair, Verdict
from napari_patcher.stains.registration.assignment import NO_HINTS, match_pieces, pair_pieces
from napari_patcher.stains.registration.coarse_to_fine import register_finely
from napari_patcher.stains.registration.piece_images import nearest_piece, read_pieces
from napari_patcher.stains.registration.similarity_search import SimilaritySearch
from napari_patcher.stains.transforms.piecewise import (
    NotMatching,
    PieceTransform,
    PiecewiseTransform,
)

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
        """The overall verdict: good if most paired tissue fits well and has a clear partner."""
        if not self.pairs:
            return Verdict.NOT_MATCHING
        areas = np.array([pair.shared.sum() * pair.grid.step**2 for pair in self.pairs])
        good = [pair.verdict is Verdict.GOOD and not pair.unsure for pair in self.pairs]
        return Verdict.GOOD if areas[good].sum() >= 0.75 * areas.sum() else Verdict.POOR

    def to_moving(self, points: ArrayLike) -> Points:
        """Return fixed points, in any shape (..., 2), in the moving slide's pixels.

        Raises `NotMatching` if there is no pair.
        """
        return self._forward.map_points(points)

    def to_fixed(self, points: ArrayLike) -> Points:
        """Return moving points in the fixed slide's pixels: the inverse of `to_moving`."""
        return self._backward.map_points(points)

    def pair_at(self, x: float, y: float) -> Pair | None:
        """Return the pair that a fixed point belongs to, if it is on or near paired tissue."""
        index = self._forward.piece_indices(np.array([x, y]))
        return self.pairs[index] if index >= 0 else None

    def lost(self, points: Points) -> NDArray[np.bool_]:
        """Return which fixed points lie on a piece without a partner, and so have no place."""
        return self._forward.on_unpaired_piece(points)

    def warp(self, moving: Slide, grid: Grid, progress: Progress = silent) -> Pixels:
        """Return the moving slide on a grid of the fixed one; glass away from paired tissue."""
        image = np.full((*grid.shape, 3), moving.glass, np.uint8)
        self._forward.warp_into(image, grid, moving.read_grid, cv2.INTER_LINEAR, progress)
        return image

    def unwarp_labels(
        self, render: Callable[[Grid], Pixels], grid: Grid, progress: Progress = silent
    ) -> Pixels:
        """Return the fixed slide's labels on a grid of the moving one; 0 away from a pair."""
        labels = np.zeros(grid.shape, np.uint8)
        self._backward.warp_into(labels, grid, render, cv2.INTER_NEAREST, progress)
        return labels

    def to_bytes(self) -> bytes:
        return saving.to_bytes(self.pairs, self.fixed_alone, self.moving_alone, self.hints)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(*saving.from_bytes(content))

    @cached_property
    def _forward(self) -> PiecewiseTransform:
        pieces = [
            PieceTransform(p.transform, p.shared_points, p.radius, p.scale) for p in self.pairs
        ]
        return PiecewiseTransform(pieces, self.fixed_alone)

    @cached_property
    def _backward(self) -> PiecewiseTransform:
        pieces = [
            PieceTransform(
                p.transform.inverse, p.transform(p.shared_points), p.radius * p.scale, 1 / p.scale
            )
            for p in self.pairs
        ]
        return PiecewiseTransform(pieces, self.moving_alone)


def align_slides(
    fixed: Slide, moving: Slide, hints: Sequence[Hint] = (), progress: Progress = silent
) -> Alignment:
    """Return the alignment of two slides' pieces. Pieces joined by a hint are paired."""
    points = _checked_hints(hints, fixed, moving)
    fixed_pieces = read_pieces(fixed, part(progress, 0, 0.08))
    moving_pieces = read_pieces(moving, part(progress, 0.08, 0.16))
    pairing = pair_pieces(
        fixed_pieces, moving_pieces, known_scale(fixed, moving), points, part(progress, 0.16, 1)
    )
    return Alignment(
        tuple(sorted(pairing.pairs, key=lambda pair: pair.fixed_box.centre)),
        tuple(piece.box for piece in pairing.fixed_alone),
        tuple(piece.box for piece in pairing.moving_alone),
        tuple((tuple(on_fixed), tuple(on_moving)) for on_fixed, on_moving in points.tolist()),
    )


def align_pieces(
    fixed: Slide,
    fixed_point: tuple[float, float],
    moving: Slide,
    moving_point: tuple[float, float],
    progress: Progress = silent,
) -> Alignment:
    """Return the alignment of the piece nearest to each point; both may be on one slide."""
    fixed_pieces = read_pieces(fixed, part(progress, 0, 0.15))
    moving_pieces = (
        fixed_pieces if moving is fixed else read_pieces(moving, part(progress, 0.15, 0.3))
    )
    if not (fixed_pieces and moving_pieces):
        return Alignment(())
    fixed_piece = nearest_piece(fixed_pieces, np.array(fixed_point))
    moving_piece = nearest_piece(moving_pieces, np.array(moving_point))
    scale = known_scale(fixed, moving)
    match = match_pieces(
        SimilaritySearch(), fixed_piece, moving_piece, scale, NO_HINTS, part(progress, 0.3, 0.6)
    )
    if match.verdict is Verdict.NOT_MATCHING:
        return Alignment((), (fixed_piece.box,), (moving_piece.box,))
    return Alignment((register_finely(match, False, part(progress, 0.6, 1)),))


def known_scale(fixed: Slide, moving: Slide) -> float | None:
    """Return the number of moving pixels to a fixed one, if both slides know their scale."""
    return fixed.mpp / moving.mpp if fixed.mpp and moving.mpp else None


def _checked_hints(hints: Sequence[Hint], fixed: Slide, moving: Slide) -> Points:
    if len(hints) > MOST_HINTS:
        raise SettingError(f"at most {MOST_HINTS} pairs of points can be used, not {len(hints)}")
    points = np.array(hints, float).reshape(len(hints), 2, 2)
    for slide, own in ((fixed, points[:, 0]), (moving, points[:, 1])):
        for x, y in own:
            if not (0 <= x <= slide.width and 0 <= y <= slide.height):
                raise SettingError(f"the point {x:g}, {y:g} lies outside {slide.name}")
    return points
