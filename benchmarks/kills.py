"""Kill the app at random moments of painting, reviewing and exporting, and check what is left.

usage: python benchmarks/kills.py [TIMES]

The app works on in one folder from kill to kill, and logs a digest of each state that it reaches.
"""

import csv
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from PIL import Image

from napari_patcher.sample.files import write_sample
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.state import State
from napari_patcher.work.store import Store

MOST_LOST_SECONDS = 2
ACTIVITIES = "painting", "reviewing", "exporting"


def digest(state: State) -> str:
    hashed = hashlib.sha256(repr([result.entries for result in state.results]).encode())
    for piece in state.mask.pieces if state.mask else ():
        hashed.update(piece.labels.tobytes() + piece.strokes.tobytes())
    return hashed.hexdigest()


def work(slide: Path, activity: str, seed: int) -> None:
    from window import start

    def log() -> None:
        print(time.time(), digest(user.app.state), flush=True)

    user, dice = start(), random.Random(seed)
    user.widget.steps["Export"].ask_folder = lambda title: slide.parent / "exports"
    user.open(slide)
    user.step("Patch")
    user.step("Review")
    user.key("A")
    user.app.editor.save()
    user.app.changed.connect(log)
    user.step(dict(zip(ACTIVITIES, ("Mask", "Review", "Export"), strict=True))[activity])
    log()
    while True:
        if activity == "painting":
            user.key(dice.choice("123"))
            patches = (entry.patch for entry in dice.sample(user.app.entries, 2))
            user.drag(*((patch.x, patch.y) for patch in patches))
        elif activity == "reviewing":
            user.app.select([dice.choice(user.app.entries).number])
            user.key(dice.choice("AAAR"))
        else:
            user.press("Export this")


def kill_once(slide: Path, activity: str, seed: int) -> float:
    """Return how many seconds of work were lost."""
    command = [sys.executable, __file__, "work", str(slide), activity, str(seed)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        first = app.stdout.readline()
        time.sleep(random.Random(seed).uniform(0.1, 3))
        assert app.poll() is None, "the app ended by itself"
        killed_at = time.time()
        app.kill()
        states = [line.split() for line in [first, *app.stdout] if line.endswith("\n")]
    with open_slide(slide) as opened:
        saved = digest(Store(opened).load())
    reached = [index for index, (_, state) in enumerate(states) if state == saved]
    assert reached, "the saved work is no state that the app was in"
    lost = states[reached[-1] + 1 :]
    return killed_at - float(lost[0][0]) if lost else 0


def is_finished_and_whole(export: Path) -> bool:
    if not (export / "export.json").exists():
        assert not (export / "patches.csv").exists() or (export / "UNFINISHED.txt").exists()
        return False
    with (export / "patches.csv").open(encoding="utf-8-sig") as table:
        for row in csv.DictReader(table):
            Image.open(export / row["file"]).load()
    return True


def main(times: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NAPARI_PATCHER_HOME"], os.environ["TMPDIR"] = f"{scratch}/home", scratch
        (slide,) = write_sample(Path(scratch), mpp=1, stains=["H&E"])
        lost = [kill_once(slide, ACTIVITIES[seed % 3], seed) for seed in range(times)]
        exports = Counter(map(is_finished_and_whole, Path(scratch).glob("exports/*/")))
    print(f"{times} kills: the work opened every time, and at most {max(lost):.2f} s were lost")
    print(f"{exports[True]} finished exports are whole; {exports[False]} unfinished ones look so")
    sys.exit(max(lost) > MOST_LOST_SECONDS)


if __name__ == "__main__":
    if sys.argv[1:2] == ["work"]:
        work(Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 100)
