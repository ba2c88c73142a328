"""One stretch of the band: stations along its centre line, each with a thickness and an "up"."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_patcher.geometry import Points
from napari_patcher.patchers.outline import Outline
from napari_patcher.patchers.skeleton import Indices, Path, distances_along
from napari_patcher.patchers.squares import dot, length_of, to_the_right, unit

STATIONS_PER_THICKNESS = 10
SMOOTHING = 0.4 * STATIONS_PER_THICKNESS
"""The sigma, in stations, over which directions are averaged."""
CLEAR_CONTRAST = 0.2
"""One side is the base if its share of stroma exceeds the other's by this much."""
MOST_SLACK_DEG = 20.0


@dataclass(frozen=True, slots=True, eq=False)
class Line:
    """Lengths are in slide pixels. Directions are unit vectors from base to surface."""

    centres: Points
    thickness: Points
    up: Points
    """Across the band, as both its edges run."""
    skeleton_up: Points
    """Across the centre line."""
    surface_up: Points
    """Across the surface alone."""
    slack_deg: Points
    """How loosely the band defines `up`: 0 between smooth, parallel edges."""
    edge: Points
    """The outline's points, station by station."""
    starts: Indices
    """Where each station's points start in `edge`, and where the last one's end."""
    closed: bool

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def area(self) -> float:
        """Roughly, the epithelium that the line stands for."""
        ends = self.thickness[0] ** 2 + self.thickness[-1] ** 2
        return float(np.trapezoid(self.thickness, distances_along(self.centres)) + 0.4 * ends)

    def edge_between(self, first: int, last: int) -> Points:
        """Return the points of the stations `first` to `last`, which may lie past the ends."""
        points = self.edge[self.starts[max(first, 0)] : self.starts[min(last + 1, len(self))]]
        if self.closed and first < 0:
            return np.vstack([self.edge[self.starts[max(len(self) + first, 0)] :], points])
        if self.closed and last >= len(self):
            return np.vstack(
                [points, self.edge[: self.starts[min(last + 1 - len(self), len(self))]]]
            )
        return points


def follow(path: Path, outline: Outline, outside: "Outside") -> Line:
    centres, thickness = _stations(path, outline)
    points = outline.points[path.edge]
    station = KDTree(centres).query(points)[1]
    edges = _Edges(centres, path.closed, station, outline, path.edge)
    axis, slack = edges.axis()
    side = edges.surface_side(outside.lean(centres, axis, edges.mean_stroma))
    up = axis * side[:, None]
    surface = edges.surface(side, up)

    # In a lump, such as a tangential cut, the centre line says little and the stroma says more.
    from_stroma, strength = edges.away_from_stroma()
    lump = (strength > CLEAR_CONTRAST) & (dot(from_stroma, up) < np.cos(np.radians(40)))
    up[lump] = surface[lump] = from_stroma[lump]
    slack[lump] = MOST_SLACK_DEG
    skeleton = edges.across * side[:, None]
    if not edges.is_long:
        skeleton = up
    order = np.argsort(station, kind="stable")
    starts = np.searchsorted(station[order], np.arange(len(centres) + 1))
    return Line(
        centres, thickness, up, skeleton, surface, slack, points[order], starts, path.closed
    )


class Outside:
    """Where the surface probably is, for stretches whose own edges don't tell."""

    def __init__(self, outline: Outline) -> None:
        self.middle = outline.points.mean(0)
        surface = outline.points[outline.stroma < 0.1]
        self.surface = KDTree(surface) if len(surface) else None

    def lean(self, centres: Points, axis: Points, stroma: float) -> float:
        """Return 1 if the surface more likely lies along `axis`, and -1 if against it."""
        if stroma > 0.5 and self.surface:
            towards = self.surface.data[self.surface.query(centres)[1]] - centres
        else:
            towards = centres - self.middle  # epithelium wraps its tissue
        # Where that is a tie, as on a straight band, the top of the slide wins.
        return 1.0 if dot(unit(towards) - np.array([0, 0.1]), axis).sum() >= 0 else -1.0


def _stations(path: Path, outline: Outline) -> tuple[Points, Points]:
    """Space stations by the local thickness, so that all smoothing follows the band's scale."""
    along = distances_along(path.centres)
    scale = np.maximum(2 * path.radii, max(outline.thickness / 3, 4 * outline.solid[0].step))
    paces = np.concatenate([[0], np.cumsum(np.diff(along) * 2 / (scale[1:] + scale[:-1]))])
    count = round(paces[-1] * STATIONS_PER_THICKNESS) + 1
    at = np.linspace(0, paces[-1], count, endpoint=not path.closed)
    columns = [np.interp(at, paces, values) for values in (*path.centres.T, 2 * path.radii)]
    return np.column_stack(columns[:2]), columns[2]


