"""Local search: improving a layout one square at a time, with all the others held still."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Patch, Pixels, Points
from napari_patcher.patchers.algorithms.full_thickness.scoring import (
    CANDIDATE_SIDES,
    COVERAGE_REWARD,
    PATCH_SAMPLES,
    WINDOW_BORDER,
    WINDOW_SIDE,
    ScoredSquare,
    ScoreWeights,
    best_square,
)
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.constraints.spatial_hash import SpatialHash
from napari_patcher.patchers.rules import PlacementRules, check_patch_count
from napari_patcher.patchers.squares.coverage import COVERED, FULL_THICKNESS, coverage_of
from napari_patcher.patchers.squares.sampling import RotatedGrid
from napari_patcher.patchers.squares.shapes import (
    LEAST_ON_SLIDE,
    bounding_box,
    share_on_slide,
    square,
)
from napari_patcher.patchers.squares.vectors import Indices, angle_of

WASTE_PENALTY = 0.8
OVERLAP_PENALTY = 1.9
FULL_THICKNESS_REWARD = 3.2
YIELDING_PENALTY = 0.2
ASKEW_DEG = 60
LEAST_SCORE = 0.2
"""A square must score this much for each pixel that a band through it would fill."""
LEAST_GAP_FILLER_SCORE = 0.1
"""One that doesn't span the band must score this much of its thickness squared."""
LEAST_GAIN = 0.01
"""A move must gain this share of a square's area, or the search would chase its own rounding."""
CLEARANCE_FACTOR = 1 + 2 / PATCH_SAMPLES
"""One pixel of the window more on each side."""
EXTRA_TOLERANCE_DEG = 1.5
"""How far a tilt may lag behind the band, beyond the band's own tolerance."""


@dataclass(eq=False, slots=True)
class PlacedSquare:
    """A patch in the layout under search, with what it covers."""

    patch: Patch
    box: Box
    grid: RotatedGrid
    coverage: Pixels
    """On `grid`: `FULL_THICKNESS`, or `COVERED` where the band is cut."""
    settled: bool = False
    """True if nothing near it has moved since it was last improved."""


@dataclass(frozen=True, slots=True)
class LocalBand:
    """The band's direction, tilt tolerance and thickness at one place."""

    angle_deg: float
    tolerance_deg: float
    thickness: float

    def is_too_far_from(self, angle_deg: float) -> bool:
        off = abs(_angle_between(self.angle_deg, angle_deg))
        return off > self.tolerance_deg + EXTRA_TOLERANCE_DEG

    def angles(self, now_deg: float, turn_deg: float) -> list[float]:
        """Return the angle `now_deg` and one to each side of it, as far as the band allows."""
        off = _angle_between(self.angle_deg, now_deg)
        if self.is_too_far_from(now_deg):
            off = math.copysign(self.tolerance_deg, off)
            now_deg = self.angle_deg + off
        most = self.tolerance_deg
        turned = (min(max(off + t, -most), most) for t in (-turn_deg, turn_deg))
        least_turn = max(turn_deg / 2, EXTRA_TOLERANCE_DEG)
        return [now_deg, *(self.angle_deg + t for t in turned if abs(t - off) > least_turn)]


