"""One spelling for each class, however the case table and the reviews spell it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def class_key(label: str) -> str:
    """Return what all spellings of a class share: `High-grade` and `high grade.` have one key."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    return re.sub(r"(?<=[^\W\d_])[-_\u2010-\u2015](?=[^\W\d_])", " ", text)


def commonest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Return each class's commonest spelling, by its key."""
    counts = Counter(" ".join(unicodedata.normalize("NFC", label).split()) for label in labels)
    ranked = sorted(counts, key=lambda label: (counts[label], label))
    return {class_key(label): label for label in ranked if class_key(label)}
