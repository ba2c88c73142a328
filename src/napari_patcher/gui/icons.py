"""The tools' icons and cursors, as lines on a square of 24."""

from functools import lru_cache

from qtpy.QtCore import QByteArray, QPointF, QRectF, Qt
from qtpy.QtGui import QCursor, QIcon, QPainter, QPixmap
from qtpy.QtSvg import QSvgRenderer

from napari_patcher.gui.colours import BLACK, WHITE
from napari_patcher.gui.view.drawing import pen

PATHS = {
    "mend": "M3 12C3 5 10 3 15 5S22 12 20 17 11 22 7 19 3 15 3 12ZM7.5 14Q12 8 16.5 12",
    "select": "M10 9V22L13.5 18.5 19 18ZM6 15C1 12 2 3 10 2.5S19 6 18.5 11",
    "junction": "M2 6H22M2 17Q7 11 12 16T22 15M6 9V11M12 9V12M18 9V14",
    "drag": "M2 17H6C9 17 9 11 12 11S15 17 18 17H22M12 8V2M9 5L12 2 15 5",
    "brush": "M21 3L11 13M11 13C7 12 7 18 3 20 8 22 13 19 11 13Z",
    "polygon": "M4 8L13 3 21 9 17 20 6 19ZM3 7H5V9H3ZM20 8H22V10H20ZM16 19H18V21H16Z",
    "wand": "M3 21L14 10M17 2V5M17 10V13M20 7.5H23M11 6H13M20 4L21.5 2.5",
    "fill": "M3 12L11 4 18 11 10 19ZM4 12H17M20.5 15C18 19 19 21 20.5 21S23 19 20.5 15Z",
    "spot": "M3 9A6 6 0 1 0 15 9 6 6 0 1 0 3 9M15 15L22 22M22 15L15 22",
    "eraser": "M3 15L14 4 21 11 12 20H8ZM8 10L15 17M12 20H21",
}
ICON_PIXELS, CROSS_PIXELS = 20, 7


def icon(name: str, colour: str, sharpness: float) -> QIcon:
    pixmap = _blank(ICON_PIXELS, sharpness)
    with QPainter(pixmap) as painter:
        _draw(painter, name, colour, 1.7, QRectF(0, 0, ICON_PIXELS, ICON_PIXELS))
    return QIcon(pixmap)


@lru_cache(maxsize=16)
def cursor(name: str, sharpness: float, diameter: int = 0) -> QCursor:
    """Return a tool's icon beside a ring of `diameter` or, without one, beside a cross."""
    middle = max(diameter // 2, CROSS_PIXELS) + 3
    beside = middle + max(0.36 * diameter, 3)
    pixmap = _blank(round(max(2 * middle, beside + ICON_PIXELS)), sharpness)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        centre = QPointF(middle + 0.5, middle + 0.5)
        for colour, width in (WHITE, 3), (BLACK, 1):
            painter.setPen(pen(colour, width))
            if diameter:
                painter.drawEllipse(centre, diameter / 2, diameter / 2)
            for arm in () if diameter else (QPointF(CROSS_PIXELS, 0), QPointF(0, CROSS_PIXELS)):
                painter.drawLine(centre - arm, centre + arm)
            _draw(painter, name, colour, 1.5 * width, QRectF(beside, beside, 18, 18))
    return QCursor(pixmap, middle, middle)


def _blank(side: int, sharpness: float) -> QPixmap:
    pixmap = QPixmap(round(side * sharpness), round(side * sharpness))
    pixmap.setDevicePixelRatio(sharpness)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap


def _draw(painter: QPainter, name: str, colour: str, width: float, area: QRectF) -> None:
    line = f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"'
    svg = f'<svg viewBox="0 0 24 24"><path d="{PATHS[name]}" {line} stroke-linejoin="round"/></svg>'
    QSvgRenderer(QByteArray(svg.encode())).render(painter, area)
