import time
from dataclasses import replace

import numpy as np
import pytest
from bands import COLOURS, band_labels
from hypothesis import given
from hypothesis import strategies as st
from qtpy.QtCore import QPoint, QPointF
from qtpy.QtGui import QColor
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QScrollArea
from skimage.color import deltaE_ciede2000, rgb2lab
from user import LEFT, SHIFT

from napari_patcher.geometry import Box, Patch
from napari_patcher.gui.app import build_window
from napari_patcher.gui.colours import BACKDROP
from napari_patcher.gui.view.mask_picture import COLOURS as TINTS
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA

DICHROMATS = [  # Machado, Oliveira and Fernandes 2009, on linear RGB
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]
STAINED = [(140, 90, 160), (230, 165, 200), (205, 205, 225), (120, 80, 55), (200, 70, 100)]
"""Haematoxylin, eosin, a pale counterstain, and the brown and the red chromogen."""


@pytest.fixture
def masking(user, band):
    user.open(band)
    user.widget.open_step.scale.setText("0.5")
    user.press("Set scale")
    user.step("Mask")
    return user


def test_the_first_slide_takes_over_the_blank_layers_of_an_empty_window(user, band):
    user.wait(lambda: len(user.viewer.layers) == 2)
    blank = list(user.viewer.layers)
    backdrop = (user.screenshot() == QColor(BACKDROP).getRgb()[:3]).all(2)
    assert 0.99 < backdrop.mean() < 1  # all but the invitation's words
    user.open(band)
    assert list(user.viewer.layers) == blank
    assert [layer.name for layer in blank] == ["band", "Mask"]
    user.display.mask.hide(True)
    assert shown_at(user, (300, 200))[0] == pytest.approx(COLOURS[STROMA], abs=15)


def shown_at(user, *points):
    picture, view = user.screenshot(), user.canvas.viewport
    return np.array([picture[int(y), int(x)] for x, y in view.on_screen(points)])


@given(st.floats(-360, 360), st.floats(0.01, 9))
def test_a_view_shows_a_patch_of_its_own_angle_upright(angle, zoom):
    view, patch = Viewport(50, 70, zoom, 400, 300, angle), Patch(50, 70, 20, angle)
    upright = Box(200, 150, 200, 150).grown(10 * zoom).corners
    assert view.on_screen(patch.corners) == pytest.approx(upright)
    assert view.on_slide(upright) == pytest.approx(patch.corners)
    assert view.dragged(QPointF(7, -3)).on_screen((50, 70)) == pytest.approx((207, 147))


@pytest.mark.parametrize("eyes", DICHROMATS)
@pytest.mark.parametrize("tissue", STAINED)
def test_the_colour_blind_can_tell_epithelium_from_stroma_on_every_stain(eyes, tissue):
    def seen(label):
        *colour, opacity = TINTS[label]
        mixed = np.array(tissue) / 255 * (1 - 0.7 * opacity) + 0.7 * opacity * np.array(colour)
        return rgb2lab((np.array(eyes) @ mixed**2.2).clip(0, 1) ** (1 / 2.2))

    assert deltaE_ciede2000(seen(EPITHELIUM), seen(STROMA)) > 10


def test_outline_only_and_a_turned_view_show_the_tissue_in_its_place(masking):
    user, places = masking, ((130, 85), (380, 120), (130, 160), (380, 240))
    wanted = COLOURS[[GLASS, EPITHELIUM, STROMA, STROMA]] - 4
    assert abs(shown_at(user, *places) - wanted).max() > 40
    user.key("O")
    for angle in 0, 37, -120:
        user.canvas.viewport = replace(
            user.canvas.viewport, x=280, y=170, zoom=1.5, angle_deg=angle
        )
        assert abs(shown_at(user, *places) - wanted).max() < 8
        across = shown_at(user, *((280, y) for y in np.arange(138, 142, 0.3)))
        assert (across == (255, 230, 0)).all(1).any()
    user.window.resize(1200, 700)
    assert abs(shown_at(user, *places) - wanted).max() < 8


