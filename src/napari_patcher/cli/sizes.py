"""Find out whether one patch size will do.

Takes slides or folders of slides, which it patches at free sizes, or exports made at free sizes.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_patcher.cli.arguments import add_inputs, inputs
from napari_patcher.wording import tabulated

if TYPE_CHECKING:
    from napari_patcher.cohort.sizes.findings import Cost, SizeStudy


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="DIR", help="slides, their folders, or exports")
    add_inputs(parser)
    add("--json", action="store_true", help="print the findings as JSON")
    add("--report", type=Path, metavar="FILE.html", help="also write a report with plots")
    add(
        "--costs",
        choices=("verdict", "all"),
        help="patch only at the sizes that the verdict rests on, which is quicker, "
        "or at every candidate; by default all with --json or --report",
    )


def run(arguments: Namespace) -> int:
    from napari_patcher.cli.bar import progress_bar
    from napari_patcher.cohort.sizes.study import study_paths

    if arguments.report:  # first, as the study may take long
        from napari_patcher.cohort.sizes.report import check_report_path

        check_report_path(arguments.report)
    costs = arguments.costs or ("all" if arguments.json or arguments.report else "verdict")
    with progress_bar() as progress:
        study = study_paths(
            arguments.paths, all_costs=costs == "all", progress=progress, **inputs(arguments)
        )
    print(json.dumps(study.as_json(), indent=2) if arguments.json else _summary(study))
    for note in study.notes:
        print(f"napari-patcher: {note}", file=sys.stderr)
    for reason in study.left_out:
        print(f"napari-patcher: left out {reason}", file=sys.stderr)
    if arguments.report:
        from napari_patcher.cohort.sizes.report import write_report

        write_report(arguments.report, study)
    return 1 if study.failures else 0


def _summary(study: "SizeStudy") -> str:
    heads = ["Patches", "Coverage", "Full thickness", "Overlap"] if study.free else []
    sizes = [["Candidate", "Sizes", "Suits", "Of length", *heads]]
    if study.free:
        sizes.append(["Free sizes", "any", "", "", *_cells(study.free)])
    sizes += [
        [
            c.title,
            study.describe(c.sizes),
            f"{c.share:.0%}",
            f"{c.length_share:.0%}",
            *_cells(c.cost),
        ]
        for c in study.candidates
    ]
    stains = [["Stain", "Best size", "Suits", "Patches", f"Suited by {study.stains[0].stain}'s"]]
    stains += [
        [
            s.stain,
            study.describe([s.best_side]),
            f"{s.share:.0%}",
            f"{s.patches:,}",
            f"{s.share_at_first:.0%}",
        ]
        for s in study.stains
    ]
    tables = [sizes, stains] if len(study.stains) > 1 else [sizes]
    rest = ["Add --costs all to measure the other rows."] * (not study.has_all_costs)
    return "\n\n".join([study.verdict.sentence, *(tabulated(rows, 2) for rows in tables), *rest])


def _cells(cost: "Cost | None") -> list[str]:
    if cost is None:
        return []
    shares = (cost.coverage, cost.full_thickness, cost.overlap)
    return [f"{cost.patches:,}", *(f"{share:.1f}%" for share in shares)]
