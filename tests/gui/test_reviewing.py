import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QDesktopServices, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog
from user import CTRL, LEFT, NO_BUTTON, NO_KEY, SHIFT

from napari_patcher.geometry import corners_of, from_napari
from napari_patcher.gui.steps.patch.table import BEST, COLUMNS
from napari_patcher.gui.tools.reviewing import KNOB_PIXELS
from napari_patcher.gui.view.mask_picture import HIGHLIGHT
from napari_patcher.patchers.entries import Status

APPROVED, REJECTED, UNREVIEWED = Status.APPROVED, Status.REJECTED, Status.UNREVIEWED


def centre(entry):
    return np.array([entry.patch.x, entry.patch.y])


def test_comparing_shows_linked_panes_a_table_and_a_figure(user, case, answers, tmp_path):
    user.open(case[0])
    table = user.step("Patch").comparison.table
    user.press("Compare all")
    results, panes = user.app.state.results, user.display.panes.panes
    assert [pane.scene.title.split(":")[0] for pane in panes] == [
        table.item(row, 0).text() for row in range(4)
    ]
    zoom, at = panes[0].viewport.zoom, QPointF(80, 80)
    wheel = QPoint(), QPoint(0, 240), NO_BUTTON, NO_KEY, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(panes[3], QWheelEvent(at, at, *wheel))
    assert panes[0].viewport.zoom > 1.4 * zoom

    column = [column.title for column in COLUMNS].index("Coverage") + 1
    best = np.argmax([result.measures.coverage for result in results])
    assert table.item(best, column).text() == f"{BEST}{results[best].measures.coverage:.1f} %"

    answers.path = tmp_path / "figure.png"
    user.press("Save figure")
    assert np.asarray(Image.open(answers.path)).std() > 10

    user.press("Overlaid")
    user.key("M")
    assert "misses" in user.message
    assert (np.asarray(user.viewer.layers["Mask"].data[1]) == HIGHLIGHT).any()

    user.window.resize(1280, 650)
    user.wait()
    assert table.horizontalScrollBar().maximum() == 0
    button = user.button("Under review", table)
    assert button.width() > button.fontMetrics().horizontalAdvance(button.text())

    QTest.mouseClick(table.cellWidget(2, len(COLUMNS) + 1), LEFT)
    assert user.widget.step.name == "Review"
    assert user.app.state.chosen is results[2]


def test_two_settings_of_one_patcher_can_be_compared(user, band):
    user.open(band)
    step = user.step("Patch")
    user.press("Keep the last result")
    step.forms["full-thickness"].sizes.value = "-3"
    user.press("Place patches")
    assert "sizes" in user.problem
    step.forms["full-thickness"].sizes.value = "90"
    user.press("Place patches")
    assert len(user.display.panes.panes) == 2
    assert {entry.patch.side_px for entry in user.app.entries} == {90}


def test_keyboard_review_is_undone_and_comes_back_on_reopening(reviewing, band):
    user, app = reviewing, reviewing.app
    for key in ("A", "R", "S", "3"):
        user.key(key)
    note = user.widget.step.details.text
    note.setFocus()
    QTest.keyClicks(note, "a rare fold")
    user.key("Return")
    user.key("A")
    assert [entry.status for entry in app.entries[:5]] == [
        *(APPROVED, REJECTED, UNREVIEWED, APPROVED, UNREVIEWED)
    ]
    assert (app.entries[3].label, app.entries[3].note) == ("high-grade", "a rare fold")
    faces = user.viewer.layers["Full thickness"].face_color
    assert len({tuple(face) for face in faces[:3]}) == 3

    user.key("Z", CTRL)
    user.key("Z", CTRL)
    assert (app.entries[3].status, app.entries[3].note) == (UNREVIEWED, "")
    user.key("Y", CTRL)
    entries = app.entries
    app.close_slide()
    user.open(band)
    assert app.entries == entries
    assert user.widget.step.name == "Review"


def test_gallery_and_slide_share_one_selection(reviewing):
    user, app, gallery = reviewing, reviewing.app, reviewing.widget.step.gallery
    user.click(centre(app.entries[4]))
    assert [index.row() for index in gallery.selectedIndexes()] == [4]
    tile = gallery.visualRect(gallery.model().index(2))
    QTest.mouseClick(gallery.viewport(), LEFT, NO_KEY, tile.center())
    assert app.selection == (app.entries[2].number,)
    user.key("Home")
    user.drag((700, 20), (1190, 300), modifier=SHIFT)
    user.key("R")
    assert {(e.patch.x > 700, e.status) for e in app.entries} == {
        (True, REJECTED),
        (False, UNREVIEWED),
    }
    user.pick("By rule", "Approve those without a doubt")
    assert all(e.status is REJECTED for e in app.entries if e.patch.x > 700)
    assert app.state.chosen.approved == tuple(
        entry for entry in app.entries if entry.patch.x < 700 and not entry.doubts
    )


