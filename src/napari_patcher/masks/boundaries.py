"""Moving a boundary of the mask: to a line that is drawn, or by dragging it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels, Points, distances_along, sample_nearest
from napari_patcher.masks.changes import Change, changes_where
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA, Mask
from napari_patcher.masks.painting import polygon_area
from napari_patcher.slides.regions import (
    Floats,
    Region,
    distance_to,
    grown,
    nearest_in,
    resampled,
    touching,
    window_of,
)

WORKING_PIXELS = 120_000
"""The surroundings of a line are judged on about this many pixels, so that it follows the mouse."""
DETOUR = 1.2
"""A place lies between the line and the surface if the way through it is at most this much longer
than the shortest."""
LEAST_DRAG_REACH = 2.5
"""A boundary follows a drag on each side for at least this many times the drag's length."""


def to_line(mask: Mask, line: Points, reach: float, beyond: int = STROMA) -> list[Change]:
    """Return the changes that make `line` the base of the epithelium, as far as `reach` from it.

    The tissue between the line and the surface becomes epithelium, and epithelium under it stroma.
    With glass `beyond` it, the line is the surface, and glass and stroma change parts throughout.
    """
    box = Box.around(line).grown(reach).clipped(mask.box)
    if box.width <= 0 or box.height <= 0:
        return []
    grid = Grid.over(box, max(mask.step, math.sqrt(box.width * box.height / WORKING_PIXELS)))
    parts = np.array([STROMA - beyond, EPITHELIUM, beyond], np.uint8)
    labels, points = parts[mask.render(grid)], _evenly_spaced(grid.from_slide(line))
    points = points[((points >= 0) & (points <= np.array(grid.shape[::-1]) - 1)).all(1)]
    if len(points) < 4:
        return []
    side = _Sides.of(points, labels)
    glass, band, stroma = (labels == label for label in (GLASS, EPITHELIUM, STROMA))
    beside = side.alongside & (np.abs(side.height) * grid.step < reach)
    above, below = beside & (side.height > 0), beside & (side.height <= 0)
    on_line = beside & (np.abs(side.height) < 1.5)

    # Where no glass is near, as in a crypt, the band that is there already stands for the surface.
    to_surface = distance_to((glass | band) & (side.height > 0))
    shortest = to_surface.take(side.nearest)
    between = (side.height + to_surface <= DETOUR * shortest + 2) & (shortest * grid.step < reach)
    gained = stroma & above & between
    gained = touching(gained, on_line) | _stranded(stroma & ~gained, above)
    # Of a strip that is folded, the far band is nearer to its own surface than to the line.
    lost = touching(band & below & (-side.height < distance_to(glass & (side.height < 0))), on_line)
    lost |= touching(_stranded(band & ~lost, below & ~grown(glass, 1)), grown(lost, 1))

    near = grown(gained | lost | on_line, 1) & beside
    fine = Grid.over(grid.cropped(window_of(near)).box.clipped(mask.box), mask.step)
    present, is_above = mask.render(fine), resampled(side.height, grid, fine) > 0
    up, down = (
        sample_nearest(grown(r | on_line, 1) & beside, grid.box, fine) for r in (gained, lost)
    )
    return changes_where(
        fine,
        {
            EPITHELIUM: up & is_above & (present == beyond),
            beyond: down & ~is_above & (present == EPITHELIUM),
        },
    )


@dataclass(frozen=True, eq=False)
class _Sides:
    """Where each pixel lies in relation to a line."""

    height: Floats
    """Its distance from the line: positive on the side of the surface."""
    nearest: np.ndarray
    """The flat index of the line's nearest pixel."""
    alongside: Region
    """False beyond the line's ends."""

    @classmethod
    def of(cls, points: Points, labels: Pixels) -> "_Sides":
        columns, rows = np.rint(points).astype(int).T
        order = np.full(labels.shape, -1, np.int32)
        order[rows, columns] = np.arange(len(points))
        nearest = nearest_in(order >= 0)
        index = order.take(nearest)
        own = points.astype(np.float32)
        tangents = cv2.blur(np.gradient(own, axis=0), (1, 5), borderType=cv2.BORDER_REPLICATE)
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-6
        y, x = np.indices(labels.shape, np.float32)
        across, down = x - own[:, 0].take(index), y - own[:, 1].take(index)
        run_x, run_y = tangents[:, 0].take(index), tangents[:, 1].take(index)
        sideways, distance = down * run_x - across * run_y, np.hypot(across, down)
        height = np.where(distance < 3, sideways, np.copysign(distance, sideways))
        beyond = np.zeros(labels.shape, bool)
        for end, outward in (0, -tangents[0]), (len(points) - 1, tangents[-1]):
            # From afar, the nearest pixel of a slanting line may be some way short of its end.
            near_end = np.abs(index - end) < 3 + distance / 2
            beyond |= near_end & (
                (x - own[end, 0]) * outward[0] + (y - own[end, 1]) * outward[1] > 1
            )
        normals = tangents[:, ::-1] * (-1, 1)
        return cls(height * _surface_sign(labels, rows, columns, normals), nearest, ~beyond)


