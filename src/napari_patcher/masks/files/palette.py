"""The class names and colours that labels have in files, which are QuPath's."""

import numpy as np

from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA

NAMES = {EPITHELIUM: "Epithelium", STROMA: "Stroma"}
COLOURS = {GLASS: (255, 255, 255), EPITHELIUM: (200, 0, 0), STROMA: (150, 200, 150)}
PALETTE = np.array(list(COLOURS.values()), np.uint8)
