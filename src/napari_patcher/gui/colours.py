"""Colours that stand out on stained tissue, from Okabe and Ito's set for colour-blind readers."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_patcher.masks.annotations import LEFT_OUT
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.settings import TITLES
from napari_patcher.work.state import Result, State

BLUE, ORANGE, BLACK, SKY = "#0060c0", "#f0a000", "#000000", "#56b4e9"
GREEN, VERMILION, YELLOW, WHITE = "#009e73", "#e05500", "#f0e442", "#ffffff"
BACKDROP = "#d4d4d8"
"""Around the slide: near enough to glass not to glare against it."""

LABEL_COLOURS = {EPITHELIUM: "#ffe600", STROMA: "#1e78ff", GLASS: "#e6e6e6"}
"""Yellow and blue differ in lightness too, and no stain is yellow."""
_CLASS_COLOURS = (GREEN, ORANGE, VERMILION, SKY, "#cc79a7")

STATUS_COLOURS = {Status.UNREVIEWED: BLUE, Status.APPROVED: GREEN, Status.REJECTED: VERMILION}
STATUS_SIGNS = {Status.UNREVIEWED: "", Status.APPROVED: "✓", Status.REJECTED: "✗"}
_PATCHER_COLOURS = (BLUE, ORANGE, BLACK, SKY, GREEN, VERMILION)


@dataclass(frozen=True, slots=True)
class Look:
    colour: str
    dotted: bool = False
    crossed: bool = False


def annotation_colour(name: str, classes: Sequence[str]) -> str:
    if name == LEFT_OUT:
        return "#404040"
    index = classes.index(name) if name in classes else -1
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def look_of(state: State, result: Result) -> Look:
    """Give each patcher its own colour, and a second setting of it one of the spare ones."""
    firsts = {r.settings.algorithm: r.key for r in reversed(state.results)}
    if firsts[result.settings.algorithm] == result.key:
        index = list(TITLES).index(result.settings.algorithm)
    else:
        index = len(TITLES) + [r.key for r in state.results if r.key not in firsts.values()].index(
            result.key
        )
    return Look(_PATCHER_COLOURS[index % len(_PATCHER_COLOURS)], index >= len(_PATCHER_COLOURS))
