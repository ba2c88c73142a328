"""The user's choices that are not about one slide."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from napari_patcher.files import write_atomically
from napari_patcher.home import home
from napari_patcher.workspace.recipe import Recipe


class Preferences(BaseModel, frozen=True):
    version: int = 1
    folder: str = ""
    """Where a file was last chosen."""
    classes: tuple[str, ...] = ("benign", "low-grade", "high-grade")
    recipe: Recipe = Recipe()
    unit: str = "µm"
    """Of the lengths in `recipe`."""
    recent: tuple[str, ...] = ()
    """The folders that were opened last, the latest first."""
    last_slide: str = ""
    theme: str = ""
    reviewer: str = ""
    """The name that decisions carry, if not that of the user's home folder."""
    model: str = ""
    """The file of the model that makes first masks in the app, if not the built-in one."""

    @classmethod
    def load(cls) -> Self:
        """Read the preferences. A file that makes no sense is kept under another name."""
        if not _path().exists():
            return cls()
        try:
            return cls.model_validate_json(_path().read_bytes())
        except ValidationError:
            _path().replace(_path().with_name("preferences-unreadable.json"))
            return cls()

    def save(self) -> None:
        write_atomically(_path(), self.model_dump_json(indent=1).encode())


def _path() -> Path:
    return home() / "preferences.json"
