"""An ordinary Labels layer of the mask, whose edits come back as undo steps."""

from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject, Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_patcher.geometry import Grid
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.view.plain_layers import labels_grid, mask_as_labels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.masks.painting import Draft, region_area
from napari_patcher.slides.regions import window_of
from napari_patcher.work.outdating import changes_between
from napari_patcher.work.state import State

NAME = "Editable mask"
SETTLE_MS = 300


class EditableMask(QObject):
    def __init__(self, app: AppState, layers: Any) -> None:
        super().__init__(app)
        self._app, self._list = app, layers
        self.layer: Any = None
        self._grid = Grid(0, 0, 0, 0, 1)
        self._known = np.zeros((0, 0), np.uint8)
        """The layer's labels as the mask last had them. Only what differs from these is taken."""
        self.timer = QTimer(self, singleShot=True, interval=SETTLE_MS, timeout=self._on_settled)
        app.about_to_change.connect(self._take_edits)
        app.changed.connect(self._on_changed)
        app.opened.connect(self._remove)
        app.rescaled.connect(self._place)

    def show(self) -> None:
        app = self._app
        self._take_edits()
        self._remove()
        self._grid = labels_grid(app.mask)
        self.layer = Layer.create(*mask_as_labels(app.mask, app.placement, NAME))
        self._known = self.layer.data.copy()
        # Plugins change the array in place and refresh the layer, which emits `set_data`.
        for event in "paint", "data", "set_data":
            getattr(self.layer.events, event).connect(self._on_edited)
        self._list.append(self.layer)

    def _on_edited(self, event: object) -> None:
        self.timer.start()

    def _on_settled(self) -> None:
        if QApplication.mouseButtons() == Qt.MouseButton.NoButton:
            with self._app.reporting():
                self._take_edits()
        else:
            self.timer.start()

    def _take_edits(self) -> None:
        app = self._app
        self.timer.stop()
        if self.layer is None or not app.has_mask:
            return
        now = np.asarray(self.layer.data)
        if now.shape != self._known.shape:
            self.layer = None
            app.complain(f"{NAME} now has another shape, so it no longer changes the mask.")
            return
        differs = now != self._known
        window = window_of(differs)
        edited, differs, grid = now[window], differs[window], self._grid.cropped(window)
        if not edited.size:
            return
        draft = Draft(app.mask)
        for label in GLASS, EPITHELIUM, STROMA:
            if (region := differs & (edited == label)).any():
                self._known[window][region] = label
                draft.paint(*region_area(grid, region), label)
        app.set_mask("Edit in the Labels layer", draft.finish())
        if (edited != self._known[window]).any():
            app.complain("Only the labels 0 (glass), 1 (epithelium) and 2 (stroma) are taken.")

    def _on_changed(self, before: State, now: State) -> None:
        if self.layer is None or now.mask is before.mask:
            return
        if self.layer not in self._list or now.mask is None or before.mask is None:
            self._remove()
            return
        for grid, _ in changes_between(before.mask, now.mask):
            window = self._grid.window(grid.box)
            labels = now.mask.render(self._grid.cropped(window))
            stale = labels != self._known[window]
            self.layer.data[window][stale] = self._known[window][stale] = labels[stale]
        self.layer.refresh()

    def _place(self) -> None:
        if self.layer is not None:
            for name, value in self._app.placement.layer_options(self._grid.step).items():
                setattr(self.layer, name, value)

    def _remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None and layer in self._list:
            self._list.remove(layer)
