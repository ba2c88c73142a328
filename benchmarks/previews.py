"""How soon each of the mask's tools answers the mouse, and the longest that any holds the window.

usage: python benchmarks/previews.py SLIDE

A preview's time runs from the mouse event until the window has drawn the answer.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication
from window import CTRL, NO_BUTTON, User, Watch, start

from napari_patcher.geometry import Points
from napari_patcher.masks.boundaries import boundary_near

MOVES = 40
MOVE, PRESS, RELEASE = (
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonRelease,
)


def answer_ms(user: User, act: Callable[[], object]) -> float:
    preview = getattr(user.canvas.tool, "preview", None)
    started = time.perf_counter()
    act()
    while preview and preview.task.busy:
        time.sleep(0.0005)
        QApplication.processEvents()
    for _ in range(2):
        QApplication.processEvents()
    return 1000 * (time.perf_counter() - started)


def path_across(user: User, below: float) -> Points:
    """Return points across the view, which has the band level in its middle."""
    view, shares = user.canvas.viewport, np.linspace(0.1, 0.9, MOVES)
    heights = view.height / 2 + below + 30 * np.sin(9 * shares)
    return view.on_slide(np.column_stack([view.width * shares, heights]))


def junction_in_the_middle(user: User) -> Points:
    view = user.canvas.viewport
    return boundary_near(user.app.mask, np.array([view.x, view.y]), np.inf, 300 / view.zoom).held_at


def time_previews(user: User) -> None:
    print(f"{'':14}{'median, ms':>12}{'longest':>9}")
    hovering = {"Select": "S", "Wand": "W", "Fill": "F", "Remove spot": "I", "Drag": "D"}
    dragging = {"Junction": "J", "Drag, held": "D", "Wand, held": "W", "Brush": "B", "Polygon": "P"}
    for name, key in (hovering | dragging).items():
        user.key("Right")
        user.key(key)
        user.screenshot()
        time.sleep(0.3)  # the hand moves from the key to the mouse
        path = path_across(user, 40)
        if name in hovering:
            times = [answer_ms(user, partial(user.mouse, MOVE, at, NO_BUTTON)) for at in path]
        else:
            if key == "D":
                path = np.linspace(junction_in_the_middle(user), path_across(user, 150)[20], MOVES)
            user.mouse(PRESS, path[0])
            times = [answer_ms(user, partial(user.mouse, MOVE, at)) for at in path]
            user.mouse(RELEASE, path[-1])
        print(f"{name:14}{np.median(times):12.0f}{max(times):9.0f}", flush=True)


def time_holds(user: User) -> None:
    watch = Watch()
    keys = {"walk": "Right", "outline only": "O", "turn": "Comma", "40×": "F4", "2×": "F2"}
    for name, key in (keys | {"10×": "F3", "next piece": "Down", "remove specks": "X"}).items():
        watch(name, partial(user.key, key))
    user.key("O")
    user.key("Y")
    for name, key in {"junction": "J", "polygon": "P", "brush": "B", "mend": "M"}.items():
        user.key("Right")
        user.key(key)
        watch(name, partial(gesture, user, path_across(user, 40)))
    for name, key in {"select": "S", "fill all the stroma": "F"}.items():
        user.key("Right")
        user.key(key)
        point = path_across(user, 250)[20]
        assert user.hover(point)
        watch(name, partial(user.click, point))
    watch("undo", partial(user.key, "Z", CTRL))
    user.key("4")
    watch("leave out", partial(gesture, user, path_across(user, 0)))


def gesture(user: User, path: Points) -> None:
    for kind, at in (PRESS, path[0]), *((MOVE, at) for at in path), (RELEASE, path[-1]):
        user.mouse(kind, at)
        QApplication.processEvents()
    user.wait()


def main() -> None:
    user = start()
    user.open(Path(sys.argv[1]))
    user.step("Patch")
    user.step("Mask")
    user.key("Y")
    time_previews(user)
    time_holds(user)
    user.app.close_slide()


if __name__ == "__main__":
    main()
