"""The key of a coded export: the table that leads from codes back to slides."""

from pathlib import Path

from napari_patcher.checksums import CheckedFile
from napari_patcher.export.planning import Plan
from napari_patcher.tables import write_table


def key_file(folder: Path) -> CheckedFile:
    """Return the key's file. It lies beside the export, so that it isn't shared with it."""
    folder = folder.resolve()
    return CheckedFile.at(folder.parent / f"{folder.name}_key.csv")


def key_table(plan: Plan) -> bytes:
    rows = [
        {"code": slide.name, "case_code": slide.case, "slide": str(slide.path.absolute())}
        for slide in plan
    ]
    return write_table(("code", "case_code", "slide"), rows)
