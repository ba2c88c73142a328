"""Settings that are chosen in the app and used again from the command line."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from napari_patcher.errors import FileError
from napari_patcher.export.options import ExportOptions
from napari_patcher.failures import reading
from napari_patcher.files import write_atomically
from napari_patcher.patchers.settings import PatchSettings


@dataclass(frozen=True)
class Recipe:
    __pydantic_config__ = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    patching: PatchSettings = field(default_factory=PatchSettings)
    export: ExportOptions = field(default_factory=ExportOptions)


def read_recipe(path: Path | str) -> Recipe:
    with reading(Path(path)):
        text = Path(path).read_text("utf-8-sig", "replace")
    try:
        return TypeAdapter(Recipe).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = f"{where}: {first['msg']}" if where else first["msg"]
        raise FileError(
            path, f"is not a settings file that this version reads ({cause})"
        ) from error


def write_recipe(path: Path, recipe: Recipe) -> None:
    write_atomically(path, TypeAdapter(Recipe).dump_json(recipe, indent=2))
