"""Placing patches on a mask, and assessing patches from anywhere."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import shapely

from napari_patcher.geometry import Patch, describe_length
from napari_patcher.masks.annotations import Annotation
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.patchers.algorithms import dynamic, edge, static
from napari_patcher.patchers.algorithms.full_thickness import placement as full_thickness
from napari_patcher.patchers.assessment.measures import MEASURING, Gap, measure
from napari_patcher.patchers.assessment.reasons import explain_by_run, explain_by_shape
from napari_patcher.patchers.band.analysis import Bands, analyse, labels_of, labels_to_patch
from napari_patcher.patchers.constraints.left_out import kept_out
from napari_patcher.patchers.constraints.targets import fewest_patches, lines_to_patch
from napari_patcher.patchers.facts import (
    facts_of,
    turned_surface_up,
    with_annotation_facts,
    with_mask_doubt,
)
from napari_patcher.patchers.image_flags import with_image_flags
from napari_patcher.patchers.result import Facts, Layout
from napari_patcher.patchers.rules import (
    PlacementRules,
    check_patch_count,
    default_least_px,
    least_px,
    most_px,
    sizes_px,
)
from napari_patcher.patchers.settings import Algorithm, PatchSettings, check_positive
from napari_patcher.patchers.suggest import suggest_patch
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide

__all__ = [
    "PATCHERS",
    "Bands",
    "analyse",
    "assess",
    "describe_patch",
    "place_patches",
    "suggest_patch",
]


@dataclass(frozen=True, slots=True)
class Patcher:
    """A patching algorithm, with its default tilt, margin and sizes."""

    place: Callable[[Bands, PlacementRules, Progress], list[Patch]]
    """Returns the new patches, in any order."""
    tilt: str
    margin_percent: float
    choose_sizes: Callable[[Bands, PlacementRules], tuple[int, ...]] = lambda bands, rules: (
        rules.sizes
    )


PATCHERS: dict[Algorithm, Patcher] = {
    "full-thickness": Patcher(full_thickness.place, "band", 1.5),
    "dynamic": Patcher(dynamic.place, "regression", 5),
    "edge": Patcher(edge.place, "skeleton", 15, edge.choose_sizes),
    "static": Patcher(static.place, "edge", 2, static.choose_sizes),
}
"""Each patcher with its defaults."""

DEFAULTS = PatchSettings()


def place_patches(
    mask: Mask,
    settings: PatchSettings = DEFAULTS,
    mpp: float | None = None,
    *,
    keep: Sequence[Patch] = (),
    bands: Bands | None = None,
    slide: Slide | None = None,
    progress: Progress = silent,
) -> Layout:
    """Return patches for the included pieces, in order along the band.

    The patches in `keep` stay as they are, and new ones go only where they leave room. `bands` is
    `analyse(mask, mpp)`, if the caller has it already. With `slide`, its pixels give flags too.
    """
    started = time.perf_counter()
    rules = _rules_for(settings, mpp, keep)
    bands = bands or analyse(mask, mpp, part(progress, 0, 0.2))
    placing = part(progress, 0.2, 0.88)
    patches, explain = _placed(bands, mask.left_out, settings.algorithm, rules, placing)
    layout = _assessed_layout(mask, patches, rules.least_px, explain, part(progress, 0.88, 0.96))
    if slide:
        looking = each(
            list(zip(patches, layout.facts, strict=True)), part(progress, 0.96, 1), MEASURING
        )
        facts = tuple(with_image_flags(facts, slide, patch) for (patch, facts), _ in looking)
        layout = replace(layout, facts=facts)
    message = "" if patches else _why_no_patches(mask, layout, rules)
    return replace(layout, message=message, seconds=time.perf_counter() - started)


def place_only(
    bands: Bands,
    left_out: Annotation | None,
    settings: PatchSettings,
    mpp: float | None,
    progress: Progress = silent,
) -> list[Patch]:
    """Return the patches of `place_patches`, without assessing them."""
    return _placed(bands, left_out, settings.algorithm, _rules_for(settings, mpp, ()), progress)[0]


def assess(
    mask: Mask, patches: Sequence[Patch], mpp: float | None = None, progress: Progress = silent
) -> Layout:
    """Return the facts, measures and missed stretches of any patches, in the order given."""
    started, least = time.perf_counter(), default_least_px(mpp)
    explain = partial(explain_by_shape, least=least)
    layout = _assessed_layout(mask, patches, least, explain, progress)
    message = "" if patches else "There are no patches."
    return replace(layout, message=message, seconds=time.perf_counter() - started)


def describe_patch(mask: Mask, patch: Patch) -> Facts:
    """Return what one patch shows. It is quick enough to follow a drag."""
    facts = with_mask_doubt(facts_of(labels_of(mask), mask.box, patch), mask, patch)
    return with_annotation_facts(facts, mask, patch)


def _rules_for(settings: PatchSettings, mpp: float | None, keep: Sequence[Patch]) -> PlacementRules:
    if mpp is not None:
        check_positive("mpp", mpp)
    patcher = PATCHERS[settings.algorithm]
    margin = patcher.margin_percent if settings.margin_percent is None else settings.margin_percent
    return PlacementRules(
        tilt=patcher.tilt if settings.tilt == "default" else settings.tilt,
        sizes=sizes_px(settings, mpp),
        least_px=least_px(settings, mpp),
        margin=margin / 100,
        overlap=settings.overlap_percent / 100,
        mpp=mpp,
        keep=tuple(keep),
        most_px=most_px(settings, mpp),
    )


def _placed(
    bands: Bands,
    left_out: Annotation | None,
    algorithm: Algorithm,
    rules: PlacementRules,
    progress: Progress,
) -> tuple[list[Patch], Callable[[Gap], str]]:
    """Return the kept and the new patches in order, and what explains the gaps between them."""
    new = []
    if lines_to_patch(bands, rules):
        patcher = PATCHERS[algorithm]
        rules = replace(rules, sizes=patcher.choose_sizes(bands, rules))
        check_patch_count(fewest_patches(bands, rules))
        new = patcher.place(bands, rules, part(progress, 0, 0.95))
    if rules.tilt != "none":
        turning = each(new, part(progress, 0.95, 1), MEASURING)
        new = [turned_surface_up(bands.labels, patch) for patch, _ in turning]
    given_up = shapely.Polygon()
    if left_out:
        new, given_up = kept_out(left_out, new, bands, rules, algorithm == "full-thickness")
    patches = [*rules.keep, *new]
    sort_keys = bands.sort_keys(patches)
    patches = [patches[index] for index in sorted(range(len(patches)), key=sort_keys.__getitem__)]
    return patches, explain_by_run(algorithm, bands, rules, given_up)


def _assessed_layout(
    mask: Mask,
    patches: Sequence[Patch],
    least: int,
    explain: Callable[[Gap], str],
    progress: Progress,
) -> Layout:
    describing = each(patches, part(progress, 0, 0.4), MEASURING)
    facts = tuple(describe_patch(mask, patch) for patch, _ in describing)
    measures, missed = measure(
        labels_to_patch(mask), patches, least, explain, part(progress, 0.4, 1)
    )
    return Layout(tuple(patches), facts, measures, missed)


def _why_no_patches(mask: Mask, layout: Layout, rules: PlacementRules) -> str:
    if mask.pieces and not mask.included:
        return "Every piece of tissue is left out."
    if not any((piece.labels == EPITHELIUM).any() for piece in mask.included):
        return "The mask has no epithelium."
    if mask.left_out and not layout.missed:
        return "No patch fits outside the areas that are left out."
    if layout.missed:
        return f"No patch fits the epithelium: {layout.missed[0].reason}."
    return f"The epithelium is all specks, far under {describe_length(rules.least_px, rules.mpp)}."
