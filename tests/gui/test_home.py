import pytest
from bands import band_labels, write_band
from cohorts import on_opening, rows
from PIL import Image
from qtpy.QtCore import Qt
from qtpy.QtGui import QContextMenuEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog, QMenu
from user import CTRL, LEFT, RIGHT, SHIFT

from napari_patcher.patchers.entries import Status
from napari_patcher.workspace.preferences import Preferences
from napari_patcher.workspace.workspace import Workspace

NAMES = "case_1_he", "case_2_he", "case_10_he"


@pytest.fixture
def slides(tmp_path):
    (folder := tmp_path / "study").mkdir()
    for name in NAMES:
        Image.fromarray(band_labels()).save(folder / f"{name}_mask.png")
    return [write_band(folder / f"{name}.png", seed) for seed, name in enumerate(NAMES)]


@pytest.fixture
def listing(user, slides):
    user.open(slides[0].parent)
    rest(user)
    return user


def rest(user):
    worklist = user.widget.worklist
    user.wait(lambda: worklist.settled and not worklist.preparer.busy)


def column(user, title):
    rest(user)
    return [row.cell(title) for row in user.widget.worklist.shown]


def centre(view, row):
    return view.visualRect(view.model().index(row, 0)).center()


def click(view, row, button=LEFT, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.mouseClick(view.viewport(), button, modifier, centre(view, row))


def typing(monkeypatch, text):
    for name in "getText", "getItem":
        monkeypatch.setattr(QInputDialog, name, lambda *a, **k: (text, True))


def saved(path):
    with Workspace(path) as workspace:
        return workspace.saved


def test_a_filter_that_is_set_right_after_an_edit_goes_by_the_new_state(listing, slides):
    user = listing
    user.open(slides[1])
    user.step("Patch")
    user.step("Review")
    rest(user)
    user.key("A", wait=False)
    user.key("L", CTRL, wait=False)
    user.widget.home.state.setCurrentText("in review")
    assert column(user, "Case") == ["Case 2"]


def test_a_folder_opens_as_a_table_that_is_searched_sorted_and_filtered(
    listing, slides, monkeypatch, answers, tmp_path
):
    user, home = listing, listing.widget.home
    assert (home.isVisible(), user.app.editor) == (True, None)
    assert column(user, "Case") == ["Case 1", "Case 2", "Case 10"]
    assert set(user.widget.worklist.icons) == set(slides)

    answers.path = tmp_path / "cases.csv"
    answers.path.write_text("Case,Age,Site\n1,71,limbal\n2,9,bulbar\n10,40,limbal\n")
    user.pick("Case table", "Choose")
    assert column(user, "Age") == ["71", "9", "40"]
    assert user.widget.steps["Export"].form.options().case_table == answers.path
    home.slides.horizontalHeader().sectionClicked.emit(user.widget.worklist.columns.index("Age"))
    assert column(user, "Case") == ["Case 2", "Case 10", "Case 1"]
    QTest.keyClicks(home.search, "LIMBAL")
    assert column(user, "Case") == ["Case 10", "Case 1"]

    click(home.slides, 0)
    user.key("Return")
    assert (home.isVisible(), user.app.slide.path) == (False, slides[2])
    user.key("PageDown")
    assert user.app.slide.path == slides[0]
    user.key("L", CTRL)
    home.search.clear()
    rest(user)
    home.state.setCurrentText("new")
    assert "Case 10" not in column(user, "Case")
    user.key("Escape")
    assert not home.isVisible()


def test_remarks_and_one_scale_reach_open_and_unopened_slides(listing, slides, monkeypatch):
    user, home = listing, listing.widget.home
    user.key("Return")
    user.key("L", CTRL)
    click(home.slides, 1, modifier=SHIFT)
    for button, text in ("Note", "<b>recut</b>"), ("Diagnosis", "naevus"), ("Scale", "0,5"):
        typing(monkeypatch, text)
        user.press(button, home)
    assert column(user, "Note") == ["<b>recut</b>"] * 2 + [""]
    assert column(user, "µm/px") == ["0.5", "0.5", ""]
    assert (user.app.slide.mpp, saved(slides[1]).remarks.diagnosis) == (0.5, "naevus")
    assert "&lt;b&gt;" in home.slides.model().index(0, 6).data(Qt.ItemDataRole.ToolTipRole)


def test_a_right_click_has_a_menu_and_leaves_the_highlight(listing, slides, monkeypatch):
    user, view = listing, listing.widget.sidebar.slides
    user.key("Return")
    click(view, 2, RIGHT)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, centre(view, 2), view.pos())
    QApplication.sendEvent(view.viewport(), event)
    (menu,) = view.findChildren(QMenu)
    typing(monkeypatch, "out of focus")
    next(action for action in menu.actions() if "Unusable" in action.text()).trigger()
    menu.close()
    assert column(user, "State")[2] == "unusable"
    assert [row.path for row in view.selected] == [user.app.slide.path] == slides[:1]


