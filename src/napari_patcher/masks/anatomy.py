"""What is known of every section: the epithelium is a band that starts at the surface.

Everything here works on a survey's cells, which are about 5 µm wide.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.slides.tissue import Floats, Region, closed, distance_to, parts_of

DEEPEST = 120
"""How many cells below the surface the band is looked for."""
LARGEST_HOLE = 0.15
"""A hole up to this share of the tissue's area is a tear or a vessel; its rim is no surface."""


@dataclass(frozen=True, eq=False)
class Surface:
    """The outline of a piece's body, and a column of cells that runs inwards from each point."""

    depth: Floats
    """Each cell's distance to the glass outside, or 0 outside."""
    lengths: list[int]
    """How many points each closed outline has."""
    columns: NDArray[np.int32]
    """Points × depth: flat indices of cells, or -1 past the middle of the tissue."""
    nearest: NDArray[np.int32]
    """For each cell, the nearest point."""

    @classmethod
    def of(cls, body: Region) -> Self:
        # The picture's edge is a cut and no surface, unless there is no other.
        framed = np.pad(body, 1, mode="constant" if body.mean() > 0.99 else "edge")
        depth = distance_to(~framed)[1:-1, 1:-1].copy()
        outlines = cv2.findContours(body.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        points = np.concatenate([np.zeros((0, 1, 2), np.int32), *outlines])[:, 0]
        lengths = [len(outline) for outline in outlines]
        return cls(depth, lengths, _columns(depth, points), _nearest(depth, points))

    @property
    def body(self) -> Region:
        return self.depth > 0

    @property
    def nbytes(self) -> int:
        return self.depth.nbytes + self.columns.nbytes + self.nearest.nbytes

    def thickness(self, evidence: Floats, reach: float = 3) -> Floats:
        """Return at each point the depth down to which `evidence` for epithelium adds up best."""
        sampled = np.append(evidence, np.float32(0))[self.columns]
        gain = np.cumsum(self.along(sampled, reach), axis=1)
        return np.where(gain.max(1) > 0, gain.argmax(1) + 1, 0).astype(np.float32)

    def along(self, values: Floats, sigma: float) -> Floats:
        """Blur a row of `values` for each point, along the outlines."""
        margin = int(3 * sigma) + 1
        ends = np.cumsum(self.lengths)
        rings = [
            end - length + np.arange(-margin, length + margin) % length
            for end, length in zip(ends, self.lengths, strict=True)
        ]
        smooth = cv2.GaussianBlur(
            values[np.concatenate(rings)], (1, 2 * margin + 1), 0, None, sigma
        )
        padding = 2 * margin * np.repeat(np.arange(len(ends)), self.lengths) + margin
        return smooth[np.arange(len(values)) + padding].reshape(values.shape)


def body_of(cover: Floats) -> Region:
    """Return the solid outline of tissue that covers each cell by the share `cover`."""
    body = closed(cover > 0.45, 1)
    return filled(body, LARGEST_HOLE * body.sum())


def filled(region: Region, largest: float) -> Region:
    """Fill the holes of `region` up to the area `largest`."""
    gaps = np.pad(~region, 1, constant_values=True).view(np.uint8)
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
    hole = stats[:, cv2.CC_STAT_AREA] <= largest
    hole[numbers[0, 0]] = False
    return region | hole[numbers[1:-1, 1:-1]]


def touching(region: Region, anchors: Region, least: int = 1) -> Region:
    """Return the connected parts of `region` that hold at least `least` cells of `anchors`."""
    numbers, areas = parts_of(region)
    return (np.bincount(numbers[anchors & region], minlength=len(areas)) >= least)[numbers]


def blurred(plane: Floats, sigma: float) -> Floats:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(plane, (size, size), sigma)


def _columns(depth: Floats, points: NDArray[np.int32]) -> NDArray[np.int32]:
    """Walk inwards from each point, square to the smoothed outline, while it gets deeper."""
    signed = blurred(depth - distance_to(depth > 0), 3)
    x, y = points.T
    across, down = cv2.Sobel(signed, -1, 1, 0)[y, x], cv2.Sobel(signed, -1, 0, 1)[y, x]
    length = np.hypot(across, down) + 1e-6
    steps = np.arange(int(min(depth.max(), DEEPEST)) + 2, dtype=np.float32)
    xs = np.clip(x[:, None] + np.outer(across / length, steps) + 0.5, 0, depth.shape[1] - 1)
    ys = np.clip(y[:, None] + np.outer(down / length, steps) + 0.5, 0, depth.shape[0] - 1)
    cells = ys.astype(np.int32) * depth.shape[1] + xs.astype(np.int32)
    reached = depth.ravel()[cells]
    going = (reached > 0.6 * steps - 1) & (reached > 0) & (reached[:, :1] < 2)
    return np.where(np.logical_and.accumulate(going, axis=1), cells, -1)


def _nearest(depth: Floats, points: NDArray[np.int32]) -> NDArray[np.int32]:
    index = np.full(depth.shape, -1, np.int32)
    index[points[:, 1], points[:, 0]] = np.arange(len(points))
    away = (index < 0) | (depth >= 2)
    if away.all():
        return np.zeros_like(index)
    _, numbers = cv2.distanceTransformWithLabels(
        away.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the outline's cells from 1, in raster order.
    return index[~away][numbers - 1]
