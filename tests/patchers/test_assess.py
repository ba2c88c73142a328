from dataclasses import astuple

import numpy as np
import pytest
from patchers import shapes
from patchers.shapes import as_mask

from napari_patcher.geometry import Box, Patch
from napari_patcher.patchers import facts
from napari_patcher.patchers.assessment import reasons
from napari_patcher.patchers.place import assess, describe_patch, suggest_patch


@pytest.fixture(scope="module")
def band():
    """Epithelium from x 50 to 850 and y 100 to 140, with stroma below it."""
    return as_mask(shapes.straight())


def test_measures_are_exact(band):
    patches = [Patch(210, 120, 80), Patch(150, 120, 80), Patch(500, 160, 80)]
    layout = assess(band, patches, 1)
    assert layout.patches == tuple(patches)
    covered, patched = 140 * 40 + 80 * 20, 140 * 80 + 80 * 80
    expected = covered / 32000, 140 * 40 / 32000, 20 * 80 / patched, covered / patched
    assert astuple(layout.measures) == pytest.approx(100 * np.array(expected))
    last = layout.missed[-1]
    assert (last.box, last.share, last.reason) == (Box(50, 100, 110, 140), 7.5, reasons.UNPATCHED)


def test_a_patch_on_its_side_shows_nothing_at_full_thickness(band):
    measures = assess(band, [Patch(400, 120, 80, 90)], 1).measures
    assert (measures.coverage, measures.full_thickness) == pytest.approx((10, 0))


def test_a_patch_pays_for_what_hangs_off_the_slide(band):
    assert assess(band, [Patch(450, 120, 400)], 1).measures.purity == pytest.approx(10)


def test_a_pinhole_is_no_edge_of_the_band():
    labels = shapes.straight()
    labels[110:120, 300:340] = 0
    assert assess(as_mask(labels), [Patch(320, 140, 50)], 1).measures.full_thickness == 0


def test_no_patches_miss_everything(band):
    layout = assess(band, [], 1)
    assert [missed.share for missed in layout.missed] == [100]
    assert layout.message


def test_a_patch_that_is_mostly_glass_is_flagged(band):
    assert "mostly empty" in describe_patch(band, Patch(400, 75, 80)).flags


def test_shares(band):
    found = describe_patch(band, Patch(400, 130, 80))
    assert astuple(found) == (0.5, 0.375, 0.125, (), "")


@pytest.mark.parametrize(
    ("patch", "flags"),
    [
        (Patch(400, 120, 60, 20), set()),
        (Patch(400, 120, 40), set()),
        (Patch(400, 120, 60, 180), {facts.SURFACE_NOT_UP}),
        (Patch(400, 120, 60, 90), {facts.SURFACE_NOT_UP, facts.BAND_CUT}),
        (Patch(400, 140, 60), {facts.BAND_CUT}),
        (Patch(400, 30, 40), {facts.NO_EPITHELIUM}),
        (Patch(400, 100, 260), {facts.OFF_SLIDE}),
        (Patch(-900, 100, 60), {facts.NO_EPITHELIUM, facts.OFF_SLIDE}),
    ],
)
def test_flags(band, patch, flags):
    assert set(describe_patch(band, patch).flags) == flags
    assert assess(band, [patch], 1).facts == (describe_patch(band, patch),)


@pytest.mark.parametrize("thickness", [12, 50, 220])
def test_a_click_on_the_band_gives_a_whole_upright_patch(thickness):
    drawn = shapes.ring(500, thickness)
    mask = drawn.mask
    for index in range(0, 3000, 430):
        x, y = drawn.centres[index] + drawn.ups[index] * thickness * 0.4
        patch = suggest_patch(mask, x, y, 1)
        assert drawn.errors_deg([patch])[0] < 5
        assert thickness < patch.side_px < 1.5 * thickness + 4
        assert np.hypot(patch.x - x, patch.y - y) < thickness / 2 + 2
        assert describe_patch(mask, patch).flags == ("too few pixels",) * (thickness == 12)


def test_a_click_away_from_the_band_gives_a_plain_square_on_the_slide(band):
    assert suggest_patch(band, 400, 40, 1) == Patch(400, 40, 80)
    assert suggest_patch(band, -50, 0, 1) == Patch(40, 40, 80)
