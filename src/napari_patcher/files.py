"""Paths, and writing a file so that a crash leaves either the old one or the new one."""

import os
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import FileError

_PAUSES_SECONDS = 0.02, 0.1, 0.4


def paths_in(given: Iterable[Path | str] | Path | str) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(given)] if isinstance(given, Path | str) else list(map(Path, given))


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step, making its folder if need be."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            replace_file(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror})") from error


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, waiting a moment if another program has either open."""
    _retry(lambda: source.replace(target))


def remove_file(path: Path) -> None:
    """Delete `path` if it is there, waiting a moment if another program has it open."""
    _retry(lambda: path.unlink(missing_ok=True))


def _retry(action: Callable[[], object]) -> None:
    # Windows refuses for as long as a reader or a virus scanner has the file open.
    for pause in _PAUSES_SECONDS:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()
