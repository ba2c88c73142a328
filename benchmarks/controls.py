"""Press every key, button and menu item of every step, and list those that hold the window longest.

usage: python benchmarks/controls.py [SLIDE]

Without a slide, it takes a generated case of three stains. Dialogs are cancelled, and after each
control the work is put back as it was.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtGui import QDesktopServices, QShortcut
from qtpy.QtWidgets import QAbstractButton, QApplication, QFileDialog, QPushButton, QWidget
from window import SCRATCH, User, Watch, items_of, start

from napari_patcher.sample.files import write_sample

LISTED = 10


def controls(user: User) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield the name and the action of each control that can be used just then."""

    def is_usable(widget: QWidget) -> bool:
        return widget.isVisible() and widget.isEnabled()

    ways_out = *user.widget.tabs.buttons(), user.widget.next
    for button in user.window.findChildren(QAbstractButton):
        if button in ways_out or not is_usable(button):
            continue
        if isinstance(button, QPushButton) and (menu := button.menu()):
            menu.aboutToShow.emit()
            for item in items_of(menu):
                if item.text() and item.isEnabled():
                    yield item.text(), item.trigger
        else:
            yield button.text(), button.click
    for key in user.window.findChildren(QShortcut):
        if key.isEnabled() and is_usable(key.parent()):
            yield f"key {key.key().toString()}", key.activated.emit


def cancel_dialog() -> None:
    if dialog := QApplication.activeModalWidget():
        dialog.reject()


def time_step(user: User, watch: Watch, name: str) -> Iterator[tuple[float, str]]:
    app, panel = user.app, user.widget
    state = app.state
    for title, act in controls(user):
        yield watch.hold(lambda act=act: (act(), user.wait())), f"{name}: {title}"
        user.key("Escape")
        for page in panel.home, panel.grid:
            page.uncover()
        if app.state is not state:
            app.commit("Put back", state)
        if app.step != name:
            user.step(name)
        user.wait()


def main() -> None:
    user, watch, holds = start(), Watch(), []
    QFileDialog.getExistingDirectory = lambda *_: ""
    QFileDialog.getOpenFileName = QFileDialog.getSaveFileName = lambda *_: ("", "")
    QDesktopServices.openUrl = lambda _: True
    QTimer(user.window, interval=200, timeout=cancel_dialog).start()
    user.open(Path(sys.argv[1]) if sys.argv[1:] else write_sample(SCRATCH.name)[0])
    for name, step in user.widget.steps.items():
        if step.applies():
            holds.append((watch.hold(partial(user.step, name)), f"going to {name}"))
            if name == "Stains":
                holds.append((watch.hold(partial(user.press, "Match the stains")), "matching"))
            holds += time_step(user, watch, name)
    for seconds, title in sorted(holds, reverse=True)[:LISTED]:
        print(f"{1000 * seconds:5.0f} ms  {title}")
    median = 1000 * np.median([seconds for seconds, _ in holds])
    print(f"{len(holds)} controls; the median of their longest holds is {median:.0f} ms")
    user.widget.put_away()


if __name__ == "__main__":
    main()
