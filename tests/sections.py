"""Generated sections with their true labels, and ways to spoil a mask of them."""

from functools import cache

import cv2
import numpy as np

from napari_patcher.geometry import Grid, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.masks.pieces import blank_piece, mask_from_labels
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.slides.memory import ArraySlide

MPP = 2.5
COLOURS = np.array([[240, 238, 240], [140, 95, 165], [228, 165, 195]], np.uint8)


@cache
def sample_of(stain="H&E", seed=0):
    return draw_sample(stain, seed=seed, mpp=MPP)


def slide_of(stain="H&E", seed=0, name=None):
    slide = ArraySlide(sample_of(stain, seed).pixels, MPP)
    slide.name = name or slide.name
    return slide


def skin():
    """A block of stroma with a band on top, at 2.5 µm a pixel."""
    labels = np.zeros((400, 600), np.uint8)
    labels[80:350, 50:550] = STROMA
    labels[80:110, 50:550] = EPITHELIUM
    return labels, COLOURS[labels]


def whole_piece(labels):
    piece = blank_piece(1, Grid(0, 0, *labels.shape[::-1], 1), np.ones(labels.shape, bool))
    piece.labels[labels == EPITHELIUM] = EPITHELIUM
    return piece


def grid_of(labels):
    return Grid(0, 0, *labels.shape[::-1], 1)


def mask_of(labels):
    return mask_from_labels(labels, grid_of(labels).box, MPP)


def whole(mask):
    return mask.render(Grid.over(mask.box, 1))


def dice(truth, labels):
    wanted, found = truth == EPITHELIUM, (labels == EPITHELIUM) & (truth != 255)
    return 2 * (wanted & found).sum() / (wanted.sum() + found.sum())


def deepest(region):
    """Return x, y of the point that lies furthest inside `region`."""
    return cv2.minMaxLoc(cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 5))[3]


def disc(shape, centre, radius):
    return cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, cv2.FILLED).view(bool)


def with_gaps(truth, radius=45):
    """Return labels that miss a stretch of the band on each of the two pieces, and the gaps."""
    band = truth == EPITHELIUM
    sides = [sample_nearest(p.territory, p.grid.box, grid_of(truth)) for p in mask_of(truth).pieces]
    gaps = [band & disc(truth.shape, deepest(band & side), radius) for side in sides]
    return np.where(gaps[0] | gaps[1], np.uint8(STROMA), truth), gaps
