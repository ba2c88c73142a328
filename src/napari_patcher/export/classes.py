"""One spelling for each class, however the case table and the reviews spell it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

CLASS_WORD = re.compile(
    r"benign|(?:pre)?malignant|(?:ab)?normal|healthy|controls?|tumou?rs?|cancer|\w*carcinoma"
    r"|melanomas?|melanosis|na?ev(?:us|i)|atypi(?:a|cal)|\w*plas(?:ia|tic)|invasive|grade"
    r"|positive|negative"
)
"""Words, in lower case, that name a class and never a patient."""


def class_key(label: str) -> str:
    """Return what all spellings of a class share: `High-grade` and `high grade.` have one key."""
    text = unicodedata.normalize("NFKC", _cleaned(label)).casefold().rstrip(".")
    return re.sub(r"(?<=[^\W\d_])[-_\u2010-\u2015](?=[^\W\d_])", " ", text)


def commonest_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Return each class's commonest spelling, by its key."""
    counts = Counter(map(_cleaned, labels))
    ranked = sorted(counts, key=lambda label: (counts[label], label))
    return {class_key(label): label for label in ranked if class_key(label)}


def _cleaned(label: str) -> str:
    """Return a class with single spaces, and without characters that cannot be seen."""
    visible = re.sub(r"[\x00-\x1f\u200b\ufeff]", " ", unicodedata.normalize("NFC", label))
    return " ".join(visible.split())
