"""What the values in a label image stand for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.masks.files.classes import AmbiguousClass, ClassNames, asked_names
from napari_patcher.masks.files.formats import JPEG
from napari_patcher.masks.files.images import NOT_A_MASK, LabelImage
from napari_patcher.masks.files.palette import PALETTE
from napari_patcher.masks.files.raster import MOST_CLASSES, TRANSPARENT, pack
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
_OUR_COLOURS = pack(PALETTE)


@dataclass(frozen=True, eq=False)
class ImageLabels:
    """A label image's meaning."""

    labels: Runs
    judged: Runs
    """0 where a training mask leaves the label open, and 1 elsewhere."""
    epithelium_classes: tuple[str, ...]


class Histogram:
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

    def covering(self, region: Flags) -> Flags:
        """Return which value, if any, covers most of `region`, a coarse picture of the image."""
        counts = np.bincount(
            self.runs.with_values(self._of_run).sampled(region.shape)[region],
            minlength=len(self.values),
        )
        return counts > MOSTLY * counts.sum()

    def names(self, which: Flags) -> tuple[str, ...]:
        """Return some values as a user types them: `3`, or `#ff0000`."""
        return tuple(self._name(int(index)) for index in np.flatnonzero(which))

    def _name(self, index: int) -> str:
        if self.colours[index] == TRANSPARENT:
            return "transparent"
        return str(self.values[index]) if self.numbered else f"#{self.colours[index]:06x}"


def is_mask(image: LabelImage) -> bool:
    """Return whether an image is a few flat colours on a plain ground, and no photograph."""
    histogram = Histogram(image)
    if len(histogram.values) > MOST_CLASSES:
        return _two_tones(histogram) is not None
    return histogram.numbered or bool(np.isin(histogram.colours, (TRANSPARENT, WHITE, BLACK)).any())


def labels_in(
    path: Path, image: LabelImage, asked: ClassNames, glass: Flags, is_region: bool
) -> ImageLabels:
    """Return an image's meaning. `glass` is a coarse picture of the bare glass under it."""
    histogram = Histogram(image)
    everything = np.ones(len(histogram.values), bool)
    smoothed = len(histogram.values) > _FEW or path.suffix.lower() in JPEG
    if smoothed and not image.is_exact and (light := _two_tones(histogram)) is not None:
        band = _light_or_dark(histogram, light, glass, is_region)
        return ImageLabels(histogram.painted(band), histogram.painted(everything), ())
    if len(histogram.values) > MOST_CLASSES and not image.is_exact:
        raise FileError(path, NOT_A_MASK)
    on_glass = histogram.covering(glass)
    standard = _standard(histogram)
    if standard is not None and standard[on_glass].any():
        standard = None
    ground = _ground(histogram, on_glass)
    chosen = _asked_for(path, histogram, asked, ground, on_glass)
    judged = everything
    labels: NDArray[np.generic]
    if standard is not None and (standard[chosen] == EPITHELIUM).all():
        labels = standard
        judged = (histogram.values != NOT_JUDGED) | (not standard.any())
    elif chosen.any():
        labels = chosen
    elif np.isin(histogram.colours, (BLACK, WHITE)).all():
        labels = _light_or_dark(histogram, histogram.colours == WHITE, glass, is_region)
    elif np.count_nonzero(~ground) > 1:
        raise AmbiguousClass(path, histogram.names(~ground))
    else:
        labels = ~ground
    names = () if labels is standard else histogram.names(labels == EPITHELIUM)
    return ImageLabels(histogram.painted(labels), histogram.painted(judged), names)


def strokes_in(path: Path, image: LabelImage) -> Runs:
    """Return a stroke image's values."""
    histogram = Histogram(image)
    if not histogram.numbered or histogram.values[0] < 0 or histogram.values[-1] > PAINTED_GLASS:
        cause = "has other values than 0 (unpainted), 1 (epithelium), 2 (stroma) and 3 (glass)"
        raise FileError(path, cause)
    return histogram.painted(histogram.values)


