"""Which files are slides, and what each is called. Cheap to import."""

from pathlib import Path

_DOUBLE = (".ome.tif", ".ome.tiff", ".ome.btf", ".ome.tf2", ".ome.tf8")
SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".qptiff", ".png", ".jpg", ".jpeg"),
    *(".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".dcm", ".czi", ".avs", ".vsi"),
)
"""The endings of slide files, in lower case. A .vsi is listed so that the user hears why not."""


def slide_name(path: Path | str) -> str:
    """Return the file's name without its format's ending: `a.1` for `a.1.ome.tif`."""
    name = Path(path).name
    ending = next((end for end in (*_DOUBLE, *SUFFIXES) if name.lower().endswith(end)), "")
    return name[: len(name) - len(ending)] or name
