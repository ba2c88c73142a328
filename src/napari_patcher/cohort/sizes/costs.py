"""What fixing the sizes costs, measured by patching each slide again."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from napari_patcher.cohort.sizes.findings import Cost, SlideSizes
from napari_patcher.cohort.sizes.fit import Sides
from napari_patcher.errors import SettingError
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.patchers.place import Bands, place_patches
from napari_patcher.patchers.result import Layout
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Progress, each
from napari_patcher.wording import listed


@dataclass(frozen=True)
class Patched:
    """All that it takes to patch a slide again."""

    mask: Mask
    bands: Bands
    free: Layout


Recall = Callable[[], Patched]


@dataclass
class _Tally:
    """Measures summed over slides, each weighted by the area that it is a share of."""

    patches: int = 0
    of_epithelium: Sides = field(default_factory=lambda: np.zeros(3))
    of_patches: Sides = field(default_factory=lambda: np.zeros(3))

    def add(self, layout: Layout, epithelium_px: float, mpp: float | None) -> None:
        measures, pixel = layout.measures, (mpp or 1) ** 2
        patched_px = sum(patch.side_px**2 for patch in layout.patches)
        self.patches += len(layout.patches)
        shown = np.array([1, measures.coverage, measures.full_thickness])
        self.of_epithelium += epithelium_px * pixel * shown
        self.of_patches += patched_px * pixel * np.array([1, measures.overlap, measures.purity])

    def cost(self) -> Cost:
        means = [sums[1:] / (sums[0] or 1) for sums in (self.of_epithelium, self.of_patches)]
        return Cost(self.patches, *np.concatenate(means).tolist())


def named(progress: Progress, name: str) -> Progress:
    return lambda fraction, doing: progress(fraction, f"{name}: {doing}")


def measure_costs(
    slides: list[tuple[SlideSizes, Recall]],
    choices: list[tuple[float, ...]],
    notes: list[str],
    progress: Progress,
) -> dict[tuple[float, ...], Cost]:
    """Patch every slide at each choice of sizes, and at none. A choice that fails is dropped."""
    tallies = {sizes: _Tally() for sizes in [(), *choices]}
    for (slide, recall), share in each(slides, progress, "Patching at each size"):
        patched = recall()
        mask, bands = patched.mask, patched.bands
        pixels = sum(np.count_nonzero(piece.labels == EPITHELIUM) for piece in mask.included)
        for sizes, step in each(list(tallies), named(share, slide.name), "Patching at each size"):
            try:
                layout = patched.free
                if sizes:
                    settings = PatchSettings(sizes=sizes)
                    layout = place_patches(mask, settings, slide.mpp, bands=bands, progress=step)
                tallies[sizes].add(layout, float(pixels) * mask.step**2, slide.mpp)
            except SettingError as error:
                sides = listed(f"{size:.0f}" for size in sizes)
                notes.append(f"Sizes {sides} are not measured, because of {slide.name}: {error}.")
                del tallies[sizes]
    return {sizes: tally.cost() for sizes, tally in tallies.items()}
