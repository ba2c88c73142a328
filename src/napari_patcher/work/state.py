"""Everything the user has made of one slide, as a value.

A state is never changed, nor is any array in its mask: an edit makes a new state that shares
what it left alone. So saving and long steps can use a state while the user works on.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from napari_patcher.masks.model import Mask
from napari_patcher.patchers.result import Layout, Measures, Missed
from napari_patcher.patchers.settings import TITLES, PatchSettings
from napari_patcher.work.entries import Entry, Status
from napari_patcher.work.partners import Partner

MaskSource = Literal["automatic", "beside", "carried", "user"]
"""Computed, found beside the slide, carried over from another stain, or worked on by the user."""


@dataclass(frozen=True, eq=False)
class Result:
    """One run of a patcher, with the decisions on its patches."""

    key: int
    settings: PatchSettings
    entries: tuple[Entry, ...]
    next_number: int
    measures: Measures = field(default_factory=Measures)
    missed: tuple[Missed, ...] = ()
    message: str = ""
    seconds: float = 0.0
    outdated: bool = False
    """True once the mask has changed anywhere since the patches were placed."""

    @classmethod
    def of(cls, layout: Layout, settings: PatchSettings, key: int = 1) -> Self:
        placed = enumerate(zip(layout.patches, layout.facts, strict=True), start=1)
        entries = tuple(Entry(number, patch, facts) for number, (patch, facts) in placed)
        figures = layout.measures, layout.missed, layout.message, layout.seconds
        return cls(key, settings, entries, len(entries) + 1, *figures)

    @property
    def approved(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries if entry.status is Status.APPROVED)

    @property
    def decisions(self) -> int:
        """How many patches the user has decided on, adjusted or annotated."""
        return sum(entry.touched for entry in self.entries)


@dataclass(frozen=True, eq=False)
class State:
    mask: Mask | None = None
    mask_source: MaskSource = "automatic"
    results: tuple[Result, ...] = ()
    chosen_key: int | None = None
    """The result under review. Only its approved patches are exported."""
    mpp: float | None = None
    """The scale that the user gave, which goes before the file's."""
    partners: tuple[Partner, ...] = ()
    leader: str | None = None
    """The fingerprint of the slide that last matched this one. It may have let go since."""

    @property
    def chosen(self) -> Result | None:
        return next((result for result in self.results if result.key == self.chosen_key), None)

    @property
    def review_has_begun(self) -> bool:
        return any(result.decisions for result in self.results)

    @property
    def has_own_mask(self) -> bool:
        """Whether the user has worked on the mask or on its patches, so that it must stay."""
        return self.mask is not None and (self.mask_source == "user" or self.review_has_begun)

    def with_result(self, result: Result) -> "State":
        """Return the state with `result` in place of the one that has its key."""
        results = tuple(result if old.key == result.key else old for old in self.results)
        return replace(self, results=results)

    def title(self, result: Result) -> str:
        """Name a result, with a number where its patcher was run in several ways."""
        algorithm = result.settings.algorithm
        alike = [other.key for other in self.results if other.settings.algorithm == algorithm]
        return TITLES[algorithm] + (f" {alike.index(result.key) + 1}" if len(alike) > 1 else "")
