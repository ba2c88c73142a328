"""How a piece's labels follow what strokes have taught, and nothing else."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import LARGEST_GAP, SMALLEST_PATCH
from napari_patcher.masks.classifiers import Network, evenly
from napari_patcher.masks.examples import LABELS, PER_STROKE, Cells
from napari_patcher.masks.features import COLOUR, DEPTH
from napari_patcher.masks.lesson import Lesson
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Piece
from napari_patcher.slides.regions import (
    Floats,
    Region,
    blurred,
    distance_to,
    grown,
    local_mean,
    nearest_in,
    opened,
    parts_of,
    touching,
    window_of,
)

# Unlikeness is the root mean square difference of two cells' features, in standard deviations.
SAME = 0.45
"""A stroke lays claim to the cells that are no more unlike it than about this."""
DEPTH_WEIGHT = 3
"""Glands and lymphocytes can differ from the band in little but depth, so that counts for more."""
SURPRISES = 4, 25
"""A stroke so many cells from its own label only shifts a boundary, or shows a mistaken tissue."""
NARROWEST_REACH = 0.65
WIDEST_REACH = {GLASS: 1.1, EPITHELIUM: 1.25, STROMA: 1.9}
"""From the one to the other, its claim widens by these factors. Stroma comes in the most kinds."""
STANDING = 0.2
"""The claim of a present label, while no stroke shows what that label looks like."""
YIELDING = 0.35
"""The weight with which a cell that another label plainly claims is taught under that label."""
SIMILAR = 0.65
"""Far from the strokes, a cell that is more unlike them than this needs ever better evidence."""
NEARBY = 16
"""How many cells a stroke's own pull reaches, through tissue that looks like it."""
PULL = 6
INERTIA = 1
"""These two are added to the network's scores: next to a stroke, and for the present label."""
FULL_LESSON = 1000
"""This many painted examples weigh as much as all the present labels, and no more do."""
RIND = 4
"""How many cells a change may spread further, where the colour plainly goes on."""
TRAINING_STEPS = 300
LIKENESSES = 200
LARGE_ISLAND = 400
"""New epithelium of this many cells needn't hang together with the old."""
LARGEST_SCRAP = 0.3
"""What a change mostly surrounds goes with it, up to this share of the change's area."""


