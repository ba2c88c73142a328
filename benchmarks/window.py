"""What the benchmarks of the window share: the tests' driver, and a watch on the Qt thread.

They need a display; on Linux without one, put `xvfb-run -s "-screen 0 1366x768x24"` first.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from qtpy.QtCore import QTimer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from user import CTRL, NO_BUTTON, NO_KEY, SHIFT, User, items_of

from napari_patcher.cli import collect_garbage_seldom
from napari_patcher.gui.app import build_window, share_freed_memory, tune_process

__all__ = [
    "CTRL",
    "NO_BUTTON",
    "NO_KEY",
    "SCRATCH",
    "SHIFT",
    "User",
    "Watch",
    "items_of",
    "megabytes",
    "peak_megabytes",
    "start",
]

SCRATCH = tempfile.TemporaryDirectory(prefix="napari-patcher-")


def start() -> User:
    os.environ.setdefault("NAPARI_PATCHER_HOME", str(Path(SCRATCH.name, "home")))
    collect_garbage_seldom()
    share_freed_memory()
    user = User(build_window())
    user.longest_pause = 0.005  # a longer one would count as the window not answering
    tune_process(user.widget)
    user.app.ask = lambda *question: True
    user.widget.steps["Export"].ask_folder = lambda title: Path(SCRATCH.name)
    user.app.tasks.stop()  # this waits for the start-up work, as a user choosing a file does
    user.wait()
    return user


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


class Watch:
    """Times steps, with the longest that the Qt thread left a timer waiting in each."""

    def __init__(self) -> None:
        self._timer = QTimer(interval=2, timeout=self._tick)
        self._last = self._longest = 0.0
        self._heading = f"{'':34}{'seconds':>8}{'longest hold, ms':>18}{'MB':>7}\n"

    def __call__(self, title: str, step: Callable[[], object]) -> None:
        started = time.perf_counter()
        hold, seconds = self.hold(step), time.perf_counter() - started
        row = f"{title:34}{seconds:8.2f}{1000 * hold:18.0f}{megabytes():7.0f}"
        print(self._heading + row, flush=True)
        self._heading = ""

    def hold(self, step: Callable[[], object]) -> float:
        """Take a step, and return its longest hold in seconds."""
        self._longest, self._last = 0, time.perf_counter()
        self._timer.start()
        step()
        self._tick()
        self._timer.stop()
        return self._longest

    def _tick(self) -> None:
        now = time.perf_counter()
        self._longest, self._last = max(self._longest, now - self._last), now
