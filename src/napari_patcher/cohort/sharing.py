"""A leading slide's mask and patches, made once in a run for all the stains that take them.

On one computer, jobs leave them for each other in a temporary folder. A cluster has no such folder,
and they hold names and notes that a coded export must not, so there the scheduler hands them over.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from filelock import FileLock

from napari_patcher.cohort.survey import SlideJob
from napari_patcher.cohort.transport import from_bytes, to_bytes
from napari_patcher.export.naming import digest
from napari_patcher.files import write_atomically
from napari_patcher.progress import Progress

if TYPE_CHECKING:
    from napari_patcher.workspace.workspace import Selection, Workspace


@contextmanager
def sharing(jobs: Sequence[SlideJob]) -> Iterator[list[SlideJob]]:
    """Yield the jobs with a folder for their leaders' work, which lasts as long as the block."""
    with TemporaryDirectory(prefix="napari-patcher-", ignore_cleanup_errors=True) as folder:
        yield [replace(job, shared=Path(folder)) for job in jobs]


def leading_selection(job: SlideJob, leader: "Workspace", progress: Progress) -> "Selection":
    """Return the leader's selection. The first job to ask makes it, and the others wait for it."""
    if isinstance(job.shared, bytes):
        return from_bytes(job.shared)
    if job.shared is None or leader.saved.review_has_begun:  # saved patches cost next to nothing
        return leader.selection(job.recipe.patching, progress)
    file = job.shared / digest(str(job.patched_path))
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            made = leader.selection(job.recipe.patching, progress)
            write_atomically(file, to_bytes(made))
            return made
    return from_bytes(file.read_bytes())
