"""A real dask scheduler and two workers, all on this computer's loopback address."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from cohorts import (
    STALL_ONCE,
    contents,
    decide,
    importing_first,
    on_opening,
    rows,
    stalled_pid,
    statuses,
    wait_for,
    write_cohort,
)
from distributed import LocalCluster
from psutil import Process

from napari_patcher.cli import main
from napari_patcher.cohort import cluster
from napari_patcher.cohort.running import run_cohort
from napari_patcher.errors import PatcherError
from napari_patcher.progress import Cancelled
from napari_patcher.sample.files import write_sample
from napari_patcher.workspace.workspace import Workspace

LOOPBACK = "127.0.0.1"


@pytest.fixture
def slides(tmp_path):
    return write_cohort(tmp_path / "slides", "abcd")


@pytest.fixture
def scheduler():
    # Even without a dashboard it serves its health over HTTP, by default on every address.
    quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(n_workers=0, host=LOOPBACK, protocol="tcp", scheduler_kwargs=quiet) as local:
        yield local


@pytest.fixture
def start_worker(scheduler, tmp_path):
    """Workers start in another folder, and with another home, than the run."""
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    options = f"--nthreads 1 --no-nanny --no-dashboard --host {LOOPBACK} --local-directory ."
    command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address]
    command += [*options.split(), "--dashboard-address", f"{LOOPBACK}:0"]
    with ExitStack() as stack:

        def start(imports):
            env = {**importing_first(imports), "NAPARI_PATCHER_HOME": str(elsewhere)}
            worker = subprocess.Popen(command, cwd=elsewhere, env=env, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            return worker

        yield start


def test_a_worker_killed_midway_leaves_the_same_export_as_a_local_run(
    slides, scheduler, start_worker, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    decide(slides[3], approve=[1, 4], reject=[2])
    fault = on_opening(tmp_path / "fault", "b_patch3.png", STALL_ONCE)
    start_worker(fault)
    start_worker(fault)
    words = ["run", "slides", "--include-unreviewed", "--out"]
    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(lambda: Process(stalled_pid(fault)).kill())
        assert main([*words, "there", "--scheduler", scheduler.scheduler_address]) == 0
        killed.result()
    assert main([*words, "here", "--workers", "1"]) == 0
    assert statuses(tmp_path / "there")["d"] == {"approved"}
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_a_slide_that_kills_its_worker_does_not_cost_those_that_waited_there(
    scheduler, start_worker, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_cohort(tmp_path / "slides", "abc")
    scheduler.scheduler.allowed_failures = 0
    fault = on_opening(tmp_path / "fault", "a_patch1.png", "os._exit(9)")
    words = ["run", "slides", "--out", "out", "--scheduler", scheduler.scheduler_address]
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(main, words)
        while not run.done():
            worker = start_worker(fault)
            wait_for(lambda worker=worker: run.done() or worker.poll() is not None)
    assert run.result() == 1
    assert "a.png: its worker died, also when run alone" in capsys.readouterr().err
    assert set(statuses(tmp_path / "out")) == {"b", "c"}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("case"), mpp=3)


@pytest.fixture
def threads():
    """The address of a cluster whose two workers are threads of this process."""
    quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    options = {"host": LOOPBACK, "protocol": "tcp", "scheduler_kwargs": quiet}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as local:
        yield local.scheduler_address


def test_the_leader_is_masked_and_patched_once_for_all_its_stains(
    case, threads, tmp_path, monkeypatch
):
    def counting(method):
        return lambda self, *rest: (
            calls.append((method.__name__, self.slide.title)) or method(self, *rest)
        )

    run_cohort(case, tmp_path / "here", match_stains=True, workers=1)
    for method in (Workspace.first_mask, Workspace.selection):
        monkeypatch.setattr(Workspace, method.__name__, counting(method))
    calls, there = [], tmp_path / "there"
    once = [*(("first_mask", s) for s in ("H&E", "Melan-A", "Sox-10")), ("selection", "H&E")]
    run_cohort(case, there, match_stains=True, scheduler=threads)
    assert sorted(calls) == once
    assert contents(there) == contents(tmp_path / "here")

    calls.clear()
    for row in rows(there):
        if row["stain"] != "H&E":
            (there / row["file"]).unlink()
    assert len(run_cohort(case, there, match_stains=True, scheduler=threads).kept) == 1
    assert sorted(calls) == once
    assert contents(there) == contents(tmp_path / "here")


def test_a_leader_that_fails_costs_only_its_own_case(case, slides, threads, tmp_path, monkeypatch):
    def selection(self, *rest):
        if self.slide.path == case[0]:
            raise PatcherError("it cannot be patched")
        return real(self, *rest)

    real = Workspace.selection
    monkeypatch.setattr(Workspace, "selection", selection)
    summary = run_cohort([*case, slides[0]], tmp_path / "out", match_stains=True, scheduler=threads)
    causes = {failure.path: failure.cause for failure in summary.failures}
    assert causes == dict.fromkeys(case, "it cannot be patched")
    assert set(statuses(tmp_path / "out")) == {"a"}


def test_a_scheduler_without_workers_is_waited_for_but_not_for_ever(
    slides, scheduler, tmp_path, monkeypatch
):
    def cancel(fraction, doing):
        if doing == "Waiting for a worker":
            raise Cancelled

    address = scheduler.scheduler_address
    with pytest.raises(Cancelled):
        run_cohort(slides, tmp_path / "out", scheduler=address, progress=cancel)
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0)
    with pytest.raises(PatcherError, match="has no workers"):
        run_cohort(slides, tmp_path / "out", scheduler=address)


def test_a_scheduler_that_goes_away_is_reported(slides, scheduler, tmp_path):
    def close(fraction, doing):
        if doing == "Waiting for a worker":
            scheduler.close()

    with pytest.raises(PatcherError, match="no longer answers"):
        run_cohort(slides, tmp_path / "out", scheduler=scheduler.scheduler_address, progress=close)


def test_an_address_that_does_not_answer_is_named(slides, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound and not listening, so it is nobody else's
        closed.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{closed.getsockname()[1]}"
        with pytest.raises(PatcherError, match=f"no dask scheduler answers at {address}"):
            run_cohort(slides, tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(slides, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PatcherError, match="the extra cluster"):
        run_cohort(slides, tmp_path / "out", scheduler="never used")
