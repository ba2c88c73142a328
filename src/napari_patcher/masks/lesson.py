"""What strokes have taught, in a form that can be saved and applied to other slides."""

import json
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Pixels
from napari_patcher.masks.features import LOOKS
from napari_patcher.slides.regions import Floats

FORMAT = "napari-patcher lesson"
VERSION = 1
"""Raise this whenever the features change: older lessons then mean something else."""
MOST_EXAMPLES = 6000
MOST_BYTES = 20_000_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """Examples of painted tissue: a row of features and a label for each. It holds no picture."""

    features: Floats
    labels: Pixels

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def joined(cls, lessons: "list[Lesson]") -> Self:
        features = [np.zeros((0, LOOKS + 1), np.float32), *(one.features for one in lessons)]
        labels = [np.zeros(0, np.uint8), *(one.labels for one in lessons)]
        return cls(np.concatenate(features), np.concatenate(labels))

    def thinned(self, most: int = MOST_EXAMPLES) -> "Lesson":
        """Return at most `most` of the examples, evenly spaced."""
        stride = max(1, math.ceil(len(self) / most))
        return Lesson(self.features[::stride], self.labels[::stride])

    def to_bytes(self) -> bytes:
        """Return the lesson as JSON."""
        examples = {"labels": self.labels.tolist(), "features": self.features.tolist()}
        return json.dumps({"format": FORMAT, "version": VERSION, **examples}).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        damaged = PatcherError("This is not a lesson, or it is damaged.")
        if len(data) > MOST_BYTES:
            raise damaged
        try:
            saved = json.loads(data)
            if saved["format"] != FORMAT:
                raise damaged
            if saved["version"] != VERSION:
                raise PatcherError("This lesson was saved by another version of napari-patcher.")
            labels = np.array(saved["labels"], float)
            features = np.array(saved["features"], float).reshape(len(labels), LOOKS + 1)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise damaged from error
        if labels.ndim != 1 or not (
            np.isin(labels, (0, 1, 2)).all() and (abs(features) < 100).all()
        ):
            raise damaged
        return cls(features.astype(np.float32), labels.astype(np.uint8))
