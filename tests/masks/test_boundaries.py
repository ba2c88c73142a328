import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sections import mask_of, whole

from napari_patcher.geometry import rotation
from napari_patcher.masks.boundaries import boundary_near, dragged, to_line
from napari_patcher.masks.changes import with_paint
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA

Y, X = np.indices((400, 400)) - 199.5


def block(angle=0, surface=-60, junction=-20):
    """Return tissue whose surface faces `angle`, with each pixel's place along and across it."""
    along, depth = np.moveaxis(np.stack([X, Y], -1) @ rotation(-angle), -1, 0)
    tissue = (depth > surface) & (depth < 110) & (abs(along) < 160)
    return np.uint8(tissue * np.where(depth < junction, EPITHELIUM, STROMA)), along, depth


def line_at(depth, angle=0, half=80):
    return np.array([(-half, depth), (half, depth)]) @ rotation(angle) + 200


def after(labels, line, **options):
    mask = mask_of(labels)
    return whole(with_paint(mask, to_line(mask, line, 150, **options)))


@given(st.floats(0, 360), st.floats(-45, 30), st.booleans())
def test_the_band_follows_a_junction_drawn_either_way_at_any_angle(angle, depth, backwards):
    labels, along, across = block(angle)
    found = after(labels, line_at(depth, angle)[:: -1 if backwards else 1])
    beside = (abs(along) < 74) & (abs(across - depth) > 2.5)
    assert np.array_equal(found[beside], block(angle, junction=depth)[0][beside])
    assert np.array_equal(found[abs(along) > 88], labels[abs(along) > 88])
    assert np.array_equal(found == GLASS, labels == GLASS)


def test_a_band_that_was_missed_altogether_is_made_up_to_the_surface():
    found = after(block(junction=-99)[0], line_at(-20))
    assert np.array_equal(found[:, 130:270], block()[0][:, 130:270])


def test_the_far_band_of_a_folded_strip_stays():
    labels = block(junction=20)[0]
    labels[280:310, 40:360] = EPITHELIUM
    found = after(labels, line_at(-20))
    assert (found[185:275, 130:270] == STROMA).all()
    assert np.array_equal(found[275:], labels[275:])


@pytest.mark.parametrize("depth", [-70, -48])
def test_a_line_can_be_the_surface(depth):
    found = after(block()[0], line_at(depth), beyond=GLASS)
    assert np.array_equal(found[:, 130:270], block(surface=depth)[0][:, 130:270])


@pytest.mark.parametrize("line", [[(5, 5), (5, 5)], [(-900, 5), (-700, 5)], [(10, 9), (90, 9)]])
def test_a_click_or_a_line_away_from_the_tissue_changes_nothing(line):
    assert to_line(mask_of(block()[0]), np.array(line, float), 50) == []


@pytest.mark.parametrize(
    ("held", "to", "label"),
    [(180, 205, EPITHELIUM), (180, 160, STROMA), (140, 125, EPITHELIUM), (140, 155, GLASS)],
)
def test_a_dragged_boundary_bends_through_the_pointer_and_nothing_else_moves(held, to, label):
    labels = block()[0]
    mask = mask_of(labels)
    boundary = boundary_near(mask, np.array([200.0, held + 3]), 10, 300)
    found = whole(with_paint(mask, dragged(mask, boundary, np.array([200.0, to]), 70)))
    changed = found != labels
    assert set(found[changed]) == {label}
    rows = np.flatnonzero(changed[:, 200])
    assert [rows.min(), rows.max() + 1] == pytest.approx(sorted([held, to]), abs=2)
    assert cv2.connectedComponents(changed.view(np.uint8))[0] == 2
    assert not changed[abs(X) > 73].any()


def test_no_boundary_is_held_from_afar():
    assert boundary_near(mask_of(block()[0]), np.array([200.0, 240]), 10, 300) is None
