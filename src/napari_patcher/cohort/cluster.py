"""Doing jobs on a dask.distributed cluster, whose workers see the same files at the same paths."""

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from napari_patcher.cohort.outcome import Outcome, outcome_path
from napari_patcher.cohort.pool import POLL_SECONDS, Results, checked, slides_done
from napari_patcher.cohort.survey import Failure, SlideJob
from napari_patcher.errors import PatcherError
from napari_patcher.export.naming import PARTS
from napari_patcher.files import write_atomically
from napari_patcher.progress import Cancelled, Progress, each, part

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 600
"""A batch system may take minutes to start a worker."""
_TOKEN = f"{PARTS}/run.token"
"""Names the run that is writing the export. Workers stop when it is no longer theirs."""
_LOOK_SECONDS = 0.2
_DIED = "its worker died, also when run alone; it may be damaged or need more memory"
_LOST = "the scheduler no longer answers; run again to go on"


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        advice = "Install napari-patcher with the extra cluster."
        raise PatcherError(f"a scheduler needs dask.distributed. {advice}") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise PatcherError(f"no dask scheduler answers at {address}") from error
    except (ValueError, TypeError) as error:
        raise PatcherError(f"{address} is not an address such as tcp://HOST:8786") from error
    with ExitStack() as stack:
        # The client logs a traceback for a lost scheduler, which the run reports in plain words.
        log = logging.getLogger("distributed.client")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        stack.callback(client.close)
        yield client


def run_on_cluster(jobs: Sequence[SlideJob], client: Any, progress: Progress) -> Results:
    """Return each job's result.

    The scheduler blames a worker's death on every job that the worker held, even on those that
    only waited there. So each job that it gives up on is tried again, alone.
    """
    token, path = uuid.uuid4().hex, jobs[0].out / _TOKEN
    write_atomically(path, token.encode())
    try:
        results = _share_out(jobs, client, token, progress)
        died = [job for job in jobs if results[job.planned.name] == Failure(job.path, _DIED)]
        rest = part(progress, 1 - len(died) / len(jobs), 1)
        for job, share in each(died, rest, "Trying again alone"):
            results |= _share_out([job], client, token, share)
        return results
    finally:
        path.unlink(missing_ok=True)


def _share_out(jobs: Sequence[SlideJob], client: Any, token: str, progress: Progress) -> Results:
    running = _submit(jobs, client, token)
    results: Results = {}
    last_worker = time.monotonic()
    while running:
        if workers := _count_workers(client):
            last_worker = time.monotonic()
        elif time.monotonic() - last_worker > NO_WORKER_SECONDS:
            raise PatcherError("the scheduler has no workers; start some and run again")
        doing = slides_done(len(results), len(jobs)) if workers else "Waiting for a worker"
        progress(len(results) / len(jobs), doing)
        time.sleep(POLL_SECONDS)
        for future in [future for future in running if future.done()]:
            job = running.pop(future)
            results[job.planned.name] = checked(_result(future, job))
            future.release()  # or the scheduler would do it again should its worker die
    return results


def _submit(jobs: Sequence[SlideJob], client: Any, token: str) -> dict[Any, SlideJob]:
    """Return each job by its future. Those of a case wait for one task that patches its leader."""
    submit = partial(client.submit, token=token, needed=version("napari-patcher"), pure=False)
    cases = defaultdict(list)
    for job in jobs:
        cases[job.patched_path].append(job)
    running: dict[Any, SlideJob] = {}
    for case in cases.values():
        is_shared = len(case) > 1 and not case[0].reviewed  # saved patches cost next to nothing
        shared = submit(_lead_there, case[0]) if is_shared else None
        running |= {submit(_do_job_there, job, shared): job for job in case}
    return running


def _count_workers(client: Any) -> int:
    if client.status == "running":
        with suppress(OSError):
            return len(client.nthreads())
    raise PatcherError(_LOST)


def _result(future: Any, job: SlideJob) -> Outcome | Failure:
    from distributed import KilledWorker

    if future.cancelled():
        raise PatcherError(_LOST)
    try:
        return future.result()
    except KilledWorker:
        return Failure(job.path, _DIED)
    except Exception as error:
        return Failure.of(job.path, error)


def _lead_there(job: SlideJob, token: str, needed: str) -> bytes | None:
    from napari_patcher.cohort.slide_job import lead

    return None if _unfit_here(job, token, needed) else lead(job, _while_held(job.out, token))


def _do_job_there(
    job: SlideJob, shared: bytes | None, token: str, needed: str
) -> Outcome | Failure:
    from napari_patcher.cohort.slide_job import do_job

    if cause := _unfit_here(job, token, needed):
        return Failure(job.path, cause)
    # A worker that the scheduler took for dead may still be writing this slide.
    with FileLock(outcome_path(job.out, job.planned.name).with_suffix(".lock")):
        try:
            return do_job(replace(job, shared=shared), _while_held(job.out, token), threads=1)
        except Cancelled:
            return Failure(job.path, "the run was stopped")


def _unfit_here(job: SlideJob, token: str, needed: str) -> str:
    """Return why this worker cannot do the job, if it cannot."""
    if (found := version("napari-patcher")) != needed:
        return f"its worker has napari-patcher {found}, not {needed}"
    return "" if _is_held(job.out, token) else f"its worker does not see the folder {job.out}"


def _while_held(out: Path, token: str) -> Progress:
    """Return a progress that cancels once the run has ended, as dask cannot interrupt a task."""
    looked = 0.0

    def look(fraction: float, doing: str) -> None:
        nonlocal looked
        if time.monotonic() - looked > _LOOK_SECONDS:
            looked = time.monotonic()
            if not _is_held(out, token):
                raise Cancelled

    return look


def _is_held(out: Path, token: str) -> bool:
    try:
        return (out / _TOKEN).read_text() == token
    except OSError:
        return False
