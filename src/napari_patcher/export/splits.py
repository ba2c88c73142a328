"""Dealing patients or cases into training, validation and test sets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from napari_patcher.export.naming import digest
from napari_patcher.export.options import SPLITS

UNASSIGNED = "unassigned"
"""The split of a slide whose patient is not known: it might be anyone's, so it joins no set."""


def assign_splits(classes: Mapping[str, str], shares: Sequence[float], seed: int) -> dict[str, str]:
    """Give each group, named with its class, a split. Every class is divided in the same shares.

    A class's groups stand in the order of a lot drawn from their names, so when the cohort grows
    only those near a boundary change their split.
    """
    members = defaultdict(list)
    for group in sorted(classes, key=lambda group: digest(seed, group)):
        members[classes[group]].append(group)
    dealt = [0] * len(shares)
    splits: dict[str, str] = {}
    for _, groups in sorted(members.items()):
        places: list[int] = []
        for _ in groups:
            places.append(_next_split(shares, dealt, places))
            dealt[places[-1]] += 1
        splits |= {
            group: SPLITS[place] for group, place in zip(groups, sorted(places), strict=True)
        }
    return splits


def _next_split(shares: Sequence[float], dealt: list[int], of_class: list[int]) -> int:
    """Choose a split that still lacks this class, or else the one furthest below its share."""
    total, whole = sum(dealt) + 1, sum(shares)

    def need(split: int) -> tuple[bool, float]:
        return split not in of_class[: len(shares)], total * shares[split] / whole - dealt[split]

    return max((split for split, share in enumerate(shares) if share), key=need)
