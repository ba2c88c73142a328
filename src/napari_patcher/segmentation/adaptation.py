"""Adapting a model without PyTorch, by kernel logistic regression on its own features.

The scores change only where the tissue resembles a sample, so a slide cannot mislead on others
that look nothing like it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.network import softmax
from napari_patcher.slides.regions import Floats

ITERATIONS = 30
MOST_SAMPLES = 24_000
CENTRES = 300
KERNEL_WIDTH = 0.2
"""A sample's influence falls to 1/e where the features' cosine has fallen by this."""
STRENGTHS = np.array([0.15, 0.5, 1.0], np.float32)
LEAST_GAIN = 0.15
"""The share of the errors that the full strength must remove, to be chosen."""
RESTRAINT = 1e-3
"""With one checked slide. It falls with the root of their number."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Places with known labels, a row for each, as one model sees them. They hold no picture."""

    features: NDArray[np.float16]
    scores: Floats
    labels: Pixels
    weights: Floats

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Adaptation:
    mean: Floats
    deviation: Floats
    centres: Floats
    """Standardised features of unit length, mostly of samples that the model got wrong."""
    weights: Floats
    """Labels × centres."""

    @classmethod
    def fit(cls, samples: Samples, restraint: float) -> Self:
        """The larger `restraint`, the less the scores change."""
        from scipy.optimize import minimize  # slow to import, and most runs adapt nothing

        features = samples.features.astype(np.float32)
        mean, deviation = features.mean(0), features.std(0)
        deviation += 0.3 * deviation.mean() + 1e-3
        directions = _directions(features, mean, deviation)
        wanted = np.eye(3, dtype=np.float32)[samples.labels].T
        shares = samples.weights / samples.weights.sum()
        errors = 1 - (softmax(samples.scores.T) * wanted).sum(0)
        chances = ((errors + 0.03) * shares).astype(float)
        count = min(CENTRES, len(samples))
        centres = np.random.default_rng(0).choice(directions, count, False, chances / chances.sum())
        # Nyström's method: in these inputs, a plain ridge is the kernel's own norm.
        values, vectors = np.linalg.eigh(_kernel(centres, centres))
        whitening = vectors / np.sqrt(values.clip(1e-3))
        inputs = _kernel(directions, centres) @ whitening

        def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            weights = flat.reshape(3, -1).astype(np.float32)
            found = softmax(samples.scores.T + weights @ inputs.T)
            entropy = -np.log((found * wanted).sum(0) + 1e-9) @ shares
            slope = ((found - wanted) * shares) @ inputs
            return float(entropy + restraint * flat @ flat / 2), slope.ravel() + restraint * flat

        start, options = np.zeros(3 * count), {"maxiter": ITERATIONS}
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(3, -1)
        return cls(mean, deviation, centres, (best @ whitening.T).astype(np.float32))

    @classmethod
    def to_slides(cls, slides: Sequence[Samples]) -> "Adaptation":
        """Fit to checked slides, only as strongly as half of them help the other half."""

        def fitted(slides: Sequence[Samples]) -> Adaptation:
            samples = Samples.joined(slides)
            stride = -(-len(samples) // MOST_SAMPLES)
            thinned = Samples(*(array[::stride] for array in vars(samples).values()))
            return cls.fit(thinned, RESTRAINT / len(slides) ** 0.5)

        whole, halves = fitted(slides), (slides[::2], slides[1::2])
        if len(slides) == 1:
            return whole
        errors = sum(
            fitted(one)._errors(Samples.joined(other)) for one, other in permutations(halves)
        )
        strength = STRENGTHS[np.argmin(errors * (1 + LEAST_GAIN * STRENGTHS))]
        return replace(whole, weights=whole.weights * strength)

    def adapted(self, scores: Floats, features: NDArray[np.floating]) -> Floats:
        """Return corrected `scores`. Both arrays have channels first, and cover the same area."""
        shifts = self._by_rows(features, lambda rows: _kernel(rows, self.centres) @ self.weights.T)
        return scores + np.moveaxis(cv2.resize(shifts, scores.shape[:0:-1]), 2, 0)

    def likeness(self, features: NDArray[np.floating], to: NDArray[np.floating]) -> Floats:
        """Return each place's greatest cosine with any of the rows in `to`."""
        known = _directions(to, self.mean, self.deviation)
        return self._by_rows(features, lambda rows: (rows @ known.T).max(1))

    def _errors(self, samples: Samples) -> Floats:
        """Return the weight of the samples that are mislabelled at each of `STRENGTHS`."""
        directions = _directions(samples.features, self.mean, self.deviation)
        shifts = _kernel(directions, self.centres) @ self.weights.T
        wrong = [(samples.scores + s * shifts).argmax(1) != samples.labels for s in STRENGTHS]
        return np.array(wrong) @ samples.weights

    def _by_rows(
        self, features: NDArray[np.floating], measure: Callable[[Floats], Floats]
    ) -> Floats:
        """Return a picture of `measure`. A row at a time, a large piece needs little memory."""
        rows = (_directions(row.T, self.mean, self.deviation) for row in features.swapaxes(0, 1))
        return np.stack(list(map(measure, rows)))


def _directions(features: NDArray[np.floating], mean: Floats, deviation: Floats) -> Floats:
    offsets = (features.astype(np.float32) - mean) / deviation
    return offsets / (np.linalg.norm(offsets, axis=1, keepdims=True) + np.float32(1e-3))


def _kernel(directions: Floats, centres: Floats) -> Floats:
    return np.exp((directions @ centres.T - 1) / np.float32(KERNEL_WIDTH))
