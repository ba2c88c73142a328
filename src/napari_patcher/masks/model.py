"""The mask: for each piece of tissue, a small array that says what lies where."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Pixels, sample_nearest
from napari_patcher.masks.annotations import LEFT_OUT, Annotation, Annotations

GLASS, EPITHELIUM, STROMA = 0, 1, 2
LABEL_NAMES = "glass", "epithelium", "stroma"

UNPAINTED, PAINTED_GLASS = 0, 3
"""Stroke values. Painted epithelium and stroma have the values of their labels."""

LEAST_CONFIDENCE = 0.8
"""A piece whose labels are expected to have a lower Dice than this is doubtful."""


@dataclass(frozen=True)
class Origin:
    """Where a mask came from."""

    kind: Literal["automatic", "beside", "loaded", "carried", "unknown"] = "unknown"
    """From a model, a file beside the slide, a file or layer that was chosen, or another stain."""
    file: str = ""
    classes: tuple[str, ...] = ()
    """Those of the file that were taken as epithelium."""
    model: str = ""
    version: str = ""
    """The model's identity, and the version of napari-patcher that ran it."""
    slide: str = ""
    """The name of the slide that it was carried from."""
    corrected: bool = False
    """True once the user has changed or checked any of it."""
    mpp: float | None = None
    """The scale that an automatic mask was made at. None stands for the file's own."""

    def describe(self) -> str:
        classes = f" ({', '.join(self.classes)})" if self.classes else ""
        source = {
            "automatic": "Automatic",
            "carried": f"Carried over from {self.slide or 'a stain'}",
        }
        file = f"From {self.file or 'a file'}{classes}" if self.kind != "unknown" else "Saved"
        return source.get(self.kind, file) + ", corrected by hand" * self.corrected


@dataclass(eq=False)
class Piece:
    """One piece of tissue. Its three arrays lie on `grid`.

    The grids of neighbouring pieces may overlap, but their territories never do, and outside its
    territory a piece's labels are glass and its strokes unpainted.
    """

    number: int
    grid: Grid
    territory: NDArray[np.bool_]
    labels: Pixels
    strokes: Pixels
    """What the user painted by hand. No automatic step changes the labels there."""
    included: bool = True
    """False where the user left the piece out: it then gets no patches."""
    confidence: float | None = None
    """The Dice that the automatic labels were expected to have; None for a mask from a file."""
    checked: bool = False
    """True once the user has said that the labels are right. No automatic step changes them."""

    @property
    def doubtful(self) -> bool:
        unsure = self.confidence is not None and self.confidence < LEAST_CONFIDENCE
        return unsure and not self.checked

    def owns(self, x: float, y: float) -> bool:
        pixel = self.grid.pixel_at(x, y)
        return bool(pixel and self.territory[pixel])

    def respecting_strokes(self, labels: Pixels) -> Pixels:
        """Return automatic `labels` as this piece may take them: in its territory, under paint."""
        painted = np.where(self.strokes == PAINTED_GLASS, np.uint8(GLASS), self.strokes)
        return np.where(self.strokes == UNPAINTED, labels, painted) * self.territory

    def copy(self) -> "Piece":
        return replace(self, labels=self.labels.copy(), strokes=self.strokes.copy())


@dataclass(eq=False)
class Mask:
    """All the pieces of a slide. Their grids share one `step` and start on multiples of it."""

    width: int
    height: int
    """The slide's size, in full-resolution pixels."""
    step: int
    pieces: list[Piece] = field(default_factory=list)
    origin: Origin = Origin()
    annotations: Annotations = ()

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def included(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.included]

    @property
    def unchecked(self) -> list[Piece]:
        return [piece for piece in self.included if not piece.checked]

    @property
    def doubtful(self) -> list[Piece]:
        return [piece for piece in self.included if piece.doubtful]

    @property
    def left_out(self) -> Annotation | None:
        return next((one for one in self.annotations if one.name == LEFT_OUT), None)

    @property
    def teaching(self) -> list[Piece]:
        """The included pieces, less the left-out areas, where nobody mends the labels."""
        if (left_out := self.left_out) is None:
            return self.included
        return [replace(p, territory=p.territory & ~left_out.on(p.grid)) for p in self.included]

    @property
    def paint(self) -> "Mask":
        """The mask with each piece's strokes in place of its labels."""
        return replace(self, pieces=[replace(piece, labels=piece.strokes) for piece in self.pieces])

    def render(self, grid: Grid) -> Pixels:
        """Return the labels of the included pieces on any grid."""
        labels = np.zeros(grid.shape, np.uint8)
        for piece in self.included:
            if piece.grid.box.meets(grid.box):
                window = grid.window(piece.grid.box)
                labels[window] |= sample_nearest(piece.labels, piece.grid.box, grid.cropped(window))
        return labels

    def to_array(self, step: float | None = None) -> Pixels:
        """Return the labels of the whole slide, with pixels `step` of the slide's wide."""
        return self.render(Grid.over(self.box, step or self.step))

    def same_as(self, other: "Mask") -> bool:
        """Whether both masks have the same pieces, labels and annotations."""
        alike = (len(self.pieces), self.annotations) == (len(other.pieces), other.annotations)
        return alike and all(
            ours.grid == theirs.grid and np.array_equal(ours.labels, theirs.labels)
            for ours, theirs in zip(self.pieces, other.pieces, strict=True)
        )

    def with_labels(self, labels: Mapping[int, Pixels]) -> "Mask":
        """Return a mask with `labels`, by piece number, taken as in `with_automatic`."""
        chosen = (piece for piece in self.pieces if piece.number in labels)
        return self.with_automatic(replace(piece, labels=labels[piece.number]) for piece in chosen)

    def with_automatic(self, made: Iterable[Piece]) -> "Mask":
        """Take the labels and confidence of pieces that a program has `made`.

        Paint stays, and so does a piece that is checked or has been reshaped meanwhile.
        """
        new = {(piece.number, piece.grid): piece for piece in made}
        pieces = [
            replace(piece, labels=piece.respecting_strokes(own.labels), confidence=own.confidence)
            if (own := new.get((piece.number, piece.grid))) and not piece.checked
            else piece
            for piece in self.pieces
        ]
        return self if pieces == self.pieces else replace(self, pieces=pieces)