def test_magnifications_have_keys_and_names(masking):
    user, power = masking, masking.display.bar.power
    for key, modifier, name in (
        ("F2", (), "2×"),
        ("F3", (), "10×"),
        ("Z", (), "20×"),
        ("Z", [SHIFT], "10×"),
    ):
        user.key(key, *modifier)
        assert power.text() == name
    assert user.canvas.viewport.zoom == pytest.approx(0.5)


def test_one_key_walks_along_all_the_band_and_the_map_remembers_it(masking, band):
    user, overview = masking, masking.display.bar.overview
    points = np.argwhere(band_labels() == EPITHELIUM)[::97, ::-1]
    shown = np.zeros(len(points), bool)
    user.key("Up")  # so the walk begins at the second piece
    user.key("Comma")
    user.key("Y")
    user.key("Right")
    while user.message.startswith("View"):
        view = user.canvas.viewport
        assert abs(view.angle_deg) < 8
        shown |= (
            (view.on_screen(points) > 0) & (view.on_screen(points) < (view.width, view.height))
        ).all(1)
        user.wait(lambda: not overview.resting.isActive())
        user.key("Right")
    assert shown.all()
    assert len(user.widget.step.walk.stops) == 2
    user.app.close_slide()
    user.open(band)
    assert overview.seen.cells[overview.seen.grid.pixel_at(1000, 120)]
    user.wait(overview.isVisible)
    QTest.mouseClick(overview, LEFT, pos=QPoint(overview.width() // 4, overview.height() // 2))
    assert user.canvas.viewport.x == pytest.approx(300, abs=10)


def test_keys_go_from_piece_to_piece_and_check_one(masking):
    user = masking
    user.key("Down")
    assert user.canvas.viewport.x < 600
    user.key("Down")
    user.key("C", SHIFT)
    assert [piece.checked for piece in user.app.mask.pieces] == [False, True]


def test_contrast_changes_the_view_alone(masking):
    user = masking
    user.key("O")
    stroma, glass = shown_at(user, (280, 200), (280, 60))
    user.display.bar.contrast.contrast.setValue(60)
    darker, still_glass = shown_at(user, (280, 200), (280, 60))
    assert (stroma - darker).max() > 60
    assert (glass - still_glass).max() < 25
    assert abs(user.app.slide.read(0, 280, 200, 1, 1) - stroma).max() < 8


def test_the_last_frame_stays_on_the_screen_while_drawing_is_put_off(user, band):
    def on_screen():
        user.window.update()
        QTest.qWait(50)
        at = user.canvas.widget.mapToGlobal(user.canvas.widget.rect().center())
        return user.window.screen().grabWindow(0, at.x(), at.y(), 9, 9).toImage().pixelColor(4, 4)

    user.open(band)
    before = on_screen()
    user.canvas._pause.setInterval(60_000)
    user.canvas.pause()
    assert on_screen() == before
    assert before.lightness() > 100


def test_a_window_that_is_closed_while_its_drawing_is_put_off_goes_quietly(qtbot, home):
    canvas = build_window().display.canvas
    canvas.pause(new_layer=True)
    with qtbot.capture_exceptions() as raised:
        canvas.viewer.close()
        for _ in range(5):  # an event loop would delete the whole window first
            time.sleep(0.005)
            QApplication.processEvents()
    assert not raised


def test_every_step_fits_a_small_screen_with_most_of_it_left_to_the_slide(user, case):
    user.open(case[0].parent)
    user.window.resize(1280, 650)  # 720, less a title bar and a task bar
    for name in user.widget.steps:
        step = user.step(name)
        assert user.window.width() == 1280
        assert user.window.height() == 650
        assert user.canvas.widget.width() > 640
        (page,) = (one for one in user.widget.findChildren(QScrollArea) if one.widget() is step)
        assert (name, page.verticalScrollBar().maximum()) == (name, 0)
        assert (name, page.horizontalScrollBar().maximum()) == (name, 0)
        for button in filter(QAbstractButton.isVisible, user.widget.findChildren(QAbstractButton)):
            assert button.width() >= button.fontMetrics().horizontalAdvance(button.text()), (
                button.text()
            )
