"""The splits of earlier exports, kept with the saved work so that no patient changes sides."""

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from napari_patcher.errors import FileError
from napari_patcher.export.options import SPLITS, ExportOptions
from napari_patcher.export.planned import PlannedSlide
from napari_patcher.failures import writing_into
from napari_patcher.files import write_atomically

_HISTORY = TypeAdapter(dict[str, str])


def read_history(work: Path, options: ExportOptions) -> dict[str, str]:
    """Return the split of each link that was exported with these shares and this seed."""
    if not options.splits or not (path := _path(work, options.splits, options.seed)).exists():
        return {}
    try:
        return _HISTORY.validate_json(path.read_bytes())
    except ValidationError as error:
        cause = "this record of earlier splits is damaged; restore it, or delete it to draw anew"
        raise FileError(path, cause) from error


def add_to_history(work: Path, options: ExportOptions, slides: Iterable[PlannedSlide]) -> None:
    new = {link: slide.split for slide in slides if slide.split in SPLITS for link in slide.links}
    if options.splits and new:
        path = _path(work, options.splits, options.seed)
        with writing_into(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                write_atomically(path, _HISTORY.dump_json(read_history(work, options) | new))


def _path(work: Path, shares: tuple[float, ...], seed: int) -> Path:
    percents = "-".join(f"{100 * share / sum(shares):.4g}" for share in shares)
    return work / "splits" / f"{percents}_seed{seed}.json"
