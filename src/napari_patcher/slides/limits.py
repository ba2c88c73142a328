"""The largest images that are opened. Each is checked from the header, before any decoding."""

from pathlib import Path

from napari_patcher.errors import FileError

MOST_PIXELS_AT_ONCE = 500_000_000
"""For what can only be decoded whole: a PNG, a JPEG, or one compressed strip or tile of a TIFF."""
MOST_PIXELS_WITHOUT_PYRAMID = 2_500_000_000
"""For the smallest level that a file stores, all of which is read to show the slide."""


def check_size(path: Path, width: int, height: int, most: int, what: str) -> None:
    """Refuse an image of over `most` pixels; `what` names the kind of image in the message."""
    if width * height > most:
        raise FileError(
            path,
            f"{width:,} × {height:,} px is over the limit of {most // 10**6:,} megapixels for "
            f"{what}; save it as a tiled, pyramidal TIFF",
        )
