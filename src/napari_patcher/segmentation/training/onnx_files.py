"""Networks between PyTorch and ONNX. Weights keep their names, so that training can go on."""

import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from onnx import numpy_helper
from torch import nn

from napari_patcher.errors import PatcherError
from napari_patcher.segmentation.inputs import SIDE_MULTIPLE
from napari_patcher.segmentation.model_file import Model
from napari_patcher.segmentation.training.unet import UNet


def to_onnx(network: nn.Module, channels: int, outputs: Sequence[str]) -> bytes:
    """Return `network` as OpenCV 4 and 5 both read it. They take any size despite the fixed one."""
    content, side = io.BytesIO(), 2 * SIDE_MULTIPLE
    with warnings.catch_warnings(action="ignore"):  # of the older exporter's coming end
        torch.onnx.export(
            network.eval().to(memory_format=torch.contiguous_format),
            (torch.zeros(1, channels, side, side),),
            content,
            dynamo=False,
            training=torch.onnx.TrainingMode.PRESERVE,  # or normalisations are folded away
            opset_version=13,
            output_names=list(outputs),
        )
    return content.getvalue()


def load_weights(network: nn.Module, content: bytes) -> None:
    graph = onnx.load_from_string(content).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The exporter stores equal tensors once.
    copies = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored]
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}
    weights = network.state_dict()
    for name, own in weights.items():
        if own.is_floating_point():
            if name not in stored or stored[name].shape != own.shape:
                raise PatcherError(
                    "This model's network is of another kind, and cannot be trained."
                )
            own.copy_(torch.tensor(stored[name]))


def unet_of(model: Model) -> UNet:
    network = UNet()
    load_weights(network, model.onnx)
    return network
