import csv
from dataclasses import replace

import napari
import numpy as np
import pytest
import tifffile
from napari.layers import Labels, Shapes
from PIL import Image
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLabel
from user import LEFT, NO_KEY, RIGHT, User

from napari_patcher.cli import main
from napari_patcher.export.cutting import cut_patch
from napari_patcher.geometry import Box, Grid, Patch, corners_of, from_napari
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.settings import TITLES
from napari_patcher.work import review


def rows_of(folder):
    with (folder / "patches.csv").open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def test_open_paint_patch_reject_export(user, case, answers, tmp_path):
    app = user.app
    assert not user.button("Next").isEnabled()
    answers.path = case[0]
    user.press("Open slide")
    assert user.widget.step.name == "Mask"
    assert len(app.mask.pieces) == 2
    assert isinstance(user.viewer.layers["Mask"], Labels)

    piece = app.mask.pieces[0]
    point = piece.grid.to_slide(np.median(np.argwhere(piece.labels == STROMA), 0)[::-1])
    user.drag(point - (20, 0), point + (20, 0))
    assert app.mask.render(Grid(*point, 1, 1, 1)).item() == EPITHELIUM
    row, column = (point[::-1] // app.mask.step).astype(int)
    assert user.viewer.layers["Mask"].data[0][row, column] % 4 == EPITHELIUM

    user.step("Patch")
    for title in TITLES.values():
        user.press(title)
        user.press("Place patches")
        layer = user.viewer.layers[title]
        assert isinstance(layer, Shapes)
        assert set(layer.shape_type) == {"rectangle"}
        expected = corners_of([entry.patch for entry in app.entries])
        assert from_napari(layer.data) == pytest.approx(expected, abs=0.01)

    user.step("Review")
    rejected, undecided = app.entries[3], app.entries[5]
    user.click((rejected.patch.x, rejected.patch.y), button=RIGHT)
    user.press("Approve all")
    user.click((undecided.patch.x, undecided.patch.y))
    user.key("U")
    approved = [e for e in app.entries if e.number not in (rejected.number, undecided.number)]
    assert app.entries[3].status is Status.REJECTED

    export = user.step("Export")
    answers.path = tmp_path
    user.press("Export this slide")
    first = export.folder
    names = {f"case_1_match_1_h&e_patch{entry.number}.png": entry for entry in approved}
    assert {path.name for path in first.rglob("*.png")} == set(names)
    assert {(row["file"], row["status"]) for row in rows_of(first)} == {
        (n, "approved") for n in names
    }
    for name, entry in names.items():
        assert np.array_equal(Image.open(first / name), cut_patch(app.slide, entry.patch))

    user.press("Export this slide")
    assert export.folder != first
    assert main(["run", str(case[0]), "--out", str(tmp_path / "shell"), "--algorithm", "edge"]) == 0
    assert rows_of(tmp_path / "shell") == rows_of(export.folder) == rows_of(first)


def test_slide_mask_and_rectangles_coincide_at_any_zoom(user, tmp_path):
    """A dark square far from the origin, on a pyramid whose levels have rounded sizes."""
    pixels, square = np.full((3001, 4099, 3), 240, np.uint8), np.s_[2800:2928, 3840:3968]
    pixels[square] = 120, 60, 150
    with tifffile.TiffWriter(tmp_path / "far.tif") as tiff:
        for level in range(3):
            reduced = np.asarray(Image.fromarray(pixels).reduce(2**level))
            scale = {"resolution": (4e4 / 2**level,) * 2, "resolutionunit": "centimeter"}
            tiff.write(reduced, tile=(256, 256), subfiletype=min(level, 1), metadata=None, **scale)
    Image.fromarray((pixels[..., 0] < 200).astype(np.uint8)).save(tmp_path / "far_mask.png")
    user.open(tmp_path / "far.tif")
    user.step("Patch")
    display, app, viewport = user.display, user.app, user.canvas.viewport
    state, _ = review.add_patch(app.state, Patch(3904, 2864, 128))
    only = replace(state.chosen, entries=tuple(e for e in state.chosen.entries if e.by_hand))
    app.commit("One patch", state.with_result(only))

    def extent(where):
        rows, columns = np.nonzero(where)
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]

    for zoom in 0.2, 0.45, 1, 3:
        reach = viewport.width / zoom / 2, viewport.height / zoom / 2
        user.canvas.viewport = viewport.showing(
            Box(3890 - reach[0], 2870 - reach[1], 3890 + reach[0], 2870 + reach[1])
        )
        viewport = user.canvas.viewport
        corners = [viewport.to_screen(3840, 2800), viewport.to_screen(3968, 2928)]
        expected = [value for corner in corners for value in (corner.x(), corner.y())]
        display.patches.show([], by_status=False)
        display.mask.fade(0)
        bare = user.screenshot()
        assert extent((bare[..., 2] - bare[..., 1]) > 45) == pytest.approx(expected, abs=1.3)
        display.mask.fade(1)
        assert extent(abs(user.screenshot() - bare).sum(2) > 30) == pytest.approx(expected, abs=1.3)
        display.mask.fade(0)
        display.patches.show([only.key], by_status=False)
        drawn = extent(abs(user.screenshot() - bare).sum(2) > 90)
        # The top side is left out: it carries the arrowhead. The outline is 2 px wide, in a halo.
        assert np.delete(drawn, 1) == pytest.approx(np.delete(expected, 1), abs=2.6)
    shapes = user.viewer.layers["Full thickness"]
    world = np.array([shapes.data_to_world(corner) for corner in shapes.data[0]])
    slide_layer = user.viewer.layers[0]
    assert slide_layer.world_to_data(world[0]) == pytest.approx([2799.5, 3839.5], abs=0.01)


