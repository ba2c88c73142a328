"""A piece's labels and strokes on its survey's cells, and the examples drawn from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.masks.classifiers import evenly
from napari_patcher.masks.features import Survey
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA, Piece
from napari_patcher.slides.regions import Floats, Region, distance_to, grown, opened, parts_of

LABELS = GLASS, EPITHELIUM, STROMA
PER_STROKE = 150
"""Each stroke gives this many examples, so that a dab counts for as much as a large fill."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A piece as it is now, cell by cell."""

    seen: Survey
    own: Region
    labels: Pixels
    painted: Region

    @classmethod
    def of(cls, piece: Piece, seen: Survey) -> Self:
        labels, strokes = (
            seen.sample(array, piece.grid) for array in (piece.labels, piece.strokes)
        )
        # A stroke may be thinner than a cell, and miss every centre.
        flat = np.flatnonzero(piece.strokes != 0)
        flat = flat[:: 1 + len(flat) // 500_000]
        places = np.divmod(flat, piece.grid.columns)
        at = tuple(((axis + 0.5) * piece.grid.step / seen.grid.step).astype(int) for axis in places)
        strokes[at] = np.where(strokes[at], strokes[at], piece.strokes.take(flat))
        painted = strokes > 0
        labels[painted] = strokes[painted] % PAINTED_GLASS
        return cls(seen, seen.sample(piece.territory, piece.grid), labels, painted)

    def strokes(self, label: int) -> Region:
        return self.painted & (self.labels == label)

    def taught(self) -> Lesson:
        """Return examples of what was painted."""
        return self._examples([self._chosen])

    def surprises(self) -> Floats:
        """Return for each example `taught` how far the nearest unpainted cell of its label is."""
        labels = self.labels.take(self._chosen)
        distances = np.zeros(len(labels), np.float32)
        for label in np.unique(labels):
            agreeing = opened((self.labels == label) & ~self.painted, 1)
            distances[labels == label] = distance_to(agreeing).take(self._chosen[labels == label])
        return distances

    @cached_property
    def _chosen(self) -> NDArray[np.intp]:
        chosen = [np.zeros(0, np.intp)]
        for label in LABELS if self.painted.any() else ():
            # A stroke that overshoots the tissue must not teach that glass is tissue.
            meant = self.strokes(label) & (~self.seen.bare | (label == GLASS))
            numbers, areas = parts_of(meant)
            cells = np.flatnonzero(numbers)
            by_stroke = cells[np.argsort(numbers.take(cells), kind="stable")]
            for stroke in np.split(by_stroke, np.cumsum(areas)[:-1])[1:]:
                chosen.append(evenly(stroke, min(PER_STROKE, 10 * len(stroke))))
        return np.concatenate(chosen)

    def assumed(self, count: int) -> Lesson:
        """Return about `count` examples of the labels that nobody painted."""
        # Bare glass is all alike, so the glass that matters is on and beside the tissue.
        free = self.own & ~self.painted
        groups = [np.flatnonzero(free & (self.labels == label)) for label in LABELS]
        groups.append(groups[GLASS][grown(self.seen.surface.body, 1).take(groups[GLASS])])
        shares = 0.08, 0.35, 0.45, 0.12
        return self._examples(
            [
                evenly(group, min(round(share * count), 4 * len(group)))
                for group, share in zip(groups, shares, strict=True)
            ]
        )

    def _examples(self, groups: list[NDArray[np.intp]]) -> Lesson:
        cells = np.concatenate([np.zeros(0, np.intp), *groups])
        return Lesson(self.seen.at(cells), self.labels.take(cells))