def test_the_list_is_prepared_reviewed_in_one_grid_and_exported(listing, slides, answers, tmp_path):
    user, grid = listing, listing.widget.grid
    user.press("Prepare all")
    assert column(user, "State") == ["patched"] * 3
    each = len(saved(slides[0]).chosen.entries)
    user.key("Return")
    user.key("L", CTRL)
    user.press("Review in a grid")
    assert [tile.path for tile in grid.sheet.tiles] == [p for p in slides for _ in range(each)]

    user.key("T")
    assert 1 < grid.sheet.selected_count < each
    click(grid.sheet, 0)
    click(grid.sheet, each - 1, modifier=SHIFT)
    user.key("2")
    user.key("A")
    assert grid.sheet.selected == [grid.sheet.tiles[each]]
    user.key("R")
    user.key("A")
    user.key("A")
    user.key("Z", CTRL)
    assert {(e.status, e.label, e.decision.how) for e in user.app.entries} == {
        (Status.APPROVED, "low-grade", "in bulk")
    }
    second = saved(slides[1]).chosen.entries
    assert [entry.status for entry in second[:3]] == ["rejected", "approved", "unreviewed"]
    assert second[1].decision.how == "one by one"

    grid.filters["class"].setCurrentText("low-grade")
    assert {tile.path for tile in grid.sheet.tiles} == {slides[0]}
    grid.filters["class"].setCurrentIndex(0)
    grid.filters["status"].setCurrentText("Rejected")
    user.wait(lambda: not grid.sheet.thumbnails.busy)
    assert [tile.entry for tile in grid.sheet.tiles] == [second[0]]
    user.key("Return")
    assert (user.app.slide.path, user.app.step, user.app.current) == (
        slides[1],
        "Review",
        second[0],
    )

    user.key("L", CTRL)
    answers.path = tmp_path
    user.press("Export all", user.widget.home)
    assert len(rows(user.widget.steps["Export"].folder)) == each + 1
    assert column(user, "State") == ["exported", "partly exported", "patched"]


def test_the_grid_of_one_slide_sorts_by_likeness_and_keeps_the_panels_keys_out(reviewing):
    user, grid = reviewing, reviewing.widget.grid
    user.key("S")
    user.key("W")
    assert grid.sheet.selected == [grid.sheet.tiles[1]]
    example = grid.sheet.tiles[3]
    click(grid.sheet, 3)
    user.key("L")
    assert grid.sheet.tiles[0] is example
    grid.alike.click()
    assert 0 < len(grid.sheet.tiles) < len(user.app.entries) / 2
    before = user.app.state
    user.key("F")
    assert user.app.state is before
    user.key("Escape")
    assert (grid.isVisible(), user.app.current) == (False, example.entry)
    user.key("A")
    assert [entry.number for entry in user.app.state.chosen.approved] == [example.entry.number]


def test_a_reader_that_crashes_costs_only_its_slide(user, slides, answers, monkeypatch, tmp_path):
    hook = on_opening(tmp_path / "hook", "case_2_he.png", "os._exit(9)")
    monkeypatch.syspath_prepend(hook)
    user.open(slides[0].parent)
    rest(user)
    user.press("Prepare all")
    assert column(user, "State") == ["patched", "unreadable", "patched"]
    user.press("Most in need first")
    assert "its worker died (exit code 9)" in column(user, "Needs a person")[0]
    answers.yes = False
    click(user.widget.home.slides, 0)
    user.key("Return")
    assert (user.app.editor, len(answers.asked)) == (None, 1)
    monkeypatch.setattr(Workspace, "_open", None)
    typing(monkeypatch, "damaged")
    user.press("Unusable", user.widget.home)
    assert column(user, "State")[0] == "unusable"


def test_the_app_starts_at_home_and_comes_back_to_the_list(user, slides):
    home = user.widget.home
    user.widget.opener.resume()
    assert home.welcome.isVisible()
    user.open(slides[0].parent)
    (empty := slides[0].parent.with_name("empty")).mkdir()
    user.open(empty)
    assert "there is no slide here" in user.problem
    user.widget.put_away()
    assert home.welcome.recent.item(0).text() == str(slides[0].parent)
    user.app.preferences = Preferences.load()
    user.widget.opener.resume()
    user.wait()
    assert (home.slides.isVisible(), user.app.cohort, user.app.editor) == (True, slides, None)


def test_patches_that_nobody_has_judged_follow_a_corrected_mask(reviewing):
    user = reviewing
    before = user.app.state.chosen
    user.step("Mask")
    user.key("E")
    patch = before.entries[3].patch
    user.drag((patch.x, patch.y - patch.side_px), (patch.x, patch.y + patch.side_px))
    assert user.app.state.chosen.outdated
    user.step("Patch")
    assert not user.app.state.chosen.outdated
    assert len(user.app.state.results) == 1


def test_both_pages_fit_a_small_screen(listing):
    user = listing
    user.window.resize(1280, 650)
    user.key("Return")
    user.key("L", CTRL)
    user.press("Review in a grid")
    for page in user.widget.home, user.widget.grid:
        assert page.minimumSizeHint().width() <= 1280
    assert user.widget.grid.width() == user.window.width()


def test_after_a_failed_save_the_next_key_decides_nothing(listing, slides, monkeypatch, tmp_path):
    user, grid, told = listing, listing.widget.grid, []
    monkeypatch.setattr(user.app, "tell", told.append)
    typing(monkeypatch, "1")
    user.press("Scale", user.widget.home)
    assert (column(user, "µm/px")[0], user.problem) == ("1", "")
    user.press("Prepare all")
    rest(user)
    user.press("Review in a grid")
    user.key("R")
    grid.sheet.select(grid.sheet.tiles[-2:-1])
    slides[2].rename(tmp_path / "gone.png")
    user.key("A")
    user.key("A")
    assert told[0].startswith("This was not saved. case_10_he.png")
    assert saved(slides[0]).chosen.entries[0].status is Status.REJECTED
