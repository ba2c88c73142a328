"""Train a small grader on an export's patches, triplets or bags.

usage: python examples/train_from_export.py EXPORT [patches|triplets|bags] [--epochs 10]

EXPORT needs classes and splits, and for triplets matched stains:

    napari-patcher run slides --out EXPORT --case-table cases.csv --splits 70,0,30
"""

import argparse

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from napari_patcher import read_export

SIDE, PATCHES_A_BAG, BATCH = 64, 16, 16


class Grader(nn.Module):
    """Averages the features of an item's images, of which a patch has one."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in (3, 16), (16, 32), (32, 64):
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(4, after), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.AdaptiveAvgPool2d((4, 1)), nn.Flatten())
        self.head = nn.Linear(4 * 64, classes)

    def forward(self, images: Tensor) -> Tensor:
        features = self.features((images.reshape(-1, 3, SIDE, SIDE) - 0.7) / 0.2)
        return self.head(features.reshape(len(images), -1, features.shape[1]).mean(1))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("export")
    parser.add_argument(
        "kind", nargs="?", default="patches", choices=["patches", "triplets", "bags"]
    )
    parser.add_argument("--epochs", type=int, default=10)
    given = parser.parse_args()
    export, options = (
        read_export(given.export),
        {"count": PATCHES_A_BAG} if given.kind == "bags" else {},
    )
    train, test = (
        getattr(export.select(split=s), given.kind)(SIDE, **options) for s in ("train", "test")
    )

    torch.manual_seed(0)
    model = Grader(len(export.classes))
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(given.epochs):
        for batch in DataLoader(train, BATCH, shuffle=True):
            optimiser.zero_grad()
            functional.cross_entropy(
                model(batch["image"]), batch["label"], ignore_index=-1
            ).backward()
            optimiser.step()

    with torch.no_grad():
        answers = torch.cat([model(batch["image"]).argmax(1) for batch in DataLoader(test, BATCH)])
    labels = torch.tensor(test.labels)
    for index, name in enumerate(export.classes):
        own = answers[labels == index]
        print(f"{name}: {int((own == index).sum())} of {len(own)} test {given.kind} are right")


if __name__ == "__main__":
    main()
