"""Write a slide's mask: the corrected one where there is one, else the automatic one."""

import argparse
import sys
from pathlib import Path

from napari_patcher.cli.arguments import add_inputs, inputs
from napari_patcher.cli.bar import progress_bar
from napari_patcher.errors import FileError, PatcherError
from napari_patcher.progress import part


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slide", type=Path, metavar="SLIDE")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .png or .tif (0 glass, 1 epithelium, 2 stroma), or a .geojson for QuPath",
    )
    add_inputs(parser)
    parser.add_argument(
        "--strokes",
        type=Path,
        metavar="FILE.png",
        help="mend the mistakes under these (0 unpainted, 1 epithelium, 2 stroma, 3 glass)",
    )
    parser.add_argument(
        "--lessons",
        action="store_true",
        help="apply what other slides of this stain have taught even to a saved or imported mask",
    )


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.masks.changes import with_changes
    from napari_patcher.masks.files.reading import read_strokes
    from napari_patcher.masks.files.writing import checked_ending, write_mask
    from napari_patcher.segmentation.mending import mend_all
    from napari_patcher.segmentation.proposals import disagreements
    from napari_patcher.workspace.learning import relearn, segmenter_for
    from napari_patcher.workspace.workspace import Workspace

    # These slips are caught first, as making the mask may take long.
    checked_ending(arguments.out)
    if arguments.strokes and not arguments.strokes.is_file():
        raise FileError(arguments.strokes, "there is no such stroke image")
    if arguments.strokes and arguments.out.resolve() == arguments.strokes.resolve():
        raise FileError(arguments.out, "holds the strokes; choose another file for the mask")
    with Workspace(arguments.slide, **inputs(arguments)) as workspace, progress_bar() as progress:
        slide, mask = workspace.slide, workspace.mask(part(progress, 0, 0.6))
        notices = workspace.notices
        if arguments.lessons:
            segmenter = segmenter_for(slide, workspace.inputs, relearn(slide, workspace.inputs))
            if segmenter.adaptation is None:
                raise PatcherError(f"Nothing has been learnt yet on slides like {slide.name}.")
            mask = with_changes(mask, disagreements(segmenter, mask, part(progress, 0.6, 0.8)))
        if arguments.strokes:
            strokes = read_strokes(arguments.strokes, mask)
            mask = mend_all(workspace.segmenter(), mask, strokes, part(progress, 0.8, 1))
        if not mask.pieces:
            raise FileError(slide.path, "no tissue was found")
        write_mask(arguments.out, mask, slide)
    for notice in *notices, *(f"The mask of piece {p.number} is doubtful." for p in mask.doubtful):
        print(f"napari-patcher: {slide.name}: {notice}", file=sys.stderr)
    return 0
