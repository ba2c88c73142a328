"""The levels of a pyramid: how coarse each stored one is, and which must be computed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

REDUCTION = 4
"""A computed level is this many times coarser than the level before it."""
SMALL_SIDE = 2048
"""The last level is no larger, since a viewer reads it whole."""
_WIDEST_GAP = 6


@dataclass(frozen=True, slots=True)
class Level:
    """One level of a slide's pyramid; a pixel of it is `step` full-resolution pixels wide."""

    width: int
    height: int
    step: float
    stored: int = 0
    """Which of the file's levels its pixels come from."""
    computed: bool = False


def complete_levels(sizes: Sequence[tuple[int, int]]) -> tuple[Level, ...]:
    """Return the levels of these widths and heights, with computed ones in the gaps and after."""
    levels = [Level(*sizes[0], 1.0)]
    for stored, size in enumerate(sizes[1:], 1):
        step = _step(sizes[0], size)
        while step / levels[-1].step > _WIDEST_GAP:
            levels.append(_reduced(levels[-1]))
        levels.append(Level(*size, step, stored))
    while max(levels[-1].width, levels[-1].height) > SMALL_SIDE:
        levels.append(_reduced(levels[-1]))
    return tuple(levels)


def _reduced(level: Level) -> Level:
    width, height = math.ceil(level.width / REDUCTION), math.ceil(level.height / REDUCTION)
    return Level(width, height, level.step * REDUCTION, level.stored, computed=True)


def _step(full: tuple[int, int], size: tuple[int, int]) -> float:
    """Return a level's downsample: the whole factor that gives its rounded size, if one does."""
    ratio = max(full) / max(size)
    for whole in (2 ** round(math.log2(ratio)), round(ratio)):
        if all(abs(long / whole - short) < 1 for long, short in zip(full, size, strict=True)):
            return float(whole)
    return ratio
