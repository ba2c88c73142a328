"""What a run over a cohort came to, for the person who started it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from napari_patcher.cohort.outcome import Outcome
from napari_patcher.cohort.survey import Failure
from napari_patcher.export.summary import Summary
from napari_patcher.patchers.result import MASK_DOUBTFUL, Missed
from napari_patcher.wording import counted, listed, tabulated

_MEASURES = ("coverage", "full_thickness", "overlap", "purity", "study_score")
_MOST_NAMED = 5
_LEAST_MISSED_PERCENT = 0.5


@dataclass(frozen=True)
class CohortSummary:
    """What a run exported, kept, left out and failed on."""

    export: Summary
    slides: tuple[Outcome, ...]
    """The slides in the export, in its order."""
    failures: tuple[Failure, ...] = ()
    left_out: tuple[Path, ...] = ()
    """The slides that were left out because nobody has reviewed them."""
    kept: tuple[str, ...] = ()
    """The slides that an earlier run had finished."""
    redone: Mapping[str, str] = field(default_factory=dict)
    """The slides whose earlier patches were replaced, each with the reason."""
    removed: tuple[str, ...] = ()
    """The slides whose earlier patches were taken out and not replaced."""
    omissions: tuple[str, ...] = ()
    """The matches and notes that were not exported, each in a sentence with the reason."""

    def describe(self, *, measures: bool = True, problems: bool = True) -> str:
        """Return what was exported, how well it shows the epithelium, and what went wrong."""
        table = [*self._table(), *self._missed(), ""] if measures else []
        notes = [self.export.describe(), *self._resumed(), *self._notes()]
        return "\n".join([*table, *notes, *(self.problems if problems else ())]).lstrip("\n")

    @property
    def problems(self) -> list[str]:
        """A line for each slide that gave no patches or failed."""
        empty = [
            f"{slide.name}: no patches. {slide.message}" for slide in self.slides if slide.message
        ]
        return [*empty, *map(str, self.failures)]

    def _table(self) -> Iterator[str]:
        patches = {report.name: report.patches for report in self.export.slides}
        slides = [slide for slide in self.slides if not slide.message]
        figures = [[getattr(slide.measures, name) for name in _MEASURES] for slide in slides]
        rows = [
            [slide.name, f"{patches[slide.name]:,}", *(f"{value:.1f}" for value in values)]
            for slide, values in zip(slides, figures, strict=True)
        ]
        if len(rows) > 2:
            columns = zip(*figures, strict=True)
            rows.append(["Median", "", *(f"{median(column):.1f}" for column in columns)])
        heads = ["Slide", "Patches", *(name.replace("_", " ").capitalize() for name in _MEASURES)]
        if rows:
            yield tabulated([heads, *rows])

    def _missed(self) -> Iterator[str]:
        """Yield the stretches that are missed on the least covered slides."""
        slides = [slide for slide in self.slides if not slide.message and _main_stretches(slide)]
        slides.sort(key=lambda slide: slide.measures.coverage)
        for slide in slides[:_MOST_NAMED]:
            yield f"Missed on {slide.name}:"
            for stretch in _main_stretches(slide):
                x, y = stretch.box.centre
                yield f"  {stretch.share:.1f}% around x {x:.0f}, y {y:.0f}: {stretch.reason}"
        if more := slides[_MOST_NAMED:]:
            yield f"Less is missed on {counted(len(more), 'other slide')}."

    def _resumed(self) -> Iterator[str]:
        if self.kept:
            yield f"Kept from an earlier run: {counted(len(self.kept), 'slide')}."
        reasons = defaultdict(list)
        for name, reason in self.redone.items():
            reasons[reason].append(name)
        for reason, names in reasons.items():
            yield f"Redone ({reason}): {listed(names)}."
        if self.removed:
            yield f"Took out the earlier patches of {listed(self.removed)}."

    def _notes(self) -> Iterator[str]:
        if unreviewed := [slide for slide in self.slides if not slide.reviewed]:
            slides = counted(len(unreviewed), "slide")
            yield f"The patches of {slides} are unreviewed, and marked so."
        if doubtful := [slide for slide in self.slides if slide.doubtful_pieces]:
            pieces = listed(f"{s.name} ({_pieces(s.doubtful_pieces)})" for s in doubtful)
            yield (
                f"The automatic mask is doubtful on {pieces}. Check it in the app; until then, "
                f"the patches there have the flag “{MASK_DOUBTFUL}”."
            )
        if incomplete := [f"{s.name}: {s.matches}" for s in self.slides if s.unmatched]:
            yield f"Not every patch has its match. {listed(incomplete)}."
        if derived := [f"{s.name} ({s.mpp:g} µm/px)" for s in self.slides if s.mpp_is_derived]:
            yield f"The scale is derived from the matched slide's: {listed(derived)}."
        yield from self.omissions
        yield from (f"{slide.name}: {text}" for slide in self.slides for text in slide.notices)
        if self.left_out:
            names = listed([path.name for path in self.left_out])
            yield f"Left out {counted(len(self.left_out), 'unreviewed slide')}: {names}."
        if unscaled := [slide.name for slide in self.slides if slide.mpp is None]:
            yield f"The scale is unknown, so sizes are in pixels: {listed(unscaled)}."
        names = "nor the slides' names" if self.export.key else "but it has the slides' names"
        yield f"The export holds no absolute paths, label images or scanner tags, {names}."
        if self.failures:
            yield f"{counted(len(self.failures), 'slide')} failed."


def _pieces(numbers: tuple[int, ...]) -> str:
    return f"piece{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}"


def _main_stretches(slide: Outcome) -> list[Missed]:
    return [stretch for stretch in slide.missed if stretch.share >= _LEAST_MISSED_PERCENT]
