from functools import cache

import pytest

from napari_patcher.sample.drawing import draw_sample
from napari_patcher.slides.memory import ArraySlide
from napari_patcher.stains.alignment import align_slides


@pytest.fixture(scope="session")
def section():
    """Draw a generated section of two pieces, once."""
    return cache(lambda stain, seed=0, mpp=3: draw_sample(stain, seed=seed, mpp=mpp))


@pytest.fixture(scope="session")
def aligned(section):
    """An H&E, a Melan-A at another scale, and their alignment."""
    fixed = ArraySlide(section("H&E").pixels, 3)
    moving = ArraySlide(section("Melan-A", mpp=2).pixels, 2)
    return fixed, moving, align_slides(fixed, moving)
