"""The middle of the window: the slide with its mask and patches, or panes in their place."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QWidget

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.style import follow_theme
from napari_patcher.gui.view.canvas import Canvas
from napari_patcher.gui.view.layers import Layers
from napari_patcher.gui.view.mask_layer import MaskLayer
from napari_patcher.gui.view.mask_outlines import MaskOutlines
from napari_patcher.gui.view.panes import Panes
from napari_patcher.gui.view.patch_layers import PatchLayers
from napari_patcher.gui.view.view_bar import ViewBar


class Display:
    def __init__(self, viewer: Any, app: AppState) -> None:
        self.viewer = viewer
        self.canvas = Canvas(viewer, app)
        self.layers = Layers(self.canvas, app)
        self.mask = MaskLayer(self.layers, app)
        self.outlines = MaskOutlines(self.canvas, self.mask, app)
        self.patches = PatchLayers(self.canvas, self.layers, app)
        self.bar = ViewBar(self.canvas, self.layers, app)
        self.panes = Panes(self.canvas)
        self._docks: list[QDockWidget] = []
        # Our docks under the slide must leave napari's own, beside it, their full height.
        window, sides = self.canvas.window, Qt.DockWidgetArea
        window.setCorner(Qt.Corner.BottomLeftCorner, sides.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, sides.RightDockWidgetArea)
        app.opened.connect(lambda: self.panes.show_scenes([]))

    def dock(self, widget: QWidget, title: str, area: Qt.DockWidgetArea) -> QDockWidget:
        """Add a dock that is hidden until a step needs it."""
        dock = QDockWidget(title, objectName=f"Patcher: {title}")
        dock.setTitleBarWidget(QWidget())
        dock.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        self.canvas.window.addDockWidget(area, dock)
        dock.hide()
        dock.setWidget(widget)  # last, since each change of window styles all of it again
        follow_theme(widget, self.viewer)
        self._docks.append(dock)
        return dock

    def close(self) -> None:
        for dock in self._docks:
            self.canvas.window.removeDockWidget(dock)
            dock.deleteLater()
        for widget in self.panes, self.bar, self.bar.overview:
            widget.deleteLater()
        self.layers.close()
        self.canvas.close()
