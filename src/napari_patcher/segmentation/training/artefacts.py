"""Things that are no epithelium, drawn into crops: ink, pen, dust, folds and lymphoid clumps.

Each function changes a crop's optical `density` and its `labels` in place.
"""

import cv2
import numpy as np
from numpy.random import Generator

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.training.examples import NOT_EPITHELIUM, UNJUDGED
from napari_patcher.segmentation.training.recolouring import HAEMATOXYLIN, dyed, noise
from napari_patcher.slides.regions import Floats, blurred, distance_to

INKS = np.array(
    [
        [1.0, 0.55, 0.2],  # blue
        [1.0, 0.35, 0.6],  # green
        [1.0, 1.0, 1.0],  # black
        [0.08, 0.25, 1.0],  # yellow
        [0.12, 1.0, 0.9],  # red
        [0.6, 1.0, 0.25],  # violet
        [0.45, 1.0, 0.35],  # purple
    ]
)


def add_ink(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """Marking ink: a grainy crust along stretches of the tissue's edge."""
    side, glass = len(labels), labels == GLASS
    width = random.uniform(8, 45) / mpp
    from_edge = distance_to(glass) * random.uniform(1, 4) + distance_to(~glass)
    grain = 0.35 * noise(side, 14 / mpp, random) + 0.25 * noise(side, 2, random)
    crust = 0.7 * noise(side, 300 / mpp, random) + 0.6 - from_edge / width + grain
    amount = np.clip(3 * crust, 0, 1) * (from_edge < 3 * width) * random.uniform(0.8, 3)
    amount[labels == EPITHELIUM] *= 0.1
    density += dyed(amount, _ink_colour(random))
    labels[(amount > 0.6) & (labels == STROMA)] = NOT_EPITHELIUM


def add_pen(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """A felt pen on the coverslip: a wide, even, blurred line."""
    line = _curve(len(labels), random.uniform(60, 450) / mpp, random)
    strength = random.uniform(0.3, 2.5)
    streaks = np.clip(1 + random.uniform(0, 0.25) * noise(len(labels), 12, random), 0, 2)
    density += dyed(blurred(line, random.uniform(0.7, 4)) * streaks * strength, _ink_colour(random))
    if strength > 1:
        labels[(line > 0) & (labels != GLASS)] = UNJUDGED


def add_dust(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """Specks, a fibre or a bubble's edge, and shadows that are out of focus."""
    side = len(labels)
    dirt = np.zeros(labels.shape, np.float32)
    if random.random() < 0.4:
        dirt += _curve(side, random.uniform(4, 30) / mpp, random)
    for x, y in random.integers(side, size=(random.integers(1, 12), 2)).tolist():
        radii = np.ceil(random.exponential(12 / mpp, 2)).astype(int).tolist()
        cv2.ellipse(dirt, (x, y), radii, random.uniform(0, 180), 0, 360, random.random(), -1)
    dirt *= np.clip(1 + 0.4 * noise(side, 3, random), 0, 2) * random.uniform(0.2, 2)
    shadow = np.maximum(noise(side, 70, random) - 0.8, 0) * random.uniform(0, 0.3)
    density += dyed(blurred(dirt, random.uniform(0.5, 3)) + shadow, random.uniform(0.8, 1.1, 3))


def add_fold(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """A pleat in the section, where the tissue lies two or three deep."""
    pleat = blurred(_curve(len(labels), random.uniform(15, 80) / mpp, random), 1)
    over = np.roll(density, random.integers(-4, 5, 2).tolist(), (0, 1))
    density += over * (pleat * (labels != GLASS) * random.uniform(0.7, 2))[..., None]


def add_straight_cut(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """The edge of a picture or of a scanned tile, which is no surface."""
    side, angle = len(labels), random.uniform(0, 7)
    rows, columns = np.ogrid[:side, :side]
    along = (columns - side / 2) * np.cos(angle) + (rows - side / 2) * np.sin(angle)
    beyond = along > random.uniform(0.1, 0.4) * side
    density[beyond], labels[beyond] = 0, GLASS


def add_lymphoid_clump(density: Floats, labels: Pixels, mpp: float, random: Generator) -> None:
    """Small, round, dark nuclei that crowd in the stroma, often right under the band."""
    side, stroma = len(labels), labels == STROMA
    crowd = noise(side, random.uniform(80, 300) / mpp, random) - random.uniform(0, 0.8)
    crowd += random.uniform(0, 1.2) * np.exp(-distance_to(labels == EPITHELIUM) * mpp / 70)
    crowd = np.clip(1.5 * crowd, 0, 1) * blurred(stroma, 1) * stroma
    dots = np.clip(2 * (noise(side, 4.5 / mpp, random) + 2.2 * crowd - 1.9), 0, 1) * (crowd > 0)
    density *= (1 - 0.5 * crowd)[..., None]
    amount = blurred(dots, max(0.4, 1.2 / mpp)) * random.uniform(0.8, 2)
    density += dyed(amount, HAEMATOXYLIN + random.normal(0, 0.04, 3))


def _ink_colour(random: Generator) -> np.ndarray:
    return np.abs(INKS[random.integers(len(INKS))] + random.normal(0, 0.08, 3))


def _curve(side: int, width: float, random: Generator) -> Floats:
    """Return a picture of a gently bent line through the crop."""
    along = np.linspace(-1, 1, 16)
    line = (along + 1j * random.normal(0, 0.25) * along**2) * np.exp(1j * random.uniform(0, 7))
    points = side * (np.column_stack([line.real, line.imag]) + random.random(2))
    drawn = np.zeros((side, side), np.float32)
    return cv2.polylines(drawn, [points.astype(np.int32)], False, 1, max(1, round(width)))
