"""Drawing patches and marks with Qt, the same on the slide, in the panes and in a figure."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from napari_patcher.geometry import Box, Pixels, Points, corners_of
from napari_patcher.gui.colours import BLACK, STATUS_COLOURS, WHITE, Look
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.work.state import Result

SPECK = 4
SMALLEST_DETAILED = 12
"""Patches with fewer screen pixels a side are drawn as plain thin outlines."""
MOST_DETAILED = 120
"""With more than this in view, all are drawn plainly: smooth outlines are slow."""


def to_image(pixels: Pixels) -> QImage:
    pixels = np.ascontiguousarray(pixels)
    rows, columns = pixels.shape[:2]
    return QImage(pixels.data, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()


def pen(colour: str, width: float, *, dotted: bool = False) -> QPen:
    style = Qt.PenStyle.DotLine if dotted else Qt.PenStyle.SolidLine
    return QPen(QColor(colour), width, style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin)


def polygon(points: Points) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in points.tolist()])


def rectangle(box: Box, viewport: Viewport) -> QRectF:
    """Return where `box` lies in a view that is not turned."""
    return QRectF(viewport.to_screen(box.left, box.top), viewport.to_screen(box.right, box.bottom))


@lru_cache(maxsize=12)
def corners_in(result: Result) -> Points:
    return corners_of([entry.patch for entry in result.entries])


def draw_result(painter: QPainter, viewport: Viewport, result: Result, look: Look | None) -> None:
    """Draw a result's patches in one `look` or, with none, by their status."""
    corners = viewport.on_screen(corners_in(result))
    size = viewport.width, viewport.height
    visible = np.flatnonzero((corners.max(1) > 0).all(1) & (corners.min(1) < size).all(1))
    groups: dict[tuple[Status, bool], list[int]] = {}
    for index in visible.tolist():
        entry = result.entries[index]
        groups.setdefault((entry.status, entry.outdated), []).append(index)
    for (status, outdated), indices in groups.items():
        own = look or Look(STATUS_COLOURS[status], crossed=status is Status.REJECTED)
        own = Look(own.colour, own.dotted or outdated, own.crossed)
        draw_squares(painter, corners[indices], own, plain=len(visible) > MOST_DETAILED)


def draw_squares(painter: QPainter, corners: Points, look: Look, *, plain: bool = False) -> None:
    """Draw squares given on the screen. The top side is heavy and has an arrowhead on it."""
    sides = np.linalg.norm(corners[:, 1] - corners[:, 0], axis=1)
    small = (sides < SMALLEST_DETAILED) | plain
    painter.setBrush(Qt.BrushStyle.NoBrush)
    _draw_plainly(painter, corners[small], sides[small], look)
    for square, side in zip(corners[~small], sides[~small], strict=True):
        outline = polygon(square)
        width = 2 if side > 3 * SMALLEST_DETAILED else 1.3
        outline_with_halo(painter, outline, look.colour, width, dotted=look.dotted)
        if look.crossed:
            painter.drawLines([QLineF(outline[0], outline[2]), QLineF(outline[1], outline[3])])
        painter.setPen(pen(look.colour, 2 * width))
        painter.drawLine(outline[0], outline[1])
        middle, along = (square[0] + square[1]) / 2, (square[1] - square[0]) / side
        reach, up = min(7, side / 5), (square[0] - square[3]) / side
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(look.colour))
        painter.drawPolygon(polygon(middle + reach * np.array([along, 1.3 * up, -along])))
        painter.setBrush(Qt.BrushStyle.NoBrush)


def _draw_plainly(painter: QPainter, corners: Points, sides: Points, look: Look) -> None:
    def lines(squares: Points, *ends: tuple[int, int]) -> None:
        table = squares[:, np.array(ends)].reshape(-1, 4)
        painter.drawLines([QLineF(*line) for line in table.tolist()])

    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(corners) < 4 * MOST_DETAILED)
    painter.setPen(pen(look.colour, 1, dotted=look.dotted))
    specks = sides < SPECK
    lines(corners[~specks], (0, 1), (1, 2), (2, 3), (3, 0), *[(0, 2), (1, 3)] * look.crossed)
    painter.setPen(pen(look.colour, 2.5))
    lines(corners[sides >= SMALLEST_DETAILED], (0, 1))
    painter.drawPoints(polygon(corners[specks].mean(1)))
    painter.restore()


def outline_with_halo(
    painter: QPainter, outline: QPolygonF, colour: str, width: float, *, dotted: bool = False
) -> None:
    """Draw a closed line that shows on dark tissue as well as on glass."""
    halo = pen(WHITE, width + 2)
    halo.setColor(QColor(255, 255, 255, 150))
    for each in (halo, pen(colour, width, dotted=dotted)):
        painter.setPen(each)
        painter.drawPolygon(outline)


def draw_line(painter: QPainter, points: Points) -> None:
    """Draw a line in black on white. By segments, since a long, smooth path is slow to draw."""
    segments = [QLineF(*ends) for ends in np.hstack([points[:-1], points[1:]]).tolist()]
    for colour, width in (WHITE, 3), (BLACK, 1):
        painter.setPen(pen(colour, width))
        painter.drawLines(segments)


def draw_tag(painter: QPainter, at: QPointF, text: str, colour: str = "#202020") -> QRectF:
    """Write white text on a rounded plate whose top-left corner is `at`."""
    metrics = painter.fontMetrics()
    plate = QRectF(at.x(), at.y(), metrics.horizontalAdvance(text) + 10, metrics.height() + 2)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(plate, 4, 4)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QColor("#000000" if QColor(colour).lightness() > 115 else WHITE))
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
    return plate


def draw_scale_bar(painter: QPainter, viewport: Viewport, mpp: float | None) -> None:
    most = 110 / viewport.zoom * (mpp or 1)
    power = 10 ** math.floor(math.log10(most))
    length = max(digit * power for digit in (1, 2, 5) if digit * power <= most)
    text = (
        f"{length / 1000:g} mm"
        if mpp and length >= 1000
        else f"{length:,g} {'µm' if mpp else 'px'}"
    )
    right, y, width = viewport.width - 12, viewport.height - 12, length / (mpp or 1) * viewport.zoom
    plate = max(width, painter.fontMetrics().horizontalAdvance(text))
    painter.fillRect(QRectF(right - plate - 5, y - 22, plate + 10, 28), QColor(255, 255, 255, 190))
    painter.setPen(pen(BLACK, 3))
    painter.drawLine(QPointF(right - width, y), QPointF(right, y))
    painter.drawText(QRectF(0, y - 21, right, 20), Qt.AlignmentFlag.AlignRight, text)


def entry_at(entries: Sequence[Entry], x: float, y: float) -> Entry | None:
    """Return the patch under a point: where several are, the one whose centre is nearest."""
    under = [entry for entry in entries if entry.patch.contains(x, y)]
    return min(under, key=lambda e: (e.patch.x - x) ** 2 + (e.patch.y - y) ** 2, default=None)
