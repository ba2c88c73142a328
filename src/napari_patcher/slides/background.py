"""What lies round the tissue: glass, a dark field, and unscanned or padded areas."""

import math
from collections.abc import Iterable
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels

T = TypeVar("T", bound=np.generic)

USUAL_GLASS = (242.0, 242.0, 242.0)
_GLASS_LEAST = 150
"""Glass is at least this bright in every channel."""
_BLACK, _DARK, _LIT = 6, 56, 50
_PADDING_LENGTH_PX, _PADDING_THICKNESS_PX, _RINGING_PX = 128, 32, 16


def glass_colour(rgb: Pixels) -> NDArray[np.float32]:
    """Return the commonest bright, flat and nearly grey colour, or a usual one if none is seen."""
    stride = max(1, round(math.sqrt(rgb.size / 3 / 200_000)))
    sample = np.ascontiguousarray(rgb[::stride, ::stride])
    darkest, brightest = least_of(sample), most_of(sample)
    flat = cv2.morphologyEx(darkest, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 10
    # A lamp may make the glass yellow or blue, but only a stain makes it pink.
    pink = cv2.subtract(cv2.min(sample[..., 0], sample[..., 2]), sample[..., 1]) > 12
    clear = flat & ~pink & (darkest >= _GLASS_LEAST) & (brightest - darkest < 60)
    # Pure white is often padding, and the true glass beside it is darker.
    unclipped = clear & (darkest < 254)
    if unclipped.sum() > 0.15 * clear.sum():
        clear = unclipped
    if clear.mean() < 0.003:
        return np.array(USUAL_GLASS, np.float32)
    counts = np.convolve(np.bincount(darkest[clear], minlength=256), np.ones(5), "same")
    # Pale, even tissue can outnumber the glass, but it is never brighter.
    top = np.flatnonzero(counts >= 0.1 * counts.max())[-1]
    level = top - np.argmax(counts[top : top - 10 : -1])
    near = clear & (darkest >= level - 3) & (darkest <= level + 3)
    return np.median(sample[near], axis=0).astype(np.float32)


def least_of(image: NDArray[T]) -> NDArray[T]:
    return np.minimum(np.minimum(image[..., 0], image[..., 1]), image[..., 2])


def most_of(image: NDArray[T]) -> NDArray[T]:
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def joined(samples: Iterable[Pixels]) -> Pixels:
    """Return samples of one size as one RGB picture, which is black where nothing was scanned."""
    return np.concatenate(
        [s[..., :3] * (s[..., 3:] == 255) if s.shape[2] == 4 else s for s in samples]
    )


def is_dark_field(samples: Iterable[Pixels]) -> bool:
    """Tell fluorescence, which is dark with some pure colours, from tissue on glass or on black."""
    total = dark = shown = lit = 0
    for sample in samples:
        colours = _scanned(sample[::3, ::3])
        least, most = colours.min(1), colours.max(1)
        if len(colours) and (least > _GLASS_LEAST).mean() > 0.5:
            return False
        total, dark = total + len(colours), dark + int((most < _DARK).sum())
        shown, lit = shown + int((most > _BLACK).sum()), lit + int((least > _LIT).sum())
    dim = dark - (total - shown)  # a camera's noise, where padding would be pure black
    return dark > total / 2 and (dim > shown / 2 or lit < shown / 5)


def over_glass(rgba: Pixels, glass: tuple[int, int, int]) -> Pixels:
    """Show glass through whatever is transparent."""
    opacity = rgba[..., 3].astype(np.float32) / 255
    rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    return cv2.blendLinear(rgb, np.full_like(rgb, glass), opacity, 1 - opacity)


def has_black(pixels: Pixels) -> bool:
    # The first test is many times faster, and settles most reads.
    return bool(pixels.min() <= _BLACK and cv2.countNonZero(_no_brighter(pixels, _BLACK)))


def padding_reach(step: float) -> int:
    """Return how far, in a level's pixels, `black_padding` looks to decide on a pixel."""
    return _odd(_PADDING_LENGTH_PX / step) + _RINGING_PX + 1


def black_padding(pixels: Pixels, step: float) -> NDArray[np.bool_]:
    """Find pure black that is too long and wide to be ink or pigment, or runs along the edge."""
    black = _no_brighter(pixels, _BLACK)
    along = np.ones((1, _odd(_PADDING_LENGTH_PX / step)), np.uint8)
    across = np.ones((_odd(_PADDING_THICKNESS_PX / step), 1), np.uint8)
    padding = np.zeros_like(black)
    for length, thickness in ((along, across), (along.T, across.T)):
        bars = cv2.morphologyEx(black, cv2.MORPH_OPEN, length, borderValue=0)
        # A frame that is only a few pixels thick counts too: it goes on beyond the edge.
        reach = max(thickness.shape)
        bars = cv2.copyMakeBorder(bars, *[reach] * 4, cv2.BORDER_REPLICATE)
        padding |= cv2.morphologyEx(bars, cv2.MORPH_OPEN, thickness)[reach:-reach, reach:-reach]
    # JPEG leaves the last blocks of the padding not quite black, and shrinking mixes its rim.
    near = cv2.dilate(padding, np.ones((2 * _RINGING_PX + 1,) * 2, np.uint8))
    padding = near & _no_brighter(pixels, _DARK)
    return (cv2.dilate(padding, None) if step > 1 else padding) > 0


def mend_last_row(pixels: Pixels) -> None:
    """Repeat the row before, where a rounded-up level's last row was averaged with black."""
    if len(pixels) > 1 and (pixels[-1].sum(1) < 0.9 * pixels[-2].sum(1)).mean() > 0.9:
        pixels[-1] = pixels[-2]


def _scanned(pixels: Pixels) -> Pixels:
    colours = pixels.reshape(-1, pixels.shape[2])
    return colours[colours[:, 3] == 255, :3] if pixels.shape[2] == 4 else colours


def _no_brighter(pixels: Pixels, value: int) -> Pixels:
    return cv2.inRange(pixels, (0, 0, 0), (value, value, value))


def _odd(length: float) -> int:
    return max(3, math.ceil(length) | 1)
