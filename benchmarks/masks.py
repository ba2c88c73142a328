"""Score the mask against people's outlines, out of fold, and time it on a whole slide.

usage: python benchmarks/masks.py DATA MODELS SCORER [PART ...]

DATA is described in docs/model-card.md. MODELS is the folder that `training/make_models.py` wrote:
each image is scored with the fold's model that has not seen its case. SCORER is a script whose
`add_stroke(painted, image, truth, found)` paints along the largest mistake. The parts are:

first     the first mask, with and without the scale, its confidence, and colour thresholds
strokes   the mask after five strokes, and how much that was right they spoiled
learning  the first mask after other held-out sections are checked: of its case, then of others
time      the built-in model on `slides/skin_three_sections.tif`
"""

import argparse
import csv
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from napari_patcher.geometry import Box, Grid, Pixels, sample_nearest
from napari_patcher.masks.changes import Change, changes_in
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask
from napari_patcher.network import Network
from napari_patcher.segmentation.adaptation import Adaptation, Samples
from napari_patcher.segmentation.mending import find_mistake, mend_all
from napari_patcher.segmentation.model_file import Model, read_model
from napari_patcher.segmentation.sampling import slide_samples
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.segmentation.thresholds import apply_thresholds, suggest_thresholds
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.opening import open_slide

sys.path.append(str(Path(__file__).parents[1] / "training"))
from dataset import PAS_MPP, fold_of

STROKES, UNJUDGED = 5, 255


@dataclass(frozen=True, eq=False)
class Section:
    path: Path
    case: str
    stain: str
    mpp: float
    model: Model

    @cached_property
    def pixels(self) -> Pixels:
        return np.asarray(Image.open(self.path).convert("RGB"))

    @cached_property
    def truth(self) -> Pixels:
        return np.asarray(Image.open(self.path.with_stem(f"{self.path.stem}_truth")))

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(ArraySlide(self.pixels, self.mpp), self.model)

    @cached_property
    def first(self) -> Mask:
        return self.segmenter.first_mask()

    def found(self, mask: Mask) -> np.ndarray:
        return mask.render(Grid.over(mask.box, 1)) == EPITHELIUM

    def dice(self, found: np.ndarray) -> float:
        wanted, found = self.truth == EPITHELIUM, found & (self.truth != UNJUDGED)
        return 2 * (wanted & found).sum() / (wanted.sum() + found.sum())


def conjunctiva(data: Path, models: Path) -> list[Section]:
    rows = list(csv.DictReader((data / "conjunctiva/index.csv").read_text().splitlines()))
    folds = fold_of({row["case"] for row in rows})
    return [
        Section(
            data / f"conjunctiva/{row['name']}.png",
            row["case"],
            row["stain"],
            float(row["mpp"]),
            read_model(models / f"fold-{folds[row['case']]}.model"),
        )
        for row in rows
    ]


def first(section: Section) -> dict[str, float]:
    mask, pixels = section.first, section.pixels
    unscaled = Segmenter(ArraySlide(pixels), section.model).first_mask()
    areas = [np.count_nonzero(piece.labels == EPITHELIUM) + 1 for piece in mask.pieces]
    return {
        "first": section.dice(section.found(mask)),
        "confidence": np.average([piece.confidence for piece in mask.pieces], weights=areas),
        "no scale": section.dice(section.found(unscaled)),
        "thresholds": section.dice(apply_thresholds(pixels, suggest_thresholds(pixels)) == 1),
    }


def strokes(
    section: Section, add_stroke: Callable[..., None], network: Network
) -> dict[str, float]:
    mask, truth = section.first, section.truth
    before = found = section.found(mask)
    painted, grid = np.zeros_like(truth), Grid.over(mask.box, mask.step)
    for _ in range(STROKES):
        add_stroke(painted, section.pixels, truth, found)
        drawn = list(changes_in(grid, sample_nearest(painted, mask.box, grid)))
        found = section.found(mend_all(section.segmenter, mask, drawn, network=network))
    spoiled = (before == (truth == EPITHELIUM)) & (found != before) & (truth != UNJUDGED)
    return {
        "first": section.dice(before),
        "strokes": section.dice(found),
        "spoiled": spoiled.sum() / (truth == EPITHELIUM).sum(),
    }


