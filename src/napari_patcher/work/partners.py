"""A slide's neighbouring sections in other stains, and its patches' places on them."""

from dataclasses import dataclass
from functools import cached_property

from napari_patcher.geometry import Patch
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.result import Facts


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

    @property
    def holds(self) -> bool:
        """Whether it is exported with its source. A doubtful one needs the user's approval."""
        if self.patch is None or self.status is Status.REJECTED:
            return False
        return self.status is Status.APPROVED or not self.flags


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

    @cached_property
    def by_source(self) -> dict[Patch, Match]:
        return {match.source: match for match in self.matches}
