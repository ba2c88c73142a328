"""Every use of napari's private parts. When napari changes, this is the file to look at."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QMainWindow

LayerData = tuple[Any, dict[str, Any], str]


def unwrapped(viewer: Any) -> Any:
    """Return the viewer behind napari's proxy, under which layers would lose their identity."""
    return getattr(viewer, "__wrapped__", viewer)


def keep_window_settings_unsaved(window: QMainWindow) -> None:
    """Whatever is shown in `window` would otherwise become the layout of plain napari."""
    window._save_current_window_settings = lambda: None


def hide_qt5_notice() -> None:
    from napari._qt import qt_main_window

    qt_main_window.SHOW_QT_WARNING = False


def redraw_labels(layer: Any, pixels: np.ndarray, offset: list[int]) -> None:
    """Send the graphics card only a changed part, as napari does for its own brush."""
    layer.events.labels_update(data=pixels, offset=offset)


def save_layer_as(layer: Any, data: Callable[[], LayerData]) -> None:
    """Give napari's Save and Duplicate `data` in place of what a view layer holds for drawing."""
    layer.as_layer_data_tuple = data


def draw_on_screenshots(viewer: Any, draw: Callable[[QImage], object]) -> Callable[[], None]:
    """Have `draw` finish each of napari's screenshots, and return a way to stop that."""
    canvas = viewer.window._qt_viewer.canvas
    plain = canvas.screenshot

    def screenshot() -> QImage:
        image = plain()
        draw(image)
        return image

    canvas.screenshot = screenshot
    return lambda: setattr(canvas, "screenshot", plain)