class _Edges:
    """The two edges of a line, summed up at each station. Edge 0 lies along `across`."""

    def __init__(
        self, centres: Points, closed: bool, station: Indices, outline: Outline, own: Indices
    ) -> None:
        self.count, self.closed, self.station = len(centres), closed, station
        self.is_long = self.count > STATIONS_PER_THICKNESS / 2
        offsets = outline.points[own] - centres[station]
        self.outwards, self.stroma = outline.normals[own], outline.stroma[own]
        self.across = self._across(centres, offsets)
        self.weights = length_of(self.outwards)
        if self.is_long and not closed:
            # The cut end of a band is neither its surface nor its base.
            ahead = dot(unit(offsets), to_the_right(self.across)[station])
            cap = (station == 0) & (ahead < -0.2) | (station == self.count - 1) & (ahead > 0.2)
            self.weights = np.where(cap, 1e-3, 1) * self.weights
            self.outwards = np.where(cap, 1e-3, 1)[:, None] * self.outwards
        first = dot(offsets, self.across[station]) > 0
        self.on_edge = first, ~first
        table = np.column_stack([self.outwards, self.weights, self.weights * self.stroma])
        sums = np.stack([self._gather(table * on[:, None]) for on in self.on_edge])
        self.normals = sums[..., :2] * np.array([1, -1])[:, None, None]
        self.lengths = sums[..., 2] + 1e-9
        self.stroma_shares = sums[..., 3] / self.lengths
        self.mean_stroma = float(sums[..., 3].sum() / self.lengths.sum())

    def axis(self) -> tuple[Points, Points]:
        """Return the direction across the band, and its slack in degrees."""
        if not self.is_long:
            return self.across.copy(), np.full(self.count, MOST_SLACK_DEG)
        # The smoother edge counts for more: over rete ridges, that is the surface.
        smoothness = length_of(self.normals) / self.lengths
        weights = smoothness**6 * np.minimum(1, 2 * self.lengths / self.lengths.max(0))
        directions = unit(self.normals)
        axis = unit((directions * weights[..., None]).sum(0) + 0.02 * self.across)
        apart = np.degrees(np.arccos(dot(directions[0], directions[1]).clip(-1, 1)))
        return axis, np.clip(apart / 2 - 1, 0, MOST_SLACK_DEG)

    def surface_side(self, lean: float) -> Points:
        """Return 1 where the surface lies along `across`, and -1 where against it."""
        both = (self.lengths.min(0) / self.lengths.max(0) * 4).clip(0, 1)
        contrast = (self.stroma_shares[1] - self.stroma_shares[0]) * both
        # Where the stroma tells nothing, the side is carried over from where it does.
        clear = np.flatnonzero(abs(contrast) > CLEAR_CONTRAST)
        if not len(clear):
            return np.full(self.count, 1.0 if contrast.mean() + 0.03 * lean >= 0 else -1.0)
        carried = np.interp(np.arange(self.count), clear, contrast[clear])
        votes = carried + self._smooth(carried, 4 * SMOOTHING)
        return np.where(votes >= 0, 1.0, -1.0)

    def surface(self, side: Points, up: Points) -> Points:
        """Return the direction across the surface alone, or `up` where there is none."""
        # In two steps, or the long outer side of a bend would outweigh the stations next to it.
        near = [self._gather(self.outwards * on[:, None], SMOOTHING / 2) for on in self.on_edge]
        lengths = [self._gather((self.weights * on)[:, None], SMOOTHING / 2) for on in self.on_edge]
        first, second = (
            self._smooth(n / (w + 1e-9), 0.8 * SMOOTHING)
            for n, w in zip(near, lengths, strict=True)
        )
        return unit(np.where(side[:, None] > 0, first, second) + 1e-3 * up)

    def away_from_stroma(self) -> tuple[Points, Points]:
        """Return the direction from the stroma to the glass, and its strength from 0 to 1."""
        table = np.column_stack([self.outwards, self.outwards * self.stroma[:, None]])
        sums, lengths = self._gather(table), self.lengths.sum(0)
        stroma = (self.stroma_shares * self.lengths).sum(0) / lengths
        pull = sums[:, :2] * stroma[:, None] - sums[:, 2:]
        return unit(pull), 2 * length_of(pull) / lengths

    def _across(self, centres: Points, offsets: Points) -> Points:
        if not self.is_long:
            # A round lump has no shortest axis, and is nudged to stand upright.
            spread = np.cov(offsets.T)
            shortest_axis = np.linalg.eigh(spread + np.diag([0.05 * spread.trace(), 0]))[1][:, 0]
            return np.tile(shortest_axis, (self.count, 1))
        if self.closed:
            steps = np.roll(centres, -1, 0) - np.roll(centres, 1, 0)
        else:
            steps = np.gradient(centres, axis=0)
        return -to_the_right(unit(self._smooth(unit(steps), SMOOTHING)))

    def _gather(self, table: Points, sigma: float = SMOOTHING) -> Points:
        """Sum the rows of `table`, one for each point, around each station."""
        sums = np.zeros((self.count, table.shape[1]))
        np.add.at(sums, self.station, table)
        return self._smooth(sums, sigma)

    def _smooth(self, values: Points, sigma: float) -> Points:
        return gaussian_filter1d(values, sigma, axis=0, mode="wrap" if self.closed else "constant")
