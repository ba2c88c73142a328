"""Colours that stand out on stained tissue, from Okabe and Ito's set for colour-blind readers."""

from dataclasses import dataclass

from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.settings import TITLES
from napari_patcher.work.state import Result, State

BLUE, ORANGE, BLACK, SKY = "#0060c0", "#f0a000", "#000000", "#56b4e9"
GREEN, VERMILION, YELLOW, WHITE = "#009e73", "#e05500", "#f0e442", "#ffffff"
BACKDROP = "#d4d4d8"
"""Around the slide: near enough to glass not to glare against it."""

STATUS_COLOURS = {Status.UNREVIEWED: BLUE, Status.APPROVED: GREEN, Status.REJECTED: VERMILION}
STATUS_SIGNS = {Status.UNREVIEWED: "", Status.APPROVED: "✓", Status.REJECTED: "✗"}
_PATCHER_COLOURS = (BLUE, ORANGE, BLACK, SKY, GREEN, VERMILION)


@dataclass(frozen=True, slots=True)
class Look:
    colour: str
    dotted: bool = False
    crossed: bool = False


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
