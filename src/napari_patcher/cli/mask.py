"""Write a slide's mask: the corrected one where there is one, else the automatic one."""

import argparse
import sys
from pathlib import Path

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
    parser.add_argument("--mpp", type=float, metavar="X", help="micrometres a pixel")
    parser.add_argument(
        "--strokes",
        type=Path,
        metavar="FILE.png",
        help="mend the mistakes under these (0 unpainted, 1 epithelium, 2 stroma, 3 glass)",
    )
    parser.add_argument(
        "--model", type=Path, metavar="MODEL", help="make the automatic mask with one from `train`"
    )
    parser.add_argument(
        "--lessons",
        action="store_true",
        help="apply what other slides of this stain have taught even to a saved or imported mask",
    )
    parser.add_argument(
        "--mask-class", metavar="NAME", help="the epithelium's class in a mask beside the slide"
    )


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.masks.changes import with_changes
    from napari_patcher.masks.files.reading import read_strokes
    from napari_patcher.masks.files.writing import checked_ending, write_mask
    from napari_patcher.segmentation.mending import mend_all
    from napari_patcher.segmentation.model_file import read_model
    from napari_patcher.segmentation.proposals import disagreements
    from napari_patcher.work.job import mask_for, open_scaled
    from napari_patcher.work.learning import relearn, segmenter_for

    # These slips are caught first, as making the mask may take long.
    checked_ending(arguments.out)
    if arguments.strokes and not arguments.strokes.is_file():
        raise FileError(arguments.strokes, "there is no such stroke image")
    if arguments.strokes and arguments.out.resolve() == arguments.strokes.resolve():
        raise FileError(arguments.out, "holds the strokes; choose another file for the mask")
    model = arguments.model
    if model:
        read_model(model)
    with open_scaled(arguments.slide, arguments.mpp) as slide, progress_bar() as progress:
        making = part(progress, 0, 0.6)
        mask = mask_for(slide, epithelium_class=arguments.mask_class, model=model, progress=making)
        if arguments.lessons:
            segmenter = segmenter_for(slide, model, relearn(slide, read_model(model)))
            if segmenter.adaptation is None:
                raise PatcherError(f"Nothing has been learnt yet on slides like {slide.name}.")
            mask = with_changes(mask, disagreements(segmenter, mask, part(progress, 0.6, 0.8)))
        if arguments.strokes:
            strokes = read_strokes(arguments.strokes, mask)
            mask = mend_all(segmenter_for(slide, model), mask, strokes, part(progress, 0.8, 1))
        if not mask.pieces:
            raise FileError(slide.path, "no tissue was found")
        write_mask(arguments.out, mask, slide)
    for piece in mask.doubtful:
        print(f"napari-patcher: the mask of piece {piece.number} is doubtful", file=sys.stderr)
    return 0