def _surface_sign(labels: Pixels, rows: np.ndarray, columns: np.ndarray, normals: Points) -> int:
    """Return 1 if the normals of a line point to the surface, and -1 if into the stroma."""
    to_glass, to_band, to_stroma = (distance_to(labels == n) for n in (GLASS, EPITHELIUM, STROMA))

    def fall(distance: Floats) -> Points:
        slopes = [cv2.Sobel(distance, -1, *way, ksize=5)[rows, columns] for way in ((1, 0), (0, 1))]
        return -(np.column_stack(slopes) * normals).sum(1)

    band_is_near = 3 * np.exp(-to_band[rows, columns] / (to_glass[rows, columns] + 1))
    return 1 if (fall(to_glass) + band_is_near * fall(to_band - to_stroma)).sum() >= 0 else -1


def _stranded(region: Region, zone: Region) -> Region:
    """Return the connected parts of `region` that lie wholly in `zone`."""
    return region & ~touching(region, ~zone)


def _evenly_spaced(points: Points) -> Points:
    along = distances_along(points)
    at = np.linspace(0, along[-1], round(along[-1]) + 1)
    return np.column_stack([np.interp(at, along, values) for values in points.T])


@dataclass(frozen=True, eq=False)
class Boundary:
    """A stretch of the line between two labels, in slide coordinates."""

    points: Points
    along: Points
    """Each point's signed distance along the line from the place where it is held."""
    labels: tuple[int, int]
    """The label that it encloses, and that on its other side."""

    @property
    def held_at(self) -> Points:
        return self.points[np.abs(self.along).argmin()]


def boundary_near(mask: Mask, point: Points, within: float, reach: float) -> Boundary | None:
    """Return the nearest boundary if it is `within` this of `point`, for `reach` on each side."""
    grid = Grid.over(Box.around(point).grown(reach), max(mask.step, reach / 250))
    labels, at = mask.render(grid), grid.from_slide(point)
    found = []
    for label in EPITHELIUM, STROMA:
        lines, _ = cv2.findContours(
            (labels == label).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )
        for line in lines:
            away = np.hypot(*(line[:, 0] - at).T)
            # At the junction both labels' lines are as near; that of the epithelium is taken.
            found.append(
                (away.min() + 1.5 * (label == STROMA), label, line[:, 0], int(away.argmin()))
            )
    distance, label, line, held = min(found, key=lambda one: one[0], default=(math.inf, 0, at, 0))
    if (distance - 1) * grid.step > within:
        return None
    column, row = line[held]
    around = labels[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    other = int(np.bincount(around[around != label], minlength=1).argmax())
    points = grid.to_slide(np.roll(line, len(line) // 2 - held, axis=0))
    along = distances_along(points)
    return Boundary(points, along - along[len(line) // 2], (label, other))


def dragged(mask: Mask, boundary: Boundary, to: Points, reach: float) -> list[Change]:
    """Return the changes that bend `boundary` through `to`. Only its two labels change places."""
    by = to - boundary.held_at
    reach = max(reach, LEAST_DRAG_REACH * float(np.hypot(*by)))
    near = np.abs(boundary.along) < reach
    before = boundary.points[near]
    after = before + by * np.cos(np.pi / 2 * boundary.along[near, None] / reach) ** 2
    box, area = polygon_area(np.vstack([before, after[::-1]]))
    grid = Grid.over(box.grown(2 * mask.step), mask.step)
    swept, present = area(grid), mask.render(grid)
    counts = [np.count_nonzero(swept & (present == label)) for label in boundary.labels]
    old, new = boundary.labels if counts[0] > counts[1] else boundary.labels[::-1]
    # The line runs through the centres of pixels that may be coarser than the mask's.
    slack = math.ceil(np.median(np.diff(boundary.along)) / mask.step) if len(before) > 1 else 1
    edge = grown(swept, slack) & grown(present == new, slack)
    return changes_where(grid, {new: (swept | edge) & (present == old)})
