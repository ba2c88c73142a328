"""Telling tissue from glass, ink, dust and shadows, and finding a slide's pieces."""

import math
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.slides.base import Slide

T = TypeVar("T", bound=np.generic)
Floats = NDArray[np.float32]
Region = NDArray[np.bool_]

USUAL_GLASS = (242.0, 242.0, 242.0)
DIMMEST_GLASS = 170
FAINTEST_TINT = 0.018
"""How far apart the channels' densities must be for a pixel to count as stained."""
OVERVIEW_PIXELS = 2e6
SMALLEST_PIECE_UM = 80
"""The side of a square as large as the smallest piece."""
SMALLEST_SHARE = 0.004
"""The smallest piece where the scale is unknown, as a share of the largest."""
JOINING_GAP_UM = 100
JOINING_SHARE = 0.04
"""The gap that fragments are joined across where the scale is unknown, by the largest's size."""


def glass_colour(rgb: Pixels) -> Floats:
    """Return the commonest bright, flat and nearly grey colour, or a usual one if none is seen."""
    stride = max(1, round(math.sqrt(rgb.size / 3 / 200_000)))
    sample = np.ascontiguousarray(rgb[::stride, ::stride])
    darkest, brightest = _least(sample), _most(sample)
    flat = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 10
    clear = flat & (darkest >= DIMMEST_GLASS) & (brightest - darkest < 30)
    # Pure white is often padding, and the true glass beside it is darker.
    unclipped = clear & (darkest < 254)
    if unclipped.sum() > 0.15 * clear.sum():
        clear = unclipped
    if clear.mean() < 0.003:
        return np.array(USUAL_GLASS, np.float32)
    counts = np.convolve(np.bincount(darkest[clear], minlength=256), np.ones(5), "same")
    # Pale, even tissue can outnumber the glass, but it is never brighter.
    level = np.flatnonzero(counts >= 0.5 * counts.max())[-1]
    near = clear & (darkest >= level - 5) & (darkest <= level + 2)
    return np.median(sample[near], axis=0).astype(np.float32)


def density_of(rgb: Pixels, glass: ArrayLike) -> Floats:
    """Return each channel's optical density, which is 0 on glass and grows with the stain."""
    # The offset keeps the noise of nearly black pixels from becoming large densities.
    table = np.log((np.asarray(glass, float) + 8) / (np.arange(256)[:, None] + 8))
    return cv2.LUT(rgb, np.maximum(table, 0).astype(np.float32)[None])


def tissue_in(rgb: Pixels, glass: ArrayLike) -> Region:
    """Return the pixels that have a stain's colour: not glass, nor grey, nor an ink."""
    density = cv2.GaussianBlur(density_of(rgb, glass), (0, 0), 1)
    return stained(density) & ~inked(density)


def stained(density: Floats) -> Region:
    """Return where there is a tint. Dust, shadows, padding and a coverslip's edge are grey."""
    most = _most(density)
    return most - _least(density) > FAINTEST_TINT + 0.1 * np.minimum(most, 1.5)


def inked(density: Floats) -> Region:
    """Return where the colour is a marking ink's. Every stain absorbs green well; these don't."""
    red, green, blue = cv2.split(density)
    blue_or_green = red > 1.3 * green + 0.12
    yellow = blue > 2 * green + 0.1
    green_alone = np.minimum(red, blue) > 1.1 * green + 0.03
    return blue_or_green | yellow | green_alone


def find_pieces(slide: Slide) -> NDArray[np.int32]:
    """Return a coarse picture of the whole slide: 0 on glass, and a number for each piece."""
    step = max(1.0, math.sqrt(slide.width * slide.height / OVERVIEW_PIXELS))
    columns, rows = max(1, round(slide.width / step)), max(1, round(slide.height / step))
    rgb = slide.read_grid(Grid(0, 0, columns, rows, step))
    tissue = tissue_in(rgb, glass_colour(rgb))
    # Scratches, fibres and the coloured fringes of ink are thin; loose stroma is full of holes.
    tissue = opened(cv2.blur(tissue.astype(np.float32), (5, 5)) > 0.4, 2)
    fragments, areas = parts_of(tissue)
    if not tissue.any():
        return fragments
    if slide.mpp:
        pixel_um = slide.mpp * step
        smallest = min((SMALLEST_PIECE_UM / pixel_um) ** 2, tissue.size / 20)
        gap = JOINING_GAP_UM / pixel_um
    else:
        smallest = max(SMALLEST_SHARE * areas.max(), min(100, tissue.size / 20))
        gap = JOINING_SHARE * math.sqrt(areas.max())
    tissue &= (areas >= smallest / 8)[fragments]
    numbers = parts_of(distance_to(tissue) <= max(1, gap / 2))[0] * tissue
    return numbers * (np.bincount(numbers.ravel()) >= smallest)[numbers]


def parts_of(region: Region) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Number the connected parts of `region`, and give each number's area; that of 0 is 0."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    return numbers, areas


def distance_to(region: Region) -> Floats:
    """Return each pixel's distance to `region`, which is beyond the picture's size if empty."""
    distance = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 5)
    return np.minimum(distance, sum(region.shape))


def opened(region: Region, radius: int) -> Region:
    """Remove whatever a disc of `radius` doesn't fit into."""
    return cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, disc(radius)).view(bool)


def closed(region: Region, radius: int) -> Region:
    """Fill whatever gaps a disc of `radius` doesn't fit into."""
    return ~opened(~region, radius)


def disc(radius: int) -> Pixels:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * (radius + 0.8)).astype(np.uint8)


def _least(image: NDArray[T]) -> NDArray[T]:
    return np.minimum(np.minimum(image[..., 0], image[..., 1]), image[..., 2])


def _most(image: NDArray[T]) -> NDArray[T]:
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
