"""A small slide with a straight band, whose right answers are plain to see."""

import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from napari_patcher.geometry import Box
from napari_patcher.masks.pieces import mask_from_labels

COLOURS = np.array([[242, 240, 242], [130, 80, 160], [230, 170, 200]], np.uint8)


def band_labels():
    """Two pieces, each with epithelium in rows 100 to 140 and stroma under it."""
    labels = np.zeros((320, 1200), np.uint8)
    for left, right in ((40, 520), (760, 1160)):
        labels[100:140, left:right] = 1
        labels[140:260, left:right] = 2
    return labels


def band_mask():
    return mask_from_labels(band_labels(), Box(0, 0, 1200, 320), 1.0)


def write_band(path, seed=0):
    Path(path).write_bytes(_band_file(Path(path).suffix.lower(), seed))
    return path


@cache
def _band_file(suffix, seed):
    grain = np.random.default_rng(seed).integers(0, 8, (320, 1200, 1), np.uint8)
    picture, content = Image.fromarray(COLOURS[band_labels()] - grain), io.BytesIO()
    picture.save(content, Image.registered_extensions()[suffix])
    return content.getvalue()
