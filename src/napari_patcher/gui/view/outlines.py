"""Regions of the slide drawn on the screen as crisp outlines, at any zoom and angle."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from qtpy.QtCore import QPoint
from qtpy.QtGui import QColor, QImage, QPainter

from napari_patcher.geometry import Box, Grid
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.slides.regions import Region, window_of

HALO = QColor(0, 0, 0, 130).rgba()
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class Outlined:
    box: Box
    region: Callable[[Grid], Region]
    colour: str
    step: float = 1
    """The side of the region's own pixels."""
    fill: int = 0
    """The opacity of its inside, up to 255."""
    halo: bool = True
    striped: bool = False


class Outlines:
    """Draws regions, and keeps the picture for as long as they and the view stay the same."""

    def __init__(self) -> None:
        self._key: Hashable = None
        self._images: list[tuple[QPoint, QImage]] = []

    def draw(
        self,
        painter: QPainter,
        viewport: Viewport,
        key: Hashable,
        regions: Callable[[], Iterable[Outlined]],
    ) -> None:
        if (viewport, key) != self._key:
            self._key = viewport, key
            self._images = list(filter(None, (_picture(one, viewport) for one in regions())))
        for corner, image in self._images:
            painter.drawImage(corner, image)


def _picture(outlined: Outlined, viewport: Viewport) -> tuple[QPoint, QImage] | None:
    # A rim around the view keeps the view's own edges from being outlined.
    screen = Box(0, 0, viewport.width, viewport.height).grown(4)
    area = Box.around(viewport.on_screen(outlined.box.corners)).grown(4).clipped(screen)
    if area.width <= 0 or area.height <= 0:
        return None
    target = Grid.over(area, 1)
    step = outlined.step * max(1, math.floor(1 / viewport.zoom / outlined.step))
    grid = Grid.over(Box.around(viewport.on_slide(target.box.corners)).grown(step), step)
    origin, *axes = grid.from_slide(viewport.on_slide(target.to_slide([(0, 0), (1, 0), (0, 1)])))
    levels = outlined.region(grid).view(np.uint8) * np.uint8(255)
    if step * viewport.zoom > 2:  # or each of its pixels would show as a stair
        levels = cv2.GaussianBlur(levels, (3, 3), 0.79)
    smooth = cv2.warpAffine(
        levels,
        np.column_stack([*(axes - origin), origin]),
        target.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    rows, columns = window_of(smooth > 127)
    if not rows.stop:
        return None
    top, left = max(rows.start - 3, 0), max(columns.start - 3, 0)
    inside = (smooth[top : rows.stop + 3, left : columns.stop + 3] > 127).view(np.uint8)
    line = inside - cv2.erode(inside, _SQUARE)
    if outlined.striped:
        inside = inside & _stripes(inside.shape)
    keys = inside | (cv2.dilate(line, _SQUARE) * 3 if outlined.halo else 0) | line * 7
    fill = QColor(outlined.colour)
    fill.setAlpha(outlined.fill)
    image = QImage(keys.data, *keys.shape[::-1], keys.shape[1], QImage.Format.Format_Indexed8)
    image.setColorTable([0, fill.rgba(), 0, HALO, 0, 0, 0, QColor(outlined.colour).rgba()])
    image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return QPoint(round(target.x) + left, round(target.y) + top), image


def _stripes(shape: tuple[int, ...]) -> np.ndarray:
    tile = (np.add.outer(np.arange(10), np.arange(10)) % 10 < 2).view(np.uint8)
    return np.tile(tile, (shape[0] // 10 + 1, shape[1] // 10 + 1))[: shape[0], : shape[1]]
