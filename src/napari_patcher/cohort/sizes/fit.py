"""Choosing the few sizes that suit the most patches."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Sides = NDArray[np.float64]

TOLERANCE = 0.25
"""A size suits a patch whose side is within this share of it."""
_SLACK = 1e-9
_UPPER_QUARTILE, _MOST_OF_THEM = 0.75, 0.95


def suited(sides: Sides, sizes: Sequence[float]) -> NDArray[np.bool_]:
    """Return which of `sides` any of `sizes` suits."""
    return (np.abs(sides[:, None] / np.array(sizes) - 1) <= TOLERANCE + _SLACK).any(1)


def best_sizes(sides: Sides, count: int, *, by_length: bool = False) -> tuple[float, ...]:
    """Return at most `count` rising sizes that together suit as many of `sides` as any can.

    With `by_length`, each patch counts by its side, which is the length of band that it shows.
    """
    values, repeats = np.unique(sides, return_counts=True)
    weights = repeats * np.ceil(100 * values).astype(int) if by_length else repeats
    before = np.concatenate([[0], np.cumsum(weights)])
    # One size can suit each value together with those from `first` up to it.
    first = np.searchsorted(values, values * (1 - TOLERANCE) / (1 + TOLERANCE) * (1 - _SLACK))
    most, totals = np.zeros(len(values) + 1, int), []
    for _ in range(count):
        totals.append(most[first] + before[1:] - before[first])
        more = np.concatenate([[0], np.maximum.accumulate(totals[-1])])
        if more[-1] == most[-1]:
            totals.pop()
            break
        most = more
    sizes, end = [], len(values)
    for total in reversed(totals):
        # Of equally good choices take the largest: too small a patch cuts the band.
        last = end - 1 - int(np.argmax(total[:end][::-1]))
        group = slice(first[last], last + 1)
        sizes.append(_size_for(np.repeat(values[group], repeats[group])))
        end = int(first[last])
    return tuple(sorted(sizes))


def enlarged(sides: Sides, sizes: Sequence[float]) -> tuple[float, ...]:
    """Return each size grown until it is as large as nearly all the patches that it suits."""
    tops = (np.quantile(sides[suited(sides, [size])], _MOST_OF_THEM) for size in sizes)
    return tuple(max(size, float(math.ceil(top))) for size, top in zip(sizes, tops, strict=True))


def powers_of_two(side_px: float) -> list[int]:
    """Return the nearest power of two below and above, which may be the same."""
    return sorted({2 ** rounded(math.log2(side_px)) for rounded in (math.floor, math.ceil)})


def _size_for(group: Sides) -> float:
    """Return a round size that suits all of `group`, and spans the band of most of it."""
    low = max(group[-1] / (1 + TOLERANCE), group[0])
    high = max(group[0] / (1 - TOLERANCE), low)
    wanted = float(np.clip(np.quantile(group, _UPPER_QUARTILE), low, high))
    for scale in (1, 10, 100):
        for size in (math.ceil(wanted * scale) / scale, math.floor(wanted * scale) / scale):
            if low <= size <= high:
                return size
    return wanted
