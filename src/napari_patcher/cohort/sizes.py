"""The size study: which sizes does the epithelium call for, and what does fixing them cost?"""

import gzip
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from napari_patcher.cohort.sizes_exports import exports_in, read_export
from napari_patcher.cohort.sizes_fit import Sides, best_sizes, enlarged, powers_of_two, suited
from napari_patcher.cohort.sizes_overview import overview_of
from napari_patcher.cohort.sizes_study import ENOUGH, Candidate, Cost, SizeStudy, SlideSizes
from napari_patcher.errors import FileError, PatcherError, SettingError
from napari_patcher.geometry import corners_of
from napari_patcher.masks.files.finding import find_slides
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.patchers.place import Bands, analyse, place_patches
from napari_patcher.patchers.result import Layout
from napari_patcher.patchers.rules import LARGEST_SIDE_PX, default_least_px
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Cancelled, Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.scale import checked_mpp
from napari_patcher.work.job import mask_for, open_scaled

NETWORK_PX = 224
"""The input of most pretrained image networks."""
SAME_SCALE = 0.02
MOST_MEASURED = 30
"""Patching at every candidate is the slow part, so a large cohort's costs come from a sample."""
_BEST_TITLES = ("Best single size", "Best two sizes", "Best three sizes")
_FAILURES_NAMED = 5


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


@dataclass(frozen=True)
class _Patched:
    """All that it takes to patch a slide again."""

    mask: Mask
    bands: Bands
    free: Layout


_Recall = Callable[[], _Patched]
_Found = list[tuple[SlideSizes, _Recall | None]]


def study_slide(slide: Slide, mask: Mask, *, progress: Progress = silent) -> SizeStudy:
    """Study one open slide."""
    sizes, patched = _patch_freely(slide, mask, part(progress, 0, 0.25))
    return _conclude([(sizes, lambda: patched)], [], part(progress, 0.25, 1))


def study_paths(
    paths: Iterable[Path | str],
    *,
    mpp: float | None = None,
    epithelium_class: str | None = None,
    progress: Progress = silent,
) -> SizeStudy:
    """Study slides, folders of slides and export folders together.

    A slide that cannot be used is listed in the study's `failures`. `mpp` overrides the scale of
    slides, and gives one to exports that have none.
    """
    mpp = checked_mpp(mpp)
    failures: list[FileError] = []
    slide_paths, exports = _sort_out([Path(path) for path in paths], failures)
    found: _Found = [(sizes, None) for folder in exports for sizes in read_export(folder, mpp)]
    # The candidates are known only after the last slide, so the masks wait on disk until then.
    with TemporaryDirectory(prefix="napari-patcher-") as waiting:
        for path, share in each(slide_paths, part(progress, 0, 0.5), "Opening the slide"):
            share = _named(share, path.name)
            try:
                sizes, patched = _open_and_patch(path, mpp, epithelium_class, share)
            except Cancelled:
                raise
            except Exception as error:  # one slide, however odd, must not cost the whole cohort
                failures.append(_failure(path, error))
                continue
            file = Path(waiting, str(len(found)))
            file.write_bytes(gzip.compress(pickle.dumps(patched), 1))
            found.append((sizes, partial(_recall, file)))
            del patched
        return _conclude(found, failures, part(progress, 0.5, 1))


def _sort_out(paths: list[Path], failures: list[FileError]) -> tuple[list[Path], list[Path]]:
    """Return the slides and the export folders. Exports among slides were made from them."""
    slides: list[Path] = []
    exports: dict[Path, Path] = {}
    for path in paths:
        own = find_slides([path])
        folders = [] if own else exports_in(path)
        if not own and not folders:
            failures.append(FileError(path, "holds no slides and no finished export"))
        slides += own
        exports |= {folder.resolve(): folder for folder in folders}
    return find_slides(slides), list(exports.values())


def _open_and_patch(
    path: Path, mpp: float | None, epithelium_class: str | None, progress: Progress
) -> tuple[SlideSizes, _Patched]:
    with open_scaled(path, mpp) as slide:
        mask = mask_for(slide, epithelium_class=epithelium_class, progress=part(progress, 0, 0.7))
        return _patch_freely(slide, mask, part(progress, 0.7, 1))


def _patch_freely(slide: Slide, mask: Mask, progress: Progress) -> tuple[SlideSizes, _Patched]:
    bands = analyse(mask, slide.mpp, part(progress, 0, 0.2))
    free = place_patches(mask, mpp=slide.mpp, bands=bands, progress=part(progress, 0.2, 0.9))
    if not free.patches:
        raise FileError(slide.path, f"has no patches to count. {free.message}")
    sides = np.array([patch.side_px for patch in free.patches], float)
    overview = overview_of(corners_of(free.patches), slide, mask)
    return SlideSizes(slide.name, slide.mpp, sides, overview), _Patched(mask, bands, free)


def _failure(path: Path, error: Exception) -> FileError:
    """Return a new error, since the old one's traceback holds on to the slide and its mask."""
    if isinstance(error, FileError):
        return FileError(error.path, error.cause)
    return FileError(path, str(error) or type(error).__name__)


