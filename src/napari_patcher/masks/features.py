"""How each small cell of a piece looks: its stain, its texture and its depth below the surface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.masks.surface import Surface, body_of
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, blurred, doubled, grown, halved, shrunk
from napari_patcher.slides.tissue import density_of, tissue_in

FINE_MPP = 2.4
"""Pieces are looked at where a nucleus is about three pixels wide. A cell is 2 × 2 of these."""
MOST_FINE_PIXELS = 1.5e6
UNSCALED_LENGTH = 1100
"""Where the scale is unknown, the picture is looked at no longer than this many fine pixels."""
UNSCALED_FRAGMENT = 500
"""But a piece of it is not shrunk to less than this."""
UNSCALED_THUMBNAIL = 700
"""An unscaled image shorter than this is taken for a thumbnail, and enlarged."""
FAINTEST_FILM = 0.4
"""Below this share of the tissue's lower quartile of density lie only mucus and blur."""
CLEAR = 0.02
"""Outside the tissue, a lower density than this is nothing but glass."""
LEAST_EOSIN = 0.035
"""How much more green than red or blue the bulk of the tissue absorbs, if it is stained pink."""
EOSIN_TAKEN = 0.65
"""How much of the pinkest tissue's red density is put down to eosin."""

LOOKS = 25
"""How many features tell how a cell looks. One more, the last, tells its depth."""
DEPTH = LOOKS
COLOUR = slice(0, 3)
"""The features that are the cell's own colour."""
PINKNESS = 10
"""The feature that is the hue between the nuclei, from blue to pink."""
SOLIDITY = 22
"""The feature that is 1 in solid tissue, and less among loose strands."""
STREAKS = 24
"""The feature that is high where thin, clear gaps run side by side, as in loose keratin."""

