"""Finding the stroma for a mask that gives only the epithelium."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, STROMA, Piece
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import (
    Floats,
    Region,
    blurred,
    closed,
    distance_to,
    doubled,
    filled,
    grown,
    halved,
    nearest_in,
    opened,
    parts_of,
    resampled,
    touching,
)
from napari_patcher.slides.tissue import density_of, tissue_in

FINE_MPP = 2.4
"""Tissue is told from glass at this scale. Lengths below are in cells of 2 × 2 such pixels."""
MOST_FINE_PIXELS = 1.5e6
UNSCALED_LENGTHS = 700, 1100
"""Where the scale is unknown, the picture is looked at with about this many fine pixels a side."""
UNSCALED_FRAGMENT = 500
"""But a piece of it is not shrunk to less than this."""
FAINTEST_FILM = 0.4
"""Below this share of the tissue's lower quartile of density lie only mucus and blur."""
LEAST_EOSIN = 0.035
"""How much more green than red or blue the bulk of the tissue absorbs, if it is stained pink."""
PALE = 0.25
"""The density below which tissue may be a loose mesh with unstained gaps."""
SMALL_HOLE, SMALLEST_STROMA = 30, 25
LARGEST_HOLE = 0.15
"""A hole up to this share of the tissue's area is a tear or a vessel."""
SURELY_STROMA = 14
"""Keratin is never so thick that a disc of this radius fits in."""


def complete_stroma(slide: Slide, piece: Piece) -> Pixels:
    """Return the piece's epithelium, with the bulk of the remaining tissue as stroma."""
    box, step = piece.grid.box, 2 * _fine_step(slide, piece.grid)
    cells = Grid(box.left, box.top, math.ceil(box.width / step), math.ceil(box.height / step), step)
    fine = Grid(cells.x, cells.y, 2 * cells.columns, 2 * cells.rows, step / 2)
    tissue, body = _tissue_and_body(slide.read_grid(fine))
    epithelium = piece.labels == EPITHELIUM
    stroma = _stroma_beside(sample_nearest(epithelium, box, cells), body)
    # Smooth inside the tissue, and true to its edge.
    outline = doubled(blurred(stroma | (grown(stroma, 1) & ~body), 0.6)) > 0.5
    outline &= tissue | (doubled(distance_to(~body)) > 2)
    labels = (resampled(outline * np.uint8(255), fine, piece.grid) > 127) * np.uint8(STROMA)
    labels[epithelium] = EPITHELIUM
    return piece.respecting_strokes(labels)


def _fine_step(slide: Slide, grid: Grid) -> float:
    box = grid.box
    if slide.mpp:
        step = FINE_MPP / slide.mpp
    else:
        length, whole = max(box.width, box.height), max(slide.width, slide.height)
        # A piece that is small beside its picture is taken to be small in truth.
        step = min(whole / UNSCALED_LENGTHS[1], length / UNSCALED_FRAGMENT)
        step = max(step, min(1, whole / UNSCALED_LENGTHS[0]))
    return max(step, 0.5, math.sqrt(box.width * box.height / MOST_FINE_PIXELS))


def _tissue_and_body(rgb: Pixels) -> tuple[Region, Region]:
    """Return the pixels that are tissue, and the cells within its outline."""
    glass = glass_colour(rgb)
    tissue, density = tissue_in(rgb, glass), density_of(rgb, glass)
    pink = False
    if tissue.any():
        red, green, blue = density.reshape(-1, 3)[np.flatnonzero(tissue)[::7]].T
        pink = bool(np.percentile(green - np.maximum(red, blue), 40) > LEAST_EOSIN)
        tissue &= density[..., 1] > FAINTEST_FILM * np.percentile(green, 25)
    cover = halved(tissue)
    body = cover > 0.45
    # Pale stroma is a loose mesh, and its gaps are bridged. A cleft in dense tissue is a surface.
    pale = blurred(halved(density[..., 1] * tissue), 2) < PALE * blurred(cover, 2)
    body = filled(body | (closed(body, 1 if pink else 3) & pale), SMALL_HOLE)
    # Glass that is shut in by nothing more than a strand or a touch still belongs to the outside.
    return tissue, body | filled(opened(body, 3), LARGEST_HOLE * body.sum())


def _stroma_beside(epithelium: Region, body: Region) -> Region:
    """Return the bulk of the `body` that isn't epithelium, without what lies on its surface."""
    body = body | epithelium
    rest = body & ~epithelium
    fragments, sizes = parts_of(grown(body, 3))
    # However small, a fragment with epithelium is a section of its own, and no debris.
    has_band = np.bincount(fragments[epithelium], minlength=len(sizes)) > 0
    core = _core(rest, fragments, has_band | (sizes >= 0.1 * sizes.max()))
    if core.any():
        outer = _behind(epithelium, rest & ~core, core)
        rest &= ~touching(outer, grown(~body, 1))
    # Whatever is left must have some bulk, unless the epithelium encloses it.
    bulk = grown(opened(rest, 2), 2) & rest
    numbers, areas = parts_of(bulk)
    area = areas.take(numbers).astype(np.float32)
    largest = np.where(has_band.take(fragments), _greatest(area, fragments), areas.max())
    large = area >= np.maximum(SMALLEST_STROMA, 0.02 * largest)
    stroma = large | (rest & ~touching(rest & ~large, grown(~body, 1)))
    # It runs on under the epithelium, so that no sliver of glass parts them on a finer grid.
    return stroma | (grown(stroma, 2) & epithelium & ~grown(~body, 1))


def _core(rest: Region, fragments: NDArray[np.int32], is_section: Region) -> Region:
    """Return the thick parts of `rest`, judging each fragment that is a section by itself."""
    room = distance_to(~rest)
    thickest = np.where(is_section.take(fragments), _greatest(room, fragments), room.max())
    needed = np.clip(0.5 * thickest, 2, SURELY_STROMA)
    return rest & (distance_to(room >= needed) <= needed + 1)


def _greatest(values: Floats, numbers: NDArray[np.int32]) -> Floats:
    """Return for each cell the greatest of `values` among the cells with its number."""
    greatest = np.zeros(numbers.max() + 1, np.float32)
    np.maximum.at(greatest, numbers.ravel(), values.ravel())
    return greatest.take(numbers)


def _behind(screen: Region, cells: Region, core: Region) -> Region:
    """Return those of `cells` whose straight way to the `core` lies largely through `screen`."""
    starts = np.argwhere(cells)
    ends = np.column_stack(np.unravel_index(nearest_in(core)[cells], core.shape))
    shares = np.linspace(0.03, 0.97, 16)
    ways = (np.rint(starts + share * (ends - starts)).astype(int) for share in shares)
    behind = np.zeros_like(cells)
    behind[cells] = np.mean([screen[way[:, 0], way[:, 1]] for way in ways], axis=0) >= 0.25
    return behind