class LocalSearch:
    """A layout and the moves that improve it. Patches in `rules.keep` count, but never move."""

    def __init__(
        self, bands: Bands, rules: PlacementRules, ups: Points, tolerance_deg: Points
    ) -> None:
        self.bands, self.rules = bands, rules
        self.overlap_factor = 1.0
        """A factor on the penalty for overlap."""
        self.mean_area = 0.0
        """Less is spent on a square that is far smaller than this."""
        self.squares: dict[PlacedSquare, None] = {}
        self._angles, self._tolerances = angle_of(ups), tolerance_deg
        self._index: SpatialHash[PlacedSquare] = SpatialHash(bands, rules)
        self._band_cache: dict[tuple[float, float], LocalBand] = {}
        self._pieces = [
            (grid.box, (RotatedGrid.of_grid(grid), filled))
            for grid, filled in bands.filled_epithelium
        ]
        self._clearance = 1.0
        self._kept = [self.with_coverage(patch) for patch in rules.keep]
        for kept in self._kept:
            self._index.add(kept, kept.box)

    @property
    def patches(self) -> list[Patch]:
        return [placed.patch for placed in self.squares]

    def with_coverage(self, patch: Patch, filled: Pixels | None = None) -> PlacedSquare:
        """Return `patch` with its coverage. `filled` is its epithelium, if that is at hand."""
        grid = RotatedGrid.of_patch(patch, PATCH_SAMPLES if filled is None else len(filled))
        if filled is None:
            filled = grid.sample(self.bands.filled_epithelium)
        grid.step *= self._clearance
        return PlacedSquare(patch, bounding_box(patch), grid, coverage_of(filled))

    def add_clearance(self) -> None:
        """Enlarge the squares as their neighbours see them, so that none overlaps at all."""
        for placed in (*self._kept, *self.squares):
            placed.grid.step *= CLEARANCE_FACTOR / self._clearance
        self._clearance = CLEARANCE_FACTOR

    def add(self, placed: PlacedSquare) -> None:
        self._index.add(placed, placed.box)
        self.squares[placed] = None
        check_patch_count(len(self.squares))

    def remove(self, placed: PlacedSquare) -> None:
        self._index.remove(placed, placed.box)
        del self.squares[placed]

    def mark_unsettled(self, box: Box) -> None:
        """Mark the squares in `box` for another look, unless they are far larger than it."""
        for near in self._index.intersecting(box):
            near.settled &= near.box.width > 4 * box.width

    def near(self, box: Box) -> list[PlacedSquare]:
        return self._index.intersecting(box)

    def score_of(self, grid: RotatedGrid, squares: list[PlacedSquare]) -> float:
        """Return what `squares` score together on `grid`, by the weights that each move has."""
        band = grid.sample(self.bands.filled_epithelium).view(bool)
        coverages = np.array([grid.resample(placed.grid, placed.coverage) for placed in squares])
        times, best = np.count_nonzero(coverages, axis=0), coverages.max(0)
        score = (
            COVERAGE_REWARD * np.count_nonzero(best[band])
            + self._full_thickness_reward * np.count_nonzero(best[band] == FULL_THICKNESS)
            - WASTE_PENALTY * np.count_nonzero(best[~band])
            - OVERLAP_PENALTY * self.overlap_factor * (times.sum() - np.count_nonzero(times))
        )
        return float(score * grid.step**2)

    def covers(self, x: float, y: float) -> bool:
        near = self._index.intersecting(Box(x, y, x, y))
        return any(placed.grid.contains(x, y) for placed in near)

    def band_at(self, x: float, y: float) -> LocalBand:
        if (x, y) not in self._band_cache:
            self.look_up_band([(x, y)])
        return self._band_cache[x, y]

    def look_up_band(self, points: Iterable[tuple[float, float]]) -> None:
        """Prepare `band_at` for many points, which takes little longer than for one."""
        if new := [point for point in points if point not in self._band_cache]:
            found = self.bands.station_tree.query(new, 2)
            for point, distances, stations in zip(new, *found, strict=True):
                self._band_cache[point] = self._interpolated_band(*distances, *stations)

    def _interpolated_band(self, near: float, far: float, first: int, second: int) -> LocalBand:
        angle = float(self._angles[first])
        if 0 < far < math.inf and abs(turn := _angle_between(angle, self._angles[second])) < 25:
            angle += float(turn * near / (near + far))
        return LocalBand(angle, float(self._tolerances[first]), float(self.bands.thickness[first]))

    def is_misaligned(self, patch: Patch) -> bool:
        """Return whether the patch's tilt is further from the band's than is tolerated."""
        return self.band_at(patch.x, patch.y).is_too_far_from(patch.angle_deg)

    def is_askew(self, stations: Indices, angle_deg: float) -> NDArray[np.bool_]:
        """Return where the band plainly faces another way than a square at `angle_deg` does."""
        off = np.abs((self._angles[stations] - angle_deg + 180) % 360 - 180)
        return off > ASKEW_DEG + 2 * self._tolerances[stations]

    def improve(self, old: PlacedSquare, turn_deg: float, most_shift: int) -> None:
        """Replace `old` with the best square near it, or with none if none scores enough."""
        self.remove(old)
        new = self.best_near(old.patch, turn_deg, most_shift)
        if new and new.patch == old.patch:
            new.settled = True
        elif not (new and self.is_small(new.patch)):
            self.mark_unsettled(old.box)
        if new:
            new.settled |= self.is_small(new.patch) and not self.is_misaligned(new.patch)
            self.add(new)

    def is_small(self, patch: Patch) -> bool:
        return patch.side_px**2 < self.mean_area / 3

    def best_near(
        self, patch: Patch, turn_deg: float, most_shift: int, *, yielding: bool = False
    ) -> PlacedSquare | None:
        """Return the best square within `most_shift` window pixels and `turn_deg` of `patch`.

        If the others are `yielding`, overlap costs little, since they will make room.
        """
        band, step = self.band_at(patch.x, patch.y), patch.side_px / PATCH_SAMPLES
        sides = _candidate_sides(
            patch.side_px, self.rules.sizes, self.rules.least_px, self.rules.largest_px
        )
        if self.is_small(patch):
            turn_deg = 0
        windows = self._windows(patch, band.angles(patch.angle_deg, turn_deg))
        weights = self._weights(patch, band)
        if yielding:
            weights = weights._replace(overlap_penalty=YIELDING_PENALTY)
        scored = [best_square(*window[1:], weights, tuple(sides), most_shift) for window in windows]
        best, (grid, filled, _) = max(zip(scored, windows, strict=True), key=lambda b: b[0].score)

        unmoved = ScoredSquare(
            scored[0].score - scored[0].gain, 0, WINDOW_BORDER, WINDOW_BORDER, PATCH_SAMPLES
        )
        least_gain = LEAST_GAIN * max(PATCH_SAMPLES**2, 2 * self.mean_area / step**2)
        if best.score - unmoved.score < least_gain:
            best, (grid, filled, _) = unmoved, windows[0]
        x, y = grid.to_slide(best.column + best.side / 2, best.row + best.side / 2)
        found = square(x, y, sides[best.side], grid.angle_deg)
        filled = filled[best.row : best.row + best.side, best.column : best.column + best.side]
        if share_on_slide(found, self.bands.slide) < LEAST_ON_SLIDE:
            return self._moved_onto_slide(found)
        result = self.with_coverage(found, filled)
        enough = yielding or self._is_enough(best.score * step**2, result, filled, band)
        return result if enough else None

    def _windows(
        self, patch: Patch, angles: list[float]
    ) -> list[tuple[RotatedGrid, Pixels, Pixels]]:
        """Return a window around the patch at each angle: the epithelium, and others' coverage."""
        step, windows = patch.side_px / PATCH_SAMPLES, []
        box = bounding_box(patch).grown(1.5 * WINDOW_BORDER * step)
        others = [(other.grid, other.coverage) for other in self._index.intersecting(box)]
        # At another angle the window's corners reach further.
        reach = box.grown(patch.side_px / 2)
        pieces = [piece for own, piece in self._pieces if own.meets(reach)]
        for angle in angles:
            grid = RotatedGrid(patch.x, patch.y, step, angle, (WINDOW_SIDE, WINDOW_SIDE))
            windows.append((grid, grid.combine(pieces), grid.combine(others)))
        return windows

    def _band_share(self, patch: Patch, band: LocalBand) -> float:
        """Return how much of the patch the band could fill, given the sizes allowed."""
        return min(1.0, band.thickness / max(self.rules.smallest_px, patch.side_px / 2))

    @property
    def _full_thickness_reward(self) -> float:
        """It rises with the penalty for overlap, which a square could else escape by a cut."""
        return FULL_THICKNESS_REWARD * math.sqrt(self.overlap_factor)

    def _weights(self, patch: Patch, band: LocalBand) -> ScoreWeights:
        # Where the sizes allowed dwarf the band, waste can't be helped and must not rule it out.
        discount, step = min(1.0, 2 * self._band_share(patch, band)), patch.side_px / PATCH_SAMPLES
        thickness = min(band.thickness, patch.side_px / (1 + 2 * self.rules.margin))
        margin = round(self.rules.margin * thickness / step)
        longest = self.rules.largest_px / step
        overlap = OVERLAP_PENALTY * self.overlap_factor * discount
        full_thickness = self._full_thickness_reward
        return ScoreWeights(WASTE_PENALTY * discount, overlap, full_thickness, margin, longest)

    def _is_enough(
        self, score: float, placed: PlacedSquare, filled: Pixels, band: LocalBand
    ) -> bool:
        if score < LEAST_SCORE * self._band_share(placed.patch, band) * placed.patch.side_px**2:
            return False
        if score >= LEAST_GAP_FILLER_SCORE * min(band.thickness, self.rules.largest_px) ** 2:
            return True
        return bool(2 * np.count_nonzero(placed.coverage == COVERED) <= np.count_nonzero(filled))

    def _moved_onto_slide(self, patch: Patch) -> PlacedSquare | None:
        """Return the patch moved in from the slide's edge, and shrunk if it must be."""
        slide, side = self.bands.slide, patch.side_px
        while side >= self.rules.smallest_px:
            x = min(max(patch.x, side / 3), max(slide.right - side / 3, slide.right / 2))
            y = min(max(patch.y, side / 3), max(slide.bottom - side / 3, slide.bottom / 2))
            moved = square(x, y, side, patch.angle_deg)
            if share_on_slide(moved, slide) >= LEAST_ON_SLIDE:
                return self.with_coverage(moved)
            smaller = [size for size in self.rules.sizes if size < side]
            side = max(smaller, default=0) if self.rules.sizes else int(0.9 * side)
        return None


@lru_cache(maxsize=1024)
def _candidate_sides(side: int, sizes: tuple[int, ...], least: int, most: int) -> dict[int, int]:
    """Return the sides to try around `side`, as window pixels mapped to slide pixels."""
    sizes = sizes or tuple(round(samples * side / PATCH_SAMPLES) for samples in CANDIDATE_SIDES)
    allowed = [size for size in sizes if least <= size <= most]
    sides = {round(size * PATCH_SAMPLES / side): size for size in allowed}
    in_window = {samples: size for samples, size in sides.items() if samples in CANDIDATE_SIDES}
    return in_window | {PATCH_SAMPLES: side}


def _angle_between(from_deg: float, to_deg: float) -> float:
    return (to_deg - from_deg + 180) % 360 - 180
