"""Can a network with adaptive pooling learn from patches of mixed sizes?

usage: python examples/adaptive_pooling.py EXPORT [--epochs 12] [--seed 0]

EXPORT is made at native size, with classes and splits, in any layout but shards:

    napari-patcher run slides --out EXPORT --case-table cases.csv --splits 70,0,30

One network is trained twice: on the patches as they are, in batches of like size, and on patches
resized to their median side. It needs torch, numpy and pillow, but not napari-patcher.
"""

import argparse
import csv
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low, quantiles

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

BATCH = 16
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Row = dict[str, str]


def side(row: Row) -> int:
    return int(row["image_px"])


def network(classes: int) -> nn.Module:
    """Pool to four rows and one column: patches are surface up, so a row is a depth in the band."""
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        # Not BatchNorm: in batches of like size, its statistics would differ with the size.
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2d((4, 1)), nn.Flatten(), nn.Linear(4 * 64, classes)]
    return nn.Sequential(*layers, *head).to(DEVICE)


def batches(rows: list[Row], like_size: bool) -> Iterator[list[Row]]:
    """Sides are jittered by a tenth before sorting, so that each epoch has other batches."""
    jitter = random.uniform
    rows = sorted(rows, key=lambda row: side(row) * jitter(1, 1.1) if like_size else jitter(0, 1))
    starts = range(0, len(rows), BATCH)
    for start in random.sample(starts, len(starts)):
        yield rows[start : start + BATCH]


def load(export: Path, batch: list[Row], resize_to: int | None) -> Tensor:
    """At native size, pad to the batch's largest: no pixel is resampled or cropped away."""
    size, images = resize_to or max(map(side, batch)), []
    for row in batch:
        with Image.open(export / row["file"]) as image:
            pixels = np.array(image.resize((size, size)) if resize_to else image)
        extra = size - len(pixels)
        tensor = (torch.from_numpy(pixels).permute(2, 0, 1) / 255 - 0.7) / 0.2
        images.append(functional.pad(tensor, (extra // 2, extra - extra // 2) * 2))
    return torch.stack(images).to(DEVICE)


def train(
    export: Path, rows: list[Row], classes: list[str], resize_to: int | None, epochs: int
) -> nn.Module:
    model = network(len(classes))
    counts = Counter(row["class"] for row in rows)
    weights = torch.tensor([1 / max(counts[name], 1) for name in classes], device=DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for batch in batches(rows, like_size=resize_to is None):
            images = load(export, batch, resize_to)
            if random.random() < 0.5:
                images = images.flip(3)  # left and right only: upside down would change the grade
            truth = torch.tensor([classes.index(row["class"]) for row in batch], device=DEVICE)
            optimiser.zero_grad()
            functional.cross_entropy(model(images), truth, weights).backward()
            optimiser.step()
        schedule.step()
    return model.eval()


def report(rows: list[Row], answers: dict[str, np.ndarray]) -> None:
    """Accuracy is averaged over the classes, since a few cases are seldom evenly divided."""
    sides, truth = np.array([*map(side, rows)]), np.array([row["class"] for row in rows])
    quarters = np.searchsorted(quantiles(sides.tolist()), sides)
    print(f"{'side, px':>12} {'patches':>8}", *(f"{title:>15}" for title in [*answers, "chance"]))
    for group in [*(quarters == quarter for quarter in np.unique(quarters)), sides > 0]:
        present = np.unique(truth[group])
        shares = [
            np.mean([np.mean(given[group & (truth == name)] == name) for name in present])
            for given in answers.values()
        ]
        span = f"{sides[group].min()} to {sides[group].max()}"
        print(f"{span:>12} {group.sum():>8}", *(f"{s:>15.1%}" for s in [*shares, 1 / len(present)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("export", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    export = arguments.export
    with (export / "patches.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["class"]]
    taught, tested = ([row for row in rows if row["split"] == name] for name in ("train", "test"))
    if not taught or len(tested) < 2:
        parser.error("the export needs classes (--case-table) and a test set (--splits)")
    if any(row["image_px"] != row["side_px"] or row["shard"] or not row["file"] for row in rows):
        parser.error("the export needs image files at native size")
    classes, usual = sorted({row["class"] for row in rows}), median_low(map(side, taught))

    answers = {}
    for title, resize_to in (("native size", None), (f"resized to {usual}", usual)):
        random.seed(arguments.seed)
        torch.manual_seed(arguments.seed)
        model = train(export, taught, classes, resize_to, arguments.epochs)
        with torch.no_grad():
            best = [int(model(load(export, [row], resize_to)).argmax()) for row in tested]
        answers[title] = np.array(classes)[best]
    for name, part in (("Trained", taught), ("Tested", tested)):
        print(f"{name} on {len(part)} patches of {len({row['case'] for row in part})} cases.")
    report(tested, answers)


if __name__ == "__main__":
    main()
