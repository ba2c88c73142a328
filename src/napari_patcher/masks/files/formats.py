"""The endings of mask files, and the names and colours of the labels in them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.progress import Cancelled

GEOJSON = (".geojson", ".json")
XML = (".xml",)
PNG = (".png",)
TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
IMAGES = (*PNG, *TIFF, *JPEG)
READABLE = (*GEOJSON, *XML, *IMAGES)
WRITABLE = (*PNG, *TIFF, *GEOJSON)

NAMES = {EPITHELIUM: "Epithelium", STROMA: "Stroma"}
COLOURS = {GLASS: (255, 255, 255), EPITHELIUM: (200, 0, 0), STROMA: (150, 200, 150)}
"""As in QuPath's own label images."""

_CHOICES_NAMED = 12


class AmbiguousClass(FileError):
    """It is not clear which class is the epithelium. Pass one of `choices` as that class."""

    def __init__(self, path: Path | str, choices: Sequence[str], asked: str | None = None) -> None:
        named = ", ".join(f'"{choice}"' for choice in choices[:_CHOICES_NAMED])
        if len(choices) > _CHOICES_NAMED:
            named += f" and {len(choices) - _CHOICES_NAMED} more"
        doubt = f'has no class "{asked}"' if asked else "does not say which class is the epithelium"
        super().__init__(path, f"{doubt}; choose among {named}")
        self.choices = tuple(choices)
        self.args = (path, self.choices, asked)  # lets it cross from a worker process


@contextmanager
def failures_of(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong in parsing `path` into a message."""
    try:
        yield
    except (PatcherError, Cancelled, MemoryError):
        raise
    except Exception as error:  # on a broken file, the parsers raise nearly every kind
        if isinstance(error, OSError) and error.strerror:
            raise FileError(path, f"cannot be read ({error.strerror})") from error
        raise FileError(path, f"is damaged, or is not {kind} ({error})") from error
