"""Drawing one section of the sample, with its true labels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator, default_rng

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Pixels, Points
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.sample import anatomy
from napari_patcher.sample.canvas import GLASS_COLOUR, PALETTES, Canvas, fill_outline
from napari_patcher.sample.epithelium import paint_epithelium
from napari_patcher.sample.stroma import paint_stroma

STAINS = tuple(PALETTES)
DEFAULT_GRADE = 0.5
FINEST_MPP, COARSEST_MPP = 0.2, 20.0
_COARSEST_PAINTING_MPP = 1.0
"""Nuclei cannot be painted on larger pixels, so coarser samples are shrunk from this scale."""
_GRAIN_TILE = 509
_BLUR_UM = 0.38


@dataclass(frozen=True, eq=False)
class Sample:
    """A generated section, with its true labels and landmarks."""

    pixels: Pixels
    labels: Pixels
    """The truth for each pixel: glass, epithelium or stroma."""
    mpp: float
    landmarks: Points
    """Slide coordinates; equal rows are the same place in the tissue, in every stain of a seed."""


def draw_sample(
    stain: str = "H&E",
    *,
    seed: int = 0,
    mpp: float = 0.5,
    grade: float = DEFAULT_GRADE,
    distant: bool = False,
) -> Sample:
    """Return a section with two pieces of conjunctiva, on a slide of 2.5 × 1.5 mm.

    `seed` chooses the tissue, which is the same at any `mpp`. Atypical melanocytes climb through
    the share `grade` of the epithelium: at 0 there are none, and at 1 they reach the surface.
    A `distant` section is of a deeper level, where the band and outline are only roughly the same.
    """
    _check(stain, mpp, grade)
    section = STAINS.index(stain)
    strips = anatomy.generate_strips(default_rng([seed, 0]))
    if section:
        section_random = default_rng([seed, 1, section])
        strips = [anatomy.next_section(strip, section_random) for strip in strips]
    if distant:
        level_random = default_rng([seed, 5, section])
        strips = [anatomy.deeper_level(strip, level_random) for strip in strips]

    width, height = (round(length / mpp) for length in anatomy.SLIDE_UM)
    oversampling = int(np.ceil(mpp / _COARSEST_PAINTING_MPP))
    glass = np.tile(np.array(GLASS_COLOUR, np.uint8), (1, width * oversampling, 1))
    pixels = np.repeat(glass, height * oversampling, axis=0)
    canvas = Canvas(pixels, mpp / oversampling, PALETTES[stain], default_rng([seed, 2, section]))
    labels = np.zeros((height, width), np.uint8)
    case_random = default_rng([seed, 6, section] if distant else [seed, 3])
    for strip in strips:
        paint_stroma(canvas, strip, case_random)
        paint_epithelium(canvas, strip, case_random, grade)
        fill_outline(labels, mpp, strip.outline(anatomy.CUT_EDGE, anatomy.BASE), STROMA)
        fill_outline(labels, mpp, strip.outline(anatomy.BASE, anatomy.SURFACE), EPITHELIUM)

    if oversampling > 1:
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    _add_grain_blur_and_noise(pixels, mpp, default_rng([seed, 4, section]))
    landmarks = np.concatenate([strip.landmarks() for strip in strips])
    return Sample(pixels, labels, mpp, anatomy.as_points(landmarks) / mpp)


def _check(stain: str, mpp: float, grade: float) -> None:
    if stain not in STAINS:
        raise SettingError(f"the sample's stain must be one of {', '.join(STAINS)}, not {stain}")
    if not FINEST_MPP <= mpp <= COARSEST_MPP:
        raise SettingError(f"the sample's scale must be {FINEST_MPP} to {COARSEST_MPP:g} µm/px")
    if not 0 <= grade <= 1:
        raise SettingError("the sample's grade must be between 0 and 1")


def _add_grain_blur_and_noise(pixels: Pixels, mpp: float, random: Generator) -> None:
    """Add a dye's grain, a camera's noise and a lens's blur to the flat colours, in place."""
    side = _GRAIN_TILE

    def noise(size_um: float) -> np.ndarray:
        white = random.standard_normal((side, side), np.float32)
        return cv2.GaussianBlur(white, (0, 0), max(size_um / mpp, 0.3)) * max(size_um / mpp, 0.3)

    grain = cv2.merge([0.3 * min(1, 0.7 / mpp) * noise(0.45) + 0.13 * noise(2.5)] * 3)
    camera = random.normal(0, 0.8, (side, side, 3)).astype(np.float32)
    for top in range(0, pixels.shape[0], side):
        for left in range(0, pixels.shape[1], side):
            tile = pixels[top : top + side, left : left + side]
            window = np.s_[: tile.shape[0], : tile.shape[1]]
            dye = cv2.subtract((*GLASS_COLOUR, 0), tile, dtype=cv2.CV_32F)
            tile[:] = cv2.add(tile, dye * grain[window] + camera[window], dtype=cv2.CV_8U)
    cv2.GaussianBlur(pixels, (0, 0), max(_BLUR_UM / mpp, 0.35), dst=pixels)
