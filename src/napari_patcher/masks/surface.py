"""A piece's solid body, its surface, and how thick a band is at each point of that surface.

Everything here works on a survey's cells, which are about 5 µm wide.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.slides.regions import (
    Floats,
    Region,
    blurred,
    closed,
    distance_to,
    filled,
    halved,
    nearest_in,
    opened,
)

DEEPEST = 120
"""How many cells below the surface the band is looked for."""
PALE = 0.25
"""The density below which tissue may be a loose mesh with unstained gaps."""
SMALL_HOLE = 30
LARGEST_HOLE = 0.15
"""A hole up to this share of the tissue's area is a tear or a vessel; its rim is no surface."""
BREAK = 12
"""This much evidence against epithelium, in one stretch, ends the band for good."""
_ALONG = 6
"""How many points to either side along the surface share their evidence."""


@dataclass(frozen=True, eq=False)
class Surface:
    """The outline of a piece's body, and a column of cells that runs inwards from each point."""

    depth: Floats
    """Each cell's distance to the glass outside, or 0 outside."""
    columns: NDArray[np.int32]
    """Points × depth: flat indices of cells, or -1 past the middle of the tissue.

    The points are in order along each outline, which is wrapped by `_ALONG` points at both ends.
    """
    nearest: NDArray[np.int32]
    """For each cell, the nearest point."""

    @classmethod
    def of(cls, body: Region) -> Self:
        # The picture's edge is a cut and no surface, unless there is no other.
        framed = np.pad(body, 1, mode="constant" if body.mean() > 0.99 else "edge")
        depth = distance_to(~framed)[1:-1, 1:-1].copy()
        if not body.any():
            return cls(depth, np.full((1, 1), -1, np.int32), np.zeros(body.shape, np.int32))
        outlines = cv2.findContours(body.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        places = [np.arange(-_ALONG, len(outline) + _ALONG) for outline in outlines]
        rings = [line[at % len(line), 0] for line, at in zip(outlines, places, strict=True)]
        points = np.concatenate(rings)
        own = np.flatnonzero(np.concatenate([(at >= 0) & (at <= at[-1] - _ALONG) for at in places]))
        index = np.full(body.shape, -1, np.int32)
        index[points[own, 1], points[own, 0]] = own
        return cls(
            depth, _columns(depth, points), index.take(nearest_in((index >= 0) & (depth < 2)))
        )

    @property
    def body(self) -> Region:
        return self.depth > 0

    @property
    def nbytes(self) -> int:
        return self.depth.nbytes + self.columns.nbytes + self.nearest.nbytes

    def thickness(self, evidence: Floats) -> Floats:
        """Return for each cell the depth to which `evidence` adds up best in the nearest column."""
        sampled = np.append(evidence, np.float32(0)).take(self.columns)
        shared = cv2.GaussianBlur(sampled, (1, 2 * _ALONG + 1), 0, sigmaY=_ALONG / 3)
        gain = np.cumsum(shared, axis=1)
        broken = np.maximum.accumulate(np.maximum(gain, 0), axis=1) - gain > BREAK
        gain[np.logical_or.accumulate(broken, axis=1)] = 0
        best = np.where(gain.max(1) > 0, gain.argmax(1) + 1, 0)
        return best.astype(np.float32).take(self.nearest)


def body_of(tissue: Region, density: Floats, pink: bool) -> Region:
    """Return the cells within the outline of `tissue`, which like `density` is twice as fine."""
    cover = halved(tissue)
    body = cover > 0.45
    # Pale stroma is a loose mesh, and its gaps are bridged. A cleft in dense tissue is a surface.
    pale = blurred(halved(density * tissue), 2) < PALE * blurred(cover, 2)
    body = filled(body | (closed(body, 1 if pink else 3) & pale), SMALL_HOLE)
    # Glass that is shut in by nothing more than a strand or a touch still belongs to the outside.
    return body | filled(opened(body, 3), LARGEST_HOLE * body.sum())


def _columns(depth: Floats, points: NDArray[np.int32]) -> NDArray[np.int32]:
    """Walk inwards from each point, square to the smoothed outline, while it gets deeper."""
    signed = blurred(depth - distance_to(depth > 0), 3)
    x, y = points.T
    across, down = cv2.Sobel(signed, -1, 1, 0)[y, x], cv2.Sobel(signed, -1, 0, 1)[y, x]
    length = np.hypot(across, down) + 1e-6
    steps = np.arange(int(min(depth.max(), DEEPEST)) + 2, dtype=np.float32)
    starts = points.astype(np.float32) + 0.5
    xs = np.clip(starts[:, :1] + np.outer(across / length, steps), 0, depth.shape[1] - 1)
    ys = np.clip(starts[:, 1:] + np.outer(down / length, steps), 0, depth.shape[0] - 1)
    cells = ys.astype(np.int32) * depth.shape[1] + xs.astype(np.int32)
    reached = depth.take(cells)
    going = (reached > 0.6 * steps - 1) & (reached > 0) & (reached[:, :1] < 2)
    return np.where(np.logical_and.accumulate(going, axis=1), cells, -1)
