"""Which part of a slide a label image spans: all of it, the scanned area, or a named region."""

import re
from pathlib import Path

import cv2

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.files.fit import fits_a_region_better
from napari_patcher.masks.files.runs import Runs
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.progress import Progress
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Region, shrunk

_MOST_SHARE_ON_GLASS = 0.5
_GLASS_NOISE = 6
"""How much darker than the slide's glass, in grey levels, bare glass may be."""
_LEAST_GLASS, _LEAST_TISSUE = 0.01, 0.001
"""With a smaller share of either, a slide cannot show where a mask belongs."""

_CORNER = r"(?<![a-z])x[=_-]?(\d+)[,_ -]*y[=_-]?(\d+)"
_REGIONS = (
    # QuPath's tiles, `[d=4,x=200,y=300,w=800,h=500]`, and the like from scripts.
    re.compile(_CORNER + r"[,_ -]*w(?:idth)?[=_-]?(\d+)[,_ -]*h(?:eight)?[=_-]?(\d+)", re.I),
    # QuPath's regions, `(4.00,200,300,800,500)`, which start with the downsampling.
    re.compile(r"\([\d.,]+?, ?(\d+), ?(\d+), ?(\d+), ?(\d+)\)"),
    re.compile(_CORNER, re.I),
)

Size = tuple[int, int]


def region_in_name(name: str) -> tuple[int, ...] | None:
    """Return the x, y, width and height that a file's name gives, or only x and y."""
    match = next(filter(None, (pattern.search(name) for pattern in _REGIONS)), None)
    return tuple(map(int, match.groups())) if match else None


def named_region(path: Path, slide: Slide) -> Box | None:
    """Return the region of `slide` that an image's name gives, unless the slide is that region."""
    numbers, own = region_in_name(path.name), region_in_name(slide.path.name)
    if numbers is None or numbers == own:
        return None
    if own:
        raise FileError(path, f"is named for another region than {slide.path.name}")
    if len(numbers) < 4:
        cause = "is named for a region, but not with its size"
        raise FileError(path, f"{cause}; name it like [x=200,y=300,w=800,h=500], in slide pixels")
    left, top = numbers[0] + slide.origin[0], numbers[1] + slide.origin[1]
    region = Box(left, top, left + numbers[2], top + numbers[3])
    if region != region.clipped(slide.box) or min(numbers[2:]) == 0:
        cause = f"is named for a region of {_in_words(region)} at x {left:,}, y {top:,}"
        raise FileError(path, f"{cause}, which is not within the slide, {_in_words(slide.box)}")
    return region


def spans_of(path: Path, size: Size, slide: Slide, region: Box | None) -> list[Box]:
    """Return what an image of `size` may span. QuPath's span no more than the scanned area."""
    if region:
        if not _same_shape(size, region):
            cause = f"is {size[0]:,} × {size[1]:,} px, which is not the shape of the region"
            raise FileError(path, f"{cause} in its name, {_in_words(region)}")
        return [region]
    spans = [box for box in dict.fromkeys((slide.box, slide.scanned)) if _same_shape(size, box)]
    if not spans:
        check_shape(path, size, slide.box)
    return [box for box in spans if (box.width, box.height) == size] or spans


def check_shape(path: Path, size: Size, slide_box: Box) -> None:
    """Raise unless an image of `size` has the slide's shape."""
    if not _same_shape(size, slide_box):
        cause = f"is {size[0]:,} × {size[1]:,} px, which is not the shape of the slide"
        advice = "it must span the whole slide, at any scale"
        raise FileError(path, f"{cause}, {_in_words(slide_box)}; {advice}")


def overview_of(slide: Slide, shape: tuple[int, int], progress: Progress) -> Pixels:
    """Return a picture of `shape` that spans the slide."""
    step = max(slide.width / shape[1], slide.height / shape[0])
    grid = Grid(0, 0, max(1, round(slide.width / step)), max(1, round(slide.height / step)), step)
    return cv2.resize(slide.read_grid(grid, progress), shape[::-1])


def bare_glass(rgb: Pixels) -> Region:
    """Return what is surely glass in an overview. It is empty for a slide that is all one thing."""
    darkest = (glass_colour(rgb) - _GLASS_NOISE).tolist()
    clear = cv2.inRange(cv2.blur(rgb, (5, 5)), tuple(darkest), (255.0, 255.0, 255.0)) > 0
    bare = shrunk(clear, 2)
    return bare & (bare.mean() >= _LEAST_GLASS and 1 - clear.mean() >= _LEAST_TISSUE)


def share_on_glass(labels: Runs, glass: Region) -> float:
    """Return the share of the epithelium that lies on `glass`, a picture of the same span."""
    under = glass[labels.sampled(glass.shape) == EPITHELIUM]
    return float(under.mean()) if under.size else 0.0


def check_not_stretched(path: Path, labels: Runs, span: Box, rgb: Pixels, glass: Region) -> None:
    """Raise where an image that is scaled to `span` does not fit the pictures of that span."""
    if (labels.width, labels.height) == (span.width, span.height):
        return
    if (share := share_on_glass(labels, glass)) > _MOST_SHARE_ON_GLASS:
        cause = f"{share:.0%} of its epithelium lies on bare glass"
    elif fits_a_region_better(labels.sampled(glass.shape), rgb, glass):
        cause = "its outline misses the tissue's, and fits a part of the slide far better"
    else:
        return
    raise FileError(
        path,
        f"does not fit the slide: stretched from {labels.width:,} × {labels.height:,} px to "
        f"{_in_words(span)}, {cause}; name it for the region that it spans, in slide pixels, "
        "like [x=200,y=300,w=800,h=500]",
    )


def _same_shape(size: Size, span: Box) -> bool:
    """Return whether some one scale gives `size`, with each side rounded either way."""
    sides = (size[0], span.width), (size[1], span.height)
    least = max((side - 1) / full for side, full in sides)
    return least <= min((side + 1) / full for side, full in sides)


def _in_words(box: Box) -> str:
    return f"{box.width:,.0f} × {box.height:,.0f} px"
