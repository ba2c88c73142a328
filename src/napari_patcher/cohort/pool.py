"""Doing jobs on this computer's cores.

Workers are fresh interpreters, each with one job at a time, so a death is laid on the right slide.
Unlike `multiprocessing`'s, they don't run the caller's script again, and Ctrl+C passes them by.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from napari_patcher.cohort.outcome import Outcome
from napari_patcher.cohort.survey import Failure, SlideJob
from napari_patcher.cores import cores
from napari_patcher.errors import PatcherError
from napari_patcher.progress import Progress, part

WORKER_BYTES = 3 * 2**29
"""What a worker may need for a large slide."""
POLL_SECONDS = 0.1
_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    "OPENCV_FOR_THREADS_NUM",
)

Results = dict[str, Outcome | Failure]
"""By the slide's name in the export."""


def checked(result: Outcome | Failure) -> Outcome | Failure:
    """Return a job's result, unless it shows that the export cannot be written."""
    if isinstance(result, Failure) and result.stops_the_run:
        raise PatcherError(f"{result.cause}. The export is not finished; mend that and run again.")
    return result


def default_workers() -> int:
    return max(1, min(cores(), psutil.virtual_memory().available // WORKER_BYTES))


def run_in_workers(jobs: Sequence[SlideJob], workers: int, progress: Progress) -> Results:
    """Return each job's result. One whose worker dies is tried again with the memory to itself."""
    results, fatal = _share_out(jobs, min(workers, len(jobs)), progress)
    if fatal:
        results |= _share_out(fatal, 1, part(progress, 1 - len(fatal) / len(jobs), 1))[0]
    return results


class _Worker:
    def __init__(self, threads: int) -> None:
        limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "napari_patcher.cohort.worker", str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **limits, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.fraction = 0.0

    def do(self, job: SlideJob) -> Outcome | Failure:
        jobs, messages = self._process.stdin, self._process.stdout
        assert jobs
        assert messages
        try:
            pickle.dump(job, jobs)
            jobs.flush()
            while isinstance(message := pickle.load(messages), float):
                self.fraction = message
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            return Failure(job.path, _cause_of_death(self._process.returncode))
        self.fraction = 0
        return message

    @property
    def is_dead(self) -> bool:
        return self._process.returncode is not None

    def kill(self) -> None:
        """End the process, which is safe: a slide's files are listed before they are written."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def _share_out(
    jobs: Sequence[SlideJob], count: int, progress: Progress
) -> tuple[Results, list[SlideJob]]:
    """Return every job's result, and the jobs whose worker died."""
    waiting, threads = deque(jobs), max(1, cores() // count)
    results: Results = {}
    fatal: list[SlideJob] = []
    workers: list[_Worker] = []
    idle: list[_Worker] = []
    busy: dict[Future[Outcome | Failure], tuple[_Worker, SlideJob]] = {}
    listeners = ThreadPoolExecutor(count)
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                if not idle:
                    workers.append(_Worker(threads))
                    idle.append(workers[-1])
                worker, job = idle.pop(), waiting.popleft()
                busy[listeners.submit(worker.do, job)] = worker, job
            begun = sum(worker.fraction for worker, _ in busy.values())
            progress((len(results) + begun) / len(jobs), slides_done(len(results), len(jobs)))
            for future in wait(busy, POLL_SECONDS, FIRST_COMPLETED).done:
                worker, job = busy.pop(future)
                results[job.planned.name] = checked(future.result())
                if worker.is_dead:
                    fatal.append(job)
                    worker.close()
                else:
                    idle.append(worker)
    finally:
        for worker in workers:
            worker.kill()
        listeners.shutdown()
        for worker in workers:
            worker.close()
    return results, fatal


def slides_done(done: int, total: int) -> str:
    return f"{done:,} of {total:,} slides done"


def _cause_of_death(code: int) -> str:
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"its worker died ({how}), also when run alone; it may be damaged or need more memory"
