"""What a TIFF holds: which of its pages are the slide's levels, and at what scale."""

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
_COLOURS = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "YCBCR")


def main_series(file: TiffFile) -> TiffPageSeries:
    """Return the largest image, which leaves out the label, the macro image and the thumbnail."""
    return max(file.series, key=lambda series: _area(series.keyframe))


def find_levels(path: Path, file: TiffFile) -> list[Planes]:
    """Return the levels, the largest first, or refuse an image that is not one plane of colour."""
    main = main_series(file)
    _check_brightfield(path, main)
    candidates = list(main.levels[1:])
    if main.kind in ("generic", "shaped"):  # some programs write each level as an image of its own
        candidates += [other for other in file.series if other.keyframe.is_tiled]
    levels = [main]
    for other in sorted(candidates, key=lambda series: -_area(series.keyframe)):
        if _area(other.keyframe) < _area(levels[-1].keyframe) and _is_reduced(other, main):
            levels.append(other)
    pages = [list(level) for level in levels]
    if any(page is None or page.parent is not file for planes in pages for page in planes):
        raise FileError(path, "is cut short, or keeps part of its image in other files")
    return pages


def find_mpp(path: Path, file: TiffFile) -> float | None:
    """Return the scale from Aperio's or OME's description, or else from the resolution tags."""
    main = main_series(file)
    page: Any = main.keyframe
    if aperio := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description):
        side = float(aperio[1].replace(",", "."))
        return from_pixel_size(path, side, side)
    if file.is_ome and (sides := _ome_pixel_size(file.ome_metadata or "", page)):
        return from_pixel_size(path, *sides)
    tags = [page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution")]
    across, down = (count / length if length else 0 for count, length in tags)
    unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit"), "")
    unit = str((file.imagej_metadata or {}).get("unit", unit))
    return from_resolution(path, across, down or across, unit)


def _ome_pixel_size(xml: str, page: Any) -> tuple[float, float] | None:
    from defusedxml.ElementTree import fromstring

    size = str(page.imagewidth), str(page.imagelength)
    for pixels in fromstring(xml).iterfind(".//{*}Pixels[@PhysicalSizeX]"):
        if (pixels.get("SizeX"), pixels.get("SizeY")) == size:
            across, down = (
                float(pixels.get(f"PhysicalSize{axis}", 0))
                * MICROMETRES_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "XY"
            )
            return across, down or across
    return None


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
