"""Write the study's largest slide and a large strip TIFF, and time the commands on slides.

usage: python benchmarks/large.py write FOLDER
       python benchmarks/large.py time SLIDE...
       python benchmarks/large.py against COMMIT SLIDE...

`write` makes pyramid.tif (45,056 × 154,624 px, a dozen pieces) and strips.tif (16,000 × 18,000 px).
`against` gives the times as ratios to those of an earlier commit, with the two taking turns. It
also runs the generated case of three stains with --match-stains.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

WIDTH, HEIGHT, TILE, MPP = 45_056, 154_624, 256, 0.25
STEPS = 1, 4, 16, 64
PLACES = (1, 2, 4, 5, 7, 8)
"""Where the copies of the sample start, in tiles of the smallest level."""
SCALE = {"resolutionunit": "centimeter", "metadata": None}
ROOT, REPEATS = Path(__file__).parents[1], 3
MAIN = "import sys; from napari_patcher.cli import main; sys.exit(main())"
API = """
import sys, napari_patcher as p
with p.open_slide(sys.argv[1]) as slide:
    p.export_patches(slide, p.place_patches(p.mask_for(slide), mpp=slide.mpp).patches, "api")
"""
STUDY = "import sys, napari_patcher as p; p.study_sizes(sys.argv[1])"


def write(folder: Path) -> None:
    import cv2
    import imagecodecs
    import numpy as np
    import tifffile

    from napari_patcher.sample.drawing import draw_sample

    def tiles(step: int) -> Iterator[bytes]:
        """The sample at twice its size, so that its pieces are as long as the study's."""
        picture = cv2.resize(sample, None, fx=2 / step, fy=2 / step, interpolation=cv2.INTER_AREA)
        padding = ((0, -picture.shape[0] % TILE), (0, -picture.shape[1] % TILE), (0, 0))
        picture, unit = np.pad(picture, padding, "edge"), STEPS[-1] // step
        glass, drawn = imagecodecs.jpeg8_encode(np.full((TILE, TILE, 3), sample[0, 0])), {}
        for row, column in np.ndindex(picture.shape[0] // TILE, picture.shape[1] // TILE):
            tile = picture[row * TILE :, column * TILE :][:TILE, :TILE]
            encoded = imagecodecs.jpeg8_encode(np.ascontiguousarray(tile), 85)
            drawn |= {(row + place * unit, column + unit): encoded for place in PLACES}
        for place in np.ndindex(-(-HEIGHT // step // TILE), -(-WIDTH // step // TILE)):
            yield drawn.get(place, glass)

    folder.mkdir(parents=True, exist_ok=True)
    sample = draw_sample(mpp=MPP).pixels
    with tifffile.TiffWriter(folder / "pyramid.tif", bigtiff=True) as tiff:
        for step in STEPS:
            tiff.write(
                tiles(step),
                shape=(HEIGHT // step, WIDTH // step, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                subfiletype=int(step > 1),
                resolution=(1e4 / MPP / step,) * 2,
                **SCALE,
            )
    plain = np.tile(cv2.resize(sample, (16_000, 9_000)), (2, 1, 1))
    resolution = (1e4 / MPP,) * 2
    tifffile.imwrite(folder / "strips.tif", plain, rowsperstrip=16, resolution=resolution, **SCALE)


def time_commands(slide: str) -> None:
    program = str(Path(sys.executable).with_name("napari-patcher"))
    commands = {
        "--help": [program, "--help"],
        "mask": [program, "mask", slide, "--out", "mask.png"],
        "run": [program, "run", slide, "--out", "run"],
        "cut": [program, "cut", slide, "--patches", "run/patches.csv", "--out", "cut"],
        "sizes": [program, "sizes", slide],
        "sizes --json": [program, "sizes", slide, "--json"],
        "sizes --report": [program, "sizes", slide, "--report", "sizes.html"],
        "the size study, by the API": [sys.executable, "-c", STUDY, slide],
        "the same as run, by the API": [sys.executable, "-c", API, slide],
    }
    print(Path(slide).name)
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"NAPARI_PATCHER_HOME": str(Path(scratch, "home"))}
        for title, command in commands.items():
            started = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=scratch, env=environment, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(child.pid, 0)
            failed = " FAILED" * bool(status)
            seconds = time.perf_counter() - started
            print(
                f"  {title:28}{seconds:7.2f} s{usage.ru_maxrss * 1024e-6:7.0f} MB{failed}",
                flush=True,
            )


def seconds_of(source: Path, words: list[str]) -> tuple[float, float]:
    """Return the wall and CPU seconds of a command of the code in `source`, with no saved work."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"NAPARI_PATCHER_HOME": scratch, "PYTHONPATH": str(source)}
        command, before = [sys.executable, "-c", MAIN, *words], os.times()
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        after = os.times()
    if done.returncode:
        sys.exit(done.stderr)
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def print_ratio(title: str, earlier: Path, words: list[str], repeats: int) -> float:
    """Print the best times of the earlier and the present code, and return the present one."""
    turns = [[seconds_of(s, words) for s in (earlier, ROOT / "src")] for _ in range(repeats)]
    (then, then_cpu), (now, now_cpu) = (min(times) for times in zip(*turns, strict=True))
    cells = f"{then:8.2f}{now:8.2f}{now / then:8.2f}{now_cpu / then_cpu:11.2f}"
    print(f"  {title:24}{cells}", flush=True)
    return now


def time_against(commit: str, slides: list[str]) -> None:
    from napari_patcher.sample.files import write_sample

    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(scratch, filter="data")
        earlier, case = Path(scratch, "src"), Path(scratch, "case")
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", earlier, ROOT / "src"], check=True
        )
        print(f"{'':26}{commit:>8}{'now':>8}{'ratio':>8}{'CPU ratio':>11}")
        for slide in slides:
            print(Path(slide).name)
            run = print_ratio("run", earlier, ["run", slide, "--out", "out"], REPEATS)
            for words in (["sizes"], ["sizes", "--json"]):
                study = print_ratio(" ".join(words), earlier, [*words, slide], 1)
                print(f"  {'  against run':24}{study / run:24.2f}")
        case.mkdir()
        print(f"the generated case of {len(write_sample(case))} stains")
        matching = ["run", str(case), "--match-stains", "--out", "out"]
        print_ratio("run --match-stains", earlier, matching, 1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"] and len(sys.argv) == 3:
        write(Path(sys.argv[2]))
    elif sys.argv[1:2] == ["time"] and len(sys.argv) > 2:
        for name in sys.argv[2:]:
            time_commands(str(Path(name).absolute()))
    elif sys.argv[1:2] == ["against"] and len(sys.argv) > 3:
        time_against(sys.argv[2], [str(Path(name).absolute()) for name in sys.argv[3:]])
    else:
        sys.exit(__doc__)
