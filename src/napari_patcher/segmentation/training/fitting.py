"""The training loop: runs for a given time, and takes up a stopped run where it was."""

import io
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from napari_patcher.files import write_atomically
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.progress import Progress, silent
from napari_patcher.segmentation.training.batches import Batch
from napari_patcher.segmentation.training.examples import NOT_EPITHELIUM, UNJUDGED
from napari_patcher.segmentation.training.muon import Muon
from napari_patcher.segmentation.training.unet import best_device

WARM_UP = 0.03
"""The share of the time in which the learning rate rises."""
AVERAGING = 0.99
"""The weights that are kept are a moving average, with this decay at each step."""
SAVE_SECONDS = 60
SCALE_WEIGHT = 0.1


def fit(
    network: nn.Module,
    batches: Callable[[Generator], Iterator[Batch]],
    loss: Callable[..., Tensor],
    *,
    minutes: float,
    rate: float,
    checkpoint: Path,
    progress: Progress = silent,
) -> int:
    """Train `network` in place and return the number of steps.

    `loss` gets the network's output and the rest of the batch. If `checkpoint` exists, training
    goes on from there; the caller removes it once the result is safe.
    """
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()
    average = AveragedModel(network, multi_avg_fn=_moving_average, use_buffers=True)
    halved = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    weights = list(network.parameters())
    muon = Muon(filter(Muon.suits, weights), torch.bfloat16 if halved else torch.float32)
    adam = torch.optim.Adam([weight for weight in weights if not Muon.suits(weight)], fused=True)
    parts = {"network": network, "average": average, "muon": muon, "adam": adam}
    steps, seconds = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        steps, seconds = saved["steps"], saved["seconds"]
        for name, held in parts.items():
            held.load_state_dict(saved[name])
    started, saved_at = time.monotonic() - seconds, seconds
    for inputs, *targets in batches(np.random.default_rng(steps)):
        done = seconds / (60 * minutes)
        if done >= 1 and steps:
            break
        progress(done, "Training")
        schedule = min(1, (done + 1e-3) / WARM_UP) * (1.02 + math.cos(math.pi * done)) / 2
        pixels = torch.from_numpy(inputs).to(device, memory_format=torch.channels_last)
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            output = network(pixels)
        loss(output, *(torch.from_numpy(t).to(device) for t in targets)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
        for optimiser in muon, adam:
            optimiser.param_groups[0]["lr"] = rate * schedule
            optimiser.step()
        average.update_parameters(network)
        steps, seconds = steps + 1, time.monotonic() - started
        if seconds - saved_at > SAVE_SECONDS:
            content, saved_at = io.BytesIO(), seconds
            states = {name: held.state_dict() for name, held in parts.items()}
            torch.save({"steps": steps, "seconds": seconds, **states}, content)
            write_atomically(checkpoint, content.getvalue())
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()
    return steps


def segmentation_loss(output: tuple[Tensor, ...], labels: Tensor, scales: Tensor) -> Tensor:
    """Cross-entropy and soft Dice on the judged pixels, and the error in the scale on tissue."""
    scores, _, scale = output
    logs = functional.log_softmax(scores.float().contiguous(), 1)
    judged, epithelium = labels != UNJUDGED, labels == EPITHELIUM
    likelihood = torch.where(
        labels == NOT_EPITHELIUM,
        torch.logaddexp(logs[:, GLASS], logs[:, STROMA]),
        logs.gather(1, labels.clamp(max=STROMA).long()[:, None])[:, 0],
    )
    entropy = -(likelihood * judged).sum() / judged.sum().clamp(min=1)
    found = logs[:, EPITHELIUM].exp() * judged
    # By crop, so that a thin band counts as much as a thick one.
    slack = 0.01 * labels[0].numel()
    dice = (2 * (found * epithelium).sum((1, 2)) + slack) / (
        (found + epithelium).sum((1, 2)) + slack
    )
    tissue = (epithelium | (labels == STROMA)).float()[:, None]
    tissue = functional.adaptive_avg_pool2d(tissue, scale.shape[2:])
    off = ((scale - scales[:, None, None, None]) ** 2 * tissue).sum() / (tissue.sum() + 1)
    return entropy + 0.7 * (1 - dice.mean()) + SCALE_WEIGHT * off


def _moving_average(averaged: list[Tensor], present: list[Tensor], count: Tensor | int) -> None:
    """Average over few steps at first, so that a short run is not held at its start."""
    decay = min(AVERAGING, float(count) / (float(count) + 9))
    for old, new in zip(averaged, present, strict=True):
        old.copy_(old.lerp(new, 1 - decay) if old.is_floating_point() else new)
