"""A slide on a slow or failing drive: the window goes on, and the view ends sharp."""

import errno
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from bands import COLOURS, band_labels
from PIL import Image
from profiles import LINEAR, from_linear
from qtpy.QtWidgets import QApplication
from user import PATIENCE_SECONDS

from napari_patcher.slides.memory import ArraySlide
from napari_patcher.slides.pyramid import halved_levels
from napari_patcher.slides.readers.tiff import TiffSlide

ENLARGED = 5
FAR_APART = (700, 700), (2400, 650), (5200, 700)


class Drive:
    """Holds or fails the reads of TIFFs, and counts them."""

    def __init__(self):
        self.flowing, self.holding = threading.Event(), threading.Event()
        self.flowing.set()
        self.broken, self.reads, self.on_qt_thread, self.after_closing = False, 0, 0, 0

    def pass_read(self, slide):
        self.reads += 1
        if threading.current_thread() is threading.main_thread():
            self.on_qt_thread += 1
        elif not self.flowing.is_set():
            self.holding.set()
            self.flowing.wait(PATIENCE_SECONDS)
            self.after_closing += slide._file.filehandle.closed
        if self.broken:
            raise OSError(errno.EIO, "Input/output error")


@pytest.fixture
def drive(user, monkeypatch):
    drive, read = Drive(), TiffSlide._read_stored
    monkeypatch.setattr(
        TiffSlide, "_read_stored", lambda slide, *part: drive.pass_read(slide) or read(slide, *part)
    )
    yield drive
    drive.flowing.set()


@pytest.fixture
def pixels(user, drive, tmp_path):
    """Those of the open slide, which is several views wide and has a grain that blurring loses."""
    labels = band_labels().repeat(ENLARGED, 0).repeat(ENLARGED, 1)
    grain = np.random.default_rng(0).integers(0, 32, (*labels.shape, 1), np.uint8)
    pixels = COLOURS[labels] - grain
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(256, 256), iccprofile=LINEAR)
    Image.fromarray(band_labels()).save(tmp_path / "a_mask.png")
    user.open(tmp_path / "a.tif")
    user.screenshot()
    assert not drive.on_qt_thread
    return pixels


def jump(user, x, y):
    user.canvas.viewport = replace(user.canvas.viewport, x=x, y=y, zoom=1)
    user.canvas.widget.grabFramebuffer()
    QApplication.processEvents()


def wait_for_all_reads(user):
    user.wait(lambda: all(read.done() for read in user.display.layers._tiles._reads.values()))


def drawn_and_true(user, pixels):
    layer = user.display.layers.slide
    (top, left), (bottom, right) = layer.corner_pixels
    assert layer.data_level == 0
    return layer._slice.image.raw.astype(int), pixels[top : bottom + 1, left : right + 1]


def is_sharp(user, pixels):
    return np.array_equal(*drawn_and_true(user, pixels))


def test_the_view_shows_a_blurred_slide_while_reads_hang_and_then_sharpens(user, drive, pixels):
    drive.flowing.clear()
    for point in FAR_APART:
        jump(user, *point)
        drawn, true = drawn_and_true(user, pixels)
        assert not np.array_equal(drawn, true)
        assert np.abs(drawn - cv2.blur(true, (4, 4))).mean() < 3
    panel = user.display.bar.contrast
    panel.contrast.setValue(99)
    panel._suit()
    assert not drive.on_qt_thread
    assert np.array_equal(user.display.layers.slide.data[0][600:700, :900], pixels[600:700, :900])
    drive.flowing.set()
    user.wait(lambda: not panel.finder.busy)
    assert panel.contrast.value() < 99
    assert is_sharp(user, pixels)


def test_a_pan_and_an_expected_view_are_sharp_from_what_was_read_ahead(user, drive, pixels):
    user.display.layers.expect(replace(user.canvas.viewport, x=5200, y=700, zoom=1))
    jump(user, 2400, 700)
    wait_for_all_reads(user)
    drive.flowing.clear()
    for x in 2800, 2000, 5200:
        jump(user, x, 700)
        assert is_sharp(user, pixels)


def test_the_first_frame_after_a_move_has_no_gaps(user, pixels):
    jump(user, 2400, 700)
    wait_for_all_reads(user)
    user.canvas.viewport = replace(user.canvas.viewport, x=2700)
    first = user.canvas.widget.grabFramebuffer()
    user.wait()
    assert first == user.canvas.widget.grabFramebuffer()


def test_a_screenshot_waits_for_true_pixels(user, drive, pixels):
    drive.flowing.clear()
    user.canvas.viewport = replace(user.canvas.viewport, x=2400, y=700, zoom=1)
    threading.Timer(0.3, drive.flowing.set).start()
    first = user.viewer.screenshot(flash=False)
    user.wait()
    assert is_sharp(user, pixels)
    assert np.array_equal(first, user.viewer.screenshot(flash=False))


def test_colours_that_change_during_a_read_are_the_ones_shown(user, drive, pixels):
    step = user.step("Open")
    drive.flowing.clear()
    jump(user, 2400, 700)
    step.icc.click()
    drive.flowing.set()
    user.wait()
    drawn, true = drawn_and_true(user, pixels)
    assert np.abs(drawn - from_linear(true)).max() < 1.5
    assert not drive.on_qt_thread


def test_a_failed_read_is_told_once_and_tried_again_only_after_a_move(user, drive, pixels):
    said = []
    user.app.said.connect(lambda text, is_problem: said.append(text))
    drive.broken = True
    for point in FAR_APART:
        jump(user, *point)
        wait_for_all_reads(user)
    reads = drive.reads
    user.display.layers.slide.refresh()
    user.screenshot()
    assert drive.reads == reads
    assert len(said) == 1
    assert "a.tif: cannot be read (Input/output error)" in user.problem
    drive.broken = False
    jump(user, 5210, 700)
    user.wait()
    assert is_sharp(user, pixels)


def test_a_slide_is_left_during_a_read_and_its_file_closed_after_it(user, drive, pixels, band):
    drive.flowing.clear()
    jump(user, 2400, 700)
    user.widget.opener.open([band])
    while user.app.slide.path != band:
        QApplication.processEvents()
    assert drive.holding.wait(PATIENCE_SECONDS)
    drive.flowing.set()
    user.screenshot()
    assert is_sharp(user, np.asarray(Image.open(band)))
    assert (drive.after_closing, drive.on_qt_thread, user.problem) == (0, 0, "")


def test_halves_fill_the_gaps_of_a_pyramid_of_quarters():
    pixels = np.random.default_rng(0).integers(0, 256, (41, 9001, 3), np.uint8)
    levels = halved_levels(ArraySlide(pixels), lambda: False)
    assert [level.shape[1] for level in levels] == [9001, 4500, 2251, 1125, 563]
    means = pixels[4:20, 600:800].reshape(8, 2, 100, 2, 3).mean((1, 3))
    assert np.abs(levels[1][2:10, 300:400] - means).max() <= 0.5
