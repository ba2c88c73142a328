"""A slide's neighbouring sections in other stains, and its patches' places on them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from napari_patcher.geometry import Patch
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.result import Facts
from napari_patcher.stains.confidence import POOR_PAIR, TISSUE_MISSING, Confidence


@dataclass(frozen=True, slots=True)
class Match:
    """The place of one square in another stain. It lapses if that square changes."""

    source: Patch
    patch: Patch | None
    """None where the other section has no such place."""
    facts: Facts
    fit: float
    flags: tuple[str, ...]
    """Reasons to doubt that it shows the same place."""
    status: Status = Status.UNREVIEWED
    placed: Confidence = Confidence.SURE
    """How sure its placement was, if it has no flags."""
    adjusted: bool = False
    """True where the user has moved, resized or turned it. Its neighbours follow it."""

    @property
    def holds(self) -> bool:
        """Whether it is exported with its source. A doubtful one needs the user's approval."""
        if self.patch is None or self.status is Status.REJECTED:
            return False
        return self.status is Status.APPROVED or not self.flags

    @property
    def confidence(self) -> Confidence:
        if self.adjusted:
            return Confidence.BY_HAND
        if self.status is Status.APPROVED:
            return Confidence.CONFIRMED
        return Confidence.UNSURE if self.flags else self.placed

    @property
    def why_left_out(self) -> str:
        """The reason in a few words, if it does not hold."""
        if self.holds or self.status is Status.REJECTED:
            return "" if self.holds else "rejected"
        first = self.flags[0] if self.flags else TISSUE_MISSING
        return "pair unsure" if first == POOR_PAIR else first


@dataclass(frozen=True, slots=True)
class MatchTally:
    """How many of some patches have a match in one stain, and why the others have none."""

    matched: int
    left_out: tuple[tuple[str, int], ...] = ()
    """Each reason with its count, the commonest first."""

    @classmethod
    def of(cls, patches: Iterable[Patch], matches: Mapping[Patch, Match]) -> Self:
        found = map(matches.get, patches)
        reasons = Counter(match.why_left_out if match else "not placed yet" for match in found)
        return cls(reasons.pop("", 0), tuple(reasons.most_common()))

    @property
    def missing(self) -> int:
        return sum(count for _, count in self.left_out)

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out)

    def __str__(self) -> str:
        return f"{self.matched:,} of {self.matched + self.missing:,} matched"

    def describe(self) -> str:
        """Return, for example, "43 of 51 matched; 8 left out (6 poor fit, 2 rejected)"."""
        return f"{self}; {self.missing:,} left out ({self.reasons})" if self.left_out else str(self)


@dataclass(frozen=True, eq=False)
class SavedAlignment:
    """An alignment in its saved form."""

    content: bytes


@dataclass(frozen=True, eq=False)
class Partner:
    fingerprint: str
    stain: str
    """Or the slide's name, where that does not tell."""
    path: str
    """Where the slide was last seen."""
    aligned: SavedAlignment
    basis: str = ""
    """Identifies the alignment and the two masks that the matches were placed with."""
    matches: tuple[Match, ...] = ()
    same_size: bool = False
    """Whether each match has its source's size in µm, and not the size that its band needs."""
    aligned_on: str = ""
    """Identifies the two masks that the alignment was made with, if it used any."""

    @cached_property
    def by_source(self) -> dict[Patch, Match]:
        return {match.source: match for match in self.matches}

    @property
    def adjustments(self) -> dict[Patch, Patch]:
        """The squares that the user has set, by their sources."""
        return {m.source: m.patch for m in self.matches if m.adjusted and m.patch and m.holds}

    @property
    def is_judged(self) -> bool:
        return any(match.status is not Status.UNREVIEWED for match in self.matches)

    def tally(self, patches: Iterable[Patch]) -> MatchTally:
        return MatchTally.of(patches, self.by_source)
