"""Time `napari-patcher run` on 10 and on 100 generated slides, and watch its memory.

usage: python benchmarks/cohort.py [--few 10] [--many 100] [--mpp 2]

Each run is a whole process with its workers, from automatic mask to PNG. The slides all differ.
It exits with 1 if ten times the slides take over 11 times as long, or 10% more memory.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from napari_patcher import write_sample

ALLOWANCE = 1.1
COMMAND = "import sys; from napari_patcher.cli import main; sys.exit(main())"


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The most that the run and its workers held together."""


def measure(slides: list[Path], folder: Path) -> Figures:
    out = folder / "out"
    command = [sys.executable, "-c", COMMAND, "run", *slides, "--out", out]
    env = {**os.environ, "NAPARI_PATCHER_HOME": str(folder / "home")}
    cpu, peak, started = {}, 0, time.perf_counter()
    run = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [run, *run.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
            cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
        time.sleep(0.05)
    seconds = time.perf_counter() - started
    if run.returncode:
        sys.exit(f"the run on {len(slides)} slides failed")
    shutil.rmtree(out)
    return Figures(seconds, sum(cpu.values()), peak / 2**20)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--few", type=int, default=10)
    parser.add_argument("--many", type=int, default=100)
    parser.add_argument("--mpp", type=float, default=2.0, help="finer makes larger slides")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, slides = Path(name), []
        for case in range(arguments.many):
            slides += write_sample(folder, seed=case, case=case, mpp=arguments.mpp, stains=["H&E"])
        few, many = measure(slides[: arguments.few], folder), measure(slides, folder)
    ratio = Figures(*(large / small for large, small in zip(many, few, strict=True)))
    print(f"{'slides':>6} {'seconds':>9} {'CPU s':>9} {'peak MB':>9}")
    for title, figures in ((arguments.few, few), (arguments.many, many), ("ratio", ratio)):
        print(f"{title:>6}", *(f"{figure:9.2f}" for figure in figures))
    is_linear = ratio.seconds <= ALLOWANCE * arguments.many / arguments.few
    return 0 if is_linear and ratio.megabytes <= ALLOWANCE else 1


if __name__ == "__main__":
    sys.exit(main())
