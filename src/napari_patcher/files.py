"""Paths, and writing a file so that a crash leaves either the old one or the new one."""

import os
import time
import uuid
from collections.abc import Iterable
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
            _replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror})") from error


def _replace(source: Path, target: Path) -> None:
    """Windows refuses for as long as a reader or a virus scanner has either file open."""
    for pause in _PAUSES_SECONDS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)
