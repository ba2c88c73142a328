"""The sample's epithelium: layers of cells that flatten towards the surface, and melanocytes."""

import numpy as np
from numpy.random import Generator

from napari_patcher.sample.anatomy import BASE, SURFACE, THICKEST, Strip, smooth_noise
from napari_patcher.sample.canvas import Canvas, ellipses, fill_outline

LAYER_UM = 7.8
# Counts for each micrometre of a strip's length.
MELANOCYTES, NESTS, GOBLET_CELLS = 0.025, 0.022, 0.012


def paint_epithelium(canvas: Canvas, strip: Strip, case_random: Generator, grade: float) -> None:
    """Paint the band. What `case_random` places runs through all the sections."""
    palette, random = canvas.palette, canvas.random
    fill_outline(canvas.pixels, canvas.mpp, strip.outline(BASE, SURFACE), palette.cytoplasm)
    along, height = _layers(strip, random)
    centres, flat = strip.at(along, height), height**2.5
    angle = strip.direction(along, height) + random.normal(0, 0.5, len(along)) * (1.1 - height)
    canvas.paint(ellipses(centres, 4.4 + 3 * flat, 3.7 - 2 * flat, angle), palette.cytoplasm, 0.85)
    seen = random.random(len(along)) > 0.1 + 0.2 * height  # the knife misses some nuclei
    long, short = (2.9 + 1.6 * flat)[seen], (2.5 - 1.6 * flat)[seen]
    canvas.paint_nuclei(centres[seen], long, short, angle[seen], palette.nucleus, 0.9)

    along = _row(strip, random, spacing=5.4)
    height = random.normal(5, 0.7, len(along)) / strip.thickness(along)
    upright = strip.direction(along, height) + random.normal(np.pi / 2, 0.2, len(along))
    canvas.paint_nuclei(strip.at(along, height), 3.8, 2.0, upright, palette.nucleus, 1.12)
    _paint_goblet_cells(canvas, strip)
    _paint_melanocytes(canvas, strip, case_random, grade)


def _row(strip: Strip, random: Generator, spacing: float) -> np.ndarray:
    along = np.arange(random.uniform(5, 5 + spacing), strip.length - 5, spacing)
    return along + random.normal(0, spacing / 6, len(along))


def _layers(strip: Strip, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the cells above the basal layer."""
    rows = [
        (_row(strip, random, spacing=7.6 + rise / 30), rise)
        for rise in np.arange(12.5, THICKEST, LAYER_UM)
    ]
    along = np.concatenate([row for row, _ in rows])
    rise = np.concatenate([random.normal(rise, 1.6, len(row)) for row, rise in rows])
    thickness = strip.thickness(along)
    inside = rise < thickness - 2.5
    return along[inside], (rise / thickness)[inside]


def _paint_goblet_cells(canvas: Canvas, strip: Strip) -> None:
    along = canvas.random.uniform(40, strip.length - 40, round(GOBLET_CELLS * strip.length))
    height = 1 - canvas.random.uniform(9, 15, len(along)) / strip.thickness(along)
    cups = ellipses(strip.at(along, height), 4.6, 6.0, strip.direction(along, height))
    canvas.paint(cups, canvas.palette.cytoplasm, 0.35)


def _paint_melanocytes(canvas: Canvas, strip: Strip, case_random: Generator, grade: float) -> None:
    """Paint normal melanocytes on the base, and nests of atypical ones up to `grade`."""
    palette, random = canvas.palette, canvas.random
    nests = case_random.uniform(30, strip.length - 30, round(NESTS * strip.length))
    # The lesion waxes and wanes along the band.
    cells = np.rint((2 + 9 * grade) * (1 + 0.8 * smooth_noise(case_random, nests, 800))).astype(int)
    tops = grade * case_random.uniform(0.55, 1, len(nests))
    atypical = random.normal(np.repeat(nests, cells), 8) if grade else np.empty(0)
    climb = np.repeat(tops, cells) * random.random(len(atypical)) if grade else np.empty(0)
    normal = _row(strip, random, spacing=1 / MELANOCYTES)

    along = np.concatenate([normal, atypical])
    margin = 6 / strip.thickness(along)
    height = np.clip(np.concatenate([np.zeros_like(normal), climb]), margin, 1 - margin)
    size = np.concatenate([np.full_like(normal, 2.4), random.uniform(2.8, 4.1, len(atypical))])
    centres, angle = strip.at(along, height), random.uniform(0, np.pi, len(along))
    bodies = ellipses(np.zeros_like(centres), 1.7 * size, 1.45 * size, angle)
    bodies *= random.normal(1, 0.09, bodies.shape)
    canvas.paint(centres[:, None] + bodies, palette.melanocyte)
    canvas.paint_nuclei(centres, size, 0.8 * size, angle, palette.melanocyte_nucleus)
