import json

import numpy as np
import pytest
from bands import band_labels, write_band
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QInputDialog
from user import CTRL, RIGHT, SHIFT

from napari_patcher.geometry import Box, Grid
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.patchers.entries import Status

WHOLE = Grid(0, 0, 1200, 320, 1)


@pytest.fixture
def masking(user, band):
    user.open(band)
    user.step("Mask")
    user.key("B")
    return user


def labels(user):
    return user.app.mask.render(WHOLE)


def test_each_tool_paints_and_is_one_undo_step(masking):
    user, seen = masking, [band_labels()]

    def expect(x, y, label):
        assert seen[-1][y, x] != label == labels(user)[y, x]
        seen.append(labels(user))

    user.drag((100, 200), (160, 200))
    expect(130, 200, EPITHELIUM)
    user.key("I")
    user.click((130, 200))
    expect(130, 200, STROMA)
    user.key("E")
    user.drag((300, 90), (300, 125))
    expect(300, 110, GLASS)
    user.key("1")
    user.key("W")
    user.click((900, 230))
    expect(900, 230, EPITHELIUM)
    assert not labels(user)[265:].any()
    user.key("P")
    for corner in ((380, 180), (480, 180), (480, 240)):
        user.click(corner)
    user.key("Return")
    expect(470, 190, EPITHELIUM)
    user.key("2")
    user.key("F")
    user.hover((800, 120))
    user.click((800, 120))
    expect(1100, 120, STROMA)
    for before in reversed(seen[:-1]):
        user.key("Z", CTRL)
        assert np.array_equal(labels(user), before)
    user.key("Z", CTRL | SHIFT)
    assert np.array_equal(labels(user), seen[1])


def test_the_brush_keeps_its_size_on_the_screen_and_shows_at_once(masking):
    user = masking
    for box, x in ((Box(0, 0, 1200, 320), 200), (Box(300, 150, 500, 250), 400)):
        user.canvas.look_at(box)
        before = user.screenshot()
        user.mouse(QEvent.Type.MouseButtonPress, (x, 200))
        rows, columns = np.nonzero(abs(user.screenshot() - before).sum(2) > 30)
        at = user.canvas.viewport.to_screen(x, 200)
        assert (columns.mean(), rows.mean()) == pytest.approx((at.x(), at.y()), abs=3)
        assert np.ptp(columns) == pytest.approx(24, abs=7)
        user.mouse(QEvent.Type.MouseButtonRelease, (x, 200))


def test_the_right_button_and_the_space_bar_move_the_slide_and_h_hides_the_mask(masking):
    user, x = masking, masking.canvas.viewport.x
    user.drag((200, 200), (260, 200), button=RIGHT)
    assert user.canvas.viewport.x < x - 30
    user.key("Space", action=QTest.keyPress)
    user.drag((200, 200), (260, 200))
    user.key("Space", action=QTest.keyRelease)
    assert np.array_equal(labels(user), band_labels())
    user.key("H", action=QTest.keyPress)
    assert user.viewer.layers["Mask"].opacity == 0
    user.key("H", action=QTest.keyRelease)
    assert user.viewer.layers["Mask"].opacity > 0


def test_thresholds_are_previewed_and_only_kept_when_accepted(masking):
    user, layer = masking, masking.viewer.layers["Mask"]
    for ending, kept in (("Cancel", EPITHELIUM), ("Use this mask", STROMA)):
        user.pick("More", "Colour thresholds")
        user.widget.step.thresholds.form.epithelium.value = 100
        user.wait(lambda: layer.data[0][120, 200] == STROMA)
        assert labels(user)[120, 200] == EPITHELIUM
        user.press(ending)
        assert labels(user)[120, 200] == layer.data[0][120, 200] == kept


def test_a_mask_goes_to_qupath_and_back_with_a_choice_of_class(
    masking, answers, tmp_path, monkeypatch
):
    user, answers.path = masking, tmp_path / "drawn.geojson"
    user.pick("More", "Save the mask")
    drawn = json.loads(answers.path.read_text().replace("Epithelium", "A").replace("Stroma", "B"))
    answers.path.write_text(json.dumps(drawn))
    user.drag((100, 200), (160, 200))
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_, **__: ("A", True))
    user.pick("More", "Load a mask")
    assert "replace your mask" in answers.asked[-1]
    assert np.array_equal(labels(user) == EPITHELIUM, band_labels() == EPITHELIUM)


def test_an_earlier_mask_can_be_restored_after_reopening(masking, band):
    user = masking
    user.app.editor.save()
    user.drag((100, 200), (160, 200))
    user.app.close_slide()
    user.open(band)
    assert labels(user)[200, 130] == EPITHELIUM
    user.pick("More", "First mask")
    assert np.array_equal(labels(user), band_labels())


def test_pieces_can_be_split_left_out_and_added(user, band):
    user.open(band)
    user.press("Split piece")
    user.drag((300, 60), (300, 280))
    pieces = user.widget.open_step.pieces
    assert pieces.count() == 3
    pieces.item(1).setCheckState(Qt.CheckState.Unchecked)
    user.wait()
    user.press("Add piece")
    user.drag((620, 20), (680, 60))
    assert pieces.count() == 4
    user.step("Patch")
    assert max(entry.patch.x for entry in user.app.entries) < 600


def test_patches_follow_the_mask_and_decisions_elsewhere_stay(reviewing, answers):
    user, app = reviewing, reviewing.app
    user.press("Approve all")
    before = {entry.patch for entry in app.entries}
    user.step("Mask")
    user.key("B")
    user.drag((240, 150), (330, 150), (330, 168), (240, 168))
    assert 0 < sum(entry.outdated for entry in app.entries) < 6
    user.step("Review")
    user.press("Update the patches")
    assert answers.asked
    assert not any(entry.outdated for entry in app.entries)
    assert {entry.status for entry in app.entries if entry.patch in before} == {Status.APPROVED}
    assert {e.status for e in app.entries if e.patch not in before} == {Status.UNREVIEWED}


def test_restoring_the_mask_makes_its_patches_good_again(reviewing):
    user, app = reviewing, reviewing.app
    user.step("Mask")
    user.key("B")
    user.drag((240, 150), (330, 150))
    app.editor.save()
    assert any(entry.outdated for entry in app.entries)
    user.pick("More", "First mask")
    assert not any(entry.outdated for entry in app.entries)


def test_undo_survives_a_visit_to_another_slide_which_opens_with_the_first_tool(masking, band):
    user, step = masking, masking.widget.step
    user.key("2")
    user.key("E")
    user.drag((300, 90), (300, 125))
    user.open(write_band(band.with_name("other.png"), seed=1))
    assert (step.toolbox.tools.checkedButton().text(), step.toolbox.paint.label) == (
        "Mend",
        EPITHELIUM,
    )
    user.open(band)
    user.key("Z", CTRL)
    assert np.array_equal(labels(user), band_labels())
