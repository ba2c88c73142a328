"""Running the size study on one open slide, or on slides and exports."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from napari_patcher.cohort.sizes.candidates import NETWORK_PX, candidates_for, if_allowed
from napari_patcher.cohort.sizes.costs import Patched, measure_costs, named
from napari_patcher.cohort.sizes.exports import exports_in, read_export
from napari_patcher.cohort.sizes.findings import Cost, SizeStudy, SlideSizes
from napari_patcher.cohort.sizes.overview import overview_of
from napari_patcher.cohort.sizes.repatching import DOING, Patchable, Repatcher, Sizes
from napari_patcher.cohort.transport import from_bytes, to_bytes
from napari_patcher.errors import FileError, PatcherError
from napari_patcher.failures import explain
from napari_patcher.files import paths_in
from napari_patcher.geometry import corners_of
from napari_patcher.masks.files.classes import ClassNames
from napari_patcher.masks.files.finding import find_slides
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.patchers.place import analyse, place_patches
from napari_patcher.progress import Cancelled, Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.workspace.inputs import EarlierWorkChoice, Inputs
from napari_patcher.workspace.locating import WorkLocator
from napari_patcher.workspace.remarks import unusable_slides
from napari_patcher.workspace.workspace import Workspace

SAME_SCALE = 0.02
MOST_MEASURED = 30
"""Patching at every candidate is the slow part, so a large cohort's costs come from a sample."""
WHOLE_SCAN_PX = 100e6
"""A slide this large is worth a worker, which starts up while the slide is masked and patched."""
_FAILURES_NAMED = 5


_Found = list[tuple[SlideSizes, Patched | None]]
_Begin = Callable[[Patchable], None]


def study_slide(
    slide: Slide, mask: Mask, *, all_costs: bool = True, progress: Progress = silent
) -> SizeStudy:
    """Study one open slide. Without `all_costs`, only those behind the verdict are measured."""
    with Repatcher() as repatcher:
        _prepare_for(slide, repatcher)
        begin = partial(_begin_alone, repatcher, all_costs)
        found = _patch_freely(slide, mask, begin, part(progress, 0, 0.25))
        return _conclude([found], [], all_costs, repatcher, part(progress, 0.25, 1))


def study_paths(
    paths: Iterable[Path | str] | Path | str,
    *,
    mpp: float | None = None,
    epithelium_class: ClassNames = None,
    model: Path | str | None = None,
    work: Path | str | None = None,
    earlier_work: EarlierWorkChoice = "ask",
    all_costs: bool = True,
    progress: Progress = silent,
) -> SizeStudy:
    """Study slides, folders of slides and export folders together.

    A slide that cannot be used is listed in the study's `failures`. `mpp` overrides the scale of
    slides, and gives one to exports that have none. Without `all_costs`, only the costs behind
    the verdict are measured, which gives the same verdict sooner.
    """
    inputs = Inputs.checked(mpp, None, epithelium_class, model, work, earlier_work)
    failures: list[FileError] = []
    slide_paths, exports = _sort_out(paths_in(paths), failures)
    unusable = unusable_slides(slide_paths, WorkLocator(inputs))
    slide_paths = [path for path in slide_paths if path not in unusable]
    found: _Found = [(sizes, None) for folder in exports for sizes in read_export(folder, mpp)]
    # The candidates are known only after the last slide, so the masks wait on disk until then.
    with TemporaryDirectory(prefix="napari-patcher-") as waiting, Repatcher() as repatcher:
        is_alone = len(slide_paths) == 1 and not found
        begin = partial(_begin_alone, repatcher, all_costs) if is_alone else None
        for path, share in each(slide_paths, part(progress, 0, 0.5), "Opening the slide"):
            share = named(share, path.name)
            try:
                sizes, patched = _open_and_patch(path, inputs, repatcher, begin, share)
            except Cancelled:
                raise
            except Exception as error:  # one slide, however odd, must not cost the whole cohort
                failures.append(_failure(path, error))
                continue
            if not is_alone:
                patched = _set_aside(patched, Path(waiting, str(len(found))))
            found.append((sizes, patched))
        return _conclude(found, failures, all_costs, repatcher, part(progress, 0.5, 1))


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
    path: Path, inputs: Inputs, repatcher: Repatcher, begin: _Begin | None, progress: Progress
) -> tuple[SlideSizes, Patched]:
    with Workspace.of(path, inputs) as workspace:
        _prepare_for(workspace.slide, repatcher)
        mask = workspace.mask(part(progress, 0, 0.7))
        return _patch_freely(workspace.slide, mask, begin, part(progress, 0.7, 1))