def _recall(file: Path) -> _Patched:
    return pickle.loads(gzip.decompress(file.read_bytes()))


def _named(progress: Progress, name: str) -> Progress:
    return lambda fraction, doing: progress(fraction, f"{name}: {doing}")


def _conclude(found: _Found, failures: list[FileError], progress: Progress) -> SizeStudy:
    if not found:
        raise PatcherError(
            "\n".join(["there are no patches to count", *map(str, failures[:_FAILURES_NAMED])])
        )
    unscaled = []
    if any(sizes.mpp for sizes, _ in found):
        unscaled = [sizes.name for sizes, _ in found if not sizes.mpp]
        found = [(sizes, recall) for sizes, recall in found if sizes.mpp]
    slides = tuple(sizes for sizes, _ in found)
    mpp = _usual_mpp(slides)
    candidates = _candidates(np.concatenate([slide.sides for slide in slides]), mpp)
    patchable = [(sizes, recall) for sizes, recall in found if recall]
    notes = _notes(slides, mpp, len(patchable))
    if len(patchable) > MOST_MEASURED:
        notes.append(f"Costs are measured on a random {MOST_MEASURED} of {len(patchable)} slides.")
        patchable = Random(0).sample(patchable, MOST_MEASURED)
    free = None
    if patchable:
        costs = _measure(patchable, [candidate.sizes for candidate in candidates], notes, progress)
        free, candidates = costs[()], [replace(c, cost=costs.get(c.sizes)) for c in candidates]
    return SizeStudy(
        slides, mpp, tuple(candidates), free, tuple(notes), tuple(failures), tuple(unscaled)
    )


def _usual_mpp(slides: Sequence[SlideSizes]) -> float | None:
    patches: Counter[float | None] = Counter()
    for slide in slides:
        patches[slide.mpp] += len(slide.sides_px)
    return patches.most_common(1)[0][0]


def _notes(slides: Sequence[SlideSizes], mpp: float | None, patchable: int) -> list[str]:
    notes = []
    scales = [slide.mpp for slide in slides if slide.mpp]
    if not scales:
        pooled = " The slides are pooled as if they all had the same scale." * (len(slides) > 1)
        notes.append(f"The scale is unknown, so sizes are in pixels.{pooled}")
    elif max(scales) > min(scales) * (1 + SAME_SCALE):
        spread = f"{min(scales):.3g} to {max(scales):.3g} µm/px"
        notes.append(f"Scales run from {spread}. Sizes are pooled in µm; pixels are at {mpp:.3g}.")
    if patchable < len(slides):
        measured = f"measured on only {patchable} of {len(slides)}" if patchable else "not measured"
        notes.append(
            f"An export cannot be patched again, so the cost of fixing a size is {measured}. "
            "Give the slides to measure it."
        )
    return notes


def _candidates(sides: Sides, mpp: float | None) -> list[Candidate]:
    candidates = []
    for count, title in enumerate(_BEST_TITLES, start=1):
        best = _candidate(sides, title, best_sizes(sides, count))
        if len(best.sizes) < count:  # fewer sizes already suit every patch
            break
        # Thin stretches have many small patches, which can outvote most of the band.
        by_length = best_sizes(sides, count, by_length=True)
        if not _is_enough(best) and by_length != best.sizes:
            candidates.append(best)
            best = _candidate(sides, f"{title}, by length", by_length)
        candidates.append(replace(best, proposed=_is_enough(best)))
        # Half the patches that a size suits may be larger than it, and it would cut their band.
        if _is_enough(best) and (larger := enlarged(sides, best.sizes)) != best.sizes:
            roomy = _candidate(sides, f"{title}, enlarged", larger)
            candidates.append(replace(roomy, proposed=True))
    pixel = mpp or 1
    usual = [(side, "Power of two") for side in powers_of_two(candidates[0].sizes[0] / pixel)]
    for side, title in [*usual, (NETWORK_PX, "Usual network input")]:
        if default_least_px(mpp) <= side <= LARGEST_SIDE_PX:
            candidates.append(_candidate(sides, title, (side * pixel,)))
    return candidates


def _candidate(sides: Sides, title: str, sizes: tuple[float, ...]) -> Candidate:
    fits = suited(sides, sizes)
    return Candidate(title, sizes, float(fits.mean()), float(sides[fits].sum() / sides.sum()))


def _is_enough(candidate: Candidate) -> bool:
    return min(candidate.share, candidate.length_share) >= ENOUGH


def _measure(
    slides: list[tuple[SlideSizes, _Recall]],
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
        for sizes, step in each(list(tallies), _named(share, slide.name), "Patching at each size"):
            try:
                layout = patched.free
                if sizes:
                    settings = PatchSettings(sizes=sizes)
                    layout = place_patches(mask, settings, slide.mpp, bands=bands, progress=step)
                tallies[sizes].add(layout, float(pixels) * mask.step**2, slide.mpp)
            except SettingError as error:
                listed = ", ".join(f"{size:.0f}" for size in sizes)
                notes.append(f"Sizes {listed} are not measured, because of {slide.name}: {error}.")
                del tallies[sizes]
    return {sizes: tally.cost() for sizes, tally in tallies.items()}
