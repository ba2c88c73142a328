"""Take packed work into your own. Where the two differ, yours stays, and a table lists it."""

import argparse
import sys
from pathlib import Path

from napari_patcher.cli.bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("paths", nargs="+", type=Path, metavar="SLIDE|FOLDER")


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cohort.packing import take_in_work
    from napari_patcher.masks.files.finding import find_slides
    from napari_patcher.workspace.inputs import Inputs

    work = Inputs.checked(work=arguments.work).work
    with progress_bar() as progress:
        taken = take_in_work(arguments.file, find_slides(arguments.paths), work, progress)
    print(taken.describe(), flush=True)
    for failure in taken.failures:
        print(f"napari-patcher: {failure}", file=sys.stderr)
    return 1 if taken.failures else 0
