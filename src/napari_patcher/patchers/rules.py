"""A run's settings in slide pixels, with the defaults filled in."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Patch, Points, describe_length
from napari_patcher.patchers.settings import LARGEST_SIDE_PX as LARGEST_SIDE_PX
from napari_patcher.patchers.settings import PARAMETERS, PatchSettings

LEAST_UM, LEAST_PX = 20.0, 32
"""By default no patch is narrower than two or three cells; without a scale, than these pixels."""
FEWEST_PX = 16
"""Nor, on a coarse image, than these."""
SMALLEST_SIDE_PX = 8
MOST_PATCHES = 20_000


@dataclass(frozen=True, slots=True)
class PlacementRules:
    """A run's `PatchSettings` in slide pixels, with shares from 0 to 1 and no defaults left."""

    tilt: str
    """A key of `tilts.TILTS`."""
    sizes: tuple[int, ...]
    """The sides allowed, rising. With none, any side from `least_px` up is."""
    least_px: int
    margin: float
    overlap: float
    mpp: float | None = None
    keep: tuple[Patch, ...] = ()
    """Patches that are there already, and stay."""
    most_px: int = LARGEST_SIDE_PX

    @property
    def smallest_px(self) -> int:
        return self.sizes[0] if self.sizes else self.least_px

    @property
    def largest_px(self) -> int:
        return self.sizes[-1] if self.sizes else self.most_px

    def with_margin(self, thickness: ArrayLike) -> Points:
        return np.multiply(thickness, 1 + 2 * self.margin)

    def side_for(self, length: ArrayLike) -> Points:
        """Return the smallest side allowed that reaches `length`, or else the largest."""
        if not self.sizes:
            return np.clip(np.ceil(length), self.least_px, self.most_px)
        return np.array(self.sizes, float).take(np.searchsorted(self.sizes, length), mode="clip")


def default_least_px(mpp: float | None) -> int:
    return max(FEWEST_PX, math.ceil(LEAST_UM / mpp)) if mpp else LEAST_PX


def least_px(settings: PatchSettings, mpp: float | None) -> int:
    if settings.least_size is None:
        return default_least_px(mpp)
    return max(SMALLEST_SIDE_PX, math.ceil(_checked_px("least_size", settings.least_size, mpp)))


def most_px(settings: PatchSettings, mpp: float | None) -> int:
    if settings.largest_size is None or "largest_size" not in PARAMETERS[settings.algorithm]:
        return LARGEST_SIDE_PX
    most, least = (
        math.floor(_checked_px("largest_size", settings.largest_size, mpp)),
        least_px(settings, mpp),
    )
    if most < least:
        raise SettingError(f"largest_size is under least_size, {describe_length(least, mpp)}")
    return most


def sizes_px(settings: PatchSettings, mpp: float | None) -> tuple[int, ...]:
    """Return the user's sizes, less those under the least size and over the largest."""
    if not settings.sizes or "sizes" not in PARAMETERS[settings.algorithm]:
        return ()
    least = least_px(settings, mpp)
    # A size that equals the least size stays, although that one is rounded up.
    exact = [_checked_px("sizes", size, mpp) for size in settings.sizes]
    sizes = {max(round(size), least) for size in exact if math.ceil(size) >= least}
    if not sizes:
        raise SettingError(f"sizes are all under least_size, {describe_length(least, mpp)}")
    most = most_px(settings, mpp)
    if min(sizes) > most + 1:
        raise SettingError(f"sizes are all over largest_size, {describe_length(most, mpp)}")
    return tuple(sorted(size for size in sizes if size <= most + 1))


def check_patch_count(count: float) -> None:
    if count > MOST_PATCHES:
        raise SettingError(
            f"this mask needs more than the limit of {MOST_PATCHES:,} patches a slide: "
            "choose larger sizes or a larger least_size, or leave some pieces out"
        )


def _checked_px(name: str, length: float, mpp: float | None) -> float:
    pixels = length / (mpp or 1)
    if pixels > LARGEST_SIDE_PX:
        most = describe_length(LARGEST_SIDE_PX, mpp)
        raise SettingError(f"{name} must be at most {most}, not {length:g}")
    return pixels
