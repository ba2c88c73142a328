"""Every use of napari's private parts. When napari changes, this is the file to look at."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QApplication, QMainWindow
from vispy.visuals.transforms import MatrixTransform

from napari_patcher.geometry import Pixels, Window, rotation

LayerData = tuple[Any, dict[str, Any], str]


def unwrapped(viewer: Any) -> Any:
    """Return the viewer behind napari's proxy, under which layers would lose their identity."""
    return getattr(viewer, "__wrapped__", viewer)


def keep_window_settings_unsaved(window: QMainWindow) -> None:
    """Whatever is shown in `window` would otherwise become the layout of plain napari."""
    window._save_current_window_settings = lambda: None


def stop_watching_all_events(viewer: Any) -> None:
    """napari passes every widget's events through Python, for a menu bar that ours never hides."""
    QApplication.instance().removeEventFilter(viewer.window._qt_window)


def hide_qt5_notice() -> None:
    from napari._qt import qt_main_window

    qt_main_window.SHOW_QT_WARNING = False


def redraw_labels(layer: Any, pixels: np.ndarray, offset: list[int]) -> None:
    """Send the graphics card only a changed part, as napari does for its own brush."""
    layer.events.labels_update(data=pixels, offset=offset)


def without_slicing(layer: Any) -> AbstractContextManager[None]:
    """Within this, a layer can be moved without napari reading its pixels again each time."""
    return layer._block_refresh()


def drop_painting_overlays(layer: Any) -> None:
    """Spare a Labels layer that is never painted its polygon and brush, half the time to add it."""
    for name in "polygon", "brush_stroke":
        layer._overlays[name].visible = False


def drop_text(viewer: Any, layer: Any) -> None:
    """Spare a Shapes layer its text: even with none, the first draw renders a font for 0.1 s."""
    viewer.window._qt_viewer.canvas.layer_to_visual[layer].node.text.visible = False


def save_layer_as(layer: Any, data: Callable[[], LayerData]) -> None:
    """Give napari's Save and Duplicate `data` in place of what a view layer holds for drawing."""
    layer.as_layer_data_tuple = data


def draw_levels_from(
    layer: Any,
    levels: Sequence[Any],
    picture: Callable[[int, Window], Pixels],
    thumbnail: Callable[[], Pixels],
) -> None:
    """While a layer's data are `levels`, have it drawn with `picture` of a level's window."""
    state = layer._slicing_state
    plain = partial(type(state)._make_slice_request_internal, state)

    def request(**options: Any) -> Any:
        if layer.data[0] is not levels[0]:
            return plain(**options)
        layer._level_materializer = None  # it would read the smallest level
        made = plain(**options)
        (top, left), (bottom, right) = made.corner_pixels.tolist()
        part = _Cropped(picture(made.data_level, (slice(top, bottom + 1), slice(left, right + 1))))
        return replace(made, data_at_data_level=part, data_at_thumbnail_level=thumbnail())

    state._make_slice_request_internal = request


class _Cropped:
    """The pixels that napari is about to crop from a level."""

    def __init__(self, pixels: Pixels) -> None:
        self._pixels, self.shape = pixels, pixels.shape

    def __getitem__(self, key: object) -> Pixels:
        return self._pixels


def choose_finer_levels(layer: Any, factor: Callable[[], float]) -> None:
    """Have napari choose a layer's level for a canvas with `factor` times the pixels a side."""
    plain = layer._update_level_and_corners
    layer._update_level_and_corners = lambda corners, canvas_size, axes: plain(
        corners, np.multiply(canvas_size, factor()), axes
    )


def slice_before_drawing(viewer: Any) -> Callable[[], None]:
    """Have the layers follow a moved view before it is drawn, and return a way to stop that.

    napari draws first, so each move shows a frame with gaps, and then needs a second frame.
    """
    canvas = viewer.window._qt_viewer.canvas
    scene, drawn = canvas._scene_canvas, np.empty(0)

    def follow(event: object) -> None:
        nonlocal drawn
        if not np.array_equal(corners := canvas._viewbox_corners_in_world, drawn):
            drawn, scene._drawing = corners, True  # so that no second frame is asked for
            try:
                canvas.on_draw(None)
            finally:
                scene._drawing = False

    scene.events.draw.connect(follow, position="first")
    return partial(scene.events.draw.disconnect, follow)


class ViewTurner:
    """Turns all that the canvas shows about its middle, anticlockwise. No layer is changed."""

    def __init__(self, viewer: Any) -> None:
        self._canvas = viewer.window._qt_viewer.canvas
        self._camera = self._canvas.camera._2D_camera
        self.angle_deg = 0.0

    def turn_to(self, angle_deg: float) -> None:
        canvas, self.angle_deg = self._canvas, angle_deg
        if self._camera.pre_transform is None:
            self._camera.pre_transform = MatrixTransform()
            # napari reads what lies between two corners of the view, which would now miss some.
            corners = {"_viewbox_corners_in_world": property(partial(self._corners, type(canvas)))}
            canvas.__class__ = type("TurnedCanvas", (type(canvas),), corners)
        canvas.view.events.resize.connect(self._apply)
        self._apply()

    def _corners(self, plain: Any, canvas: Any) -> np.ndarray:
        corners, viewer = np.array(plain._viewbox_corners_in_world.fget(canvas)), canvas.viewer
        if self.angle_deg and viewer.dims.ndisplay == 2:
            camera, size = viewer.scene.camera, np.array(canvas.view.rect.size)
            half = (np.abs(rotation(self.angle_deg)) @ size)[::-1] / 2 / camera.zoom
            corners[:, list(viewer.dims.displayed)] = camera.center[-2:] + np.array([-half, half])
        return corners

    def _apply(self, event: object = None) -> None:
        middle, turn = np.array(self._canvas.view.rect.size) / 2, MatrixTransform()
        turn.translate(-middle)
        turn.rotate(-self.angle_deg, (0, 0, 1))
        turn.translate(middle)
        self._camera.pre_transform.matrix = turn.matrix
        self._camera.view_changed()


def join_screenshots(
    viewer: Any, prepare: Callable[[], object], draw: Callable[[QImage], object]
) -> Callable[[], None]:
    """Have `prepare` begin and `draw` finish napari's screenshots. Return a way to stop that."""
    canvas = viewer.window._qt_viewer.canvas
    plain = canvas.screenshot

    def screenshot() -> QImage:
        canvas.on_draw(None)  # the layers learn what is in view
        prepare()
        image = plain()
        draw(image)
        return image

    canvas.screenshot = screenshot
    return lambda: setattr(canvas, "screenshot", plain)
