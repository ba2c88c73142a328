"""Two small classifiers, each trained afresh on one slide in a fraction of a second."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_patcher.slides.regions import Floats

HIDDEN = 32
BATCH = 256
RATE = 0.02
DECAY = 3e-3
RIDGE = 0.05


def evenly(items: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Return `count` of `items`, evenly spaced, and repeated if they are too few."""
    return items[np.arange(count) * len(items) // max(count, 1)]


def linear_odds(examples: Floats, wanted: NDArray[Any], asked: Floats) -> Floats:
    """Return the log-odds of the rows `asked`, by logistic regression on the chances `wanted`.

    The model is too stiff to learn its examples' mistakes by heart.
    """
    rows = examples.astype(float)
    centre, spread = rows.mean(0), rows.std(0) + 1e-4
    scaled = np.column_stack([(rows - centre) / spread, np.ones(len(rows))])
    ridge = np.diag(np.append(np.full(len(centre), RIDGE), 1e-4)) * len(rows)
    weights = np.zeros(len(ridge))
    for _ in range(6):  # Newton's method
        found = 0.5 + 0.5 * np.tanh(scaled @ weights / 2)
        curvature = (scaled.T * (found * (1 - found))) @ scaled + ridge
        weights -= np.linalg.solve(curvature, scaled.T @ (found - wanted) + ridge @ weights)
    slopes = weights[:-1] / spread
    return asked @ slopes.astype(np.float32) + np.float32(weights[-1] - centre @ slopes)


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectified units, from a cell's features to a score for each label."""

    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats

    @classmethod
    def fit(cls, features: Floats, labels: NDArray[Any], weights: NDArray[Any], steps: int) -> Self:
        """Train by Adam on the cross-entropy. The same examples always give the same network."""
        random = np.random.default_rng(0)
        centre, spread = features.mean(0), features.std(0) + np.float32(1e-3)
        scaled, wanted = (features - centre) / spread, np.eye(3, dtype=np.float32)[labels]
        shapes = (features.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, 3), (3,)
        values = [random.normal(0, 0.2, shape).astype(np.float32) for shape in shapes]
        means, squares = [0 * value for value in values], [0 * value for value in values]
        draws = np.repeat(np.arange(len(weights)), _shares(weights, steps * BATCH))
        for step, batch in enumerate(random.permutation(draws).reshape(steps, BATCH), start=1):
            rate = RATE * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            slopes = cls(*values)._slopes(scaled[batch], wanted[batch])
            for value, mean, square, slope in zip(values, means, squares, slopes, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope * slope - square)
                value -= rate * mean / (np.sqrt(square) + 1e-6)
        first = values[0] / spread[:, None]
        return cls(first, values[1] - centre @ first, values[2], values[3])

    def scores(self, features: Floats) -> Floats:
        """Return the logarithm of each label's odds, up to a constant in each row."""
        return self._hidden(features) @ self.second + self.second_bias

    def _hidden(self, features: Floats) -> Floats:
        hidden = features @ self.first
        hidden += self.first_bias
        return np.maximum(hidden, 0, out=hidden)

    def _slopes(self, features: Floats, wanted: Floats) -> list[Floats]:
        hidden = self._hidden(features)
        error = (chances((hidden @ self.second + self.second_bias).T).T - wanted) / len(features)
        inner = (error @ self.second.T) * (hidden > 0)
        first = features.T @ inner + DECAY * self.first
        return [first, inner.sum(0), hidden.T @ error + DECAY * self.second, error.sum(0)]


def chances(scores: Floats) -> Floats:
    """Turn scores, with the labels along the first axis, into probabilities."""
    odds = np.exp(scores - np.maximum(np.maximum(scores[0], scores[1]), scores[2]))
    return odds / (odds[0] + odds[1] + odds[2])


def _shares(weights: NDArray[Any], total: int) -> NDArray[np.intp]:
    """Share out `total` in whole numbers, in proportion to `weights`."""
    running = np.cumsum(weights, dtype=float)
    return np.diff(np.rint(running / running[-1] * total).astype(np.intp), prepend=0)
