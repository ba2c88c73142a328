"""Cut patches from a slide again, from a table of their corners.

The table needs the columns x1,y1 to x4,y4: where the image's top-left, top-right, bottom-right
and bottom-left corners lie on the slide. An export's patches.csv gives that export's pixels.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_patcher.cli.export_options import add_export_options, export_options

if TYPE_CHECKING:
    from napari_patcher.slides.base import Slide


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("slide", type=Path, metavar="SLIDE")
    add("--patches", type=Path, required=True, metavar="FILE.csv", help="the table of corners")
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--mpp", type=float, metavar="X", help="the slide's µm a pixel, in place of the file's")
    add("--native", action="store_true", help="don't resize, even if the table's export did")
    add_export_options(parser, masks=False)


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cli.bar import progress_bar
    from napari_patcher.export.corners import read_patches
    from napari_patcher.export.writing import export_slides
    from napari_patcher.slides.opening import open_slide

    options = export_options(arguments)
    with open_slide(arguments.slide, arguments.mpp) as slide:
        if arguments.mpp is None:
            slide.mpp = _scale_given_in_the_app(slide) or slide.mpp
        recut = read_patches(arguments.patches, slide)
        source = recut.source
        if arguments.native or options.size_px or options.target_mpp:
            source = replace(source, sizes_px={})
        if recut.made_for:
            print(f"Note: the table is for {recut.made_for}, not {slide.name}.", file=sys.stderr)
        with progress_bar() as progress:
            summary = export_slides(arguments.out, [source], options, progress)
    print(replace(summary, warnings=()).describe())
    if slide.mpp is None:
        print("The scale is unknown, so side_um is empty. Give it with --mpp.")
    for warning in summary.warnings:
        print(warning, file=sys.stderr)
    return 0


def _scale_given_in_the_app(slide: "Slide") -> float | None:
    from napari_patcher.work.home import home

    # What reads saved work is slow to import, so first see whether this slide has any.
    if not any(home().glob(f"*/{slide.fingerprint}")):
        return None
    from napari_patcher.work.store import read_index

    index = read_index(slide.fingerprint, slide.name)
    return index.mpp if index else None
