"""The overview map: the whole slide, its pieces, the view's place and what has been looked at."""

from dataclasses import replace

import numpy as np
from qtpy.QtCore import QPointF, Qt, QTimer
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_patcher.geometry import Pixels
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BACKDROP, BLACK, GREEN, SKY, VERMILION
from napari_patcher.gui.tasks import LatestTask
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.drawing import pen, polygon, rectangle, to_image
from napari_patcher.gui.view.magnification import magnification
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.workspace.seen import Seen

WIDEST, HIGHEST, MARGIN = 200, 140, 6
LEAST_MAGNIFICATION = 4
"""A place counts as looked at once the view has rested on it at this magnification or more."""
REST_MS = 200


class Overview(QWidget):
    def __init__(self, canvas: Canvas, app: AppState) -> None:
        super().__init__(canvas.widget)
        self._canvas, self._app = canvas, app
        self.seen: Seen | None = None
        self.wanted = True
        self._pixels: Pixels | None = None
        self._image = QImage()
        self.loader = LatestTask(self)
        self.loader.ready.connect(self._on_pixels)
        self.resting = QTimer(self, singleShot=True, interval=REST_MS, timeout=self._on_rest)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to go there. Blue: looked at closely. Green number: checked piece.")
        self.hide()
        app.opened.connect(self._on_opened)
        app.refreshed.connect(self.arrange)
        canvas.resized.connect(self.arrange)
        canvas.moved.connect(self._on_moved)

    @property
    def viewport(self) -> Viewport:
        return Viewport(0, 0, 1, self.width(), self.height()).showing(self._app.slide.box)

    def arrange(self) -> None:
        self.setVisible(self.wanted and self._pixels is not None and self._canvas.usable)
        self.move(MARGIN, self._canvas.widget.height() - self.height() - MARGIN)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.seen is None:
            return
        app, viewport = self._app, self.viewport
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(BACKDROP))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(rectangle(self.seen.grid.box, viewport), self._image)
            for piece in app.mask.included if app.has_mask else ():
                painter.setPen(QColor(GREEN if piece.checked else BLACK))
                corner = rectangle(piece.grid.box, viewport).topLeft() + QPointF(2, 11)
                painter.drawText(corner, f"{piece.number}{'✓' * piece.checked}")
            painter.setPen(pen("#606068", 2))
            painter.drawRect(self.rect())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            view = polygon(viewport.on_screen(self._canvas.viewport.corners))
            painter.setPen(pen(VERMILION, 1.5))
            painter.drawPolygon(view)
            painter.setPen(pen(VERMILION, 3))
            painter.drawLine(view[0], view[1])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x, y = self.viewport.to_slide(QPointF(event.position()))
        self._canvas.viewport = replace(self._canvas.viewport, x=x, y=y)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def _on_opened(self) -> None:
        self._pixels = self.seen = None
        self.loader.forget()
        if self._app.editor:
            slide = self._app.slide
            self.seen = seen = Seen(slide, self._app.inputs.work)
            zoom = min(WIDEST / slide.width, HIGHEST / slide.height)
            self.resize(max(24, round(slide.width * zoom)), max(24, round(slide.height * zoom)))
            self.loader.ask(lambda: slide.read_grid(seen.grid))
        self.arrange()

    def _on_pixels(self, pixels: Pixels) -> None:
        self._pixels = pixels
        self._tint()
        self.arrange()

    def _on_moved(self) -> None:
        self.resting.start()
        self.update()

    def _on_rest(self) -> None:
        if self.seen and self._canvas.usable:
            viewport = self._canvas.viewport
            if magnification(viewport.zoom, self._app.slide.mpp) >= LEAST_MAGNIFICATION:
                self.seen.add(viewport.corners)
                self._tint()

    def _tint(self) -> None:
        if self.seen and self._pixels is not None:
            pixels, seen = self._pixels.copy(), self.seen.cells > 0
            pixels[seen] = 0.55 * pixels[seen] + 0.45 * np.array(QColor(SKY).getRgb()[:3])
            self._image = to_image(pixels)
            self.update()
