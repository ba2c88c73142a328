"""Dealing patients or cases into training, validation and test sets."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from napari_patcher.export.naming import digest
from napari_patcher.export.options import SPLITS

UNASSIGNED = "unassigned"
"""The split of a slide whose patient is not known: it might be anyone's, so it joins no set."""


def assign_splits(groups: Iterable[str], shares: Sequence[float], seed: int) -> dict[str, str]:
    """Give each group a split by a lot drawn from its name, so it stays there as the cohort grows.

    Only where that leaves a split empty does it take a group from the largest.
    """
    lots = {group: int(digest(seed, group)[:12], 16) / 16**12 for group in groups}
    ends = [total / sum(shares) for total in accumulate(shares)]
    chosen = {group: bisect_right(ends[:-1], lot) for group, lot in sorted(lots.items())}
    for split, share in enumerate(shares):
        counts = Counter(chosen.values())
        if share and counts and not counts[split]:
            largest, count = counts.most_common(1)[0]
            if count > 1 or largest > split:
                members = [group for group in chosen if chosen[group] == largest]
                chosen[min(members, key=lambda group: abs(lots[group] - ends[split]))] = split
    return {group: SPLITS[split] for group, split in chosen.items()}
