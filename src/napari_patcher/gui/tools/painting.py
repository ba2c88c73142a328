"""What the mask's tools have in common, and the brushes."""

from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QCursor

from napari_patcher.geometry import Box
from napari_patcher.gui import icons
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.tools.base import Pointer, Tool
from napari_patcher.gui.view.display import Display
from napari_patcher.masks.model import EPITHELIUM, GLASS, Mask
from napari_patcher.masks.painting import Area, Draft, brush_area
from napari_patcher.masks.wand import TOLERANCE

COMMIT_MS = 900
"""A long stroke is committed this often, so that a crash loses little of it."""


@dataclass
class Paint:
    """What the tools paint with."""

    label: int = EPITHELIUM
    annotation: str | None = None
    """The name of the annotation that is drawn in place of a label."""
    diameter: int = 24
    """On the screen, so that zooming in makes the brush finer."""
    tolerance: int = TOLERANCE
    inside_tissue: bool = False


class PaintTool(Tool):
    title = icon = ""
    has_size = has_tolerance = False

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        self.app, self.display, self.settings = app, display, paint

    @property
    def diameter(self) -> int:
        """That of the cursor's ring, if it has one."""
        return 0

    def cursor(self) -> QCursor:
        return icons.cursor(
            self.icon, self.display.canvas.widget.devicePixelRatioF(), self.diameter
        )

    def follow_settings(self) -> None:
        """The label, the size or the tolerance has changed."""


class Brush(PaintTool):
    title, icon, has_size = "Brush", "brush", True

    def __init__(self, app: AppState, display: Display, paint: Paint) -> None:
        super().__init__(app, display, paint)
        self._draft: Draft | None = None
        self._base: Mask | None = None
        self._last = np.zeros(2)
        self._timer = QTimer(app, singleShot=True, interval=COMMIT_MS)
        self._timer.timeout.connect(app.guarded(self.commit))
        self._begun = False
        app.about_to_change.connect(self._interrupt)

    @property
    def label(self) -> int:
        return self.settings.label

    @property
    def diameter(self) -> int:
        return self.settings.diameter

    def press(self, pointer: Pointer) -> bool:
        if not self.app.has_mask:
            return False
        self._last, self._begun = pointer.point, False
        self.drag(pointer)
        return True

    def drag(self, pointer: Pointer) -> None:
        if self._draft is None:
            self._base, self._draft = self.app.mask, Draft(self.app.mask)
            self._timer.start()
        box, area = self._area(pointer)
        self._draft.paint(box, area, self.label, inside_tissue=self.settings.inside_tissue)
        self._last = pointer.point
        self.display.mask.preview(self._draft.mask, box)

    def release(self, pointer: Pointer) -> None:
        self.commit()

    def abandon(self) -> None:
        if self._draft:
            self._draft = None
            self.display.mask.preview(None)

    def _interrupt(self) -> None:
        if self._draft:
            self.commit()
        self._begun = False  # the rest of the stroke is an undo step of its own

    def commit(self) -> None:
        draft, self._draft = self._draft, None
        self._timer.stop()
        try:
            # If the mask was replaced under the stroke, the draft would bring the old one back.
            if draft and self._base is self.app.mask and (mask := draft.finish()) is not self._base:
                self.app.set_mask(self.title, mask, undoable=not self._begun)
                self._begun, draft = True, None
        finally:
            if draft:
                self.display.mask.preview(None)

    def _area(self, pointer: Pointer) -> tuple[Box, Area]:
        return brush_area(self._last, pointer.point, self.diameter / 2 / pointer.zoom)


class Eraser(Brush):
    title, icon = "Eraser", "eraser"

    @property
    def label(self) -> int:
        return GLASS
