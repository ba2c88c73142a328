"""What the values in a label image stand for."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.masks.files.formats import COLOURS, JPEG, AmbiguousClass
from napari_patcher.masks.files.images import (
    MOST_CLASSES,
    NOT_A_MASK,
    TRANSPARENT,
    LabelImage,
    pack,
)
from napari_patcher.masks.files.runs import Runs
from napari_patcher.masks.model import EPITHELIUM, GLASS, PAINTED_GLASS, STROMA

Values = NDArray[np.int64]
Flags = NDArray[np.bool_]

NOT_JUDGED = 255
"""Beside the labels 1 and 2, this marks what a training mask leaves open. It is read as glass."""
WHITE, BLACK = 0xFFFFFF, 0
MOSTLY = 0.75
_GREY = 0x010101
_NOISE = 24
"""How far JPEG moves a flat colour, in grey levels."""
_FEW = 12
"""An image with no more values than this was not smoothed."""
_LEAST_CONTRAST = 100
_THIRD_TONE = 0.15
"""A value with this share of the figure's area is a class of its own, and not an edge."""
_OUR_COLOURS = pack(np.array(list(COLOURS.values())))


class Census:
    """An image's distinct values, in rising order, with the colour and area of each."""

    def __init__(self, image: LabelImage) -> None:
        self.runs = image.runs
        values = image.runs.values
        if values.dtype.kind == "f":
            values = np.nan_to_num(values)
            whole = (values == np.rint(values)).all()
            values = values if whole else np.rint(values * 255)  # probabilities
        self.values, self._of_run = np.unique(values.astype(np.int64), return_inverse=True)
        self.areas = np.bincount(self._of_run, image.runs.lengths)
        self.numbered = not image.in_colour
        if image.palette is not None:
            self.colours = image.palette.take(self.values, mode="clip").astype(np.int64)
        elif image.in_colour:
            self.colours = self.values
            if ((self.values % _GREY == 0) & (self.values >= 0)).all():
                self.values, self.numbered = self.values // _GREY, True
        else:
            sixteen_bit = self.values[-1] > 255
            self.colours = np.clip(self.values >> 8 if sixteen_bit else self.values, 0, 255) * _GREY
        self.has_palette = image.palette is not None

    def painted(self, labels: NDArray[np.generic]) -> Runs:
        """Return the image with each distinct value replaced by its entry in `labels`."""
        return self.runs.with_values(labels.astype(np.uint8)[self._of_run])

    def name(self, index: int) -> str:
        return str(self.values[index]) if self.numbered else f"#{self.colours[index]:06x}"


def is_mask(image: LabelImage) -> bool:
    """Tell a few flat colours on a plain ground from a photograph."""
    census = Census(image)
    if len(census.values) > MOST_CLASSES:
        return _two_tones(census) is not None
    return census.numbered or bool(np.isin(census.colours, (TRANSPARENT, WHITE, BLACK)).any())


def labels_in(
    path: Path, image: LabelImage, epithelium_class: str | None, glass: Callable[[], Flags]
) -> Runs:
    """Return the image as labels. `glass` gives a coarse picture of the slide's bare glass."""
    census = Census(image)
    smoothed = len(census.values) > _FEW or path.suffix.lower() in JPEG
    if smoothed and (light := _two_tones(census)) is not None:
        return census.painted(_light_or_dark(census, light, glass))
    if len(census.values) > MOST_CLASSES:
        raise FileError(path, NOT_A_MASK)

    ground = _ground(census)
    names = {census.name(index): index for index in range(len(ground)) if not ground[index]}
    standard = _standard(census)
    asked = names.get((epithelium_class or "").strip().lower())
    if standard is not None and (asked is None or standard[asked] == EPITHELIUM):
        # A class's name may be meant for the outlines of other slides; a number is meant for this.
        if epithelium_class and epithelium_class.isdigit() and asked is None and names:
            raise AmbiguousClass(path, list(names), epithelium_class)
        return census.painted(standard)
    if asked is not None:
        return census.painted(np.arange(len(ground)) == asked)
    if np.isin(census.colours, (BLACK, WHITE)).all():
        return census.painted(_light_or_dark(census, census.colours == WHITE, glass))
    if len(names) > 1:
        raise AmbiguousClass(path, list(names), epithelium_class)
    return census.painted(~ground)


