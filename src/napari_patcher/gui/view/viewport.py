"""Which part of the slide a widget shows."""

from dataclasses import dataclass, replace

from qtpy.QtCore import QPointF
from qtpy.QtGui import QTransform

from napari_patcher.geometry import Box


@dataclass(frozen=True, slots=True)
class Viewport:
    x: float
    y: float
    """The slide's point at the centre."""
    zoom: float
    """Screen pixels for each slide pixel."""
    width: int
    height: int

    @property
    def box(self) -> Box:
        across, down = self.width / 2 / self.zoom, self.height / 2 / self.zoom
        return Box(self.x - across, self.y - down, self.x + across, self.y + down)

    @property
    def transform(self) -> QTransform:
        """From the slide to the widget."""
        box = self.box
        return QTransform(self.zoom, 0, 0, self.zoom, -box.left * self.zoom, -box.top * self.zoom)

    def to_screen(self, x: float, y: float) -> QPointF:
        return self.transform.map(QPointF(x, y))

    def to_slide(self, point: QPointF) -> tuple[float, float]:
        return self.box.left + point.x() / self.zoom, self.box.top + point.y() / self.zoom

    def showing(self, box: Box) -> "Viewport":
        zoom = min(self.width / max(box.width, 1), self.height / max(box.height, 1))
        return replace(self, x=box.centre[0], y=box.centre[1], zoom=zoom)

    def dragged(self, by: QPointF) -> "Viewport":
        return replace(self, x=self.x - by.x() / self.zoom, y=self.y - by.y() / self.zoom)

    def zoomed(self, factor: float, around: QPointF) -> "Viewport":
        x, y = self.to_slide(around)
        return replace(
            self, x=x + (self.x - x) / factor, y=y + (self.y - y) / factor, zoom=self.zoom * factor
        )
