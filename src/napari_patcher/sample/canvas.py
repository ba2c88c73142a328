"""Painting many small shapes, given in micrometres as x + iy, in the colours of a stain."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.sample.anatomy import as_points

Colour = tuple[int, int, int]
GLASS_COLOUR: Colour = (243, 242, 244)
_SUBPIXEL_BITS = 4
_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12)


@dataclass(frozen=True, slots=True)
class Palette:
    """What each part of the tissue looks like in one stain."""

    matrix: Colour
    fibre: Colour
    blood: Colour
    cytoplasm: Colour
    nucleus: Colour
    melanocyte: Colour
    melanocyte_nucleus: Colour


PALETTES = {
    "H&E": Palette(
        matrix=(236, 203, 221),
        fibre=(223, 152, 187),
        blood=(208, 78, 104),
        cytoplasm=(190, 131, 184),
        nucleus=(98, 58, 140),
        melanocyte=(218, 188, 212),
        melanocyte_nucleus=(76, 42, 112),
    ),
    "Melan-A": Palette(
        matrix=(228, 225, 234),
        fibre=(212, 208, 225),
        blood=(212, 204, 196),
        cytoplasm=(203, 200, 223),
        nucleus=(128, 134, 188),
        melanocyte=(190, 62, 112),
        melanocyte_nucleus=(128, 92, 158),
    ),
    "Sox-10": Palette(
        matrix=(228, 226, 230),
        fibre=(212, 209, 216),
        blood=(209, 203, 188),
        cytoplasm=(203, 204, 217),
        nucleus=(134, 144, 186),
        melanocyte=(214, 208, 206),
        melanocyte_nucleus=(104, 64, 34),
    ),
}


def fill_outline(image: Pixels, mpp: float, outline: np.ndarray, value: int | Colour) -> None:
    """Fill one outline, given in micrometres, in an image at `mpp`."""
    cv2.fillPoly(image, [_vertices(outline, mpp)], value, shift=_SUBPIXEL_BITS)


def ellipses(
    centres: np.ndarray, long: ArrayLike, short: ArrayLike, angle: ArrayLike
) -> np.ndarray:
    """Return outlines of ellipses, from their half axes and their angle in radians."""
    long, short, angle = (np.asarray(value, float)[..., None] for value in (long, short, angle))
    return centres[:, None] + (long * _CIRCLE.real + 1j * short * _CIRCLE.imag) * np.exp(1j * angle)


@dataclass(frozen=True)
class Canvas:
    """One section being painted. `random` is its own, so no two sections share a nucleus."""

    pixels: Pixels
    mpp: float
    palette: Palette
    random: Generator

    def paint(self, outlines: np.ndarray, colour: Colour, strength: ArrayLike = 1.0) -> None:
        """Fill each outline, with `strength` times the dye in `colour`, give or take a little."""
        dye = self.random.normal(1, 0.1, len(outlines)) * np.asarray(strength)
        shades = GLASS_COLOUR * np.divide(colour, GLASS_COLOUR) ** dye[:, None]
        for vertices, shade in zip(_vertices(outlines, self.mpp), shades.tolist(), strict=True):
            cv2.fillPoly(self.pixels, [vertices], shade, shift=_SUBPIXEL_BITS)

    def paint_nuclei(
        self,
        centres: np.ndarray,
        long: ArrayLike,
        short: ArrayLike,
        angle: ArrayLike,
        colour: Colour,
        strength: ArrayLike = 1.0,
    ) -> None:
        """Paint nuclei of uneven outline, with a dark rim, paler chromatin and a nucleolus."""
        count, middle = len(centres), centres[:, None]
        spokes = ellipses(centres, long, short, angle) - middle
        spokes *= self.random.normal(1, 0.1, (count, 1)) * self.random.normal(1, 0.04, spokes.shape)
        strength = self.random.uniform(0.8, 1.15, count) * np.asarray(strength)
        self.paint(middle + spokes, colour, strength)
        if self.mpp < 1:  # too small to see otherwise
            self.paint(middle + 0.62 * spokes, colour, 0.8 * strength)
            aside = spokes[np.arange(count), self.random.integers(0, len(_CIRCLE), count), None]
            self.paint(middle + 0.3 * aside + 0.1 * spokes, colour, 1.15 * strength)


def _vertices(outlines: np.ndarray, mpp: float) -> NDArray[np.int32]:
    indices = Grid(0, 0, 1, 1, mpp).from_slide(as_points(outlines))
    return np.rint(indices * 2**_SUBPIXEL_BITS).astype(np.int32)