def test_a_patch_is_moved_resized_turned_flipped_and_added(reviewing):
    user, app = reviewing, reviewing.app
    user.press("Approve all")
    first = app.entries[3]
    user.canvas.look_at(first.patch.box, 1)
    user.click(centre(first))
    user.drag(centre(first), centre(first) + (10, 6))
    assert centre(app.current) == pytest.approx(centre(first) + (10, 6))
    assert app.current.status is UNREVIEWED

    middle, patch = centre(app.current), app.current.patch
    user.drag(patch.corners[2], middle + 1.5 * (patch.corners[2] - middle))
    assert app.current.patch.side_px == pytest.approx(1.5 * patch.side_px, abs=2)
    knob = patch.up * (app.current.patch.side_px / 2 + KNOB_PIXELS / user.canvas.viewport.zoom)
    user.drag(middle + knob, middle + np.array([-knob[1], knob[0]]))
    assert app.current.patch.angle_deg == pytest.approx(patch.angle_deg + 90, abs=1)
    user.key("F")
    assert app.current.patch.angle_deg == pytest.approx(patch.angle_deg - 90, abs=1)

    user.key("Home")
    user.key("N")
    user.click((900, 120))
    assert app.current.by_hand
    assert app.current.patch.up == pytest.approx([0, -1], abs=0.1)
    drawn = from_napari(user.viewer.layers["Full thickness"].data).mean(1)
    wanted = corners_of([entry.patch for entry in app.entries]).mean(1)
    assert np.sort(drawn, 0) == pytest.approx(np.sort(wanted, 0), abs=0.01)
    for _ in range(5):
        user.key("Z", CTRL)
    assert (app.entries[3].patch, app.entries[3].status) == (first.patch, APPROVED)


def test_running_a_patcher_again_never_discards_decisions(reviewing, answers):
    user, app = reviewing, reviewing.app
    user.key("A")
    decided, step = app.entries, user.step("Patch")
    step.forms["full-thickness"].sizes.value = "90"
    user.press("Place patches")
    assert app.entries == decided
    answers.yes = False
    QTest.mouseClick(step.comparison.table.cellWidget(1, len(COLUMNS) + 1), LEFT)
    user.pick("Remove", "Full thickness 1")
    assert len(answers.asked) == 2
    assert app.entries == decided


def test_naparis_own_tools_cannot_lose_work(reviewing):
    user, layers = reviewing, reviewing.viewer.layers
    user.key("A")
    state, names = user.app.state, [layer.name for layer in layers]
    layers["Full thickness"].remove([0, 1])
    user.wait()
    assert len(layers["Full thickness"].data) == len(user.app.entries)
    for layer in list(layers):
        layer.locked = False
    layers.clear()
    user.wait()
    assert [layer.name for layer in layers] == names
    assert user.app.state is state


def test_the_size_study_gives_a_verdict_that_can_be_applied(
    user, band, answers, tmp_path, monkeypatch
):
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: True)
    user.open(band)
    window = user.step("Patch").size_study
    user.press("Study the sizes")
    assert window.verdict.text().startswith("One size will do")
    assert not all(candidate.cost for candidate in window.study.candidates)
    user.press("Measure every row")
    assert all(candidate.cost for candidate in window.study.candidates)
    answers.path = tmp_path / "sizes.html"
    user.press("Save report")
    assert "One size will do" in answers.path.read_text("utf-8")
    user.press("Patch at")
    assert {entry.patch.side_px for entry in user.app.entries} == {
        round(window.study.verdict.sizes[0])
    }


def test_undo_goes_back_to_the_patch_and_a_drag_stays_with_its_own(reviewing):
    user, app = reviewing, reviewing.app
    user.key("A")
    user.key("Z", CTRL)
    assert app.current is app.entries[0]
    squares = [entry.patch for entry in app.entries]
    user.mouse(QEvent.Type.MouseButtonPress, centre(app.current))
    user.mouse(QEvent.Type.MouseMove, centre(app.current) + 9)
    user.key("A")
    user.mouse(QEvent.Type.MouseButtonRelease, centre(app.entries[0]) + 9)
    assert [entry.patch for entry in app.entries] == squares


def test_sizes_are_never_taken_in_another_unit_and_an_added_patch_keeps_to_them(user, band):
    user.open(band)
    form = user.step("Patch").forms["full-thickness"]
    form.sizes.value = "90"
    user.press("Place patches")
    user.step("Review")
    user.key("N")
    user.click((900, 120))
    assert user.app.current.patch.side_px == 90
    user.step("Open").scale.setText("0.5")
    user.press("Set scale")
    assert form.settings().sizes == ()


def test_decisions_carry_the_reviewer_s_name_through_packed_work(
    reviewing, answers, tmp_path, monkeypatch
):
    user, app, told = reviewing, reviewing.app, []
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("Anna", True))
    monkeypatch.setattr(type(app), "tell", lambda _, text: told.append(text))
    menu = {action.text(): action for action in user.window.menuBar().actions()[0].menu().actions()}
    menu["Reviewer's name…"].trigger()
    user.key("A")
    answers.path = tmp_path / "work.zip"
    menu["Pack the work for another computer…"].trigger()
    user.wait()
    user.key("Z", CTRL)
    menu["Take in packed work…"].trigger()
    user.wait(lambda: app.editor)
    assert told == ["Work was taken in for 1 slide."]
    assert [(e.decision.by.name, e.decision.how) for e in app.state.chosen.approved] == [
        ("Anna", "one by one")
    ]


def test_escape_in_the_list_of_classes_keeps_the_selection(reviewing):
    user, classes = reviewing, reviewing.widget.step.details.classes
    user.key("Right")
    selection = user.app.selection
    QTest.mouseClick(classes, LEFT)
    user.wait(classes.view().isVisible)
    QTest.keyClick(classes.view(), Qt.Key.Key_Escape)
    user.wait(lambda: not classes.view().isVisible())
    user.key("A")
    assert tuple(entry.number for entry in user.app.state.chosen.approved) == selection
