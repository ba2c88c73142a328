"""Dealing patients or cases into training, validation and test sets."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from napari_patcher.export.naming import digest
from napari_patcher.export.options import SPLITS

UNASSIGNED = "unassigned"
"""The split of a slide whose patient is not known: it might be anyone's, so it joins no set."""


def assign_splits(
    classes: Mapping[str, str], shares: Sequence[float], seed: int, kept: Mapping[str, str]
) -> dict[str, str]:
    """Return a split for each patient in `classes`. Every class is divided in the same shares.

    Those in `kept` stay where they are, and the others fill what each class then lacks.
    """
    members = defaultdict(list)
    for patient in sorted(classes, key=lambda patient: digest(seed, patient)):
        members[classes[patient]].append(patient)
    splits = {patient: kept[patient] for patient in classes if patient in kept}
    dealt, by_class = Counter(map(SPLITS.index, splits.values())), bool(splits)
    for _, patients in sorted(members.items()):
        of_class = Counter(SPLITS.index(kept[patient]) for patient in patients if patient in kept)
        new, places = [patient for patient in patients if patient not in kept], []
        for _ in new:
            places.append(_next_split(shares, of_class, of_class if by_class else dealt, dealt))
            dealt[places[-1]] += 1
            of_class[places[-1]] += 1
        splits |= {patient: SPLITS[at] for patient, at in zip(new, sorted(places), strict=True)}
    return splits


def rarest_classes(patches: Mapping[str, Counter[str]]) -> dict[str, str]:
    """Return the class that each patient counts under: of their own, the one that fewest have."""
    patients = Counter(label for counts in patches.values() for label in counts)
    return {
        patient: min((not label, patients[label], -n, label) for label, n in counts.items())[-1]
        for patient, counts in patches.items()
    }


def _next_split(shares: Sequence[float], of_class: Counter[int], *tallies: Counter[int]) -> int:
    """Return a split that lacks this class, or else the one furthest below its share."""

    def need(split: int) -> tuple[float, ...]:
        short = ((t.total() + 1) * shares[split] / sum(shares) - t[split] for t in tallies)
        return not of_class[split], *short

    return max((split for split, share in enumerate(shares) if share), key=need)