def unjudged_in(image: LabelImage) -> Runs:
    """Return 1 where a training mask leaves the label open."""
    census = Census(image)
    return census.painted((census.values == NOT_JUDGED) & (_standard(census) is not None))


def strokes_in(path: Path, image: LabelImage) -> Runs:
    census = Census(image)
    if not census.numbered or census.values[0] < 0 or census.values[-1] > PAINTED_GLASS:
        cause = "has other values than 0 (unpainted), 1 (epithelium), 2 (stroma) and 3 (glass)"
        raise FileError(path, cause)
    return census.painted(census.values)


def _standard(census: Census) -> Pixels | None:
    """Return each value's label, if the image follows our numbers or our colours."""
    if np.isin(census.colours, _OUR_COLOURS).all():
        return (census.colours[:, None] == _OUR_COLOURS).argmax(1).astype(np.uint8)
    values, labelled = census.values, np.isin(census.values, (EPITHELIUM, STROMA))
    if not census.numbered or not (labelled | (values == GLASS) | (values == NOT_JUDGED)).all():
        return None
    # An image editor may put a palette in any order; then the colours tell what is background.
    in_doubt = census.has_palette and len(values) == len(set(census.colours)) == 2
    reordered = in_doubt and np.isin(census.colours[labelled], (WHITE, BLACK)).any()
    if not labelled.any() or reordered:
        return None
    return (values * labelled).astype(np.uint8)


def _ground(census: Census) -> Flags:
    """Return which value, if any, is the background."""
    if (census.colours == TRANSPARENT).any():
        return census.colours == TRANSPARENT
    plain = np.isin(census.colours, (WHITE, BLACK))
    if census.numbered and not census.has_palette and census.values[0] == GLASS:
        plain = census.values == GLASS
    return plain & (np.arange(len(plain)) == np.argmax(census.areas * plain))


def _light_or_dark(census: Census, light: Flags, glass: Callable[[], Flags]) -> Flags:
    """Return the epithelium of a two-tone mask: the light tone, unless that covers the glass."""
    bare = glass()
    down, across = ((np.arange(count) + 0.5) / count for count in bare.shape)
    shown = census.painted(light).at(down, across)
    return ~light if (shown[bare] if bare.any() else shown).mean() > MOSTLY else light


def _two_tones(census: Census) -> Flags | None:
    """Return the lighter tone of a mask that smoothing or JPEG gave many values, or None."""
    packed = np.where(census.colours == TRANSPARENT, WHITE, census.colours)
    rgb = packed[:, None] >> np.array([16, 8, 0]) & 255

    def distances(to: int) -> Values:
        return np.abs(rgb - rgb[to]).max(1)

    plain = np.isin(packed, (WHITE, BLACK))
    ground = int(np.argmax(census.areas * plain))
    from_ground = distances(ground)
    far = from_ground > from_ground.max() / 2
    figure = int(np.argmax(census.areas * far))
    from_figure = distances(figure)
    flat = census.areas[far & (from_figure <= _NOISE)].sum() >= MOSTLY * census.areas[far].sum()
    between = census.areas * (np.minimum(from_ground, from_figure) > _NOISE)
    if (
        not plain[np.argmax(census.areas * ~far)]
        or not flat
        or from_ground[figure] < _LEAST_CONTRAST
        or between.max() > _THIRD_TONE * census.areas[far].sum()
    ):
        return None
    return (from_figure < from_ground) == (packed[ground] == BLACK)
