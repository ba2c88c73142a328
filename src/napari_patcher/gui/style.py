"""The look of our panels, in the colours of napari's present theme."""

from typing import Any

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QWidget

from napari_patcher.gui.colours import BLUE

_SHEET = """
QPushButton {{ padding: 5px 4px; }}
QPushButton:checked {{ background: {current}; color: {text}; }}
QPushButton:disabled {{ background: {foreground}; color: {highlight}; }}
QPushButton#main {{ background: {blue}; color: white; font-weight: bold; }}
QPushButton#main:hover {{ background: #1a78d6; }}
QPushButton#main:disabled {{ background: {foreground}; color: {highlight}; }}
QPushButton::menu-indicator {{ image: none; width: 0; }}
QToolButton#tool {{ background: {foreground}; border-radius: 2px; padding: 2px 0; font-size: 8pt; }}
QToolButton#tool:checked {{ background: {current}; }}
QWidget#bar {{ background: {background}; border-radius: 4px; }}
QWidget#bar QPushButton {{ padding: 3px 6px; }}
QLabel#heading {{ font-weight: bold; padding-top: 6px; }}
QLabel#title {{ font-weight: bold; }}
QLabel#notice {{ background: #f5d67a; color: black; padding: 5px; border-radius: 3px; }}
QLabel#problem {{ background: #a82a10; color: white; padding: 5px; border-radius: 3px; }}
QAbstractItemView {{ background: {background}; color: {text}; border: 1px solid {foreground}; }}
QAbstractItemView::item:selected {{ background: {current}; color: {text}; }}
QHeaderView::section {{ background: {foreground}; color: {text}; border: 0; padding: 3px 6px; }}
QAbstractItemView::indicator:unchecked {{
    border: 1px solid {highlight}; width: 12px; height: 12px;
}}
QWidget#form QLabel {{ min-width: 106px; }}
QScrollArea {{ border: 0; }}
QProgressBar {{ max-height: 8px; }}
QProgressBar::chunk {{ background: {blue}; }}
"""


def theme_colours(viewer: Any) -> dict[str, str]:
    theme = get_theme(viewer.theme)
    names = "background", "foreground", "highlight", "text", "current"
    return {name: getattr(theme, name).as_hex("long") for name in names}


def follow_theme(widget: QWidget, viewer: Any) -> None:
    if any(isinstance(child, _Follower) for child in widget.children()):
        return
    follower = _Follower(widget, viewer)
    # napari holds a method weakly, and drops it with the widget that owns the follower.
    viewer.events.theme.connect(follower.restyle)


class _Follower(QObject):
    def __init__(self, widget: QWidget, viewer: Any) -> None:
        super().__init__(widget)
        self._viewer = viewer
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Wait until it shows: a style that is set outside the window does not take."""
        if event.type() == QEvent.Type.Show:
            watched.removeEventFilter(self)
            self.restyle()
        return False

    def restyle(self, event: object = None) -> None:
        self.parent().setStyleSheet(_SHEET.format(blue=BLUE, **theme_colours(self._viewer)))
