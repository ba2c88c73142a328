"""The keys and buttons that class and adjust patches, the same in Review and in Stains."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from napari_patcher.geometry import Patch
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.controls import Condition, Panel
from napari_patcher.work import review

TURN_DEGREES = 5
GROWTH = 1.08
NUDGE = 0.04

Change = Callable[[Patch], Patch]


def add_class_keys(panel: Panel) -> None:
    for digit in range(10):
        panel.key(str(digit), partial(classify, panel.app, digit), when=lambda: panel.app.selection)


def classify(app: AppState, index: int) -> None:
    names = ("", *app.preferences.classes)
    if index < len(names):
        app.commit("Set the class", review.classify(app.state, app.selection, names[index]))


def add_adjustments(panel: Panel, reshape: Callable[[Change], object], when: Condition) -> None:
    """Add a row of buttons that flip, turn and resize, each with its key."""
    changes: list[tuple[str, str, str, Change]] = [
        ("Flip", "Turn upside down, so that the surface is up", "F", lambda p: p.turned(180)),
        ("↺", "Turn anticlockwise", "Q", lambda patch: patch.turned(-TURN_DEGREES)),
        ("↻", "Turn clockwise", "E", lambda patch: patch.turned(TURN_DEGREES)),
        ("−", "Make smaller", "-", lambda patch: patch.resized(1 / GROWTH)),
        ("+", "Make larger", "+", lambda patch: patch.resized(GROWTH)),
    ]
    panel.row(
        *(
            panel.button(text, tip, partial(reshape, change), when=when, key=key)
            for text, tip, key, change in changes
        )
    )
    panel.key("=", partial(reshape, changes[-1][-1]), when=when)
    for key, way in {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}.items():
        panel.key(f"Shift+{key}", partial(reshape, partial(_nudged, *way)), when=when)


def _nudged(across: int, down: int, patch: Patch) -> Patch:
    reach = max(1, round(NUDGE * patch.side_px))
    return replace(patch, x=patch.x + across * reach, y=patch.y + down * reach)
