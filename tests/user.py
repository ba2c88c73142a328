"""Works the real window as a user does: with mouse events, keys and the buttons' own words."""

import time
from contextlib import contextmanager, nullcontext
from itertools import pairwise

import numpy as np
from qtpy.QtCore import QEvent, QObject, QPointF, Qt
from qtpy.QtGui import QImage, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication

LEFT, RIGHT, NO_BUTTON = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.NoButton,
)
NO_KEY = Qt.KeyboardModifier.NoModifier
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
PATIENCE_SECONDS = 180


def items_of(menu):
    return [a for top in menu.actions() for a in (top.menu().actions() if top.menu() else [top])]


class Frames(QObject):
    """Holds a window's redrawing back. Without a graphics card, that is a third of a test."""

    def __init__(self, window):
        super().__init__(window)
        self.held, self.due, self.drawn_at = False, False, 0
        window.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        self.due = self.held
        return self.held

    @contextmanager
    def holding(self):
        self.held, self.drawn_at = True, time.monotonic()
        try:
            yield
        finally:
            self.held = False
            if self.due:  # Qt asks only once
                QApplication.postEvent(self.parent(), QEvent(QEvent.Type.UpdateRequest))

    def draw(self):
        self.held = False
        if self.due:
            QApplication.sendEvent(self.parent(), QEvent(QEvent.Type.UpdateRequest))
        self.held, self.drawn_at = True, time.monotonic()


class User:
    longest_pause = 0.25
    skips_frames = False
    """If so, a wait draws the window as it comes to rest, and until then only once a second."""

    def __init__(self, widget):
        self.widget, self.app, self.display = widget, widget.app, widget.display
        self.canvas, self.viewer = widget.display.canvas, widget.display.viewer
        self.window = self.canvas.window
        self.frames = Frames(self.window) if self.skips_frames else None
        with self._skipping():
            self.window.showNormal()
            self.window.resize(1366, 740)
            QTest.qWaitForWindowExposed(self.window)

    def _skipping(self):
        return self.frames.holding() if self.frames else nullcontext()

    def wait(self, until=lambda: True):
        """Wait for the long steps, and for the layers to catch up."""
        with self._skipping():
            self._wait(until)

    def _wait(self, until):
        start, calm = time.monotonic(), 0
        while calm < 3:
            waited = time.monotonic() - start
            assert waited < PATIENCE_SECONDS, "the app did not come to rest"
            QApplication.processEvents()
            if self.frames and (calm == 1 or time.monotonic() - self.frames.drawn_at > 1):
                self.frames.draw()
            # Each move of the progress bar redraws the window, so a long step is left in peace.
            time.sleep(0.005 if self.app.idle else min(0.005 + waited / 5, self.longest_pause))
            drawn = self.display.patches.settled and self.display.layers.settled
            calm = calm + 1 if self.app.idle and drawn and until() else 0

    @property
    def message(self):
        return self.widget.footer.message.text().replace("\N{ZERO WIDTH SPACE}", "")

    @property
    def problem(self):
        return self.widget.footer.problem.text().replace("\N{ZERO WIDTH SPACE}", "")

    def open(self, path):
        self.widget.opener.open([path])
        self.wait()

    def button(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        shown = [button for button in buttons if button.isVisible()]
        exact = [button for button in shown if button.text() == text]
        found = exact or [button for button in shown if button.text().startswith(text)]
        assert found, f"no button says {text!r}"
        return found[0]

    def press(self, text, within=None):
        button = self.button(text, within)
        assert button.isEnabled(), f"{text!r} is disabled"
        button.click()
        self.wait()

    def step(self, name):
        tab = self.widget.tabs.button(list(self.widget.steps).index(name))
        assert tab.isEnabled(), f"the step {name} is disabled"
        QTest.mouseClick(tab, LEFT)
        self.wait()
        return self.widget.steps[name]

    def pick(self, button, item):
        menu = self.button(button).menu()
        menu.aboutToShow.emit()
        next(action for action in items_of(menu) if item in action.text()).trigger()
        self.wait()

    def key(self, name, modifier=NO_KEY, action=QTest.keyClick, *, wait=True):
        if not self.window.isActiveWindow():
            self.window.activateWindow()
            assert QTest.qWaitForWindowActive(self.window)
        action(QApplication.focusWidget() or self.window, getattr(Qt.Key, f"Key_{name}"), modifier)
        if wait:
            self.wait()

    def mouse(self, kind, point, button=LEFT, modifier=NO_KEY):
        """Send one mouse event at a point of the slide."""
        at = self.canvas.viewport.to_screen(*point)
        changed = NO_BUTTON if kind == QEvent.Type.MouseMove else button
        held = NO_BUTTON if kind == QEvent.Type.MouseButtonRelease else button
        on_screen = QPointF(self.canvas.widget.mapToGlobal(at.toPoint()))
        QApplication.sendEvent(
            self.canvas.widget, QMouseEvent(kind, at, on_screen, changed, held, modifier)
        )

    def drag(self, *points, button=LEFT, modifier=NO_KEY):
        self.mouse(QEvent.Type.MouseButtonPress, points[0], button, modifier)
        for start, end in pairwise(points):
            for point in np.linspace(start, end, 6)[1:]:
                self.mouse(QEvent.Type.MouseMove, point, button, modifier)
        self.mouse(QEvent.Type.MouseButtonRelease, points[-1], button, modifier)
        self.wait()

    def hover(self, point):
        """Rest the mouse on a point, and return the changes that the tool then shows."""
        self.mouse(QEvent.Type.MouseMove, point, NO_BUTTON)
        preview = self.canvas.tool.preview
        self.wait(lambda: not preview.task.busy)
        return preview.changes

    def click(self, point, **options):
        self.drag(point, **options)

    def screenshot(self, widget=None):
        """Return a picture of a widget, or of the slide without the controls that lie on it."""
        self.wait()
        self.canvas.widget.grabFramebuffer()  # napari picks a pyramid's level as it draws
        self.canvas.photographing.emit()
        bar = self.display.bar
        controls = [] if widget else [one for one in (bar, bar.overview) if one.isVisible()]
        for control in controls:
            control.hide()
        image = (widget or self.canvas.widget).grab().toImage()
        for control in controls:
            control.show()
        image = image.convertToFormat(QImage.Format.Format_RGBA8888)
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        return pixels.reshape(image.height(), image.width(), 4)[..., :3].astype(int)
