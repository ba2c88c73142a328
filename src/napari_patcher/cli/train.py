"""Fine-tune the mask's model on checked slides and mask files. It needs the extra `train`.

A fifth of the cases are held out, and their Dice is reported before and after. The same command
again takes up a stopped run.
"""

import argparse
import sys
from pathlib import Path

from napari_patcher.cli.bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="SLIDE|FOLDER")
    add("--out", type=Path, required=True, metavar="MODEL", help="the one file to write")
    add("--mpp", type=float, metavar="X", help="micrometres a pixel, in place of the slides' own")
    add("--minutes", type=float, metavar="N", help="how long to train; by default 20")
    add("--model", type=Path, metavar="MODEL", help="start from this, not from the built-in one")
    add("--mask-class", metavar="NAME", help="the epithelium's class in mask files")


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cohort.training import DEFAULT_MINUTES, train_model

    with progress_bar() as progress:
        report = train_model(
            arguments.paths,
            arguments.out,
            minutes=DEFAULT_MINUTES if arguments.minutes is None else arguments.minutes,
            mpp=arguments.mpp,
            model=arguments.model,
            epithelium_class=arguments.mask_class,
            progress=progress,
        )
    print(report.describe(), flush=True)
    for failure in report.failures:
        print(f"napari-patcher: {failure}", file=sys.stderr)
    return 1 if report.failures else 0
