"""napari's canvas in slide coordinates: its camera, its mouse, and a sheet to draw on over it.

Outlines in a layer have a width on the slide and vanish when zoomed out, and every change to a
layer costs tens of milliseconds. What must be crisp and instant is drawn on the sheet instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qtpy.QtCore import QEvent, QObject, QPointF, Qt, QTimer, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QMainWindow, QOpenGLWidget, QWidget

from napari_patcher.geometry import Box
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.napari_private import ViewTurner, join_screenshots, slice_before_drawing
from napari_patcher.gui.tools.base import Pointer, Tool
from napari_patcher.gui.view.viewport import Viewport

Painter = Callable[[QPainter, Viewport], None]

MOUSE_EVENTS = {
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonDblClick,
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonRelease,
}
CLICK_PIXELS = 4
CLOSEST_ZOOM = 4.0
PAUSE_MS = 5


def main_window(viewer: Any) -> QMainWindow:
    """Return the Qt window of a viewer, which owns its menus."""
    return viewer.window.main_menu.window()


class Canvas(QObject):
    looked_at = Signal(object)
    """The app, not the user, moved the view to this box."""
    moved = Signal()
    resized = Signal()
    photographing = Signal()
    """napari is about to take a screenshot."""

    def __init__(self, viewer: Any, app: AppState) -> None:
        super().__init__(app)
        self.viewer, self._app = viewer, app
        self.window = main_window(viewer)
        self.widget = self.window.centralWidget().findChild(QOpenGLWidget)
        self.painters: list[Painter] = []
        self.tool = Tool()
        self.invitation = ""
        """What the canvas says while no slide is open."""
        self.panning = False
        """True while the space bar is held: any drag then moves the slide."""
        self._pressed_at: QPointF | None = None
        self._last_at = QPointF()
        self._moved = self._tool_has_drag = False
        self._turner = ViewTurner(viewer)
        self._sheet = _Sheet(self, app)
        self._leave_screenshots = join_screenshots(
            viewer, self.photographing.emit, self._finish_screenshot
        )
        self._leave_drawing = slice_before_drawing(viewer)
        self._is_compiled = True
        # The widget owns it, since a closing window deletes that before the rest.
        self._pause = QTimer(self.widget, singleShot=True, interval=PAUSE_MS, timeout=self._go_on)
        self.widget.installEventFilter(self)
        camera = viewer.scene.camera
        camera.events.center.connect(self._on_camera)
        camera.events.zoom.connect(self._on_camera)
        app.refreshed.connect(self.update)
        app.opened.connect(lambda: self.tool.abandon())
        app.opened.connect(lambda: self._turn(0))

    @property
    def usable(self) -> bool:
        """Whether napari shows the slide the usual way, so that the sheet lies true on it."""
        viewer = self.viewer
        return (
            self._app.editor is not None
            and bool(self._app.window and self._app.window.isVisible())
            and tuple(viewer.dims.displayed) == (viewer.dims.ndim - 2, viewer.dims.ndim - 1)
            and not viewer.canvas.grid.enabled
            and tuple(map(str, viewer.scene.camera.orientation2d)) == ("down", "right")
        )

    @property
    def viewport(self) -> Viewport:
        camera, placement = self.viewer.scene.camera, self._app.placement
        (x, y), zoom = placement.to_slide(camera.center[-2:]), camera.zoom * placement.scale
        return Viewport(
            x, y, zoom, self.widget.width(), self.widget.height(), self._turner.angle_deg
        )

    @viewport.setter
    def viewport(self, viewport: Viewport) -> None:
        camera, placement = self.viewer.scene.camera, self._app.placement
        camera.center = tuple(placement.to_world((viewport.x, viewport.y)))
        camera.zoom = viewport.zoom / placement.scale
        self._turn(viewport.angle_deg)

    @property
    def slide_in_view(self) -> Box:
        part = self.viewport.box.clipped(self._app.slide.box)
        return part if part.width > 0 and part.height > 0 else self._app.slide.box

    def look_at(self, box: Box, margin: float = 0.03) -> None:
        box = self.framed(box, margin)
        self.viewport = self.viewport.showing(box)
        self.looked_at.emit(box)

    def framed(self, box: Box, margin: float) -> Box:
        """Return `box` with a margin, and large enough not to need the closest zoom."""
        box = box.grown(margin * max(box.width, box.height))
        least = min(self.widget.width(), self.widget.height()) / CLOSEST_ZOOM
        return box.grown(max(0, least - max(box.width, box.height)) / 2)

    def look_at_slide(self) -> None:
        if self._app.editor:
            self._turn(0)
            self.look_at(self._app.slide.box)

    def use(self, tool: Tool) -> None:
        if tool is not self.tool:
            self.end_drag()
            self.tool.abandon()
            self.tool = tool
        self.widget.setCursor(tool.cursor())
        self.update()

    def end_drag(self) -> None:
        """Finish a drag that is under way, as if the button were released."""
        if self._tool_has_drag and self._app.editor:
            self._tool_has_drag = False
            self.tool.release(Pointer(*self.viewport.to_slide(self._last_at), self.viewport.zoom))
        self._pressed_at = None

    def update(self) -> None:
        self._sheet.update()

    def cover(self, covered: bool) -> None:
        """Spare the drawing of outlines while other widgets hide them."""
        self._sheet.setVisible(not covered)

    @property
    def paused(self) -> bool:
        return self._pause.isActive()

    def pause(self, *, new_layer: bool = False) -> None:
        """Put off drawing for a moment, so that keys and clicks get a turn after some long work.

        They get another after a new layer's shaders have been compiled.
        """
        self._is_compiled &= not new_layer
        self._pause.start()

    def _go_on(self) -> None:
        if self._is_compiled or not self.widget.isVisible():
            self.widget.update()
        else:
            self._is_compiled = True
            self.widget.grabFramebuffer()
            self._pause.start()

    @contextmanager
    def drawn_once(self) -> Iterator[None]:
        """Draw only after this. Qt would draw at once for each dock that comes or goes."""
        self.widget.setUpdatesEnabled(False)
        try:
            yield
            self.window.layout().activate()
        finally:
            self.widget.setUpdatesEnabled(True)

    def paint(self, painter: QPainter) -> None:
        """Draw what lies over the layers."""
        if self.usable:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for paint in (*self.painters, self.tool.paint):
                painter.save()
                paint(painter, self.viewport)
                painter.restore()

    def _finish_screenshot(self, image: QImage) -> None:
        with QPainter(image) as painter:
            painter.scale(*[image.width() / image.devicePixelRatio() / self.widget.width()] * 2)
            self.paint(painter)

    def _turn(self, angle_deg: float) -> None:
        if (angle_deg := (angle_deg + 180) % 360 - 180) != self._turner.angle_deg:
            self._turner.turn_to(angle_deg)
            self._on_camera(None)

    def _on_camera(self, event: object) -> None:
        self.update()
        self.moved.emit()

    def close(self) -> None:
        self._pause.deleteLater()
        self._turn(0)
        self._leave_screenshots()
        self._leave_drawing()
        self.widget.removeEventFilter(self)
        self.viewer.scene.camera.events.center.disconnect(self._on_camera)
        self.viewer.scene.camera.events.zoom.disconnect(self._on_camera)
        self._sheet.hide()
        self._sheet.deleteLater()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            return self.paused  # the last frame stays; with updates disabled, it would go dark
        if event.type() == QEvent.Type.Resize:
            self._sheet.resize(event.size())
            self.resized.emit()
        if event.type() == QEvent.Type.Leave:
            self.tool.leave()
        if event.type() not in MOUSE_EVENTS or not self.usable:
            return False
        if type(self.tool) is Tool and self._pressed_at is None and not self._turner.angle_deg:
            return False  # no tool of ours is chosen, so napari and other plugins get the mouse
        active = self.viewer.layers.selection.active
        if active is not None and str(active.mode) != "pan_zoom":
            self._turn(0)  # napari's tools know nothing of a turned view
            return False  # the user is editing a layer of their own with napari's tools
        with self._app.reporting():
            self._on_mouse(event)
        return True

    def _on_mouse(self, event: QMouseEvent) -> None:
        at, viewport, keys = QPointF(event.position()), self.viewport, event.modifiers()
        pointer = Pointer(
            *viewport.to_slide(at),
            viewport.zoom,
            shift=bool(keys & Qt.KeyboardModifier.ShiftModifier),
            control=bool(keys & Qt.KeyboardModifier.ControlModifier),
            second=event.type() == QEvent.Type.MouseButtonDblClick,
        )
        left = event.button() == Qt.MouseButton.LeftButton
        last_at, self._last_at = self._last_at, at
        if event.type() == QEvent.Type.MouseMove:
            self._on_move(pointer, at - last_at)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._on_release(pointer, event.button())
        elif self._pressed_at is None:
            self.widget.setFocus()
            self._pressed_at, self._moved = at, False
            self._tool_has_drag = left and not self.panning and self.tool.press(pointer)
            if pointer.second and left and not self._tool_has_drag:
                self._pressed_at = None
                self.tool.double_click(pointer)
            self.update()

    def _on_move(self, pointer: Pointer, by: QPointF) -> None:
        if self._pressed_at is None:
            self.tool.hover(pointer)
            self.widget.setCursor((Tool() if self.panning else self.tool).cursor())
        elif self._tool_has_drag:
            self.tool.drag(pointer)
        elif self._moved:
            self.viewport = self.viewport.dragged(by)
        elif (self._last_at - self._pressed_at).manhattanLength() > CLICK_PIXELS:
            self._moved = True
            self.viewport = self.viewport.dragged(self._last_at - self._pressed_at)

    def _on_release(self, pointer: Pointer, button: Qt.MouseButton) -> None:
        was_pressed, self._pressed_at = self._pressed_at is not None, None
        self.update()
        if self._tool_has_drag:
            self._tool_has_drag = False
            self.tool.release(pointer)
        elif was_pressed and not self._moved and not self.panning:
            if button == Qt.MouseButton.LeftButton:
                self.tool.click(pointer)
            elif button == Qt.MouseButton.RightButton:
                self.tool.right_click(pointer)


class _Sheet(QWidget):
    def __init__(self, canvas: Canvas, app: AppState) -> None:
        super().__init__(canvas.widget)
        self._canvas, self._app = canvas, app
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        self.resize(canvas.widget.size())
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._canvas.invitation and not self._app.editor:
                painter.setPen(QColor("#505058"))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._canvas.invitation)
            self._canvas.paint(painter)
