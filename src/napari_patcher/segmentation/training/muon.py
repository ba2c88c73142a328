"""The Muon optimiser, for convolutions. PyTorch's own takes only matrices.

It steps along the orthogonalised momentum, which here learnt faster than AdamW.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, WEIGHT_DECAY = 0.9, 0.03
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0})
        self._precision = precision

    @staticmethod
    def suits(weight: Tensor) -> bool:
        """Biases, depthwise kernels, and the first and last layers are left to Adam."""
        return bool(weight.ndim == 4 and min(weight.shape[:2]) > 3)

    def step(self) -> None:
        rate = self.param_groups[0]["lr"]
        with torch.no_grad():
            for weight in self.param_groups[0]["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                slope = weight.grad.lerp(momentum, MOMENTUM).reshape(len(weight), -1)
                update = _orthogonalised(slope.to(self._precision)).reshape(weight.shape)
                size = (
                    0.2 * max(slope.shape) ** 0.5
                )  # that of Adam's steps, so one rate serves both
                weight.mul_(1 - rate * WEIGHT_DECAY).add_(update, alpha=-rate * size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
