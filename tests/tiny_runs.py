"""The `run` command on slides that are just large enough for a patch."""

import zlib
from collections import defaultdict

import numpy as np
from bands import COLOURS
from cohorts import rows
from PIL import Image

from napari_patcher.cli import main
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.slides.opening import open_slide
from napari_patcher.work import review
from napari_patcher.work.store import Store
from napari_patcher.workspace.workspace import Workspace

THIRDS = "--splits", "1,1,1"


def write_slides(folder, names):
    """Write a slide of its own content for each name, with its mask beside it."""
    labels = np.zeros((140, 150), np.uint8)
    labels[40:70, 20:130], labels[70:120, 20:130] = 1, 2
    paths = [folder / f"{name}.png" for name in names]
    for name, path in zip(names, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        grain = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 8, (140, 150, 1), "u1")
        Image.fromarray(COLOURS[labels] - grain).save(path)
        Image.fromarray(labels).save(path.with_name(f"{path.stem}_mask.png"))
    return paths


def write_cases(folder, lines, encoding="utf-8"):
    """Write a case table, and return the options that give it."""
    (folder / "cases.csv").write_bytes("\r\n".join(lines).encode(encoding))
    return "--case-table", folder / "cases.csv"


def approve(path, label=""):
    """Approve all of a slide's patches, and give them a class."""
    with open_slide(path) as slide:
        store = Store(slide)
        state = Workspace(slide).with_mask(store.load())
        state, _ = review.add_result(state, place_patches(state.mask), PatchSettings())
        numbers = [entry.number for entry in state.chosen.entries]
        state = review.decide(state, numbers, Status.APPROVED)
        store.save(review.classify(state, numbers, label), "Test")


def run(slides, out, *options):
    return main([str(word) for word in ("run", slides, "--out", out, "--workers", 1, *options)])


def exported(slides, out, *options, column="split"):
    """Run the command, and return each slide's one value in `column`."""
    assert run(slides, out, *options) == 0
    found = defaultdict(set)
    for row in rows(out):
        found[row["slide"]].add(row[column])
    return {slide: value for slide, (value,) in found.items()}
