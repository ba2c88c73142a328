"""The band's direction and surface side, from the normals and the stroma along its two edges."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_patcher.geometry import Points
from napari_patcher.patchers.band.outline import Outline
from napari_patcher.patchers.band.stations import SMOOTHING_STATIONS, STATIONS_PER_THICKNESS
from napari_patcher.patchers.squares.vectors import Indices, dot, length_of, to_the_right, unit

CLEAR_CONTRAST = 0.2
"""One side is the base if its share of stroma exceeds the other's by this much."""
MOST_TOLERANCE_DEG = 20.0


class SurfacePrior:
    """A guess at the surface's side, for stretches whose own edges don't tell."""

    def __init__(self, outline: Outline) -> None:
        self.middle = outline.points.mean(0)
        surface = outline.points[outline.stroma < 0.1]
        self.surface = KDTree(surface) if len(surface) else None

    def likelier_side(self, centres: Points, axis: Points, stroma: float) -> float:
        """Return 1 if the surface more likely lies along `axis`, and -1 if against it."""
        if stroma > 0.5 and self.surface:
            towards = self.surface.data[self.surface.query(centres)[1]] - centres
        else:
            towards = centres - self.middle  # epithelium wraps its tissue
        # Where that is a tie, as on a straight band, the top of the slide wins.
        return 1.0 if dot(unit(towards) - np.array([0, 0.1]), axis).sum() >= 0 else -1.0


class EdgeStatistics:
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
        sums = np.stack([self._sum_near_stations(table * on[:, None]) for on in self.on_edge])
        self.normals = sums[..., :2] * np.array([1, -1])[:, None, None]
        self.lengths = sums[..., 2] + 1e-9
        self.stroma_shares = sums[..., 3] / self.lengths
        self.mean_stroma = float(sums[..., 3].sum() / self.lengths.sum())

    def axis(self) -> tuple[Points, Points]:
        """Return the direction across the band, and its tolerance in degrees."""
        if not self.is_long:
            return self.across.copy(), np.full(self.count, MOST_TOLERANCE_DEG)
        # The smoother edge counts for more: over rete ridges, that is the surface.
        smoothness = length_of(self.normals) / self.lengths
        weights = smoothness**6 * np.minimum(1, 2 * self.lengths / self.lengths.max(0))
        directions = unit(self.normals)
        axis = unit((directions * weights[..., None]).sum(0) + 0.02 * self.across)
        apart = np.degrees(np.arccos(dot(directions[0], directions[1]).clip(-1, 1)))
        return axis, np.clip(apart / 2 - 1, 0, MOST_TOLERANCE_DEG)

    def surface_side(self, prior_side: float) -> Points:
        """Return 1 where the surface lies along `across`, and -1 where against it."""
        both = (self.lengths.min(0) / self.lengths.max(0) * 4).clip(0, 1)
        contrast = (self.stroma_shares[1] - self.stroma_shares[0]) * both
        # Where the stroma tells nothing, the side is carried over from where it does.
        clear = np.flatnonzero(abs(contrast) > CLEAR_CONTRAST)
        if not len(clear):
            return np.full(self.count, 1.0 if contrast.mean() + 0.03 * prior_side >= 0 else -1.0)
        carried = np.interp(np.arange(self.count), clear, contrast[clear])
        votes = carried + self._smooth(carried, 4 * SMOOTHING_STATIONS)
        return np.where(votes >= 0, 1.0, -1.0)

    def surface(self, side: Points, up: Points) -> Points:
        """Return the direction across the surface alone, or `up` where there is none."""
        # In two steps, or the long outer side of a bend would outweigh the stations next to it.
        near = [
            self._sum_near_stations(self.outwards * on[:, None], SMOOTHING_STATIONS / 2)
            for on in self.on_edge
        ]
        lengths = [
            self._sum_near_stations((self.weights * on)[:, None], SMOOTHING_STATIONS / 2)
            for on in self.on_edge
        ]
        first, second = (
            self._smooth(n / (w + 1e-9), 0.8 * SMOOTHING_STATIONS)
            for n, w in zip(near, lengths, strict=True)
        )
        return unit(np.where(side[:, None] > 0, first, second) + 1e-3 * up)

    def away_from_stroma(self) -> tuple[Points, Points]:
        """Return the direction from the stroma to the glass, and its strength from 0 to 1."""
        table = np.column_stack([self.outwards, self.outwards * self.stroma[:, None]])
        sums, lengths = self._sum_near_stations(table), self.lengths.sum(0)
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
        return -to_the_right(unit(self._smooth(unit(steps), SMOOTHING_STATIONS)))

    def _sum_near_stations(self, table: Points, sigma: float = SMOOTHING_STATIONS) -> Points:
        """Return the sums around each station of the rows of `table`, one for each point."""
        sums = np.zeros((self.count, table.shape[1]))
        np.add.at(sums, self.station, table)
        return self._smooth(sums, sigma)

    def _smooth(self, values: Points, sigma: float) -> Points:
        return gaussian_filter1d(values, sigma, axis=0, mode="wrap" if self.closed else "constant")
