"""Which slides are one patient's, and so must share a split."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from napari_patcher.errors import SettingError
from napari_patcher.export.case_columns import setting
from napari_patcher.export.name_links import possible_patient_words, possible_patients
from napari_patcher.export.options import NO_COLUMN


def linked_groups(links: Mapping[Path, Collection[str]]) -> list[list[Path]]:
    """Return the slides in groups: two that share a link, also by way of others, are in one."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and only splits need it

    sets = DisjointSet(links)
    first_holders: dict[str, Path] = {}
    for path, own in links.items():
        for link in own:
            sets.merge(path, first_holders.setdefault(link, path))
    return [sorted(group) for group in sets.subsets()]


def check_grouping(groups: list[list[Path]], settled: Collection[Path]) -> None:
    """Raise a question if slides of two groups may be one patient's.

    `settled` are the slides whose case the user has given.
    """
    group_of = {path: number for number, group in enumerate(groups) for path in group}
    for paths in possible_patients(list(group_of)):
        first = next((path for path in paths if path not in settled), None)
        if first and (other := next((p for p in paths if group_of[p] != group_of[first]), None)):
            raise _question(first, other)


def check_shared_words(groups: list[list[Path]]) -> None:
    """Raise a question if some groups, but not all, bear one surname or number on every slide.

    A stain is on only some of a case's slides, and the study's name is on all the cases.
    """
    bearers = defaultdict(list)
    for group in groups:
        for word in sorted(set.intersection(*map(possible_patient_words, group))):
            bearers[word].append(group[0])
    for paths in bearers.values():
        if 1 < len(paths) < len(groups):
            raise _question(paths[0], paths[1])


def _question(first: Path, second: Path) -> SettingError:
    one, two = (Path(path.parent.name, path.name) for path in (first, second))
    return SettingError(
        f"Are {one} and {two} from one patient? The splits depend on it. Give a Case "
        "table (--case-table) with the columns Slide and Patient or, if they are not and "
        f"no patient has two cases, give “{NO_COLUMN}” as {setting('patient')}."
    )
