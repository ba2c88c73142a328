"""A patch for the place where the user clicked."""

import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Pixels, Points
from napari_patcher.masks.model import EPITHELIUM, Mask, Piece
from napari_patcher.patchers.algorithms.dynamic import spanning_square
from napari_patcher.patchers.band.analysis import analyse, labels_of
from napari_patcher.patchers.band.cross_section import CrossSection
from napari_patcher.patchers.facts import turned_surface_up
from napari_patcher.patchers.rules import PlacementRules, default_least_px
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares.shapes import LEAST_ON_SLIDE, share_on_slide, square
from napari_patcher.patchers.squares.vectors import length_of

VIEW_SIDE = 256
ZOOMS = (1, 2, 4, 8, 16, 32)
"""The view around the click widens until the band in it is thin enough to be seen whole."""
THICKEST_IN_VIEW = VIEW_SIDE / 5
MARGIN = 0.08
FALLBACK_SIDE_FACTOR = 4
"""Away from any band, the side is this many times the least size."""


def suggest_patch(mask: Mask, x: float, y: float, mpp: float | None = None) -> Patch:
    """Return a surface-up square across the band at `x`, `y`, or an upright one if none is."""
    least = default_least_px(mpp)
    rules = PlacementRules("band", (), least, MARGIN, 0)
    x, y = min(max(x, 0), mask.width - 1), min(max(y, 0), mask.height - 1)
    for zoom in ZOOMS:
        grid = _view_around(mask, x, y, mask.step * zoom)
        labels = mask.render(grid)
        cross_section = _cross_section_near(
            labels, grid, np.array([x - grid.x, y - grid.y]), mpp, least
        )
        if cross_section is None:
            if (labels == EPITHELIUM).mean() < 0.2:
                break
        elif cross_section.thickness < THICKEST_IN_VIEW * grid.step or zoom == ZOOMS[-1]:
            local = spanning_square(cross_section, rules)
            patch = square(local.x + grid.x, local.y + grid.y, local.side_px, local.angle_deg)
            if share_on_slide(patch, mask.box) >= LEAST_ON_SLIDE:
                return turned_surface_up(labels_of(mask), patch)
            break
    side = max(least, min(FALLBACK_SIDE_FACTOR * least, mask.width, mask.height, LARGEST_SIDE_PX))
    x, y = (
        min(max(at, side / 2), end - side / 2) for at, end in ((x, mask.width), (y, mask.height))
    )
    return square(x, y, side, 0)


def _view_around(mask: Mask, x: float, y: float, step: int) -> Grid:
    half = VIEW_SIDE * step / 2
    return Grid.over(Box(x, y, x, y).grown(half).clipped(mask.box), step)


def _cross_section_near(
    labels: Pixels, grid: Grid, click: Points, mpp: float | None, least: int
) -> CrossSection | None:
    """Return the band's cross-section at the click, or None if no band is near.

    The view is analysed as a small slide of its own, so that its edges are no edges of the band.
    """
    own = Grid(0, 0, grid.columns, grid.rows, grid.step)
    piece = Piece(1, own, np.ones(own.shape, bool), labels, np.zeros_like(labels))
    bands = analyse(Mask(round(own.box.width), round(own.box.height), int(own.step), [piece]), mpp)
    nearest, found = np.inf, None
    for line in bands.lines:
        distances = length_of(line.centres - click)
        station = int(distances.argmin())
        beyond = min(
            distances[station] - line.thickness[station] / 2,
            length_of(line.edge_points - click).min(),
        )
        if beyond < min(nearest, max(least, line.thickness[station] / 2)):
            nearest, found = beyond, CrossSection.at(line, station, line.up[station])
    return found
