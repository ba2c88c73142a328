"""Learning from strokes: the mask follows near them, and wherever the tissue looks the same."""

from collections.abc import Collection
from threading import Lock

import numpy as np
from cachetools import LRUCache

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.doubt import doubt_in, worst_places
from napari_patcher.masks.examples import Cells
from napari_patcher.masks.features import Survey, survey
from napari_patcher.masks.following import Pupil, redrawn
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import UNPAINTED, Mask, Piece
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide

__all__ = ["Learner", "Lesson"]

CACHE_BYTES = 400e6
ASSUMED_EXAMPLES = 9000
"""How many examples of the present labels, from all pieces, stand against the strokes."""
SAVED_SURPRISE = 10
MOST_PLACES = 30


class Learner:
    """Learns from the strokes on one slide's mask. It never changes the mask that it is given."""

    def __init__(self, slide: Slide) -> None:
        self._slide = slide
        self._surveys: LRUCache[Grid, Survey] = LRUCache(CACHE_BYTES, lambda seen: seen.nbytes)
        self._lock = Lock()

    def prepare(self, mask: Mask, progress: Progress = silent) -> None:
        """Look at the pieces now, so that the first stroke is answered as fast as the rest."""
        for piece, _ in each(mask.included, progress, "Looking at the tissue"):
            self._survey(piece)

    def lesson(self, mask: Mask) -> Lesson:
        """Return what the strokes on the included pieces teach. Without strokes it is empty."""
        painted = [piece for piece in mask.included if piece.strokes.any()]
        return Lesson.joined([self._cells(piece).taught() for piece in painted]).thinned()

    def learn(
        self,
        mask: Mask,
        lesson: Lesson | None = None,
        progress: Progress = silent,
        only: Collection[int] | None = None,
    ) -> dict[int, Pixels]:
        """Return new labels for the included pieces, or `only` those, by their numbers."""
        progress(0, "Learning from the strokes")
        wanted = [piece for piece in mask.included if only is None or piece.number in only]
        painted = [self._cells(piece) for piece in mask.included if piece.strokes.any()]
        saved = lesson or Lesson.joined([])
        taught = Lesson.joined([*(cells.taught() for cells in painted), saved])
        if not taught or not wanted:
            return {piece.number: piece.respecting_strokes(piece.labels) for piece in wanted}
        # A saved lesson was painted on another slide, so it is taken to have surprised a little.
        of_saved = np.full(len(saved), SAVED_SURPRISE, np.float32)
        surprises = np.concatenate([*(cells.surprises() for cells in painted), of_saved])
        pupil = Pupil.train(taught, surprises, self._assumed(mask, part(progress, 0, 0.4)))
        learnt = {}
        for piece, _ in each(wanted, part(progress, 0.5, 1), "Following the strokes"):
            cells = self._cells(piece)
            labels = redrawn(piece, cells, pupil.relabel(cells))
            learnt[piece.number] = piece.respecting_strokes(labels)
        return learnt

    def doubt(self, piece: Piece) -> Pixels:
        """Return how unsure each of the piece's labels is, from 0 to 255; 0 under strokes."""
        cells = self._cells(piece)
        doubt = cells.seen.spread(doubt_in(cells), piece.grid)
        return doubt * (piece.territory & (piece.strokes == UNPAINTED))

    def unsure_places(self, mask: Mask) -> list[Box]:
        """Return the places most worth a look, worst first."""
        places = [place for piece in mask.included for place in worst_places(self._cells(piece))]
        return [box for _, box in sorted(places, key=lambda place: -place[0])[:MOST_PLACES]]

    def _assumed(self, mask: Mask, progress: Progress) -> Lesson:
        total = sum(piece.labels.size for piece in mask.included)
        return Lesson.joined(
            [
                self._cells(piece).assumed(ASSUMED_EXAMPLES * piece.labels.size // total)
                for piece, _ in each(mask.included, progress, "Looking at the tissue")
            ]
        )

    def _cells(self, piece: Piece) -> Cells:
        return Cells.of(piece, self._survey(piece))

    def _survey(self, piece: Piece) -> Survey:
        with self._lock:
            if piece.grid not in self._surveys:
                self._surveys[piece.grid] = survey(self._slide, piece.grid)
            return self._surveys[piece.grid]
