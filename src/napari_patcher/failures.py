"""Turning what libraries and the system raise about a file into a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.progress import Cancelled


@contextmanager
def reading(path: Path, kind: str = "") -> Iterator[None]:
    """`kind`, such as "GeoJSON", is what the file is taken for without being known to be it."""
    try:
        yield
    except (PatcherError, Cancelled):
        raise
    except MemoryError as error:
        raise FileError(path, "there is not enough memory to read it") from error
    except Exception as error:  # on a broken file, the parsers raise nearly every kind
        if isinstance(error, OSError) and error.strerror:
            raise FileError(path, f"cannot be read ({error.strerror})") from error
        fault = f"is damaged, or is not {kind}" if kind else "is damaged or cut short"
        raise FileError(path, f"{fault} ({error})") from error


@contextmanager
def writing_into(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename or folder
        raise FileError(place, f"cannot be written ({error.strerror})") from error
