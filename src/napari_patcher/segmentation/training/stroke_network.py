"""The stroke network, and the mistakes and simulated strokes that it learns from."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import cv2
import numpy as np
import torch
from numpy.random import Generator
from skimage.morphology import skeletonize
from torch import Tensor, nn
from torch.nn import functional

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.inputs import SCORE_STRIDE, network_input
from napari_patcher.segmentation.mending import PLANES, mistaken_labels, stroke_planes
from napari_patcher.segmentation.model_file import Model
from napari_patcher.segmentation.segmenter import Encoding
from napari_patcher.segmentation.training.batches import Batch, augmented_crop
from napari_patcher.segmentation.training.examples import (
    NOT_EPITHELIUM,
    UNJUDGED,
    Example,
    draw_chances,
    random_crop,
)
from napari_patcher.segmentation.training.recolouring import noise
from napari_patcher.segmentation.training.unet import Conv, Up, doubled, in_float32
from napari_patcher.slides.regions import Region, distance_to, grown, opened, parts_of, touching

SIDE, BATCH = 288, 12
NEW_SCENES, POOL = 4, 400
"""Each batch has this many new crops, and takes the rest from the latest ones."""


class StrokeNetwork(nn.Module):
    """Gives each pixel's log odds of belonging to the mistake that the stroke lies in."""

    def __init__(self) -> None:
        super().__init__()
        widths = PLANES, 32, 48, 64, 64
        self.encoder = nn.ModuleList(
            nn.Sequential(Conv(given, made, 3, 2), Conv(made, made, 3))
            for given, made in pairwise(widths)
        )
        self.decoder = nn.ModuleList([Up(64, 64, 64), Up(64, 48, 48), Up(48, 32, 32)])
        self.coarse, self.fine = nn.Conv2d(32, 16, 1), nn.Conv2d(PLANES, 16, 1)
        self.head = nn.Conv2d(16, 1, 1)

    def forward(self, planes: Tensor) -> Tensor:
        maps = [planes]
        for stage in self.encoder:
            maps.append(stage(maps[-1]))
        x = maps.pop()
        for stage in self.decoder:
            x = stage(x, maps.pop())
        return in_float32(self.head, torch.relu(doubled(self.coarse(x)) + self.fine(planes)))


def stroke_loss(scores: Tensor, mistake: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(scores[:, 0].float(), mistake, weights)


@dataclass(frozen=True, eq=False)
class _Scene:
    encoding: Encoding
    truth: Pixels


def stroke_batches(
    sources: Sequence[tuple[Model, Sequence[Example]]], random: Generator
) -> Iterator[Batch]:
    """Yield strokes on the mistakes of models, each on examples that it was not trained on."""
    chances = [draw_chances(examples) for _, examples in sources]
    scenes: deque[_Scene] = deque(maxlen=POOL)
    while True:
        for _ in range(NEW_SCENES):
            model, examples = sources[source := int(random.integers(len(sources)))]
            scenes.append(
                _scene(model, examples[random.choice(len(examples), p=chances[source])], random)
            )
        tries = (_simulate(scenes[random.integers(len(scenes))], random) for _ in range(4 * BATCH))
        made = list(islice(filter(None, tries), BATCH))
        if len(made) == BATCH:
            yield tuple(np.stack(arrays, dtype=np.float32) for arrays in zip(*made, strict=True))


def _scene(model: Model, example: Example, random: Generator) -> _Scene:
    crop = (augmented_crop if random.random() < 0.5 else random_crop)(example, SIDE, random)
    scores, features, _ = model.network(network_input(crop.pixels))
    encoding = Encoding(Grid(0, 0, SIDE, SIDE, 1), crop.pixels, scores, features.astype(np.float16))
    return _Scene(encoding, crop.labels[::SCORE_STRIDE, ::SCORE_STRIDE])


def _simulate(scene: _Scene, random: Generator) -> Batch | None:
    truth, labels = scene.truth, _flawed_mask(scene, random)
    parts = [
        (label, opened(_wrong(truth, labels, label), 1)) for label in (GLASS, EPITHELIUM, STROMA)
    ]
    options = []
    for label, wrong in parts:
        numbers, areas = parts_of(wrong)
        for number in np.argsort(-areas)[:3]:
            if areas[number] > 15:
                part = numbers == number
                about_band = label == EPITHELIUM or (labels[part] == EPITHELIUM).mean() > 0.5
                options.append((areas[number] ** 0.8 * (1 if about_band else 0.12), label, part))
    if not options:
        return None
    weights = np.array([option[0] for option in options])
    _, label, part = options[random.choice(len(options), p=weights / weights.sum())]
    stroke = _stroke_in(part, random)
    old = mistaken_labels(labels[stroke])
    wrong = (truth != EPITHELIUM) if old == [EPITHELIUM] else (truth == label)
    mistake = touching(wrong & (truth != UNJUDGED) & np.isin(labels, old), stroke)
    paint = np.zeros_like(stroke)
    if random.random() < 0.15:  # earlier strokes, on what was right
        paint = (labels == truth) & (np.abs(noise(len(truth), 30, random)) < 0.08)
    known = (truth != UNJUDGED) & ((truth != NOT_EPITHELIUM) | (EPITHELIUM in [label, *old]))
    counted = known & np.isin(labels, old) & ~paint & ~stroke
    # Small mistakes are the common ones, and would be drowned by the large.
    weight = 30 / (1 + mistake.sum() / 600) ** 0.5
    return (
        stroke_planes(scene.encoding, labels, old, paint, stroke, label),
        mistake,
        counted * weight,
    )


def _flawed_mask(scene: _Scene, random: Generator) -> Pixels:
    """Mostly the model's own labels; at times a mask from elsewhere, with errors of its own."""
    scores, side = scene.encoding.scores.copy(), len(scene.truth)
    strength = random.choice([0.4, 1.5, 6], p=[0.7, 0.2, 0.1])
    labels = scores.argmax(0)
    scores[EPITHELIUM] += strength * noise(side, random.uniform(20, 90), random)
    return np.where(labels == GLASS, GLASS, scores.argmax(0)).astype(np.uint8)


def _wrong(truth: Pixels, labels: Pixels, label: int) -> Region:
    vague = (truth == NOT_EPITHELIUM) & (labels == EPITHELIUM) & (label == STROMA)
    return ((truth == label) & (labels != label)) | vague


def _stroke_in(part: Region, random: Generator) -> Region:
    """Return a stroke as people draw them: along the middle, straight through, or a dab."""
    depth = distance_to(~np.pad(part, 1))[1:-1, 1:-1]
    y, x = np.unravel_index((depth * (1 + 0.1 * noise(len(part), 20, random))).argmax(), part.shape)
    rows, columns = np.ogrid[: len(part), : len(part)]
    distance, kind = np.hypot(rows - y, columns - x), random.random()
    line = distance == 0
    if kind < 0.55:
        line |= skeletonize(part) & (distance < random.uniform(15, 90))
    elif kind < 0.85:
        reach = random.uniform(5, 45)
        near = np.argwhere(part & (distance < reach))[:, ::-1] - (x, y)
        along = np.linalg.eigh(near.T @ near)[1][:, -1] * reach
        ends = (np.rint((x, y) + sign * along).astype(int).tolist() for sign in (-1, 1))
        drawn = cv2.line(np.zeros(part.shape, np.uint8), *ends, 1).view(bool)
        line |= touching(drawn & (depth > 0.3 * depth[y, x]), line)
    return grown(line, random.choice([0, 1, 2], p=[0.3, 0.5, 0.2])) & part