def _prepare_for(slide: Slide, repatcher: Repatcher) -> None:
    if slide.box.width * slide.box.height >= WHOLE_SCAN_PX:
        repatcher.start_workers(1)


def _begin_alone(repatcher: Repatcher, all_costs: bool, slide: Patchable) -> None:
    """A study of one slide knows one candidate before its free sizes, and often the slowest."""
    repatcher.begin(slide, if_allowed(NETWORK_PX, slide.mpp) if all_costs else [])


def _patch_freely(
    slide: Slide, mask: Mask, begin: _Begin | None, progress: Progress
) -> tuple[SlideSizes, Patched]:
    bands = analyse(mask, slide.mpp, part(progress, 0, 0.2))
    patchable = Patchable(bands, mask.left_out, slide.mpp)
    if begin:
        begin(patchable)
    if not (patches := patchable.patches_at((), part(progress, 0.2, 0.8))):
        why = place_patches(mask, mpp=slide.mpp, bands=bands).message
        raise FileError(slide.path, f"has no patches to count. {why}")
    free = patchable.trial_of(patches, part(progress, 0.8, 0.9))
    overview = overview_of(corners_of(patches), slide, mask)
    sizes = SlideSizes(slide.name, slide.mpp, np.array(free.sides_px, float), overview)
    return sizes, Patched(slide.name, slide.mpp, _epithelium_px(mask), free, lambda: patchable)


def _epithelium_px(mask: Mask) -> float:
    pixels = sum(np.count_nonzero(piece.labels == EPITHELIUM) for piece in mask.included)
    return float(pixels) * mask.step**2


def _failure(path: Path, error: Exception) -> FileError:
    """Return a new error, since the old one's traceback holds on to the slide and its mask."""
    if isinstance(error, FileError):
        return FileError(error.path, error.cause)
    return FileError(path, explain(error, path))


def _set_aside(patched: Patched, file: Path) -> Patched:
    file.write_bytes(to_bytes(patched.recall()))
    return replace(patched, recall=lambda: from_bytes(file.read_bytes()))


def _conclude(
    found: _Found,
    failures: list[FileError],
    all_costs: bool,
    repatcher: Repatcher,
    progress: Progress,
) -> SizeStudy:
    if not found:
        raise PatcherError(
            "\n".join(["there are no patches to count", *map(str, failures[:_FAILURES_NAMED])])
        )
    unscaled = []
    if any(sizes.mpp for sizes, _ in found):
        unscaled = [sizes.name for sizes, _ in found if not sizes.mpp]
        found = [(sizes, patched) for sizes, patched in found if sizes.mpp]
    slides = tuple(sizes for sizes, _ in found)
    mpp = _usual_mpp(slides)
    candidates = candidates_for(np.concatenate([slide.sides for slide in slides]), mpp)
    patchable = [patched for _, patched in found if patched]
    notes = _notes(slides, mpp, len(patchable))
    if len(patchable) > MOST_MEASURED:
        notes.append(f"Costs are measured on a random {MOST_MEASURED} of {len(patchable)} slides.")
        patchable = Random(0).sample(patchable, MOST_MEASURED)
    study = SizeStudy(
        slides, mpp, tuple(candidates), None, tuple(notes), tuple(failures), tuple(unscaled)
    )
    return _with_costs(study, patchable, all_costs, repatcher, progress) if patchable else study


def _with_costs(
    study: SizeStudy,
    slides: list[Patched],
    all_costs: bool,
    repatcher: Repatcher,
    progress: Progress,
) -> SizeStudy:
    """Measure every candidate, or else the proposed ones, two at a time, until one will do."""
    proposed = [c.sizes for c in study.candidates if c.proposed]
    pairs = [proposed[start : start + 2] for start in range(0, len(proposed), 2)]
    rounds = [[c.sizes for c in study.candidates]] if all_costs else pairs or [[]]
    notes, costs = list(study.notes), dict[Sizes, Cost]()
    for choices, share in each(rounds, progress, DOING):
        costs |= measure_costs(slides, choices, notes, repatcher, share)
        candidates = tuple(replace(c, cost=costs.get(c.sizes)) for c in study.candidates)
        study = replace(study, candidates=candidates, free=costs[()], notes=tuple(notes))
        if study.verdict.sizes:
            break
    return replace(study, has_all_costs=all_costs)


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
