"""Small operations on regions of a picture, in OpenCV because it is the fastest at them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Window

Floats = NDArray[np.float32]
Region = NDArray[np.bool_]


def parts_of(region: Region) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Number the connected parts of `region`, and give each number's area; that of 0 is 0."""
    # OpenCV's own statistics take several times as long.
    count, numbers = cv2.connectedComponents(region.view(np.uint8))
    return numbers, np.bincount(numbers[region], minlength=count).astype(np.int32)


def touching(region: Region, anchors: Region, least: int = 1) -> Region:
    """Return the connected parts of `region` that hold at least `least` pixels of `anchors`."""
    numbers, areas = parts_of(region)
    return (np.bincount(numbers[anchors & region], minlength=len(areas)) >= least).take(numbers)


def filled(region: Region, largest: float) -> Region:
    """Fill the holes of `region` up to the area `largest`."""
    gaps = np.pad(~region, 1, constant_values=True).view(np.uint8)
    numbers = cv2.connectedComponents(gaps, connectivity=4)[1]
    holes = ~region & (numbers[1:-1, 1:-1] != numbers[0, 0])
    found, result = numbers[1:-1, 1:-1][holes], region.copy()
    result[holes] = np.bincount(found).take(found) <= largest
    return result


def distance_to(region: Region) -> Floats:
    """Return each pixel's distance to `region`, which is beyond the picture's size if empty."""
    distance = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 5)
    return np.minimum(distance, sum(region.shape))


def nearest_in(region: Region) -> NDArray[np.intp]:
    """Return for each pixel the flat index of the nearest one in `region`, which isn't empty."""
    _, numbers = cv2.distanceTransformWithLabels(
        (~region).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the region's pixels from 1, in raster order.
    return np.flatnonzero(region).take(numbers - 1)


def grown(region: Region, radius: int) -> Region:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = x * x + y * y <= radius * (radius + 0.8)
    return cv2.dilate(region.view(np.uint8), disc.view(np.uint8)).view(bool)


def shrunk(region: Region, radius: int) -> Region:
    return ~grown(~region, radius)


def opened(region: Region, radius: int) -> Region:
    """Remove whatever a disc of `radius` doesn't fit into."""
    return grown(shrunk(region, radius), radius)


def closed(region: Region, radius: int) -> Region:
    """Fill whatever gaps a disc of `radius` doesn't fit into."""
    return shrunk(grown(region, radius), radius)


def blurred(image: NDArray[Any], sigma: float) -> Floats:
    size = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (size, size), sigma)


def halved(image: NDArray[Any]) -> Floats:
    """Average each 2 × 2 pixels of an image with even sides."""
    floats = image.astype(np.float32, copy=False)
    return cv2.resize(floats, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def doubled(image: Floats) -> Floats:
    return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)


def window_of(region: Region) -> Window:
    """Return the fewest rows and columns that hold all of `region`; none if it is empty."""
    x, y, width, height = cv2.boundingRect(region.view(np.uint8))
    return slice(y, y + height), slice(x, x + width)


def resampled(image: NDArray[Any], grid: Grid, onto: Grid) -> NDArray[Any]:
    """Interpolate `image`, which lies on `grid`, on another grid."""
    (column, row), zoom = grid.from_slide(onto.to_slide((0, 0))), onto.step / grid.step
    return cv2.warpAffine(
        image,
        np.array([[zoom, 0, column], [0, zoom, row]]),
        (onto.columns, onto.rows),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
