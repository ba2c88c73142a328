"""Fine-tune the mask's model on checked slides and mask files. It needs the extra `train`.

A fifth of the cases are held out, and their Dice is reported before and after. The same command
again takes up a stopped run.
"""

import argparse
import sys
from pathlib import Path

from napari_patcher.cli.arguments import add_inputs, inputs, number
from napari_patcher.cli.bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="SLIDE|FOLDER")
    add("--out", type=Path, required=True, metavar="MODEL", help="the one file to write")
    add_inputs(parser, model="start from this, not from the built-in one")
    add("--minutes", type=number, metavar="N", help="how long to train; by default 20")


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cohort.training import DEFAULT_MINUTES, train_model

    with progress_bar() as progress:
        report = train_model(
            arguments.paths,
            arguments.out,
            minutes=DEFAULT_MINUTES if arguments.minutes is None else arguments.minutes,
            progress=progress,
            **inputs(arguments),
        )
    print(report.describe(), flush=True)
    for failure in report.failures:
        print(f"napari-patcher: {failure}", file=sys.stderr)
    return 1 if report.failures else 0
