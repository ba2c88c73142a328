"""Patches with the user's decisions on them."""

from dataclasses import dataclass, field
from enum import StrEnum

from napari_patcher.geometry import Patch
from napari_patcher.patchers.result import Facts


class Status(StrEnum):
    UNREVIEWED = "unreviewed"
    APPROVED = "approved"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Entry:
    """One patch under review. Its number is in its file's name and is never used again."""

    number: int
    patch: Patch
    facts: Facts = field(default_factory=Facts)
    status: Status = Status.UNREVIEWED
    label: str = ""
    """The class that the user gave it."""
    note: str = ""
    outdated: bool = False
    """True once the mask has changed under the patch."""
    by_hand: bool = False
    """True where the user placed or adjusted the square."""
    match_id: str = ""
    """Shared by the patches that show the same place in a case's other stains."""

    @property
    def touched(self) -> bool:
        """Whether the user has put any work into this patch."""
        return bool(self.status is not Status.UNREVIEWED or self.by_hand or self.label or self.note)

    @property
    def doubts(self) -> tuple[str, ...]:
        return self.facts.flags + (("mask changed",) if self.outdated else ())
