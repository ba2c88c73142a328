"""Undo and redo: earlier states, with their masks compressed."""

from collections import deque
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import imagecodecs
import numpy as np

from napari_patcher.geometry import Grid
from napari_patcher.masks.model import Piece
from napari_patcher.work.state import State

MOST_STEPS = 300


@dataclass(frozen=True, eq=False)
class _PackedPiece:
    number: int
    grid: Grid
    included: bool
    confidence: float | None
    checked: bool
    arrays: tuple[bytes, ...]


@dataclass(frozen=True)
class _Step:
    description: str
    state: State
    """The state to go back to, less its mask's pieces."""
    pieces: tuple[_PackedPiece, ...]


class History:
    def __init__(self) -> None:
        self._undo: deque[_Step] = deque(maxlen=MOST_STEPS)
        self._redo: deque[_Step] = deque()
        self._packed: WeakKeyDictionary[Piece, _PackedPiece] = WeakKeyDictionary()

    @property
    def undoable(self) -> str | None:
        """What undo would take back."""
        return self._undo[-1].description if self._undo else None

    @property
    def redoable(self) -> str | None:
        return self._redo[-1].description if self._redo else None

    def record(self, description: str, before: State) -> None:
        self._undo.append(self._pack(description, before))
        self._redo.clear()

    def undo(self, now: State) -> State:
        return self._move(self._undo, self._redo, now)

    def redo(self, now: State) -> State:
        return self._move(self._redo, self._undo, now)

    def _move(self, source: deque[_Step], target: deque[_Step], now: State) -> State:
        step = source.pop()
        target.append(self._pack(step.description, now))
        if step.state.mask is None:
            return step.state
        # Pieces that the step left alone stay the same objects, so nothing is saved or drawn anew.
        present = {self._packed[piece]: piece for piece in (now.mask.pieces if now.mask else ())}
        pieces = [present.get(packed) or self._unpack(packed) for packed in step.pieces]
        if now.mask and (pieces, step.state.mask.origin) == (now.mask.pieces, now.mask.origin):
            return replace(step.state, mask=now.mask)
        return replace(step.state, mask=replace(step.state.mask, pieces=pieces))

    def _pack(self, description: str, state: State) -> _Step:
        if state.mask is None:
            return _Step(description, state, ())
        for piece in state.mask.pieces:
            if piece not in self._packed:
                planes = piece.territory.view(np.uint8), piece.labels, piece.strokes
                arrays = tuple(
                    bytes(imagecodecs.zstd_encode(plane.tobytes(), level=1)) for plane in planes
                )
                marks = piece.included, piece.confidence, piece.checked
                self._packed[piece] = _PackedPiece(piece.number, piece.grid, *marks, arrays)
        pieces = tuple(self._packed[piece] for piece in state.mask.pieces)
        return _Step(description, replace(state, mask=replace(state.mask, pieces=[])), pieces)

    def _unpack(self, packed: _PackedPiece) -> Piece:
        territory, labels, strokes = (
            np.frombuffer(imagecodecs.zstd_decode(array), np.uint8).reshape(packed.grid.shape)
            for array in packed.arrays
        )
        marks = packed.included, packed.confidence, packed.checked
        piece = Piece(packed.number, packed.grid, territory.view(bool), labels, strokes, *marks)
        self._packed[piece] = packed
        return piece
