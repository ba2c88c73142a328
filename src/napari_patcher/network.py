"""Running a network with OpenCV, which needs neither PyTorch nor a GPU."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray


class Network:
    """A network in ONNX, for inputs of any size. Threads run it at once, each on a copy."""

    def __init__(self, onnx: bytes, outputs: Sequence[str]) -> None:
        self._copy = partial(cv2.dnn.readNetFromONNX, np.frombuffer(onnx, np.uint8))
        self._idle, self._outputs = [self._copy()], list(outputs)

    def __call__(self, planes: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return each output for one input. All are channels × rows × columns."""
        try:
            net = self._idle.pop()
        except IndexError:
            net = self._copy()
        net.setInput(planes[None])
        outputs = [output[0].copy() for output in net.forward(self._outputs)]
        self._idle.append(net)
        return outputs


def softmax(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the probabilities for scores whose first axis is the label."""
    powers = np.exp(scores - scores.max(0))
    return powers / powers.sum(0)
