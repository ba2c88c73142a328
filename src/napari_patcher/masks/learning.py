"""Learning from strokes: the mask follows near them, and wherever the tissue looks the same."""

from collections.abc import Collection
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.anatomy import blurred
from napari_patcher.masks.features import Survey, survey
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import PAINTED_GLASS, Mask, Piece
from napari_patcher.masks.network import Network
from napari_patcher.progress import Progress, each, silent
from napari_patcher.slides.base import Slide

__all__ = ["Learner", "Lesson"]

CACHE_BYTES = 300e6


class Learner:
    def __init__(self, slide: Slide) -> None:
        self._slide = slide
        self._surveys: LRUCache[Grid, Survey] = LRUCache(CACHE_BYTES, lambda seen: seen.nbytes)
        self._lock = Lock()

    def prepare(self, mask: Mask, progress: Progress = silent) -> None:
        for piece, _ in each(mask.included, progress, "Looking at the tissue"):
            self._survey(piece)

    def lesson(self, mask: Mask) -> Lesson:
        lessons = []
        for piece in mask.included:
            seen = self._survey(piece)
            strokes = seen.sample(piece.strokes, piece.grid)
            lessons.append(Lesson(seen.at(strokes > 0), strokes[strokes > 0] % PAINTED_GLASS))
        return Lesson.joined(lessons)

    def learn(
        self,
        mask: Mask,
        lesson: Lesson | None = None,
        progress: Progress = silent,
        only: Collection[int] | None = None,
    ) -> dict[int, Pixels]:
        taught = Lesson.joined([self.lesson(mask), *([lesson] if lesson else [])])
        result = {}
        for piece, _ in each(
            [p for p in mask.included if only is None or p.number in only], progress, "Learning"
        ):
            labels = piece.labels
            if taught:
                seen = self._survey(piece)
                features = seen.at(np.ones(seen.grid.shape, bool))
                now = seen.sample(piece.labels, piece.grid).ravel()
                weights = np.r_[
                    np.full(len(taught), 1 / len(taught)), np.full(len(now), 1 / len(now))
                ]
                network = Network.fit(
                    np.r_[taught.features, features], np.r_[taught.labels, now], weights, 200
                )
                scores = network.scores(features) + 2 * np.eye(3, dtype=np.float32)[now]
                new = blurred(scores.reshape(*seen.grid.shape, 3), 1).argmax(2).astype(np.uint8)
                from napari_patcher.geometry import sample_nearest

                labels = sample_nearest(new, seen.grid.box, piece.grid)
            result[piece.number] = piece.respecting_strokes(labels)
        return result

    def doubt(self, piece: Piece) -> Pixels:
        edge = cv2.morphologyEx(
            cv2.compare(piece.labels, 1, cv2.CMP_EQ), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)
        )
        return edge * (piece.strokes == 0)

    def unsure_places(self, mask: Mask) -> list[Box]:
        return [piece.grid.box for piece in mask.included]

    def _survey(self, piece: Piece) -> Survey:
        with self._lock:
            if piece.grid not in self._surveys:
                self._surveys[piece.grid] = survey(self._slide, piece.grid)
            return self._surveys[piece.grid]
