"""Training a segmentation model on examples: the built-in one, or a lab's own."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from napari_patcher.progress import Progress, silent
from napari_patcher.segmentation.model_file import OUTPUTS, Description, Model
from napari_patcher.segmentation.training.batches import batches
from napari_patcher.segmentation.training.examples import Example
from napari_patcher.segmentation.training.fitting import fit, segmentation_loss
from napari_patcher.segmentation.training.onnx_files import to_onnx, unet_of

FINE_TUNING_RATE = 3e-4


def fine_tuned(
    start: Model,
    examples: Sequence[Example],
    minutes: float,
    checkpoint: Path,
    progress: Progress = silent,
    rate: float = FINE_TUNING_RATE,
) -> Model:
    network = unet_of(start)
    steps = fit(
        network,
        partial(batches, examples),
        segmentation_loss,
        minutes=minutes,
        rate=rate,
        checkpoint=checkpoint,
        progress=progress,
    )
    cases = len({example.case for example in examples})
    description = Description(
        started_from=start.identity, cases=cases, minutes=minutes, steps=steps
    )
    return Model(description, to_onnx(network, 3, OUTPUTS))
