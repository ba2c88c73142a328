"""The saved form of a slide's work, version 2. `docs/saved-work.md` describes it."""

from datetime import datetime
from typing import Literal

import imagecodecs
import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from napari_patcher.geometry import Grid
from napari_patcher.masks.model import Piece
from napari_patcher.work.partners import Match
from napari_patcher.work.state import MaskSource, Result

VERSION = 2
RESULT = TypeAdapter(Result)
MATCHES = TypeAdapter(tuple[Match, ...])
_PART_NAME = r"^[0-9a-f]{24}\.\w+$"


class Header(BaseModel):
    """What every version of the format starts with."""

    format: Literal["napari-patcher work"] = "napari-patcher work"
    version: int


class SavedPiece(BaseModel):
    number: int
    x: float
    y: float
    included: bool
    confidence: float | None = None
    checked: bool = False
    """Version 1 has neither of these two."""
    part: str = Field(pattern=_PART_NAME)


class SavedMask(BaseModel):
    saved_at: datetime
    made_by: str
    width: int
    height: int
    step: int
    pieces: list[SavedPiece]


class SavedResult(BaseModel):
    part: str = Field(pattern=_PART_NAME)
    patches: int
    approved: int
    decisions: int
    undecided: int
    coverage: float


class SavedPartner(BaseModel):
    fingerprint: str
    stain: str
    path: str
    basis: str
    alignment: str = Field(pattern=_PART_NAME)
    matches: str = Field(pattern=_PART_NAME)


class Index(Header):
    """`work.json`: it names the parts that hold the masks and the patches."""

    slide_name: str
    mpp: float | None
    mask_source: MaskSource
    mask: SavedMask | None
    earlier_masks: list[SavedMask]
    results: dict[int, SavedResult]
    chosen: int | None
    partners: list[SavedPartner]
    leader: str | None = Field(pattern=r"^\w+$")

    @property
    def review_has_begun(self) -> bool:
        return any(result.decisions for result in self.results.values())

    @property
    def parts(self) -> set[str]:
        masks = [*self.earlier_masks, *([self.mask] if self.mask else [])]
        pieces = {piece.part for mask in masks for piece in mask.pieces}
        stains = {
            part for partner in self.partners for part in (partner.alignment, partner.matches)
        }
        return pieces | stains | {result.part for result in self.results.values()}


def encode_piece(piece: Piece) -> bytes:
    """Return a grey PNG whose values are label + 4 × stroke + 16 × (in the territory)."""
    packed = piece.labels | piece.strokes << 2 | piece.territory.view(np.uint8) << 4
    options = imagecodecs.PNG
    return bytes(
        imagecodecs.png_encode(
            packed, level=1, strategy=options.STRATEGY.RLE, filter=options.FILTER.NONE
        )
    )


def decode_piece(content: bytes, saved: SavedPiece, step: int) -> Piece:
    packed = imagecodecs.png_decode(content)
    grid = Grid(saved.x, saved.y, packed.shape[1], packed.shape[0], step)
    marks = saved.included, saved.confidence, saved.checked
    return Piece(saved.number, grid, packed >= 16, packed & 3, packed >> 2 & 3, *marks)
