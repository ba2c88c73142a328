"""Adapting a model without PyTorch: a linear correction of its scores, from its own features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels
from napari_patcher.segmentation.network import softmax
from napari_patcher.slides.regions import Floats

ITERATIONS = 60
MOST_SAMPLES = 40_000
RESTRAINT = 1.0
"""With one checked slide. It is divided by their number, so one odd slide cannot do much harm."""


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
    weights: Floats
    """Labels × features."""
    offsets: Floats

    @classmethod
    def fit(cls, samples: Samples, restraint: float) -> Self:
        """Fit by logistic regression. The larger `restraint`, the less the scores change."""
        from scipy.optimize import minimize  # slow to import, and most runs adapt nothing

        features = samples.features.astype(np.float32)
        mean, deviation = features.mean(0), features.std(0)
        deviation += 0.3 * deviation.mean() + 1e-3
        inputs = np.column_stack([(features - mean) / deviation, np.ones_like(features[:, 0])])
        wanted, shares = np.eye(3, dtype=np.float32)[samples.labels].T, samples.weights
        shares = shares / shares.sum()

        def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            weights = flat.reshape(3, -1).astype(np.float32)
            found = softmax(samples.scores.T + weights @ inputs.T)
            entropy = -np.log((found * wanted).sum(0) + 1e-9) @ shares
            slope = ((found - wanted) * shares) @ inputs
            return float(entropy + restraint * flat @ flat / 2), slope.ravel() + restraint * flat

        start, options = np.zeros(3 * inputs.shape[1]), {"maxiter": ITERATIONS}
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(3, -1)
        weights = (best[:, :-1] / deviation).astype(np.float32)
        return cls(weights, (best[:, -1] - weights @ mean).astype(np.float32))

    @classmethod
    def to_slides(cls, slides: Sequence[Samples]) -> Self:
        samples = Samples.joined(slides)
        stride = -(-len(samples) // MOST_SAMPLES)
        thinned = Samples(*(array[::stride] for array in vars(samples).values()))
        return cls.fit(thinned, RESTRAINT / len(slides))

    def adapted(self, scores: Floats, features: NDArray[np.floating]) -> Floats:
        """Return corrected `scores`. Both arrays have channels first, and cover the same area."""
        shifts = np.tensordot(self.weights, features, 1) + self.offsets[:, None, None]
        return scores + np.stack([cv2.resize(shift, scores.shape[:0:-1]) for shift in shifts])
