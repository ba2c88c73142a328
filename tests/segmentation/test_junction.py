import numpy as np
import pytest

from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.segmentation.junction import sharpen_junction


@pytest.mark.parametrize(("band", "base"), [((120, 80, 150), 20), ((228, 168, 198), 22)])
def test_a_blurred_base_moves_onto_the_junction_only_where_colours_are_clear(band, base):
    pixels = np.full((100, 100, 3), (230, 170, 200), np.float32)
    pixels[:40] = band
    pixels = (pixels + np.random.default_rng(0).normal(0, 8, pixels.shape)).astype(np.uint8)
    chance = np.repeat(
        1 / (1 + np.exp((np.arange(50, dtype=np.float32)[:, None] - 21.5) / 2)), 50, 1
    )
    probabilities = np.dstack([0 * chance, chance, 1 - chance])
    sharpen_junction(probabilities, pixels)
    assert np.median((probabilities[..., EPITHELIUM] > 0.5).sum(0)) == base
    assert np.allclose(probabilities.sum(2), 1, atol=1e-4)
