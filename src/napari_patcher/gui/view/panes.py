"""Titled views of a slide, side by side, that pan and zoom together.

They cover napari's canvas. Its own grid needs a copy of each layer for each cell, and takes
seconds to set up and to clear away.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from qtpy.QtCore import QObject, QPointF, QRectF, QSize, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from qtpy.QtWidgets import QGridLayout, QWidget

from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.gui.colours import BACKDROP
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.canvas import CLICK_PIXELS, Canvas, Painter
from napari_patcher.gui.view.drawing import draw_scale_bar, draw_tag, rectangle, to_image
from napari_patcher.gui.view.viewport import Viewport

ZOOM_A_NOTCH = 1.25
ZOOM_RANGE = 1e-3, 16


class Camera(QObject):
    """What some panes look at."""

    moved = Signal()

    def __init__(self, box: Box) -> None:
        super().__init__()
        self.box = box

    def look_at(self, box: Box) -> None:
        self.box = box
        self.moved.emit()


@dataclass(frozen=True)
class Scene:
    """What one pane shows."""

    title: str
    picture: Callable[[Grid], Pixels]
    """Called away from the Qt thread."""
    paint: Painter = lambda painter, viewport: None
    colour: str = "#202020"
    mpp: float | None = None
    clicked: Callable[[float, float], object] = lambda x, y: None
    camera: Camera | None = field(default=None, kw_only=True)
    """A camera of its own, for a pane that is not linked to the others."""


def grid_for(viewport: Viewport, sharpness: float = 1) -> Grid:
    """Return a grid over the view with about a pixel for each of the screen's, quick to read."""
    return Grid.over(viewport.box, 2 ** max(0, round(-math.log2(viewport.zoom * sharpness) - 0.2)))


def draw_scene(
    painter: QPainter, viewport: Viewport, scene: Scene, picture: tuple[Grid, QImage] | None
) -> None:
    area = QRectF(0, 0, viewport.width, viewport.height)
    painter.setClipRect(area)
    painter.fillRect(area, QColor(BACKDROP))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    if picture:
        painter.drawImage(rectangle(picture[0].box, viewport), picture[1])
    painter.save()
    scene.paint(painter, viewport)
    painter.restore()
    draw_tag(painter, QPointF(6, 6), scene.title, scene.colour)
    draw_scale_bar(painter, viewport, scene.mpp)


class Pane(QWidget):
    def __init__(self, scene: Scene, camera: Camera) -> None:
        super().__init__()
        self.scene, self.camera = scene, camera
        self.loader = LatestTask(self)
        self._picture: tuple[Grid, QImage] | None = None
        self._asked: tuple[Grid, object] | None = None
        self._pressed_at = self._last_at = QPointF()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.loader.ready.connect(self._on_picture)
        camera.moved.connect(self.update)

    @property
    def viewport(self) -> Viewport:
        return Viewport(0, 0, 1, self.width(), self.height()).showing(self.camera.box)

    def paintEvent(self, event: QPaintEvent) -> None:
        grid, picture = grid_for(self.viewport, self.devicePixelRatioF()), self.scene.picture
        if (grid, picture) != self._asked:
            self._asked = grid, picture
            self.loader.ask(lambda: (grid, to_image(picture(grid))))
        with QPainter(self) as painter:
            draw_scene(painter, self.viewport, self.scene, self._picture)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = self._last_at = QPointF(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = QPointF(event.position())
        self.camera.look_at(self.viewport.dragged(at - self._last_at).box)
        self._last_at = at

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        at = QPointF(event.position())
        if (at - self._pressed_at).manhattanLength() <= CLICK_PIXELS:
            self.scene.clicked(*self.viewport.to_slide(at))

    def wheelEvent(self, event: QWheelEvent) -> None:
        factor = ZOOM_A_NOTCH ** (event.angleDelta().y() / 120)
        if ZOOM_RANGE[0] < self.viewport.zoom * factor < ZOOM_RANGE[1]:
            self.camera.look_at(self.viewport.zoomed(factor, event.position()).box)

    def _on_picture(self, picture: tuple[Grid, QImage]) -> None:
        self._picture = picture
        self.update()


class Panes(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas.widget)
        self._canvas = canvas
        self.panes: list[Pane] = []
        self.camera = Camera(Box(0, 0, 1, 1))
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.hide()
        canvas.resized.connect(lambda: self.resize(canvas.widget.size()))
        canvas.looked_at.connect(self.camera.look_at)

    def show_scenes(self, scenes: Sequence[Scene]) -> None:
        """Cover the canvas with a pane for each scene, or with none uncover it."""
        if scenes and self.isHidden():
            self.camera.look_at(self._canvas.slide_in_view)
        elif not scenes and not self.isHidden() and self._canvas.usable:
            self._canvas.viewport = self._canvas.viewport.showing(self.camera.box)
        cameras = [scene.camera or self.camera for scene in scenes]
        if cameras != [pane.camera for pane in self.panes]:
            self._rebuild(scenes, cameras)
        for pane, scene in zip(self.panes, scenes, strict=True):
            pane.scene = scene
            pane.update()
        self.resize(self._canvas.widget.size())
        self.setVisible(bool(scenes))
        self._canvas.cover(bool(scenes))

    def _rebuild(self, scenes: Sequence[Scene], cameras: list[Camera]) -> None:
        for pane in self.panes:
            pane.loader.forget()
            self._grid.removeWidget(pane)
            pane.hide()
            pane.deleteLater()
        self.panes = [Pane(scene, camera) for scene, camera in zip(scenes, cameras, strict=True)]
        columns = _columns(len(scenes), self._canvas.widget.size(), self.camera.box)
        for index, pane in enumerate(self.panes):
            self._grid.addWidget(pane, *divmod(index, columns))


def figure(scenes: Sequence[Scene], box: Box, width: int = 640, sharpness: int = 2) -> QImage:
    """Draw scenes as one image. This reads the slide, and may run away from the Qt thread."""
    height = round(width * min(1.5, max(0.4, box.height / box.width)))
    columns, gap = _columns(len(scenes), QSize(4, 3), box), 4
    rows = math.ceil(len(scenes) / columns)
    size = ((width + gap) * columns - gap) * sharpness, ((height + gap) * rows - gap) * sharpness
    image = QImage(*size, QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    viewport = Viewport(0, 0, 1, width, height).showing(box)
    grid = grid_for(viewport, sharpness)
    with QPainter(image) as painter:
        painter.scale(sharpness, sharpness)
        for index, scene in enumerate(scenes):
            row, column = divmod(index, columns)
            painter.save()
            painter.translate(column * (width + gap), row * (height + gap))
            draw_scene(painter, viewport, scene, (grid, to_image(scene.picture(grid))))
            painter.restore()
    return image


def _columns(panes: int, room: QSize, box: Box) -> int:
    """Return the number of columns that shows `box` largest, preferring a grid without gaps."""

    def zoom(columns: int) -> float:
        rows = math.ceil(panes / columns)
        fit = min(room.width() / columns / box.width, room.height() / rows / box.height)
        return fit * (panes / (rows * columns)) ** 2

    return max(range(1, panes + 1), key=zoom, default=1)
