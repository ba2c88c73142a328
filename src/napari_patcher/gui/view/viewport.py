"""Which part of the slide a widget shows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from qtpy.QtCore import QPointF

from napari_patcher.geometry import Box, Points, rotation


@dataclass(frozen=True, slots=True)
class Viewport:
    x: float
    y: float
    """The slide's point at the centre."""
    zoom: float
    """Screen pixels for each slide pixel."""
    width: int
    height: int
    angle_deg: float = 0.0
    """A patch with this angle is shown upright."""

    @property
    def corners(self) -> Points:
        """The widget's corners on the slide, clockwise from its top left."""
        return self.on_slide([(0, 0), (self.width, 0), (self.width, self.height), (0, self.height)])

    @property
    def box(self) -> Box:
        """The smallest upright part of the slide that holds all that is shown."""
        return Box.around(self.corners)

    def on_screen(self, points: ArrayLike) -> Points:
        turned = (np.asarray(points) - (self.x, self.y)) @ rotation(-self.angle_deg)
        return turned * self.zoom + (self.width / 2, self.height / 2)

    def on_slide(self, points: ArrayLike) -> Points:
        centred = (np.asarray(points) - (self.width / 2, self.height / 2)) / self.zoom
        return centred @ rotation(self.angle_deg) + (self.x, self.y)

    def to_screen(self, x: float, y: float) -> QPointF:
        return QPointF(*self.on_screen((x, y)).tolist())

    def to_slide(self, point: QPointF) -> tuple[float, float]:
        x, y = self.on_slide((point.x(), point.y())).tolist()
        return x, y

    def showing(self, box: Box) -> "Viewport":
        turned = Box.around(box.corners @ rotation(-self.angle_deg))
        zoom = min(self.width / max(turned.width, 1), self.height / max(turned.height, 1))
        return replace(self, x=box.centre[0], y=box.centre[1], zoom=zoom)

    def dragged(self, by: QPointF) -> "Viewport":
        x, y = self.to_slide(QPointF(self.width / 2, self.height / 2) - by)
        return replace(self, x=x, y=y)

    def zoomed(self, factor: float, around: QPointF) -> "Viewport":
        x, y = self.to_slide(around)
        return replace(
            self, x=x + (self.x - x) / factor, y=y + (self.y - y) / factor, zoom=self.zoom * factor
        )