def _standard(histogram: Histogram) -> Pixels | None:
    """Return each value's label, if the image follows our numbers or our colours."""
    if np.isin(histogram.colours, _OUR_COLOURS).all():
        return (histogram.colours[:, None] == _OUR_COLOURS).argmax(1).astype(np.uint8)
    values, labelled = histogram.values, np.isin(histogram.values, (EPITHELIUM, STROMA))
    if not histogram.numbered or not (labelled | (values == GLASS) | (values == NOT_JUDGED)).all():
        return None
    # An image editor may put a palette in any order; then the colours tell what is background.
    in_doubt = histogram.has_palette and len(values) == len(set(histogram.colours)) == 2
    reordered = in_doubt and np.isin(histogram.colours[labelled], (WHITE, BLACK)).any()
    if not labelled.any() or reordered:
        return None
    labels = (values * labelled).astype(np.uint8)
    # QuPath numbers the classes in the order in which they were exported.
    if (histogram.colours[values == EPITHELIUM] == _OUR_COLOURS[STROMA]).any() and STROMA in values:
        labels[labelled] = EPITHELIUM + STROMA - labels[labelled]
    return labels


def _asked_for(
    path: Path, histogram: Histogram, asked: ClassNames, ground: Flags, on_glass: Flags
) -> Flags:
    """Return the values that were asked for. Other names are for the outlines of other slides."""
    names, choices = histogram.names(np.ones_like(ground)), histogram.names(~ground)
    words = [word.lower() for word in asked_names(asked, ())]
    chosen = np.isin(names, words)
    if (chosen & on_glass).any():
        cause = f"its {histogram.names(on_glass)[0]} covers the slide's glass"
        raise FileError(path, f"{cause}, so it is not the epithelium")
    values = [word for word in words if word.isdigit() or word.startswith("#")]
    if values and choices and not chosen.any():
        raise AmbiguousClass(path, choices, values[0])
    return chosen


def _ground(histogram: Histogram, on_glass: Flags) -> Flags:
    """Return which values, if any, are the background."""
    transparent = histogram.colours == TRANSPARENT
    if on_glass.any():
        return on_glass | (transparent & (len(on_glass) > 2))
    if transparent.any():
        return transparent
    plain = np.isin(histogram.colours, (WHITE, BLACK))
    if histogram.numbered and not histogram.has_palette and histogram.values[0] == GLASS:
        plain = histogram.values == GLASS
    return plain & (np.arange(len(plain)) == np.argmax(histogram.areas * plain))


def _light_or_dark(histogram: Histogram, light: Flags, glass: Flags, is_region: bool) -> Flags:
    """Return the epithelium of a two-tone mask: the light tone, unless that covers the glass.

    Where no glass shows, the epithelium is still the lesser part of a whole slide.
    """
    shown = histogram.painted(light).sampled(glass.shape)
    if glass.any():
        return ~light if shown[glass].mean() > 0.5 else light
    return ~light if not is_region and shown.mean() > MOSTLY else light


def _two_tones(histogram: Histogram) -> Flags | None:
    """Return the lighter tone of a mask that smoothing or JPEG gave many values, or None."""
    packed = np.where(histogram.colours == TRANSPARENT, WHITE, histogram.colours)
    rgb = packed[:, None] >> np.array([16, 8, 0]) & 255

    def distances(to: int) -> Values:
        return np.abs(rgb - rgb[to]).max(1)

    plain = np.isin(packed, (WHITE, BLACK))
    ground = int(np.argmax(histogram.areas * plain))
    from_ground = distances(ground)
    far = from_ground > from_ground.max() / 2
    figure = int(np.argmax(histogram.areas * far))
    from_figure = distances(figure)
    flat = (
        histogram.areas[far & (from_figure <= _NOISE)].sum() >= MOSTLY * histogram.areas[far].sum()
    )
    between = histogram.areas * (np.minimum(from_ground, from_figure) > _NOISE)
    if (
        not plain[np.argmax(histogram.areas * ~far)]
        or not flat
        or from_ground[figure] < _LEAST_CONTRAST
        or between.max() > _THIRD_TONE * histogram.areas[far].sum()
    ):
        return None
    return (from_figure < from_ground) == (packed[ground] == BLACK)