_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Survey:
    """All that is measured on a piece's grid. It depends on the slide alone, not on the mask."""

    grid: Grid
    """Where the cells lie."""
    tissue: Region
    """On a grid twice as fine as the cells'."""
    surface: Surface
    features: NDArray[np.float16]
    """Rows × columns × (`LOOKS` + 1)."""
    pink: bool
    """True for H&E and the like, and False for immunostains, whose stroma is nearly unstained."""
    cytoplasm: Floats
    """The logarithm of the stain between the nuclei, leaving out what marks stroma."""
    fine_cytoplasm: Floats
    blueness: Floats
    """How much more red than blue is absorbed, which is haematoxylin's doing."""
    bare: Region
    """Clear glass outside the tissue."""

    @property
    def nbytes(self) -> int:
        arrays = self.features, self.tissue, self.cytoplasm, self.fine_cytoplasm, self.blueness
        return self.surface.nbytes + sum(array.nbytes for array in arrays)

    def at(self, cells: NDArray[np.intp]) -> Floats:
        """Return a row of features for each flat index in `cells`."""
        return self.features.reshape(-1, LOOKS + 1).take(cells, axis=0).astype(np.float32)

    def sample(self, array: NDArray[Any], grid: Grid) -> NDArray[Any]:
        """Return `array`, which lies on the surveyed `grid`, at the cells' centres."""
        # The last cells may hang over the grid's edge.
        rows, columns = (
            np.minimum((np.arange(count) + 0.5) * self.grid.step / grid.step, length - 1).astype(
                int
            )
            for count, length in zip(self.grid.shape, grid.shape, strict=True)
        )
        return array.take(rows, 0).take(columns, 1)

    def spread(self, shares: NDArray[Any], grid: Grid) -> Pixels:
        """Interpolate `shares` from 0 to 1, on cells or fine pixels, to 0..255 on `grid`."""
        zoom = shares.shape[0] / self.grid.rows * grid.step / self.grid.step
        shift = (zoom - 1) / 2
        return cv2.warpAffine(
            cv2.convertScaleAbs(shares.astype(np.float32), alpha=255),
            np.array([[zoom, 0, shift], [0, zoom, shift]]),
            (grid.columns, grid.rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def outline(self, cells: Region) -> Region:
        """Return `cells` on the fine grid: smooth inside the tissue, and true to its edge."""
        body = self.surface.body
        wide = doubled(blurred(cells | (grown(cells, 1) & ~body), 0.6)) > 0.5
        return wide & (self.tissue | (doubled(self.surface.depth) > 2))


def survey(slide: Slide, grid: Grid, most_pixels: float = MOST_FINE_PIXELS) -> Survey:
    """Read the part of `slide` under a piece's `grid`, and measure it."""
    step = cell_step(slide, grid, most_pixels)
    columns, rows = math.ceil(grid.box.width / step), math.ceil(grid.box.height / step)
    rgb = slide.read_grid(Grid(grid.x, grid.y, 2 * columns, 2 * rows, step / 2))
    glass = glass_colour(rgb)
    tissue, density = tissue_in(rgb, glass), density_of(rgb, glass)
    pink = False
    if tissue.any():
        red, green, blue = density.reshape(-1, 3)[np.flatnonzero(tissue)[::7]].T
        pink = bool(np.percentile(green - np.maximum(red, blue), 40) > LEAST_EOSIN)
        tissue &= density[..., 1] > FAINTEST_FILM * np.percentile(green, 25)
    surface = Surface.of(body_of(tissue, density[..., 1], pink))
    tones = _Tones(density, tissue)
    planes = [*tones.looks(surface.body), np.log1p(surface.depth)]
    # OpenCV interleaves the planes fastest, and takes half floats when they pass for integers.
    features = cv2.merge([plane.astype(np.float16).view(np.uint16) for plane in planes])
    cells = Grid(grid.x, grid.y, columns, rows, step)
    return Survey(
        cells,
        tissue,
        surface,
        features.view(np.float16),
        pink,
        *tones.cytoplasm(pink),
        tones.blueness(),
        ~surface.body & (halved(np.ascontiguousarray(density[..., 1])) < CLEAR),
    )


def cell_step(slide: Slide, grid: Grid, most_pixels: float) -> float:
    """Return how many slide pixels a cell spans, if at most `most_pixels` fine ones are read."""
    box = grid.box
    if slide.mpp:
        step = FINE_MPP / slide.mpp
    else:
        length, whole = max(box.width, box.height), max(slide.width, slide.height)
        # A piece that is small beside its picture is taken to be small in truth.
        step = min(whole / UNSCALED_LENGTH, length / UNSCALED_FRAGMENT)
        step = max(step, min(1, whole / UNSCALED_THUMBNAIL))
    return 2 * max(step, 0.5, math.sqrt(box.width * box.height / most_pixels))


class _Tones:
    """The tissue's colours, from which the features are averaged without counting the glass."""

    def __init__(self, density: Floats, tissue: Region) -> None:
        # The root gives pale immunostains as much room as dense H&E.
        tone = cv2.sqrt(density + np.float32(0.01))
        self._raw = tone
        inside = shrunk(tissue, 1)
        trust = np.maximum(inside, np.float32(0.03) * tissue) + np.float32(1e-3)
        self._weight = halved(trust)
        self._totals = {sigma: blurred(self._weight, sigma) for sigma in (0.8, 1.5, 2.5, 5)}
        # Glass would make every edge and crack look pale, so it takes the tone beside it.
        beside = blurred(halved(tone * trust[..., None]), 0.8) / self._totals[0.8][..., None]
        self._tone = cv2.copyTo(tone, inside.view(np.uint8), doubled(beside))
        # What is left between the nuclei: cytoplasm in epithelium, but gaps or collagen in stroma.
        self._between = halved(cv2.erode(self._tone, _SQUARE))

    def cytoplasm(self, pink: bool) -> tuple[Floats, Floats]:
        """Return the logarithm of the stain between the nuclei, on cells and on fine pixels."""
        coarse = [self._average(plane, 1.5) ** 2 for plane in cv2.split(self._between)]
        fine = [
            plane**2 for plane in cv2.split(cv2.morphologyEx(self._raw, cv2.MORPH_OPEN, _SQUARE))
        ]
        solid = self._weight > 0.9
        if not (pink and solid.any()):
            return _immuno_stain(*coarse), _immuno_stain(*fine)
        red, green = coarse[0][solid], coarse[1][solid]
        eosin = EOSIN_TAKEN * float(np.percentile(red / green, 10))
        floor = 0.25 * float(np.median(red))  # keeps the noise of the palest tissue small
        return _basophilia(coarse, eosin, floor), _basophilia(fine, eosin, floor)

    def blueness(self) -> Floats:
        red, _, blue = cv2.split(halved(self._tone))
        return self._average(red * red - blue * blue, 2.5)

    def looks(self, body: Region) -> Iterator[Floats]:
        """Yield `LOOKS` planes. None depends on how the piece is turned."""
        average = self._average
        colour, between = _opponents(halved(self._tone)), _opponents(self._between)
        nuclei = _opponents(halved(cv2.dilate(self._tone, _SQUARE)))
        for planes, sigmas in ((colour, (0.8, 2.5, 5)), (between, (1.5,)), (nuclei, (1.5,))):
            for sigma in sigmas:
                yield from (average(plane, sigma) for plane in planes)
        grain = (nuclei[0] - between[0]) / colour[0]
        yield from (average(grain, 1.5), average(grain, 5))
        for plane in colour[:2]:
            yield cv2.sqrt(average((plane - average(plane, 1.5)) ** 2, 2.5))
        xx, yy, xy = (average(plane, 2.5) for plane in _gradient_products(self._tone[..., 1]))
        energy = xx + yy + 1e-5
        yield cv2.sqrt(energy)
        yield cv2.magnitude(xx - yy, 2 * xy) / energy  # high along fibres, low among round cells
        yield average(cv2.morphologyEx(between[0], cv2.MORPH_OPEN, _SQUARE, iterations=2), 0.8)
        yield self._totals[1.5] / (blurred(body, 1.5) + 0.1)
        yield blurred(halved(self._raw[..., 1]), 0.6)
        yield self._streaks()

    def _streaks(self) -> Floats:
        density = self._raw[..., 1] ** 2
        sealed = cv2.morphologyEx(density, cv2.MORPH_CLOSE, _SQUARE, iterations=2)
        xx, yy, xy = _gradient_products((sealed - density) / (sealed + 0.15))
        return 8 * cv2.sqrt(cv2.magnitude(blurred(xx - yy, 1.5), blurred(2 * xy, 1.5)))

    def _average(self, plane: Floats, sigma: float) -> Floats:
        return blurred(plane * self._weight, sigma) / self._totals[sigma]


def _basophilia(density: list[Floats], eosin: float, floor: float) -> Floats:
    """Return the red density without eosin's part, which is the share `eosin` of the green."""
    return np.log(np.maximum(density[0] - eosin * density[1], 0) + floor)


def _immuno_stain(red: Floats, green: Floats, blue: Floats) -> Floats:
    # Haematoxylin absorbs little blue, so a chromogen counts for more than crowded nuclei.
    return np.log((blue + green + np.maximum(green - red, 0)) / 2)


def _opponents(tone: Floats) -> list[Floats]:
    """Return the red tone, which shows nuclei, and two hues: blue to pink, and blue to brown."""
    red, green, blue = cv2.split(tone)
    total = red + green + blue
    return [red, (green - red) / total, (blue - green) / total]


def _gradient_products(plane: Floats) -> list[Floats]:
    across, down = cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)
    return [halved(across * across), halved(down * down), halved(across * down)]