def checked(section: Section) -> Mask:
    """Return the first mask, corrected to the outline."""

    def corrected() -> Iterator:
        for piece in section.first.pieces:
            truth = sample_nearest(section.truth, section.first.box, piece.grid)
            labels = np.where(piece.labels == EPITHELIUM, np.uint8(STROMA), piece.labels)
            labels[
                (piece.labels == EPITHELIUM) & (truth == GLASS) & _is_pale(section, piece.grid)
            ] = 0
            labels = np.where(truth == UNJUDGED, piece.labels, labels)
            labels[truth == EPITHELIUM] = EPITHELIUM
            yield replace(piece, labels=labels * piece.territory, checked=True)

    return replace(section.first, pieces=list(corrected()))


def _is_pale(section: Section, grid: Grid) -> np.ndarray:
    return section.segmenter.read(grid).min(2) > 235


def teachers(section: Section, sections: list[Section], *, same_case: bool) -> list[Section]:
    """Return the other held-out sections of its kind of stain: H&E, or an immunostain."""
    return [
        other
        for other in sections
        if other is not section
        and other.model.identity == section.model.identity
        and (other.case == section.case) == same_case
        and (other.stain == "he") == (section.stain == "he")
    ]


def learning(section: Section, others: list[Section]) -> dict[str, float]:
    adaptation = Adaptation.to_slides([samples_of(other) for other in others])
    mask = Segmenter(section.segmenter.slide, section.model, adaptation).first_mask()
    before, after = (section.dice(section.found(one)) for one in (section.first, mask))
    return {"checked": len(others), "first": before, "learnt": after, "gain": after - before}


@cache
def samples_of(section: Section) -> Samples:
    return slide_samples(section.segmenter, checked(section))


def report(sections: list[Section], measure: Callable[[Section], dict[str, float]]) -> None:
    rows = []
    for section in sections:
        rows.append(measure(section))
        print(f"{section.path.stem:14}", *(f"{k} {v:.3f}" for k, v in rows[-1].items()), flush=True)
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    for summary in np.median, np.mean, np.min, np.max:
        print(f"{summary.__name__:14}", *(f"{k} {summary(v):.3f}" for k, v in columns.items()))
    if "confidence" in columns and len(rows) > 2:
        print(f"correlation {np.corrcoef(columns['first'], columns['confidence'])[0, 1]:.2f}")


def time_slide(path: Path) -> None:
    with open_slide(path) as slide:
        started = time.perf_counter()
        segmenter = Segmenter(slide)
        mask = segmenter.first_mask()
        print(f"first mask {time.perf_counter() - started:.2f} s")
        piece, seconds = mask.pieces[0], []
        for row, column in np.argwhere(piece.labels == EPITHELIUM)[::20_000]:
            box = Box.around(piece.grid.to_slide((column, row))).grown(15 / slide.mpp)
            grid, started = Grid.over(box, mask.step), time.perf_counter()
            find_mistake(segmenter, mask, Change(grid, np.ones(grid.shape, bool), STROMA))
            seconds.append(time.perf_counter() - started)
        print(f"a stroke: median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in "data", "models", "scorer":
        parser.add_argument(name, type=Path)
    parser.add_argument("parts", nargs="*", default=["first", "strokes", "learning", "time"])
    given = parser.parse_args()
    sections = conjunctiva(given.data, given.models)
    if "first" in given.parts:
        report(sections, first)
        model = read_model(given.models / "fold-0.model")
        paths = sorted(given.data.glob("pairs/skin_pas_?.png"))
        report([Section(path, "PAS skin", "pas", PAS_MPP, model) for path in paths], first)
    if "strokes" in given.parts:
        sys.path.append(str(given.scorer.parent))
        add_stroke = runpy.run_path(str(given.scorer))["add_stroke"]
        network = Network((given.models / "first-strokes.onnx").read_bytes(), ["mistake"])
        report(sections, lambda section: strokes(section, add_stroke, network))
    if "learning" in given.parts:
        for same_case in True, False:
            taught = {one: teachers(one, sections, same_case=same_case) for one in sections}
            report(
                [one for one in taught if taught[one]], lambda one, t=taught: learning(one, t[one])
            )
    if "time" in given.parts:
        time_slide(given.data / "slides/skin_three_sections.tif")


if __name__ == "__main__":
    main()
