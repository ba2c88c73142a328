"""Failures that a user can act on. Their text is shown as it is, without a traceback."""

from pathlib import Path


class PatcherError(Exception):
    """Something the user asked for cannot be done; the message says why."""


class FileError(PatcherError):
    """A file or folder cannot be used; the message names it and the cause."""

    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = Path(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class SettingError(PatcherError, ValueError):
    """A setting is out of range; the message names it."""