def test_a_dropped_slide_opens_and_a_broken_one_is_named(user, band, tmp_path):
    def drop(path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        rest = Qt.DropAction.CopyAction, data, LEFT, NO_KEY
        QApplication.sendEvent(user.canvas.widget, QDragEnterEvent(QPoint(50, 50), *rest))
        QApplication.sendEvent(user.canvas.widget, QDropEvent(QPointF(50, 50), *rest))
        user.wait()

    drop(band)
    assert user.app.slide.name == "band"
    (tmp_path / "broken.svs").write_bytes(b"II*\0" + bytes(40))
    drop(tmp_path / "broken.svs")
    assert "broken.svs" in user.problem
    assert user.app.slide.name == "band"


def test_an_unknown_scale_is_asked_for_and_remembered(user, band):
    user.open(band)
    assert user.widget.step.name == "Open"
    QTest.keyClicks(user.widget.open_step.scale, "0,5")
    user.press("Set scale")
    assert tuple(user.viewer.layers[0].scale) == (0.5, 0.5)
    user.app.close_slide()
    user.open(band)
    assert user.app.slide.mpp == 0.5


def test_a_name_with_tags_stays_text(user, band):
    user.open(band.rename(band.with_name("=SUM(A1) &amp; x.png")))
    title = user.widget.findChild(QLabel, "title")
    assert (title.text(), title.textFormat()) == ("=SUM(A1) &amp; x", Qt.TextFormat.PlainText)
    assert "&amp;amp;" in title.toolTip()


def test_damaged_work_is_only_set_aside_on_request(user, band, answers):
    user.open(band)
    index = user.app.editor.store.folder / "work.json"
    user.app.close_slide()
    index.write_text("{")
    answers.yes = False
    user.open(band)
    assert "damaged" in user.problem
    assert (user.app.editor, index.read_text()) == (None, "{")
    answers.yes = True
    user.open(band)
    assert user.app.has_mask
    assert [path.read_text() for path in index.parents[1].glob("*damaged*/work.json")] == ["{"]


def test_cancel_stops_a_step_and_it_can_be_run_again(user, band):
    user.open(band)
    user.widget.go_to("Patch")
    user.press("Cancel")
    assert not user.app.state.results
    user.press("Place patches")
    assert user.app.entries


def test_it_works_as_a_plugin_in_plain_napari(qtbot, answers, band):
    viewer = napari.Viewer()
    try:
        (layer,) = viewer.open(band, plugin="napari-patcher")
        assert layer.level_shapes[0][:2].tolist() == [320, 1200]
        user = User(viewer.window.add_plugin_dock_widget("napari-patcher")[1])
        user.wait()
        user.step("Patch")
        assert [layer.name for layer in viewer.layers] == ["band", "Mask", "Full thickness"]
        viewer.open_sample("napari-patcher", "conjunctiva")
        user.wait(lambda: user.app.slide.name != "band")
        assert [layer.name for layer in viewer.layers] == ["case_1_match_1_h&e", "Mask"]

        viewer.window.remove_dock_widget(user.widget)
        assert not viewer.layers
        again = User(viewer.window.add_plugin_dock_widget("napari-patcher")[1])
        again.open(band)
        assert again.app.entries
    finally:
        viewer.close()
