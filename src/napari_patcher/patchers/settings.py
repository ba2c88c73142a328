"""The choices that a patcher takes."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from napari_patcher.errors import SettingError

Algorithm = Literal["dynamic", "edge", "static", "full-thickness"]
Tilt = Literal["default", "none", "edge", "regression"]

TITLES: dict[Algorithm, str] = {
    "full-thickness": "Full thickness",
    "dynamic": "Dynamic width",
    "edge": "Edge following",
    "static": "Static width",
}

SUMMARIES: dict[Algorithm, str] = {
    "full-thickness": "Chooses place, size and tilt together, to show all of the band from "
    "surface to base.",
    "dynamic": "Steps along the band, and grows each square until it spans the band.",
    "edge": "Lays squares of one size along the centre line, and keeps those that hold glass, "
    "epithelium and stroma.",
    "static": "Takes the smallest size from a list that spans the band, in one quick pass.",
}

PARAMETERS: dict[Algorithm, tuple[str, ...]] = {
    "full-thickness": (
        "tilt",
        "sizes",
        "least_size",
        "largest_size",
        "margin_percent",
        "overlap_percent",
    ),
    "dynamic": ("tilt", "least_size", "margin_percent", "overlap_percent"),
    "edge": ("tilt", "sizes", "least_size", "margin_percent", "overlap_percent"),
    "static": ("tilt", "sizes", "least_size", "margin_percent", "overlap_percent"),
}
"""The fields of `PatchSettings` that each patcher reads."""

LARGEST_SIDE_PX = 8192
"""A patch of this side is 200 MB of colour. Thicker epithelium is tiled."""
MOST_MARGIN_PERCENT = 100.0
MOST_OVERLAP_PERCENT = 50.0
MOST_SIZES = 32


@dataclass(frozen=True, slots=True)
class PatchSettings:
    """Lengths are in micrometres, or in pixels on a slide whose scale is unknown."""

    algorithm: Algorithm = "full-thickness"
    tilt: Tilt = "default"
    sizes: tuple[float, ...] = ()
    """The sides allowed. With none, the patcher chooses as it does by default."""
    least_size: float | None = None
    """By default 20 µm and 16 px, or without a scale 32 px."""
    margin_percent: float | None = None
    """Glass and stroma to show on each side of the band, as a share of its thickness."""
    overlap_percent: float = 10.0
    """How much of a patch earlier ones may cover. In Full thickness, of all the patched area."""
    largest_size: float | None = None
    """Full thickness tiles a band that is thicker than this."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(self.sizes))
        _check_choice("algorithm", self.algorithm, get_args(Algorithm))
        _check_choice("tilt", self.tilt, get_args(Tilt))
        if len(self.sizes) > MOST_SIZES:
            raise SettingError(f"sizes may list {MOST_SIZES} sides at most, not {len(self.sizes)}")
        for size in self.sizes:
            check_positive("sizes", size)
        if self.least_size is not None:
            check_positive("least_size", self.least_size)
        if self.largest_size is not None:
            check_positive("largest_size", self.largest_size)
        if self.margin_percent is not None:
            _check_percent("margin_percent", self.margin_percent, MOST_MARGIN_PERCENT)
        _check_percent("overlap_percent", self.overlap_percent, MOST_OVERLAP_PERCENT)


def check_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise SettingError(f"{name} must be a number above 0, not {value:g}")


def _check_percent(name: str, value: float, most: float) -> None:
    if not 0 <= value <= most:
        raise SettingError(f"{name} must be from 0 to {most:g}, not {value:g}")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
