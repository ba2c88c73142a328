"""Running a network with OpenCV, which needs neither PyTorch nor a GPU."""

from collections.abc import Sequence
from threading import Lock

import cv2
import numpy as np

from napari_patcher.slides.regions import Floats


class Network:
    """A network in ONNX, for inputs of any size. It may be called from several threads."""

    def __init__(self, onnx: bytes, outputs: Sequence[str]) -> None:
        self._net = cv2.dnn.readNetFromONNX(np.frombuffer(onnx, np.uint8))
        self._outputs = list(outputs)
        self._lock = Lock()

    def __call__(self, planes: Floats) -> list[Floats]:
        """Return each output for one input. All are channels × rows × columns."""
        with self._lock:
            self._net.setInput(planes[None])
            return [output[0].copy() for output in self._net.forward(self._outputs)]


def softmax(scores: Floats) -> Floats:
    """Return the probabilities for scores whose first axis is the label."""
    powers = np.exp(scores - scores.max(0))
    return powers / powers.sum(0)
