"""The network that finds folds of the section, and the batches that it learns from."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator
from section_folds import fold_crop
from torch import Tensor, nn
from torch.nn import functional

from napari_patcher.patchers.folds import SIDE, STRIDE, fold_input
from napari_patcher.segmentation.training.batches import Batch
from napari_patcher.segmentation.training.examples import Example, draw_chances
from napari_patcher.segmentation.training.unet import Conv

BATCH, FRESH, KEPT = 64, 12, 40_000
"""Drawing a crop takes longer than learning from it, so each serves in several batches."""


def fold_network() -> nn.Module:
    return nn.Sequential(
        Conv(3, 16, 3, 2),
        Conv(16, 32, 3, 2),
        Conv(32, 32, 3),
        Conv(32, 48, 3, 2),
        *(Conv(48, 48, 3) for _ in range(4)),
        nn.Conv2d(48, 1, 1),
    )


def _seen(example: Example, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the network's input for a crop, and the share of each cell that is folded."""
    pixels, deep = fold_crop(example, random)
    cells = cv2.resize(deep, (SIDE // STRIDE,) * 2, interpolation=cv2.INTER_AREA)
    return fold_input(pixels, (255, 255, 255)), cells[None]


def fold_batches(examples: Sequence[Example], random: Generator) -> Iterator[Batch]:
    chances, crops = draw_chances(examples), []
    while True:
        chosen = random.choice(len(examples), FRESH, p=chances)
        crops += [_seen(examples[index], random) for index in chosen]
        del crops[:-KEPT]
        batch = zip(*(crops[i] for i in random.integers(len(crops), size=BATCH)), strict=True)
        turns, mirror = random.integers(4), random.choice([-1, 1])
        yield tuple(np.rot90(np.stack(part)[..., ::mirror], turns, (2, 3)).copy() for part in batch)


def fold_loss(odds: Tensor, shares: Tensor) -> Tensor:
    """A cell counts as folded when half of it is, so that a narrow fold is found too."""
    return functional.binary_cross_entropy_with_logits(odds.float(), (2 * shares).clamp(max=1))
