"""What fixing the sizes costs, measured by patching each slide again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_patcher.cohort.sizes.findings import Cost
from napari_patcher.cohort.sizes.fit import Sides
from napari_patcher.cohort.sizes.repatching import DOING, Patchable, Repatcher, Sizes, Trial
from napari_patcher.progress import Progress, each
from napari_patcher.wording import listed

PATCHES_A_WORKER = 800
"""Placing this many takes about twice as long as a worker takes to start."""


@dataclass(frozen=True)
class Patched:
    """A slide that has been patched at free sizes, and can be patched again."""

    name: str
    mpp: float | None
    epithelium_px: float
    free: Trial
    recall: Callable[[], Patchable]


@dataclass
class _Tally:
    """Measures summed over slides, each weighted by the area that it is a share of."""

    patches: int = 0
    of_epithelium: Sides = field(default_factory=lambda: np.zeros(3))
    of_patches: Sides = field(default_factory=lambda: np.zeros(3))

    def add(self, trial: Trial, epithelium_px: float, mpp: float | None) -> None:
        measures, pixel = trial.measures, (mpp or 1) ** 2
        patched_px = int(np.square(trial.sides_px).sum())
        self.patches += len(trial.sides_px)
        shown = np.array([1, measures.coverage, measures.full_thickness])
        self.of_epithelium += epithelium_px * pixel * shown
        self.of_patches += patched_px * pixel * np.array([1, measures.overlap, measures.purity])

    def cost(self) -> Cost:
        means = [sums[1:] / (sums[0] or 1) for sums in (self.of_epithelium, self.of_patches)]
        return Cost(self.patches, *np.concatenate(means).tolist())


def named(progress: Progress, name: str) -> Progress:
    return lambda fraction, doing: progress(fraction, f"{name}: {doing}")


def measure_costs(
    slides: Sequence[Patched],
    choices: Sequence[Sizes],
    notes: list[str],
    repatcher: Repatcher,
    progress: Progress,
) -> dict[Sizes, Cost]:
    """Patch every slide at each choice of sizes, and at none. A choice that fails is dropped."""
    tallies = {sizes: _Tally() for sizes in [(), *choices]}
    patches = len(choices) * sum(len(slide.free.sides_px) for slide in slides)
    repatcher.start_workers(min(len(choices) - 1, patches // PATCHES_A_WORKER))
    for slide, share in each(slides, progress, DOING):
        fixed = [sizes for sizes in tallies if sizes]
        trials = repatcher.trials(slide.recall(), fixed, named(share, slide.name)) if fixed else {}
        for sizes, trial in {(): slide.free, **trials}.items():
            if isinstance(trial, Trial):
                tallies[sizes].add(trial, slide.epithelium_px, slide.mpp)
                continue
            sides = listed(f"{size:.0f}" for size in sizes)
            notes.append(f"Sizes {sides} are not measured, because of {slide.name}: {trial}.")
            del tallies[sizes]
    return {sizes: tally.cost() for sizes, tally in tallies.items()}
