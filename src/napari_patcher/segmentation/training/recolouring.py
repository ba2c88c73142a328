"""Random changes of stain and scanner, on optical densities."""

import cv2
import numpy as np
from numpy.random import Generator

from napari_patcher.geometry import Pixels
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.slides.regions import Floats, blurred, distance_to

HAEMATOXYLIN, EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.15, 0.93, 0.33])
COUNTERSTAIN = np.array([0.72, 0.64, 0.28])
BROWN, RED = np.array([0.40, 0.57, 0.72]), np.array([0.22, 0.85, 0.48])
_STAINS = np.column_stack([HAEMATOXYLIN, EOSIN, BROWN])
_UNMIXING = np.linalg.inv(_STAINS)
_DENSITIES = -np.log((np.arange(256, dtype=np.float32) + 4) / 259)


def to_density(pixels: Pixels) -> Floats:
    return cv2.LUT(pixels, _DENSITIES)


def to_pixels(density: Floats) -> Pixels:
    return np.clip(259 * cv2.exp(-density) - 3.5, 0, 255).astype(np.uint8)


def noise(side: int, grain: float, random: Generator) -> Floats:
    """Return a square of smooth noise with a deviation near 1 and blobs `grain` pixels wide."""
    cells = int(side / max(grain, 1)) + 2
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def dyed(amount: np.ndarray, colour: np.ndarray) -> Floats:
    """Return the density of `amount` of a dye."""
    return cv2.merge([amount * channel for channel in colour.tolist()])


def restained(density: Floats, random: Generator) -> Floats:
    """Change each stain's strength and hue, and the contrast, as between laboratories."""
    strength = 2 ** random.normal(0, 0.35, 3) * 2 ** np.clip(random.normal(-0.1, 0.55), -1.7, 1.1)
    hues = np.abs(_STAINS + random.normal(0, random.choice([0.03, 0.07, 0.13]), (3, 3)))
    grey = random.uniform(-0.25, 0.35)
    mixing = ((1 - grey) * np.eye(3) + grey / 3) @ (hues * strength) @ _UNMIXING
    density = np.maximum(cv2.transform(density, mixing), 0)
    if random.random() < 0.5:
        density = 0.6 * cv2.pow(density / 0.6, 2 ** random.normal(0, 0.22))
    uneven = 1 + random.uniform(0, 0.15) * noise(len(density), 90, random)
    return density * uneven[..., None]


def as_immunostain(density: Floats, labels: Pixels, mpp: float, random: Generator) -> Floats:
    """Redraw H&E with a pale counterstain, and a chromogen in cells of the epithelium."""
    side = len(labels)
    blue, pink, _ = cv2.split(np.maximum(cv2.transform(density, _UNMIXING), 0))
    nuclei = np.maximum(blue - random.uniform(0.3, 0.9) * cv2.blur(blue, (9, 9)), 0)
    counter = random.uniform(0.3, 1.1) * nuclei + random.uniform(0.05, 0.3) * blue
    hue = np.abs(COUNTERSTAIN + random.normal(0, 0.05, 3))
    redrawn = dyed(counter, hue) + dyed(pink * random.uniform(0.02, 0.16), hue * 0.5 + 0.3)

    depth = distance_to(labels == STROMA) * mpp
    basal = random.uniform(0, 2) * np.exp(-depth / random.uniform(10, 40))
    odds = basal + random.uniform(-2.2, 0.7) + 0.7 * noise(side, 200 / mpp, random)
    odds[labels != EPITHELIUM] = random.uniform(-5, -2.2)
    if random.random() < 0.45:  # Sox-10 marks nuclei; Melan-A, whole cells and nests
        marked = (odds + noise(side, 9 / mpp, random) > 0) * np.minimum(4 * nuclei, 1)
    else:
        cells = odds + noise(side, random.uniform(7, 22) / mpp, random)
        marked = np.clip(1.5 * cells, 0, 1) * np.minimum(2.5 * (blue + pink), 1)
        marked *= np.clip(1 + 0.3 * noise(side, 5 / mpp, random), 0, 2)
    chromogen = np.abs((BROWN if random.random() < 0.5 else RED) + random.normal(0, 0.05, 3))
    return redrawn + dyed(blurred(marked, 0.5) * random.uniform(0.6, 2.8), chromogen)


def rescanned(pixels: Pixels, random: Generator) -> Pixels:
    """Blur or sharpen, add a camera's noise, compress, and miss the white balance a little."""
    if random.random() < 0.5:
        soft = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.2))
        keep = random.uniform(0, 2.2)
        pixels = cv2.addWeighted(pixels, keep, soft, 1 - keep, 0)
    pixels = cv2.multiply(pixels, (*(1 - np.abs(random.normal(0, 0.012, 3))).tolist(), 0))
    if random.random() < 0.3:
        grain = random.standard_normal(pixels.shape[:2], np.float32) * random.uniform(0.5, 4)
        pixels = cv2.add(pixels, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    if random.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return pixels
