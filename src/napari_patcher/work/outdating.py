"""Keeping patches in step with the mask that they were placed on."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels, corners_of
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.entries import Entry
from napari_patcher.patchers.facts import with_mask_doubt
from napari_patcher.patchers.place import describe_patch, place_patches
from napari_patcher.patchers.result import Layout
from napari_patcher.progress import Progress, silent
from napari_patcher.slides.regions import window_of
from napari_patcher.work.state import Result, State

NOTICEABLE = 0.005
"""A patch is out of date once the mask has changed in this share of its area."""

Difference = tuple[Grid, Pixels]
"""A part of the slide, and 1 where its labels changed."""


def follow_mask(state: State, mask: Mask) -> State:
    """Return `state` with `mask`, and with the patches under the change marked."""
    if state.mask is None or not state.results:
        return replace(state, mask=mask)
    changes = list(changes_between(state.mask, mask))
    results = tuple(mark(result, changes) for result in state.results)
    if [piece.grid for piece in state.mask.doubtful] != [piece.grid for piece in mask.doubtful]:
        results = tuple(_with_mask_doubts(result, mask) for result in results)
    return replace(state, mask=mask, results=results)


def corrected(state: State, mask: Mask) -> State:
    """Return `state` with a mask that the user has worked on, so that it stays from now on."""
    return follow_mask(state, replace(mask, origin=replace(mask.origin, corrected=True)))


def replaced(state: State, mask: Mask) -> State:
    """Return `state` with a mask that the user has loaded or restored."""
    return (follow_mask if mask.origin.kind == "loaded" else corrected)(state, mask)


def _with_mask_doubts(result: Result, mask: Mask) -> Result:
    entries = (replace(e, facts=with_mask_doubt(e.facts, mask, e.patch)) for e in result.entries)
    return replace(result, entries=tuple(entries))


def changes_between(old: Mask, new: Mask) -> Iterator[Difference]:
    gone = {piece.grid: piece for piece in old.included if piece not in new.pieces}
    come = {piece.grid: piece for piece in new.included if piece not in old.pieces}
    for grid in gone.keys() | come.keys():
        if grid in gone and grid in come:
            differs = gone[grid].labels != come[grid].labels
        else:
            differs = old.render(grid) != new.render(grid)
        window = window_of(differs)
        if differs[window].size:
            yield grid.cropped(window), differs[window].view(np.uint8)


def mark(result: Result, changes: list[Difference]) -> Result:
    if not changes:
        return result
    entries = list(result.entries)
    corners = corners_of([entry.patch for entry in entries])
    low, high = corners.min(1), corners.max(1)
    for grid, differs in changes:
        box = grid.box
        near = ((high > (box.left, box.top)) & (low < (box.right, box.bottom))).all(1)
        for index in np.flatnonzero(near):
            entry = entries[index]
            if entry.outdated:
                continue
            area = _changed_area(corners[index], grid, differs)
            if area > NOTICEABLE * entry.patch.side_px**2:
                entries[index] = replace(entry, outdated=True)
    return replace(result, entries=tuple(entries), outdated=True)


def _changed_area(corners: np.ndarray, grid: Grid, differs: Pixels) -> float:
    window = grid.window(Box.around(corners))
    if not differs[window].any():
        return 0
    inside = np.zeros_like(differs[window])
    cv2.fillConvexPoly(
        inside, np.rint(grid.cropped(window).from_slide(corners)).astype(np.int32), 1
    )
    return np.count_nonzero(inside & differs[window]) * grid.step**2


def with_present_facts(result: Result, mask: Mask) -> Result:
    """Return `result` with what its patches show in the mask as it is now."""
    if not result.outdated:
        return result
    entries = tuple(replace(e, facts=describe_patch(mask, e.patch)) for e in result.entries)
    return replace(result, entries=entries)


def rechecked(result: Result, mask: Mask) -> Result:
    """Unmark the patches under which the mask is again just as it was when they were placed."""
    present = with_present_facts(result, mask).entries
    entries = tuple(
        replace(entry, outdated=False) if entry.facts == now.facts else entry
        for entry, now in zip(result.entries, present, strict=True)
    )
    return replace(result, entries=entries)


def to_redo(result: Result) -> list[Entry]:
    """The patches that `place_again` replaces. What the user placed by hand stays."""
    return [entry for entry in result.entries if entry.outdated and not entry.by_hand]


def place_again(
    result: Result, mask: Mask, mpp: float | None, progress: Progress = silent
) -> Layout:
    """Place new patches where the mask changed, around those that are still good."""
    redone = {entry.number for entry in to_redo(result)}
    keep = [entry.patch for entry in result.entries if entry.number not in redone]
    return place_patches(mask, result.settings, mpp, keep=keep, progress=progress)


def renewed(result: Result, layout: Layout) -> Result:
    """Return `result` with the squares of `layout`. Only an unchanged square keeps its decision."""
    known: dict[object, list[Entry]] = {}
    for entry in result.entries:
        known.setdefault(entry.patch, []).append(entry)
    entries, number = [], result.next_number
    for patch, facts in zip(layout.patches, layout.facts, strict=True):
        if known.get(patch):
            entries.append(replace(known[patch].pop(0), facts=facts, outdated=False))
        else:
            entries.append(Entry(number, patch, facts))
            number += 1
    fresh = Result.of(layout, result.settings, result.key)
    return replace(fresh, entries=tuple(entries), next_number=number, seconds=result.seconds)
