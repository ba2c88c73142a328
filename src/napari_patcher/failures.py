"""Turning errors into words for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_patcher.errors import FileError, PatcherError
from napari_patcher.progress import Cancelled


def explain(error: BaseException, about: Path | None = None) -> str:
    """Return the cause of any error in words. The file that it is `about` is not named again."""
    if isinstance(error, FileError) and error.path == about:
        return error.cause
    if isinstance(error, PatcherError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        if error.filename and Path(error.filename) != about:
            return f"{error.filename}: {error.strerror}"
        return f"cannot be read ({error.strerror})" if error.filename else error.strerror
    return f"failed unexpectedly ({type(error).__name__}: {error})"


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
