"""The sample's stroma: wavy collagen, clefts, fibroblasts, lymphocytes and vessels."""

import numpy as np
from numpy.random import Generator

from napari_patcher.sample.anatomy import BASE, CUT_EDGE, Strip
from napari_patcher.sample.canvas import GLASS_COLOUR, Canvas, ellipses, fill_outline

# Counts for each micrometre of a strip's length.
FIBRES, CLEFTS, FIBROBLASTS, VESSELS, INFILTRATES = 2.0, 0.22, 0.42, 0.014, 0.002


def paint_stroma(canvas: Canvas, strip: Strip, case_random: Generator) -> None:
    """Paint the stroma. What `case_random` places runs through all the sections."""
    palette, random = canvas.palette, canvas.random
    fill_outline(canvas.pixels, canvas.mpp, strip.outline(CUT_EDGE, BASE), palette.matrix)
    bundles = _fibres(strip, case_random, FIBRES / 12, length=110, width=9)
    canvas.paint(bundles, palette.fibre, 0.7)
    fibres = _fibres(strip, random, FIBRES, length=38, width=1.0)
    canvas.paint(fibres, palette.fibre, random.uniform(0.45, 1.15, len(fibres)))
    canvas.paint(_fibres(strip, random, CLEFTS, length=26, width=1.2), GLASS_COLOUR)
    canvas.paint(_fibres(strip, case_random, CLEFTS / 16, length=60, width=3.5), GLASS_COLOUR)

    along, height = _scattered(strip, random, FIBROBLASTS)
    angle = strip.direction(along, height) + random.normal(0, 0.3, len(along))
    long = random.uniform(2.5, 6.5, len(along))
    canvas.paint_nuclei(strip.at(along, height), long, 6 / long, angle, palette.nucleus, 0.9)
    _paint_lymphocytes(canvas, strip, case_random)
    _paint_vessels(canvas, strip, case_random)


def _scattered(strip: Strip, random: Generator, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Return places spread evenly over the stroma, so fewer towards its thin ends."""
    count = round(rate * strip.length)
    area = np.cumsum(strip.depth(np.arange(strip.length)))
    along = np.interp(random.uniform(0, area[-1], count), area, np.arange(strip.length))
    return along, random.uniform(-0.98, -0.02, count)


def _fibres(
    strip: Strip, random: Generator, rate: float, length: float, width: float
) -> np.ndarray:
    """Return outlines of crimped spindles that run with the layers."""
    along, height = (values[:, None] for values in _scattered(strip, random, rate))
    course = np.linspace(-1, 1, 13)
    reach = course * length * random.uniform(0.4, 1.2, along.shape)
    slope = 0.3 * np.sin(along / 70 + 7 * height) + random.normal(0, 0.13, along.shape)
    crimp = 1.8 * np.sin((along + reach) / 4.5 + 25 * height)
    half = width * random.uniform(0.4, 1.6, along.shape) * (1 - course**2)
    depth = strip.depth(along) + 20
    sides = [
        strip.at(along + reach, np.minimum(height + (slope * reach + crimp + side) / depth, BASE))
        for side in (half, -half)
    ]
    return np.concatenate([sides[0], sides[1][:, ::-1]], axis=1)


def _paint_lymphocytes(canvas: Canvas, strip: Strip, case_random: Generator) -> None:
    random = canvas.random
    for middle in case_random.uniform(0.15, 0.85, round(INFILTRATES * strip.length)) * strip.length:
        along = random.normal(middle, 38, 70)
        height = np.clip(random.normal(case_random.uniform(-0.45, -0.25), 0.09, 70), -0.9, -0.06)
        canvas.paint_nuclei(strip.at(along, height), 2.2, 2.0, along, canvas.palette.nucleus, 1.15)


def _paint_vessels(canvas: Canvas, strip: Strip, case_random: Generator) -> None:
    palette, random = canvas.palette, canvas.random
    for along, height in zip(*_scattered(strip, case_random, VESSELS), strict=True):
        height = np.clip(height, -0.8, -0.18)
        room = min(-height, 1 + height) * strip.depth(along) - 9
        short = min(4 + case_random.exponential(7), room)
        long, lobes = short * case_random.uniform(1.1, 2.6), case_random.uniform(0, 2 * np.pi)
        rotation = np.exp(1j * (strip.direction(along, height) + case_random.normal(0, 0.25)))
        if short < 3:
            continue
        centre, around = strip.at(along, height), np.linspace(0, 2 * np.pi, 40, endpoint=False)
        spokes = (long * np.cos(around) + 1j * short * np.sin(around)) * rotation
        spokes *= 1 + 0.1 * np.sin(3 * around + lobes)
        wall = spokes * (1 + (2 + short / 5) / np.abs(spokes))
        canvas.paint(centre + wall[None], palette.fibre, 1.3)
        canvas.paint(centre + spokes[None], GLASS_COLOUR)

        count = int(long * short * random.uniform(0.01, 0.1))
        inside = random.choice(spokes, count) * np.sqrt(random.uniform(0, 0.65, count))
        cells = ellipses(centre + inside, 2.6, random.uniform(1, 2.6, count), inside.real)
        canvas.paint(cells, palette.blood)
        lining = random.choice(len(around), int(2 + long / 3.5), replace=False)
        direction = np.angle(spokes[lining] - spokes[lining - 1])
        canvas.paint_nuclei(
            centre + (spokes + wall)[lining] / 2, 3.8, 1.2, direction, palette.nucleus
        )
