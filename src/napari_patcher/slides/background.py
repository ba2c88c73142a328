"""What lies round the tissue: a dark field, and areas that are unscanned or only pad the image."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Pixels

_GLASS_LEAST = 150
"""Glass is at least this bright in every channel."""
_BLACK, _DARK, _LIT = 6, 56, 50
_PADDING_LENGTH_PX, _PADDING_THICKNESS_PX, _RINGING_PX = 128, 32, 16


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
