"""The panes that show how two stains fit, and those in which point pairs are clicked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
from qtpy.QtCore import QPointF
from qtpy.QtGui import QPainter

from napari_patcher.geometry import Grid, Patch, Pixels, Points, corners_of
from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.colours import BLUE, GREEN, ORANGE, VERMILION, Look
from napari_patcher.gui.tools.reviewing import draw_selection
from napari_patcher.gui.view.drawing import (
    MOST_DETAILED,
    draw_result,
    draw_squares,
    draw_tag,
    entry_at,
    on_screen,
    pen,
)
from napari_patcher.gui.view.panes import Camera, Scene
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.patchers.entries import Status
from napari_patcher.slides.base import Slide
from napari_patcher.slides.case_names import parse_name
from napari_patcher.stains.alignment import Hint
from napari_patcher.work.partners import Match, Partner
from napari_patcher.workspace.matching import alignment_of

CHECKER_PIXELS = 64
Mix = Callable[[Pixels, Pixels, Grid], Pixels]


def blend(ours: Pixels, theirs: Pixels, grid: Grid) -> Pixels:
    """One stain in magenta and the other in green: grey where they agree."""
    first, second = (_stretched(pixels) for pixels in (ours, theirs))
    return cv2.merge([second, first, second])


def checkerboard(ours: Pixels, theirs: Pixels, grid: Grid) -> Pixels:
    rows = (np.arange(grid.rows) + round(grid.y / grid.step)) // CHECKER_PIXELS
    columns = (np.arange(grid.columns) + round(grid.x / grid.step)) // CHECKER_PIXELS
    return np.where(((rows[:, None] + columns) % 2 == 0)[..., None], ours, theirs)


def _stretched(pixels: Pixels) -> Pixels:
    """Grey, with a pale stain made as strong as a dark one."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dark, light = np.percentile(grey[::4, ::4], (1, 95))
    table = np.interp(np.arange(256), (min(dark, light - 40), light), (40, 255))
    return cv2.LUT(grey, table.astype(np.uint8))


def stain_of(slide: Slide) -> str:
    return parse_name(slide.name).stain or slide.name


def fit_scenes(
    app: AppState, partners: list[tuple[Partner, Slide]], mix: Mix | None
) -> list[Scene]:
    """Show each partner on the open slide's frame: beside it, or mixed with it."""
    slide = app.slide

    def select(x: float, y: float) -> None:
        entry = entry_at(app.entries, x, y)
        app.select([entry.number] if entry else [])

    def paint_own(painter: QPainter, viewport: Viewport) -> None:
        if app.state.chosen:
            draw_result(painter, viewport, app.state.chosen, None)
        draw_selection(painter, viewport, app)

    scenes = [Scene(stain_of(slide), slide.read_grid, paint_own, mpp=slide.mpp, clicked=select)]
    for partner, other in partners:
        warp = partial(alignment_of(partner.aligned).warp, other)
        title = f"{stain_of(slide)} and {partner.stain}" if mix else f"{partner.stain}, aligned"
        picture = partial(_mixed, slide, warp, mix) if mix else warp
        squares = {} if mix else _squares(partner, app)
        paint = partial(_paint_matches, app, squares)
        scenes.append(Scene(title, picture, paint, mpp=slide.mpp, clicked=select))
    return scenes[1:] if mix else scenes


def _mixed(slide: Slide, warp: Callable[[Grid], Pixels], mix: Mix, grid: Grid) -> Pixels:
    return mix(slide.read_grid(grid), warp(grid), grid)


def _look(match: Match, source: Status) -> Look:
    if Status.REJECTED in (match.status, source):
        return Look(VERMILION, crossed=True)
    if not match.holds:
        return Look(ORANGE, dotted=True)
    return Look(GREEN if source is Status.APPROVED else BLUE)


def _squares(partner: Partner, app: AppState) -> dict[Look, Points]:
    """Return the matches' corners on the open slide's frame, by how they are drawn."""
    groups: dict[Look, list[Patch]] = {}
    for entry in app.entries:
        if (match := partner.by_source.get(entry.patch)) and match.patch:
            groups.setdefault(_look(match, entry.status), []).append(match.patch)
    to_ours = alignment_of(partner.aligned).to_fixed
    return {look: to_ours(corners_of(patches)) for look, patches in groups.items()}


def _paint_matches(
    app: AppState, squares: dict[Look, Points], painter: QPainter, viewport: Viewport
) -> None:
    for look, corners in squares.items():
        draw_squares(
            painter, on_screen(corners, viewport), look, plain=len(corners) > MOST_DETAILED
        )
    draw_selection(painter, viewport, app)


@dataclass
class LandmarkPicker:
    """Points clicked on two slides. The first on one pairs with the first on the other."""

    slide: Slide
    other: Slide
    changed: Callable[[], object]
    points: tuple[list[tuple[float, float]], ...] = field(default_factory=lambda: ([], []))

    @property
    def hints(self) -> list[Hint]:
        return list(zip(*self.points, strict=False))

    def scenes(self) -> list[Scene]:
        return [
            Scene(
                stain_of(slide),
                slide.read_grid,
                partial(self._paint, side),
                mpp=slide.mpp,
                clicked=partial(self._click, side),
                camera=Camera(slide.box),
            )
            for side, slide in enumerate((self.slide, self.other))
        ]

    def take_back(self) -> None:
        last = max(map(len, self.points)) - 1
        for points in self.points:
            del points[last:]
        self.changed()

    def _click(self, side: int, x: float, y: float) -> None:
        slide = (self.slide, self.other)[side]
        if 0 <= x <= slide.width and 0 <= y <= slide.height:
            # A second click on the same slide moves the point that still waits for its partner.
            del self.points[side][len(self.hints) :]
            self.points[side].append((x, y))
            self.changed()

    def _paint(self, side: int, painter: QPainter, viewport: Viewport) -> None:
        for number, point in enumerate(self.points[side], start=1):
            at, colour = viewport.to_screen(*point), BLUE if number <= len(self.hints) else ORANGE
            painter.setPen(pen(colour, 2.5))
            painter.drawEllipse(at, 5, 5)
            draw_tag(painter, at + QPointF(7, 3), str(number), colour)
