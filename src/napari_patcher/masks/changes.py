"""Areas of a mask that are to take one label: strokes, mistakes and proposals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels, Points, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, PAINTED_GLASS, STROMA, Mask
from napari_patcher.masks.painting import Area, Draft, region_area, without_strokes
from napari_patcher.slides.regions import Region, window_of


@dataclass(frozen=True, eq=False)
class Change:
    grid: Grid
    """It lies on the mask's lattice."""
    region: Region
    label: int

    @property
    def area_px(self) -> float:
        """In the slide's pixels."""
        return np.count_nonzero(self.region) * self.grid.step**2

    @cached_property
    def outlines(self) -> list[Points]:
        found, _ = cv2.findContours(
            self.region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )
        return [self.grid.to_slide(cv2.approxPolyDP(line, 1, True)[:, 0]) for line in found]


def stroke_over(mask: Mask, areas: Sequence[tuple[Box, Area]], label: int) -> Change:
    """Return the pixels of `areas` that are painted with `label` in `mask`."""
    box = Box.around([(b.left, b.top, b.right, b.bottom) for b, _ in areas]).clipped(mask.box)
    grid = Grid.over(box, mask.step)
    region = np.zeros(grid.shape, bool)
    for part, area in areas:
        region[grid.window(part)] |= area(grid.cropped(grid.window(part)))
    return Change(grid, region & (mask.paint.render(grid) == (label or PAINTED_GLASS)), label)


def is_painted(mask: Mask, stroke: Change) -> bool:
    """Whether all of `stroke` is in the mask's paint."""
    paint = mask.paint.render(stroke.grid)[stroke.region]
    return bool((paint == (stroke.label or PAINTED_GLASS)).all())


def changes_in(grid: Grid, strokes: Pixels) -> Iterator[Change]:
    """Yield the connected parts of a picture that has the values of `Piece.strokes`."""
    for value in EPITHELIUM, STROMA, PAINTED_GLASS:
        _, numbers, stats, _ = cv2.connectedComponentsWithStats((strokes == value).view(np.uint8))
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), start=1):
            window = slice(y, y + height), slice(x, x + width)
            yield Change(grid.cropped(window), numbers[window] == number, value % PAINTED_GLASS)


def changes_where(grid: Grid, regions: Mapping[int, Region]) -> list[Change]:
    """Return a change, cut down to its extent, for each label whose region is not empty."""
    windows = {label: window_of(region) for label, region in regions.items()}
    return [
        Change(grid.cropped(window), regions[label][window].copy(), label)
        for label, window in windows.items()
        if window[0].stop
    ]


def with_paint(mask: Mask, changes: Iterable[Change]) -> Mask:
    """Return `mask` with `changes` painted by hand."""
    draft = Draft(mask)
    for change in changes:
        draft.paint(*region_area(change.grid, change.region), change.label)
    return draft.finish()


def with_choice(mask: Mask, changes: Iterable[Change]) -> Mask:
    """Return `mask` with `changes` that the user has seen and chosen, but not painted.

    Unlike automatic ones, they apply on checked pieces too, and take the place of paint.
    """
    changes = list(changes)
    changed = with_paint(mask, changes)
    for change in changes:
        changed = without_strokes(changed, *region_area(change.grid, change.region))
    return changed


def with_changes(mask: Mask, changes: Iterable[Change]) -> Mask:
    """Return `mask` with automatic `changes`, except under paint and on checked pieces."""
    labels: dict[int, Pixels] = {}
    for change in changes:
        for piece in mask.included:
            window = piece.grid.window(change.grid.box)
            region = sample_nearest(change.region, change.grid.box, piece.grid.cropped(window))
            if (region & piece.territory[window] & (piece.labels[window] != change.label)).any():
                if piece.number not in labels:
                    labels[piece.number] = piece.labels.copy()
                labels[piece.number][window][region] = change.label
    return mask.with_labels(labels)
