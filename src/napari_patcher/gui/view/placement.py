"""Where a slide's pixels lie in napari's world coordinates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Points, from_napari, to_napari
from napari_patcher.slides.base import Slide


@dataclass(frozen=True)
class Placement:
    scale: float
    unit: Any
    translate: tuple[float, float] = 0, 0
    """The centre of the slide's first pixel, row first."""

    @classmethod
    def of_slide(cls, slide: Slide) -> Self:
        return cls(slide.mpp or 1, "um" if slide.mpp else "pixel")

    @classmethod
    def of_layer(cls, layer: Any) -> Self:
        start, *ends = (np.array(layer.data_to_world(at))[-2:] for at in ((0, 0), (1, 0), (0, 1)))
        scale = float(ends[0][0] - start[0])
        if scale <= 0 or not np.allclose(ends - start, scale * np.eye(2), atol=1e-3 * scale):
            cause = "is turned, mirrored or stretched. Give it one scale for both axes"
            raise PatcherError(f"The layer {layer.name} {cause}.")
        return cls(scale, layer.units[-1], (float(start[0]), float(start[1])))

    @property
    def mpp(self) -> float | None:
        """The scale in micrometres, if the unit is a length."""
        from pint import get_application_registry

        length = get_application_registry().Quantity(self.scale, self.unit)
        return float(length.to("um").magnitude) if length.check("[length]") else None

    def layer_options(self, step: float = 1) -> dict[str, Any]:
        """Return the options that put a layer with pixels `step` slide pixels wide on the slide."""
        # napari places a pixel's centre, and the first pixel's corner must stay at the slide's.
        shift = (step - 1) / 2 * self.scale
        return {
            "scale": (step * self.scale,) * 2,
            "translate": tuple(start + shift for start in self.translate),
            "units": (self.unit,) * 2,
        }

    def to_slide(self, world: ArrayLike) -> Points:
        return from_napari((np.asarray(world, float) - self.translate) / self.scale)

    def to_world(self, points: ArrayLike) -> Points:
        return to_napari(points) * self.scale + self.translate

    def box_of(self, other: "Placement", shape: tuple[int, ...]) -> Box:
        """Return the part of this slide that an array of `shape`, placed as `other`, spans."""
        return Box.around(self.to_slide(other.to_world([(0, 0), (shape[1], shape[0])])))
