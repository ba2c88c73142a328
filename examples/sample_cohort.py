"""Draw a cohort to try things on: one slide a case, in two grades, and its case table.

usage: python examples/sample_cohort.py FOLDER [--cases 24]
"""

import argparse
from pathlib import Path

from napari_patcher import write_sample

GRADES = (("low", 0.2), ("high", 0.9))
"""Each class, with the share of the epithelium through which atypical cells climb."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", type=int, default=24)
    arguments = parser.parse_args()
    lines = ["case,class"]
    for case in range(1, arguments.cases + 1):
        name, grade = GRADES[case % len(GRADES)]
        write_sample(arguments.folder, seed=case, case=case, grade=grade, stains=["H&E"], mpp=1.0)
        lines.append(f"{case},{name}")
    (arguments.folder / "cases.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
