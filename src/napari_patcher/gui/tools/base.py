"""The interface between the mouse on the slide and whatever it is doing there."""

from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QCursor, QPainter

from napari_patcher.geometry import Points
from napari_patcher.gui.view.viewport import Viewport


@dataclass(frozen=True, slots=True)
class Pointer:
    """Where the mouse is on the slide, and how it is being used."""

    x: float
    y: float
    zoom: float
    shift: bool = False
    control: bool = False
    second: bool = False
    """True for the second press of a double click."""

    @property
    def point(self) -> Points:
        return np.array([self.x, self.y])


class Tool:
    """By itself a tool does nothing, so dragging moves the slide."""

    def cursor(self) -> QCursor:
        return QCursor(Qt.CursorShape.OpenHandCursor)

    def press(self, pointer: Pointer) -> bool:
        """Return True to take the drag that follows."""
        return False

    def drag(self, pointer: Pointer) -> None: ...

    def release(self, pointer: Pointer) -> None: ...

    def hover(self, pointer: Pointer) -> None: ...

    def leave(self) -> None:
        """The mouse has left the slide."""

    def click(self, pointer: Pointer) -> None:
        """The left button went down and up in one place, and `press` did not take it."""

    def double_click(self, pointer: Pointer) -> None:
        self.click(pointer)

    def right_click(self, pointer: Pointer) -> None: ...

    def confirm(self) -> None:
        """Enter was pressed."""

    def abandon(self) -> None:
        """Escape was pressed, or another tool was chosen."""

    def paint(self, painter: QPainter, viewport: Viewport) -> None:
        """Draw what is in progress, in the widget's own coordinates."""
