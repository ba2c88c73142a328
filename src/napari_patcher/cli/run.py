"""Patch slides, or folders of slides, and export the patches for training.

A slide with an approved or rejected patch gives its approved ones. The others are patched anew, and
left out if the run also has reviewed slides. The same command again takes up a stopped run.
"""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import get_args

from napari_patcher.cli.arguments import add_inputs, inputs, number, numbers
from napari_patcher.cli.export_options import add_export_options, export_options
from napari_patcher.errors import SettingError
from napari_patcher.patchers.settings import PARAMETERS, TITLES, Algorithm, PatchSettings, Tilt

_TO_INCLUDE = "Add --include-unreviewed to export the unreviewed slides too."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="SLIDE|FOLDER")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier run's")
    add("--mask", type=Path, metavar="FILE", help="the mask of the one slide given")
    add_inputs(parser)
    add("--settings", type=Path, metavar="FILE.json", help="saved in the app; options go on top")
    add(
        "--include-unreviewed",
        action="store_true",
        help="export unreviewed slides even beside reviewed ones",
    )
    add(
        "--match-stains",
        action="store_true",
        help="align each case's stains, and export the same places in all of them",
    )
    add("--lead", default="", metavar="STAIN", help="with --match-stains: patch it, not the H&E")
    add(
        "--same-size",
        action="store_true",
        help="with --match-stains: keep each patch's size in µm, even where that cuts a band",
    )
    add(
        "--overwrite",
        action="store_true",
        help="let a rerun replace edited files, and take out slides that now give nothing",
    )
    add("--workers", type=int, metavar="N", help="by default one a core, as memory allows")
    add("--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster")
    _add_patching_options(parser)
    add_export_options(parser)


def _add_patching_options(parser: argparse.ArgumentParser) -> None:
    about = "Lengths are in µm, or in pixels where the scale is unknown."
    add = parser.add_argument_group(
        "patching", about, argument_default=argparse.SUPPRESS
    ).add_argument
    add("--algorithm", choices=get_args(Algorithm), help="by default full-thickness")
    add("--tilt", choices=get_args(Tilt), help="by default the patcher's own")
    add("--sizes", type=numbers(), metavar="A,B,…", help="the only sides allowed")
    add(
        "--least-size",
        type=number,
        metavar="X",
        help="the smallest side; by default 20 µm, or 32 px without a scale",
    )
    add("--largest-size", type=number, metavar="X", help="the largest side, for full-thickness")
    add(
        "--margin",
        dest="margin_percent",
        type=number,
        metavar="PERCENT",
        help="glass and stroma to show on each side, as a share of the band's thickness",
    )
    add(
        "--overlap",
        dest="overlap_percent",
        type=number,
        metavar="PERCENT",
        help="how much patches may overlap; by default 10",
    )


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.cli.bar import progress_bar
    from napari_patcher.cohort.resuming import WouldLoseWork
    from napari_patcher.cohort.running import NothingExported, run_cohort
    from napari_patcher.workspace.recipe import Recipe, read_recipe

    saved = read_recipe(arguments.settings) if arguments.settings else Recipe()
    recipe = Recipe(
        patching=_patching(arguments, saved.patching),
        export=export_options(arguments, saved.export),
    )
    try:
        with progress_bar() as progress:
            summary = run_cohort(
                arguments.paths,
                arguments.out,
                recipe,
                mask=arguments.mask,
                unreviewed="include" if arguments.include_unreviewed else "alone",
                match_stains=arguments.match_stains,
                lead=arguments.lead,
                same_size=arguments.same_size,
                overwrite=arguments.overwrite,
                workers=arguments.workers,
                scheduler=arguments.scheduler,
                progress=progress,
                **inputs(arguments),
            )
    except NothingExported as error:
        _complain(*str(error).splitlines(), *[_TO_INCLUDE] * bool(error.left_out))
        return 1
    except WouldLoseWork as error:
        _complain(*error.explain("--overwrite", "--include-unreviewed").splitlines())
        return 1
    except KeyboardInterrupt:
        _complain("stopped. Run the same command again to go on.")
        return 130
    print(summary.describe(problems=False), flush=True)
    if summary.left_out:
        print(_TO_INCLUDE, flush=True)
    if arguments.mask and any(slide.reviewed for slide in summary.slides):
        _complain(f"{arguments.mask} was not used: the slide's review has begun on its saved mask.")
    _complain(*summary.problems)
    return 1 if summary.failures else 0


def _patching(arguments: argparse.Namespace, saved: PatchSettings) -> PatchSettings:
    names = {field.name for field in fields(PatchSettings)}
    given = {name: value for name, value in vars(arguments).items() if name in names}
    settings = replace(saved, **given)
    if unread := sorted(given.keys() - {"algorithm", *PARAMETERS[settings.algorithm]}):
        raise SettingError(f"{TITLES[settings.algorithm]} takes no {' or '.join(unread)}")
    return settings


def _complain(*lines: str) -> None:
    for line in lines:
        print(f"napari-patcher: {line}", file=sys.stderr)
