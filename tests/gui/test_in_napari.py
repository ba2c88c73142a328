"""The panel in a user's own napari, beside other readers, tools and plugins."""

import dask.array
import napari
import numpy as np
import pytest
import tifffile
from bands import COLOURS, band_labels
from cohorts import rows
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtTest import QTest
from user import CTRL, LEFT, NO_KEY, User

from napari_patcher.geometry import corners_of
from napari_patcher.gui.view import patch_layers
from napari_patcher.masks.model import EPITHELIUM, GLASS


@pytest.fixture
def guest(qtbot, answers, home):
    viewer = napari.Viewer()
    _, widget = viewer.window.add_plugin_dock_widget("napari-patcher", "Slide to patches")
    yield User(widget)
    viewer.close()


def drop(user, path):
    """Return whether the panel took the file."""
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    event = QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, LEFT, NO_KEY)
    taken = user.widget.opener.eventFilter(user.canvas.widget, event)
    user.wait()
    return taken


def test_another_readers_layers_go_from_image_and_labels_to_an_export(guest, answers, tmp_path):
    user, pixels = guest, COLOURS[band_labels()]
    levels = [dask.array.from_array(level, 128) for level in (pixels, pixels[::2, ::2])]
    where = {"units": "mm", "translate": (3, 5)}
    image = user.viewer.add_image(levels, name="theirs", rgb=True, scale=(0.002,) * 2, **where)
    where["translate"] = (3.001, 5.001)
    user.viewer.add_labels(band_labels()[::2, ::2], name="drawn", scale=(0.004,) * 2, **where)
    user.pick("Layers", "Use “theirs” as the slide")
    assert user.app.slide.mpp == pytest.approx(2)
    assert [layer for layer in user.viewer.layers if hasattr(layer, "rgb")] == [image]
    user.pick("Layers", "Use “drawn” as the mask")
    assert np.array_equal(user.app.mask.to_array(1), band_labels())
    assert user.viewer.layers["Mask"].get_value(image.data_to_world((120, 200)), world=True)[1] == 1
    user.step("Patch")
    user.step("Review")
    user.key("A")
    export, answers.path = user.step("Export"), tmp_path
    user.press("Export this slide")
    assert [(row["slide"], row["status"]) for row in rows(export.folder)] == [
        ("theirs", "approved")
    ]
    user.viewer.layers.remove(image)
    user.wait(lambda: user.app.editor is None)
    user.viewer.layers.append(image)
    user.pick("Layers", "Use “theirs” as the slide")
    assert len(user.app.state.chosen.approved) == 1


def test_edits_to_the_labels_layer_come_back_as_one_undo_step_each(guest, band):
    user, editable = guest, guest.widget.layer_menu.editable
    user.open(band)
    user.pick("Layers", "Edit the mask as a Labels layer")
    layer = user.viewer.layers["Editable mask"]
    assert np.array_equal(layer.data, band_labels())
    layer.paint((200, 100), EPITHELIUM)
    user.wait(lambda: not editable.timer.isActive())
    brushed = layer.data.copy()
    layer.data[100:140, 300:320], layer.data[200:210, 300:320] = GLASS, EPITHELIUM
    layer.refresh()
    user.wait(lambda: not editable.timer.isActive())
    assert np.array_equal(user.app.mask.to_array(1), layer.data)
    for expected in brushed, band_labels():
        user.press("Undo")
        assert np.array_equal(user.app.mask.to_array(1), expected)
        assert np.array_equal(layer.data, expected)


def test_shapes_saved_layers_and_screenshots_are_true(guest, band, tmp_path, monkeypatch):
    user = guest
    monkeypatch.setattr(patch_layers, "MOST_SHAPES", 3)
    user.open(band)
    user.step("Mask")
    user.key("B")
    user.drag((100, 200), (160, 200))
    user.viewer.layers["Mask"].save(str(tmp_path / "saved.tif"))
    assert np.array_equal(tifffile.imread(tmp_path / "saved.tif"), user.app.mask.to_array(1))
    user.step("Patch")
    user.step("Review")
    user.key("1")
    user.key("A")
    user.key("Home")
    ours, theirs = user.screenshot(), user.viewer.screenshot(flash=False)[..., :3]
    assert (np.abs(ours - theirs).max(2) > 40).mean() < 0.002
    entries = user.app.entries
    user.viewer.layers["Full thickness"].save(str(tmp_path / "saved.csv"))
    assert len((tmp_path / "saved.csv").read_text().splitlines()) == 1 + 4 * len(entries)
    user.pick("Layers", "Copy the patches")
    shapes, tops = user.viewer.layers[-2:]
    corners = corners_of([entry.patch for entry in entries])[..., ::-1] - 0.5
    assert np.allclose(shapes.data, corners, atol=0.01)
    assert np.allclose(tops.data[:, 0], corners[:, :2].mean(1))
    first = shapes.features.iloc[0]
    assert (first.status, first["class"], first.side_px) == (
        "approved",
        "benign",
        entries[0].patch.side_px,
    )


def test_other_plugins_get_the_mouse_and_the_drops_that_we_do_not_need(guest, band):
    user, clicks = guest, []
    user.viewer.mouse_drag_callbacks.append(lambda viewer, event: clicks.append(event))
    user.open(band)
    user.step("Open")
    user.click((200, 200))
    assert len(clicks) == 1
    user.step("Mask")
    user.click((200, 120))
    assert len(clicks) == 1
    user.widget.parent().hide()
    assert not drop(user, band)


def test_a_dropped_mask_becomes_the_mask_and_the_slide_stays(user, band, tmp_path):
    mask = band.with_name("band_mask.png").rename(tmp_path / "drawn.png")
    user.open(band)
    assert drop(user, mask)
    assert user.app.slide.path == band
    assert np.array_equal(user.app.mask.to_array(1), band_labels())


def test_a_typo_in_the_patch_form_does_not_block_the_export(reviewing, answers, tmp_path):
    user, answers.path = reviewing, tmp_path
    user.key("A")
    user.widget.steps["Patch"].forms["full-thickness"].sizes.value = "1oo"
    export = user.step("Export")
    user.press("Export this slide")
    assert len(rows(export.folder)) == 1


def test_undo_and_redo_in_the_note_field_keep_its_text(reviewing):
    user, note = reviewing, reviewing.widget.step.details.text
    note.setFocus()
    QTest.keyClicks(note, "a fold")
    user.key("Z", CTRL)
    assert user.app.entries[0].note == note.text() == ""
    user.press("Redo")
    assert user.app.entries[0].note == note.text() == "a fold"


def test_a_failure_in_background_work_is_shown(user, band):
    user.open(band)
    user.widget.partners.finder.ask(band.with_name("gone").read_bytes)
    user.wait(lambda: user.problem)
    assert "gone: No such file" in user.problem
