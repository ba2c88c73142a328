"""Pack the saved work on slides into one file, for another computer. No slide is inside."""

import argparse
from pathlib import Path

from napari_patcher.cli.bar import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="SLIDE|FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cohort.packing import pack_work
    from napari_patcher.masks.files.finding import find_slides
    from napari_patcher.wording import counted
    from napari_patcher.workspace.inputs import Inputs

    work = Inputs.checked(work=arguments.work).work
    with progress_bar() as progress:
        packed = pack_work(find_slides(arguments.paths), arguments.out, work, progress)
    print(f"The work on {counted(packed, 'slide')} is in {arguments.out}.")
    return 0
