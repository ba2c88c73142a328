"""The walk along the band, a screen at a time, and from piece to piece."""

from dataclasses import asdict, replace

import numpy as np

from napari_patcher.gui.app_state import AppState
from napari_patcher.gui.view.display import Display
from napari_patcher.gui.view.viewport import Viewport
from napari_patcher.masks.model import Mask, Piece
from napari_patcher.masks.reshaping import piece_at
from napari_patcher.patchers.place import Bands, analyse
from napari_patcher.workspace.route import Stop, route_along


class Walk:
    """An edit on the way does not change the route; a new walk follows the new mask."""

    def __init__(self, app: AppState, display: Display) -> None:
        self._app, self._display, self._canvas = app, display, display.canvas
        self._bands: tuple[Mask, Bands] | None = None
        self.stops: list[Stop] = []
        self._made_for: object = None
        self.index: int | None = None
        self._shown: set[int] = set()
        self._is_new = False
        """Whether the present view had not been shown before."""
        app.opened.connect(self._forget)

    @property
    def piece(self) -> Piece | None:
        """The piece in the middle of the view, or else the nearest."""
        mask, view = self._app.mask, self._canvas.viewport
        under = piece_at(mask, view.x, view.y)
        if under and under.included:
            return under
        centre = np.array([view.x, view.y])
        return min(
            mask.included, key=lambda p: np.hypot(*(centre - p.grid.box.centre)), default=None
        )

    def step(self, by: int) -> None:
        app, mask = self._app, self._app.mask
        if self._bands and (self.index is not None or self._bands[0] is mask):
            self._go(self._bands[1], by)
        elif app.idle:
            mpp = app.slide.mpp

            def done(bands: Bands) -> None:
                self._bands, self._made_for = (mask, bands), None
                self._go(bands, by)

            app.tasks.run("Following the epithelium", lambda p: analyse(mask, mpp, p), done)

    def to_piece(self, by: int) -> None:
        pieces, present = self._app.mask.included, self.piece
        if present is None:
            return
        view = self._canvas.viewport
        from_afar = view.zoom < 0.8 * view.showing(present.grid.box).zoom
        index = (0 if by > 0 else -1) if from_afar else pieces.index(present) + by
        piece, self.index = pieces[index % len(pieces)], None
        self._canvas.look_at(piece.grid.box)
        self._app.say(f"Piece {piece.number}{', checked' * piece.checked}.")

    def _go(self, bands: Bands, by: int) -> None:
        app, view = self._app, self._canvas.viewport
        angle = None if self._display.bar.surface_up.isChecked() else view.angle_deg
        in_view = self.index is not None and self._shows(view, self.stops[self.index])
        if (view.width, view.height, angle) != self._made_for:
            self._made_for, in_view = (view.width, view.height, angle), False
            self.stops = route_along(bands, view.width, view.height, app.slide.mpp, angle)
            self._shown.clear()
        if not self.stops:
            app.say("The mask has no epithelium to walk along.")
            return
        index = self.index + by if in_view and self.index is not None else self._first(view, by)
        if not 0 <= index < len(self.stops):  # a walk that began midway has the rest still to do
            index = next((n for n in range(len(self.stops))[::by] if n not in self._shown), -1)
        elif by > 0 and self._is_new and len(self._shown) == len(self.stops):
            index = -1
        if index < 0:
            self.index = None
            self._shown.clear()
            self._canvas.look_at_slide()
            app.say("That was all of the band. If the whole mask is right, press C.")
            return
        self.index, self._canvas.viewport = index, self._view_at(index)
        self._is_new = index not in self._shown
        self._shown.add(index)
        app.say(self._where(index))
        if 0 <= index + by < len(self.stops):
            self._display.layers.expect(self._view_at(index + by))

    def _first(self, view: Viewport, by: int) -> int:
        """From afar, the first stop in view; from close by, the nearest."""
        shown = [index for index, stop in enumerate(self.stops) if self._shows(view, stop)]
        if shown and view.zoom < 0.7 * self.stops[shown[0]].zoom:
            return shown[0 if by > 0 else -1]
        return int(np.argmin([np.hypot(stop.x - view.x, stop.y - view.y) for stop in self.stops]))

    def _where(self, index: int) -> str:
        here, *later = (piece_at(self._app.mask, s.x, s.y) for s in self.stops[index:])
        text = f"View {index + 1} of {len(self.stops)}."
        if here and here not in later and not here.checked:
            text += f" This is the end of piece {here.number}; Shift+C marks it as checked."
        return text

    def _view_at(self, index: int) -> Viewport:
        return replace(self._canvas.viewport, **asdict(self.stops[index]))

    def _forget(self) -> None:
        self._bands = self._made_for = self.index = None

    @staticmethod
    def _shows(view: Viewport, stop: Stop) -> bool:
        x, y = view.on_screen((stop.x, stop.y))
        return bool(0 <= x <= view.width and 0 <= y <= view.height)
