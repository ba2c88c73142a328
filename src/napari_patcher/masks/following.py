"""How a piece's labels follow what strokes have taught, and nothing else."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import LARGEST_GAP, SMALLEST_PATCH
from napari_patcher.masks.classifiers import Network
from napari_patcher.masks.examples import LABELS, Cells, evenly
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Piece
from napari_patcher.slides.regions import *


class P:
    tw = 1.0
    steps = 300
    like = 0.6
    forget = 0.4
    stay = 1.0
    near = 6
    R = 14
    nl = 0.8
    sm = 1.2
    far = 4
    trust = 0.5


@dataclass(frozen=True, eq=False)
class Pupil:
    network: Network
    spread: Floats
    likenesses: dict[int, Floats]

    @classmethod
    def train(cls, taught: Lesson, assumed: Lesson) -> Self:
        both = Lesson.joined([taught, assumed])
        tissue = both.labels != GLASS
        spread = both.features[tissue if tissue.sum() > 50 else ...].std(0) + np.float32(2e-3)
        likenesses = {}
        weights = np.ones(len(assumed))
        for label in np.unique(taught.labels):
            rows = np.flatnonzero(taught.labels == label)
            likenesses[int(label)] = taught.features[evenly(rows, min(len(rows), 200))] / spread
            unlike = _unlikeness(assumed.features / spread, likenesses[label])
            weights *= 1 - (assumed.labels != label) * 0.9 * np.exp(-((unlike / P.forget) ** 2))
        share = P.tw * min(1, (len(taught) / 1500) ** 0.5)
        weights = np.concatenate(
            [np.full(len(taught), share / len(taught)), weights / max(1, len(assumed))]
        )
        return cls(Network.fit(both.features, both.labels, weights, P.steps), spread, likenesses)

    def relabel(self, cells: Cells) -> Pixels:
        own = np.flatnonzero(cells.own)
        features = cells.seen.at(own)
        raw = self.network.scores(features).T
        scores = np.zeros((3, *cells.own.shape), np.float32)
        scores.reshape(3, -1)[:, own] = np.maximum(
            raw - np.maximum(np.maximum(raw[0], raw[1]), raw[2]), -5
        )
        pull = {label: self._pull(cells, label) for label in LABELS}
        for label in LABELS:
            scores[label] = blurred(
                scores[label] + P.near * pull[label] + P.stay * (cells.labels == label), P.sm
            )
        now = np.take_along_axis(scores, cells.labels[None], 0)[0]
        labels = cells.labels.copy()
        best = np.zeros_like(now)
        for label, likeness in self.likenesses.items():
            gain = scores[label] - now
            asked = np.flatnonzero(grown(gain > 0, 2) & cells.own)
            unlike = _unlikeness(cells.seen.at(asked) / self.spread, likeness)
            toll = np.zeros_like(gain)
            toll.flat[asked] = np.minimum(P.far * (unlike / P.like) ** 4, 20)
            gain -= blurred(toll * (1 - pull[label]), 1)
            gain[cells.painted | ~cells.own] = 0
            labels[gain > best] = label
            best = np.maximum(best, gain)
        return _tidied(labels, cells)

    def _pull(self, cells: Cells, label: int) -> Floats:
        strokes = cells.strokes(label)
        pull = np.zeros(strokes.shape, np.float32)
        if not strokes.any():
            return pull
        distance = distance_to(strokes)
        near = np.flatnonzero(distance < 2.5 * P.R)
        source = nearest_in(strokes).take(near)
        unlike = np.mean(((cells.seen.at(near) - cells.seen.at(source)) / self.spread) ** 2, axis=1)
        pull.flat[near] = np.exp(-((distance.take(near) / P.R) ** 2) - unlike / P.nl**2)
        return pull


def _unlikeness(features: Floats, likeness: Floats) -> Floats:
    """Return the root mean square difference from each row to the most similar in `likeness`."""
    halves = 0.5 * (likeness**2).sum(1, keepdims=True)
    chunks = np.array_split(features, 1 + len(features) // 4096)
    closest = np.concatenate([(halves - likeness @ chunk.T).min(0) for chunk in chunks])
    return np.sqrt(np.maximum((features**2).sum(1) + 2 * closest, 0) / features.shape[1])


def _tidied(labels: Pixels, cells: Cells) -> Pixels:
    before = cells.labels
    for label in LABELS:
        gained = (labels == label) & (before != label)
        strokes = cells.strokes(label)
        numbers, areas = parts_of(opened(gained, 1))
        kept = touching(gained, grown(strokes, 1) | (areas >= SMALLEST_PATCH)[numbers])
        if label == EPITHELIUM:
            kept &= touching(
                labels == label, strokes | (before == label) | (cells.seen.surface.depth < 3)
            )
        labels[gained & ~kept] = before[gained & ~kept]
    # Crumbs that a change has cut off go with it.
    for label in (EPITHELIUM, STROMA):
        gained = (labels == label) & (before != label)
        other = labels == EPITHELIUM + STROMA - label
        numbers, areas = parts_of(other)
        crumbs = touching((areas <= LARGEST_GAP)[numbers] & other, grown(gained, 1))
        labels[crumbs & ~touching(crumbs, cells.painted)] = label
    return labels


def redrawn(piece: Piece, cells: Cells, labels: Pixels) -> Pixels:
    """Return the piece's own labels, changed only where the cells' have become `labels`."""
    seen, result = cells.seen, piece.labels.copy()
    changed = labels != cells.labels
    for label in LABELS:
        gained = changed & (labels == label)
        if not gained.any():
            continue
        region = grown(gained, 2) & ((labels == label) | (labels == GLASS))
        pixels = seen.spread(blurred(region, 0.6), piece.grid) > 127
        if label != GLASS:
            found = grown(gained & (cells.labels == GLASS), 1) & (labels == label)
            pixels &= (piece.labels != GLASS) | (seen.spread(blurred(found, 0.6), piece.grid) > 127)
        result[pixels] = label
    return result
