"""Write a slide's mask: the corrected one where there is one, else the automatic one."""

import argparse
from pathlib import Path

from napari_patcher.cli.bar import progress_bar
from napari_patcher.errors import FileError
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
        help="strokes to learn from (0 unpainted, 1 epithelium, 2 stroma, 3 glass)",
    )
    parser.add_argument(
        "--lessons",
        action="store_true",
        help="also use what was learnt in the app on other slides of this stain",
    )
    parser.add_argument(
        "--mask-class", metavar="NAME", help="the epithelium's class in a mask beside the slide"
    )


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.masks.files.reading import read_strokes
    from napari_patcher.masks.files.writing import checked_ending, write_mask
    from napari_patcher.masks.learning import Learner
    from napari_patcher.work.job import mask_for, open_scaled
    from napari_patcher.work.lessons import lesson_for

    # These slips are caught first, as making the mask may take long.
    checked_ending(arguments.out)
    if arguments.strokes and not arguments.strokes.is_file():
        raise FileError(arguments.strokes, "there is no such stroke image")
    if arguments.strokes and arguments.out.resolve() == arguments.strokes.resolve():
        raise FileError(arguments.out, "holds the strokes; choose another file for the mask")
    with open_scaled(arguments.slide, arguments.mpp) as slide, progress_bar() as progress:
        lesson = lesson_for(slide) if arguments.lessons else None
        mask = mask_for(
            slide, epithelium_class=arguments.mask_class, progress=part(progress, 0, 0.7)
        )
        if arguments.strokes:
            read_strokes(arguments.strokes, mask)
        if arguments.strokes or lesson:
            mask = mask.with_labels(Learner(slide).learn(mask, lesson, part(progress, 0.7, 1)))
        if not mask.pieces:
            raise FileError(slide.path, "no tissue was found")
        write_mask(arguments.out, mask, slide)
    return 0
