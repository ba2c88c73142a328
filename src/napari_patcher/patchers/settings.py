"""The choices that a patcher takes."""

from dataclasses import dataclass
from typing import Literal

Algorithm = Literal["dynamic", "edge", "static", "full-thickness"]
Tilt = Literal["default", "none", "edge", "regression"]

TITLES: dict[Algorithm, str] = {
    "full-thickness": "Full thickness",
    "dynamic": "Dynamic width",
    "edge": "Edge following",
    "static": "Static width",
}


@dataclass(frozen=True, slots=True)
class PatchSettings:
    """Lengths are in micrometres, or in pixels on a slide whose scale is unknown."""

    algorithm: Algorithm = "full-thickness"
    tilt: Tilt = "default"
    sizes: tuple[float, ...] = ()
    """The sides allowed. With none, the patcher chooses as it does by default."""
    least_size: float | None = None
    """By default 16 µm, or 32 px."""
    margin_percent: float | None = None
    """Glass and stroma to show beyond the band, as a share of its thickness."""
    overlap_percent: float = 10.0
    """How much of a patch other patches may cover."""
