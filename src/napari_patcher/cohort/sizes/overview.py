"""A small picture of a slide with its patches."""

import cv2
import imagecodecs
import numpy as np

from napari_patcher.geometry import Box, Grid, Points
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.slides.base import Slide

LONGEST_PX = 720
_GLASS = 244
_BAND, _PATCH = (60, 230, 150), (0, 40, 110)
_SUBPIXEL_BITS = 4


def overview_of(corners: Points, slide: Slide | None = None, mask: Mask | None = None) -> bytes:
    """Return a JPEG of the squares at `corners`, over the tissue and its band where given."""
    boxes = [piece.grid.box for piece in mask.included] if mask else []
    pieces = [point for box in boxes for point in ((box.left, box.top), (box.right, box.bottom))]
    box = Box.around([*corners.reshape(-1, 2), *pieces])
    step = max(box.width, box.height, 1) / LONGEST_PX
    grid = Grid.over(box.grown(4 * step), step)
    picture = slide.read_grid(grid) if slide else np.full((*grid.shape, 3), _GLASS, np.uint8)
    if mask:
        band = mask.render(grid) == EPITHELIUM
        picture[band] = 0.6 * picture[band] + 0.4 * np.array(_BAND)
    squares = np.rint(grid.from_slide(corners) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(picture, list(squares), True, _PATCH, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    # Lying down, a tall slide fills its place in the report.
    if grid.rows > 1.5 * grid.columns:
        picture = cv2.rotate(picture, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return bytes(imagecodecs.jpeg8_encode(picture, level=80))
