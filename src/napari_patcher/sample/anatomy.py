"""The shape of the sample's tissue, which its stains share. Lengths are in micrometres.

A place in a strip of tissue is given by how far `along` it lies and by its `height`: 1 at the
surface, 0 at the base of the epithelium, and -1 at the cut edge under the stroma.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from napari_patcher.geometry import Points

SLIDE_UM = (2500.0, 1500.0)
THINNEST, THICKEST = 30.0, 100.0
CUT_EDGE, BASE, SURFACE = -1.0, 0.0, 1.0


@dataclass(frozen=True)
class Strip:
    """A piece of tissue, as three lines of points x + iy, one for each micrometre along it."""

    surface: np.ndarray
    base: np.ndarray
    cut_edge: np.ndarray

    @property
    def length(self) -> int:
        return len(self.base) - 1

    def at(self, along: ArrayLike, height: ArrayLike) -> np.ndarray:
        """Return places on the slide, as x + iy."""
        steps = np.arange(len(self.base))
        base, surface, cut_edge = (
            np.interp(np.asarray(along, float), steps, line)
            for line in (self.base, self.surface, self.cut_edge)
        )
        height = np.clip(np.asarray(height, float), CUT_EDGE, SURFACE)
        return base + np.abs(height) * (np.where(height > 0, surface, cut_edge) - base)

    def direction(self, along: np.ndarray, height: np.ndarray) -> np.ndarray:
        """Return the direction of the tissue's layers, in radians."""
        return np.angle(self.at(along + 8, height) - self.at(along - 8, height))

    def thickness(self, along: ArrayLike) -> np.ndarray:
        return np.abs(self.at(along, SURFACE) - self.at(along, BASE))

    def depth(self, along: ArrayLike) -> np.ndarray:
        return np.abs(self.at(along, CUT_EDGE) - self.at(along, BASE))

    def outline(self, low: float, high: float) -> np.ndarray:
        along = np.arange(0, self.length + 1, 2)
        return np.concatenate([self.at(along, high), self.at(along[::-1], low)])

    def landmarks(self) -> np.ndarray:
        """Return places, as x + iy, that are the same tissue in every section."""
        along = np.linspace(0.06, 0.94, 15)[:, None] * self.length
        return self.at(along, [-0.7, -0.3, 0.0, 0.8]).ravel()


def as_points(places: np.ndarray) -> Points:
    return np.stack([places.real, places.imag], -1)


def generate_strips(random: Generator) -> list[Strip]:
    """Return a long piece with its surface up, and a short one that lies upside down."""
    return [
        _strip(random, length=2150, depth=270, centre=1190 + 430j, angle=-0.04),
        _strip(random, length=1250, depth=210, centre=1520 + 1140j, angle=np.pi - 0.1),
    ]


def next_section(strip: Strip, random: Generator) -> Strip:
    """Return `strip` as the knife's next cut lands on its slide: shifted, turned and warped."""
    centre = (strip.base.mean() + strip.cut_edge.mean()) / 2
    # A long piece has less room to turn in.
    rotation = np.exp(1j * random.choice([-1, 1]) * random.uniform(70, 130) / strip.length)
    shift = random.uniform(-90, 90) + 1j * random.uniform(-25, 25)
    phases = random.uniform(0, 2 * np.pi, 2)

    def moved(line: np.ndarray) -> np.ndarray:
        warp = 9 * np.sin(line.imag / 130 + phases[0]) + 12j * np.sin(line.real / 190 + phases[1])
        return centre + shift + (line + warp - centre) * rotation

    return replace(
        strip, surface=moved(strip.surface), base=moved(strip.base), cut_edge=moved(strip.cut_edge)
    )


def deeper_level(strip: Strip, random: Generator) -> Strip:
    """Return `strip` further into the block: stretched unevenly, with other folds and depths."""
    along = np.arange(strip.length + 1.0)
    steps = np.diff(strip.base, prepend=strip.base[0])
    bend, stretch = smooth_noise(random, along, 900, 330), smooth_noise(random, along, 1100)
    base = np.cumsum(steps * np.exp(0.3j * bend + 0.15 * stretch))
    # It must stay on its part of the slide.
    base *= (strip.base[-1] - strip.base[0]) / base[-1]
    base += strip.base.mean() - base.mean()
    thicker = np.exp(0.4 * smooth_noise(random, along, 800, 300) + 0.3j * bend)
    deeper = np.exp(0.35 * smooth_noise(random, along, 900, 350))
    surface = base + (strip.surface - strip.base) * thicker
    return Strip(surface, base, base + (strip.cut_edge - strip.base) * deeper)


def smooth_noise(random: Generator, along: np.ndarray, *wavelengths: float) -> np.ndarray:
    """Return a smooth, irregular wave between -1 and 1."""
    lengths = np.array(wavelengths) * random.uniform(0.85, 1.2, len(wavelengths))
    phases = random.uniform(0, 2 * np.pi, len(wavelengths))
    return np.sin(2 * np.pi * along[..., None] / lengths + phases).mean(-1)


def _strip(random: Generator, length: int, depth: float, centre: complex, angle: float) -> Strip:
    along = np.arange(length + 1.0)
    across = 2 * along / length - 1
    arch = random.uniform(0.1, 0.25) * across
    spine = np.cumsum(np.exp(1j * arch))
    # The ends curl under, as a biopsy's do.
    winding = arch + 0.7 * smooth_noise(random, along, 640) + 0.5 * across**9
    base = np.cumsum(np.exp(1j * (winding + 0.3 * smooth_noise(random, along, 310, 170))))
    spine = base[0] + spine * (base[-1] - base[0]) / spine[-1]

    slow, fast = smooth_noise(random, along, 1150), smooth_noise(random, along, 380)
    thickness_share = (1 + slow) / 2 * (0.85 + 0.15 * fast)
    thickness = (THINNEST + (THICKEST - THINNEST) * thickness_share) * (1 - 0.5 * across**60)
    thickness += 2 * smooth_noise(random, along, 70, 31, 17)
    surface = base - 1j * np.exp(1j * winding) * thickness

    taper = (1 - across**4) ** 0.6
    slow, fast = smooth_noise(random, along, 700, 260), smooth_noise(random, along, 90, 47, 23)
    ragged = 1 + 0.16 * slow + 0.06 * fast
    # The cut edge follows the folds a little, so that the stroma is nowhere pinched off.
    cut_edge = 0.65 * spine + 0.35 * base + 1j * np.exp(1j * arch) * (8 + depth * taper * ragged)

    level = np.exp(1j * (angle - np.angle(base[-1] - base[0])))
    middle = (surface.mean() + cut_edge.mean()) / 2
    return Strip(*(centre + (line - middle) * level for line in (surface, base, cut_edge)))