@dataclass(frozen=True, eq=False)
class Pupil:
    """A network that has learnt both the strokes and the mask, and what the strokes look like."""

    network: Network
    deviations: Floats
    likenesses: dict[int, Floats]
    """For each painted label, some of its examples, as `_likeness` gives them."""

    @classmethod
    def train(cls, taught: Lesson, surprises: Floats, assumed: Lesson) -> Self:
        """Learn from the strokes' examples, each with its surprise, and the present labels."""
        both = Lesson.joined([taught, assumed])
        tissue = both.features[both.labels != GLASS]
        deviations = (tissue if len(tissue) > 50 else both.features).std(0) + np.float32(2e-3)
        deviations[DEPTH] /= DEPTH_WEIGHT
        likenesses, claims = {}, np.zeros((len(LABELS), len(assumed)))
        for label in np.unique(taught.labels).tolist():
            likenesses[label] = _likeness(taught, surprises, label, deviations)
            unlike = _unlikeness(assumed.features / deviations, likenesses[label])
            claims[label] = np.exp(-((unlike / SAME) ** 2))
        own, standing = (assumed.labels, np.arange(len(assumed))), _standing(taught, assumed)
        trust = (claims[own] + standing) / (claims.sum(0) + standing)
        claims[own] = 0
        every = Lesson.joined([both, Lesson(assumed.features, claims.argmax(0).astype(np.uint8))])
        share = min(1, len(taught) / FULL_LESSON) ** 0.5
        weights = np.r_[
            np.full(len(taught), share / len(taught)),
            np.r_[trust, YIELDING * (1 - trust) ** 2] / max(1, len(assumed)),
        ]
        network = Network.fit(every.features, every.labels, weights, TRAINING_STEPS)
        return cls(network, deviations, likenesses)

    def relabel(self, cells: Cells) -> Pixels:
        """Return the cells' new labels. A cell only ever changes to a label that was painted."""
        pulls = [self._pull(cells, label) for label in LABELS]
        scores = self._scores(cells)
        for label in LABELS:
            bonus = PULL * pulls[label] + np.float32(INERTIA) * (cells.labels == label)
            scores[label] = blurred(scores[label] + bonus, 1.2)
        present = np.take_along_axis(scores, cells.labels[None], 0)[0]
        labels, best = cells.labels.copy(), np.zeros_like(present)
        for label, likeness in self.likenesses.items():
            gain = scores[label] - present
            asked = np.flatnonzero(grown(gain > 0, 2) & cells.own)
            unlike = _unlikeness(cells.seen.at(asked) / self.deviations, likeness)
            toll = np.zeros_like(gain)
            toll.flat[asked] = np.minimum((unlike / SIMILAR) ** 4, 20)
            gain -= blurred(toll * (1 - pulls[label]), 1)
            gain[cells.painted | ~cells.own | (cells.seen.bare & (label != GLASS))] = 0
            labels[gain > best] = label
            best = np.maximum(best, gain)
        labels = _without_specks(labels, cells)
        for label in self.likenesses:
            labels[self._rind(cells, labels, label)] = label
        return _without_crumbs(labels, cells)

    def _rind(self, cells: Cells, labels: Pixels, label: int) -> Region:
        """Return the cells around a change to `label` that have its colour, and not their own's.

        Most features are blurred, so the network alone stops short of a region's edge.
        """
        gained = (labels == label) & (cells.labels != label)
        rind = np.zeros_like(gained)
        if not gained.any():
            return rind
        near = grown(gained, RIND)
        window = window_of(grown(near, 2 * RIND))
        colours = cells.seen.features[window][..., COLOUR] / self.deviations[COLOUR]

        def difference(region: Region) -> Floats:
            planes = cv2.split(colours)
            return np.sum([(one - local_mean(one, region[window], 4)) ** 2 for one in planes], 0)

        to_new = difference(gained)
        for old in {EPITHELIUM, STROMA} - {label}:
            rest = (labels == old) & cells.own & ~cells.painted
            to_old = difference(rest & ~near)
            rind[window] |= (rest & near)[window] & (to_new + 0.5 < 0.5 * to_old)
        return touching(rind | gained, gained) & rind

    def _scores(self, cells: Cells) -> Floats:
        """Return a plane for each label: 0 where it is the likeliest, and down to −5 elsewhere."""
        own = np.flatnonzero(cells.own)
        scores = np.zeros((len(LABELS), cells.own.size), np.float32)
        for chunk in np.array_split(own, 1 + len(own) // 8192):  # to stay in the processor's cache
            found = np.ascontiguousarray(self.network.scores(cells.seen.at(chunk)).T)
            scores[:, chunk] = np.maximum(found - found.max(0), -5)
        return scores.reshape(-1, *cells.own.shape)

    def _pull(self, cells: Cells, label: int) -> Floats:
        """Return, from 0 to 1, how near each cell is to a stroke of `label`, and how like it."""
        strokes = cells.strokes(label)
        pull = np.zeros(strokes.shape, np.float32)
        if strokes.any():
            distance = distance_to(strokes) / NEARBY
            near = np.flatnonzero((distance < 2.5) & ~strokes)
            difference = cells.seen.at(near) - cells.seen.at(nearest_in(strokes).take(near))
            unlike = np.mean((difference / self.deviations) ** 2, axis=1) / (1.2 * SIMILAR) ** 2
            pull.flat[near] = np.exp(-(distance.take(near) ** 2) - unlike)
        return np.maximum(pull, strokes)


def _standing(taught: Lesson, assumed: Lesson) -> NDArray[np.float64]:
    """Return how well each present label holds where no stroke of its own looks like it."""
    # The more strokes a label has, the less likely is a kind of it that they have all missed.
    strokes = np.bincount(taught.labels, minlength=len(LABELS)) / PER_STROKE
    standing = STANDING / (1 + strokes[assumed.labels])
    # The first to be doubted is the deepest epithelium, and the last is that at the surface.
    epithelium = assumed.labels == EPITHELIUM
    if epithelium.any():
        depth = assumed.features[epithelium, DEPTH]
        standing[epithelium] *= np.exp(1.5 * (np.median(depth) - depth))
    return standing


def _likeness(taught: Lesson, surprises: Floats, label: int, deviations: Floats) -> Floats:
    """Return some examples of `label`, in a form where one product gives the unlikeness."""
    rows = evenly(np.flatnonzero(taught.labels == label), LIKENESSES)
    features = taught.features[rows]
    if label == EPITHELIUM:  # What looks the same and lies nearer the surface is epithelium too.
        features[1::2, DEPTH] *= np.resize((0.8, 0.6, 0.4), len(rows) // 2)
    features /= deviations
    reach = np.interp(surprises[rows], SURPRISES, (NARROWEST_REACH, WIDEST_REACH[label]))
    terms = np.column_stack([-2 * features, np.ones(len(rows)), (features**2).sum(1)])
    return (terms / (features.shape[1] * reach[:, None] ** 2)).astype(np.float32)


def _unlikeness(features: Floats, likeness: Floats) -> Floats:
    """Return how unlike each row of `features` is to the most similar example in `likeness`."""
    terms = np.column_stack([features, (features**2).sum(1), np.ones(len(features), np.float32)])
    chunks = np.array_split(terms, 1 + len(terms) // 4096)
    return np.sqrt(np.concatenate([(likeness @ chunk.T).min(0) for chunk in chunks]).clip(0))


def _without_specks(labels: Pixels, cells: Cells) -> Pixels:
    """Take back the changes that no stroke touches and that are too small to mean anything."""
    for label in LABELS:
        gained = (labels == label) & (cells.labels != label)
        if not gained.any():
            continue
        numbers, areas = parts_of(opened(gained, 1))
        bulk = areas.take(numbers)
        kept = touching(gained, grown(cells.strokes(label), 1) | (bulk >= SMALLEST_PATCH))
        if label == EPITHELIUM:
            roots = (cells.labels == label) | (bulk > LARGE_ISLAND) | cells.painted
            kept &= touching(labels == label, roots)
        labels = np.where(gained & ~kept, cells.labels, labels)
    return labels


def _without_crumbs(labels: Pixels, cells: Cells) -> Pixels:
    """Let the scraps of epithelium or stroma that a change has cut off go with it."""
    by_glass = grown(labels == GLASS, 1)
    for label, other in ((EPITHELIUM, STROMA), (STROMA, EPITHELIUM)):
        gained = (labels == label) & (cells.labels != label)
        if not gained.any():
            continue
        rest = labels == other
        numbers, areas = parts_of(rest)
        rim, cut, bare, painted = (
            np.bincount(numbers[region & rest], minlength=len(areas))
            for region in (grown(~rest, 1), grown(gained, 1), by_glass, cells.painted)
        )
        # A band that a change has laid bare stays: half of its rim is on the glass. A gland's
        # shell has half of its rim on the old stroma, and goes.
        most = np.where((bare == 0) & (other == EPITHELIUM), 0.35, 0.55)
        surrounded = (cut > most * rim) & (areas < LARGEST_SCRAP * gained.sum())
        scrap = ((areas <= LARGEST_GAP) | surrounded) & (cut > 0) & (painted == 0)
        labels = np.where(scrap.take(numbers) & cells.own, np.uint8(label), labels)
    return labels


def redrawn(piece: Piece, cells: Cells, labels: Pixels) -> Pixels:
    """Return the piece's own labels, changed only where the cells' have become `labels`."""
    seen, result = cells.seen, piece.labels.copy()
    changed = labels != cells.labels
    for label in LABELS:
        gained = changed & (labels == label)
        if not gained.any():
            continue
        # Reaching past the changed cells leaves no sliver where the old boundary ran.
        region = grown(gained, 2) & ((labels == label) | (labels == GLASS))
        pixels = seen.spread(blurred(region, 0.6), piece.grid) > 127
        if label != GLASS:  # The tissue's edge stays as it is, unless glass itself has changed.
            found = grown(gained & (cells.labels == GLASS), 1) & (labels == label)
            pixels &= (piece.labels != GLASS) | (seen.spread(blurred(found, 0.6), piece.grid) > 127)
        result[pixels] = label
    return result
