"""Find the points of one slide on a neighbouring section in another stain."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from napari_patcher.errors import FileError

if TYPE_CHECKING:
    from napari_patcher.stains.alignment import Alignment
    from napari_patcher.workspace.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", type=Path, metavar="FIXED", help="the slide the points are on")
    parser.add_argument("moving", type=Path, metavar="MOVING", help="the slide to find them on")
    parser.add_argument(
        "--points",
        type=Path,
        required=True,
        metavar="IN.csv",
        help="a table with x and y in FIXED's full-resolution pixels",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="OUT.csv",
        help="the same table, with x and y in MOVING's pixels",
    )


def run(arguments: argparse.Namespace) -> int:
    from napari_patcher.checksums import CheckedFile
    from napari_patcher.stains.pairs import Verdict
    from napari_patcher.stains.points import read_points
    from napari_patcher.workspace.workspace import Workspace

    _check_out(arguments.out, arguments.fixed, arguments.moving, arguments.points)
    with (
        Workspace(arguments.fixed, work=arguments.work) as fixed,
        Workspace(arguments.moving, work=arguments.work) as other,
    ):
        table, moving = read_points(arguments.points, fixed.slide), other.slide
        alignment = _alignment_of(fixed, other)
    if not alignment.pairs:
        raise _not_matching(alignment, arguments.fixed, arguments.moving)
    points, lost = alignment.to_moving(table.points), alignment.lost(table.points)
    points[lost] = float("nan")
    CheckedFile.at(arguments.out).write(table.moved_to(points))
    for number, pair in enumerate(alignment.pairs, start=1):
        print(f"pair {number}: {pair.describe()}")
    if alignment.verdict is Verdict.POOR:
        doubt = f"{moving.name} may not show the same tissue; check the points by eye"
        print(f"napari-patcher: the match is unsure: {doubt}", file=sys.stderr)
    if lost.any():
        cause = f"lie on tissue that {moving.name} lacks, and are left empty"
        print(f"napari-patcher: {lost.sum()} of {len(lost)} points {cause}", file=sys.stderr)
    return 0


def _alignment_of(fixed: "Workspace", moving: "Workspace") -> "Alignment":
    from napari_patcher.cli.bar import progress_bar
    from napari_patcher.progress import part
    from napari_patcher.workspace import matching

    # A saved one may have been mended by hand.
    if partner := matching.saved_partner(fixed.store.load_partners(), moving.slide):
        return matching.alignment_of(partner.aligned)
    with progress_bar() as progress:
        ours = matching.own_mask(fixed, fixed.saved, part(progress, 0, 0.25))
        theirs = matching.own_mask(moving, moving.saved, part(progress, 0.25, 0.5))
        aligning = part(progress, 0.5, 1)
        partner = matching.new_partner(fixed.slide, moving.slide, (), aligning, (ours, theirs))
    return matching.alignment_of(partner.aligned)


def _check_out(out: Path, *inputs: Path) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise FileError(out, "is one of the files to read; give --out another name")


def _not_matching(alignment: "Alignment", fixed: Path, moving: Path) -> FileError:
    for path, pieces in ((fixed, alignment.fixed_alone), (moving, alignment.moving_alone)):
        if not pieces:
            return FileError(path, "no tissue was found on it")
    return FileError(moving, f"not matching {fixed}: no piece of tissue is on both slides")
