import numpy as np
import pytest
from patchers import shapes
from patchers.shapes import ALGORITHMS, as_mask

from napari_patcher.patchers.facts import SURFACE_UNSURE
from napari_patcher.patchers.place import analyse, place_patches
from napari_patcher.patchers.settings import PatchSettings

KNOWN = {
    "ring": shapes.ring,
    "lumen": lambda: shapes.ring(200, 60, inside_out=True),
    "vertical wave": lambda: shapes.wave(90),
    "upside-down wave": lambda: shapes.wave(217, 50, 130, 650),
    "wave off the slide": lambda: shapes.wave(margin=-40),
}


@pytest.fixture(scope="module", params=KNOWN)
def known(request):
    drawn = KNOWN[request.param]()
    mask = drawn.mask
    return drawn, mask, analyse(mask, 1)


@pytest.mark.parametrize("tilt", ["default", "edge", "regression"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_tilts_follow_the_band_and_keep_it_whole(known, algorithm, tilt):
    drawn, mask, bands = known
    layout = place_patches(mask, PatchSettings(algorithm, tilt), 1, bands=bands)
    assert np.mean(drawn.errors_deg(layout.patches) <= 5) >= 0.95
    assert layout.measures.full_thickness > 85
    assert layout.measures.overlap <= 10


def test_over_rete_ridges_patches_follow_the_surface():
    drawn = shapes.ridged()
    patches = place_patches(drawn.mask, mpp=1).patches
    assert np.quantile(drawn.errors_deg(patches), 0.9) < 5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_untilted_patches_lie_on_whole_pixels(algorithm):
    layout = place_patches(shapes.wave(60).mask, PatchSettings(algorithm, "none"), 1)
    assert {patch.angle_deg for patch in layout.patches} == {0}
    assert all((patch.corners % 1 == 0).all() for patch in layout.patches)
    assert layout.measures.coverage > 80
    assert layout.measures.overlap <= 10


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_without_stroma_patches_still_cross_the_band_but_are_flagged(algorithm):
    drawn = shapes.wave(35)
    layout = place_patches(as_mask(shapes.bare()), PatchSettings(algorithm), 1)
    errors = drawn.errors_deg(layout.patches)
    assert errors.max() < 8 or errors.min() > 172
    assert all(SURFACE_UNSURE in facts.flags for facts in layout.facts)
