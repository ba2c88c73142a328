"""The layout of a TIFF: its images, their levels and their scale."""

import re
from pathlib import Path
from typing import Any

from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from napari_patcher.errors import FileError
from napari_patcher.slides.scale import MICROMETRES_IN, from_pixel_size, from_resolution

Planes = list[Any]
"""The pages of one level: a single one, or one each for red, green and blue."""

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_ONLY_BRIGHTFIELD = "only single brightfield images are supported"
_ASSOCIATED = re.compile(
    r"(?<![a-z])(label|macro|thumbnail|overview|preview|barcode)(?![a-z])", re.I
)
_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "YCBCR")


def find_images(file: TiffFile) -> list[TiffPageSeries]:
    """Return the largest image, and then the others that may be scenes, in the file's order."""
    # In a set of OME-TIFFs, each file also lists the images of the others.
    own = [series for series in file.series if series.keyframe.parent is file] or file.series
    main = max(own, key=lambda series: _area(series.keyframe))
    others = (series for series in own if series is not main and not _is_level(series, main))
    return [main, *(series for series in others if not _is_associated(series))]


def find_levels(path: Path, file: TiffFile, main: TiffPageSeries) -> list[Planes]:
    """Return an image's levels, the largest first, or refuse one that is not a plane of colour."""
    _check_brightfield(path, main)
    candidates = [*main.levels[1:], *(other for other in file.series if _is_level(other, main))]
    levels = [main]
    for other in sorted(candidates, key=lambda series: -_area(series.keyframe)):
        if _area(other.keyframe) < _area(levels[-1].keyframe) and _is_reduced(other, main):
            levels.append(other)
    pages = [list(level) for level in levels]
    if any(page is None or page.parent is not file for planes in pages for page in planes):
        raise FileError(path, "is cut short, or keeps part of its image in other files")
    return pages


def find_mpp(path: Path, file: TiffFile, main: TiffPageSeries) -> float | None:
    """Return the scale from Aperio's or OME's description, or else from the resolution tags."""
    page: Any = main.keyframe
    if aperio := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):
        side = float(aperio[1].replace(",", "."))
        return from_pixel_size(path, side, side)
    if file.is_ome and (sides := _ome_pixel_size(file.ome_metadata or "", main)):
        return from_pixel_size(path, *sides)
    tags = [page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution")]
    across, down = (count / length if length else 0 for count, length in tags)
    unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit"), "")
    unit = str((file.imagej_metadata or {}).get("unit", unit))
    return from_resolution(path, across, down or across, unit)


def _ome_pixel_size(xml: str, series: TiffPageSeries) -> tuple[float, float] | None:
    from defusedxml.ElementTree import fromstring

    size = str(series.keyframe.imagewidth), str(series.keyframe.imagelength)
    images = fromstring(xml).iterfind(".//{*}Image")
    for image in sorted(images, key=lambda image: image.get("Name") != series.name):
        for pixels in image.iterfind("{*}Pixels[@PhysicalSizeX]"):
            if (pixels.get("SizeX"), pixels.get("SizeY")) == size:
                across, down = (
                    float(pixels.get(f"PhysicalSize{axis}", 0))
                    * MICROMETRES_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                    for axis in "XY"
                )
                return across, down or across
    return None


def _is_associated(series: TiffPageSeries) -> bool:
    """Return whether an image is marked as a label, a macro image or a thumbnail."""
    page: Any = series.keyframe
    names = [series.name, page.tags.valueof("PageName", "")]
    if series.kind != "ome":  # an OME description is about every image of the file
        names.append(page.description)
    return bool(page.is_reduced or page.is_mask or _ASSOCIATED.search(" ".join(names)))


def _is_level(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """Return whether an image is a level of `main`; some programs write each level as an image."""
    is_smaller = series.keyframe.is_tiled and _area(series.keyframe) < _area(main.keyframe)
    return main.kind in ("generic", "shaped") and is_smaller and _is_reduced(series, main)


def _check_brightfield(path: Path, series: TiffPageSeries) -> None:
    page: Any = series.keyframe
    planes = series.size // page.size
    samples = page.samplesperpixel
    if (planes > 1 and samples > 1) or page.imagedepth > 1 or set("ZT") & set(series.axes):
        count = max(planes, page.imagedepth)
        raise FileError(path, f"is a stack of {count} images; {_ONLY_BRIGHTFIELD}")
    if (colours := PHOTOMETRIC(page.photometric).name) not in _COLOURS:
        kind = "CMYK" if colours == "SEPARATED" else colours
        raise FileError(path, f"its colours are stored as {kind}; save it as 8-bit RGB")
    channels = planes * samples
    if channels not in (1, 3) and not (planes == 1 and channels - len(page.extrasamples) == 3):
        is_grey_and_alpha = channels == 2 and any(page.extrasamples)
        if not is_grey_and_alpha:
            cause = f"has {channels} channels, as in fluorescence; {_ONLY_BRIGHTFIELD}"
            raise FileError(path, cause)
    if page.dtype not in ("uint8", "uint16"):
        raise FileError(path, f"its pixels are of the type {page.dtype}; save it as 8-bit RGB")


def _is_reduced(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    small, full = series.keyframe, main.keyframe
    ratio = max(full.imagewidth, full.imagelength) / max(small.imagewidth, small.imagelength)
    return (
        (len(series), series.dtype) == (len(main), main.dtype)
        and small.samplesperpixel == full.samplesperpixel
        and abs(full.imagewidth / ratio - small.imagewidth) <= 2
        and abs(full.imagelength / ratio - small.imagelength) <= 2
    )


def _area(page: Any) -> int:
    return page.imagewidth * page.imagelength
