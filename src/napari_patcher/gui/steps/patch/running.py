"""Running patchers in the background, without ever losing a decision."""

from collections.abc import Callable, Sequence

from napari_patcher.gui.desk import Desk
from napari_patcher.patchers.place import analyse, place_patches
from napari_patcher.patchers.result import Layout
from napari_patcher.patchers.settings import TITLES, PatchSettings
from napari_patcher.progress import Progress, each, part
from napari_patcher.wording import counted
from napari_patcher.work import following, review
from napari_patcher.work.state import Result


def run_patchers(
    desk: Desk,
    runs: Sequence[PatchSettings],
    done: Callable[[list[Result]], object],
    *,
    keep_others: bool = False,
    undoable: bool = True,
) -> None:
    """Add a result for each of `runs`, all as one undo step."""
    mask, mpp = desk.mask, desk.slide.mpp
    title = TITLES[runs[0].algorithm] if len(runs) == 1 else "Compare the patchers"

    def step(progress: Progress) -> list[Layout]:
        bands = analyse(mask, mpp, part(progress, 0, 0.2))
        return [
            place_patches(mask, settings, mpp, bands=bands, progress=share)
            for settings, share in each(runs, part(progress, 0.2, 1), title)
        ]

    def add(layouts: list[Layout]) -> None:
        state, results = desk.state, []
        changes = list(following.changes_between(mask, desk.mask))  # painted in the meantime
        for settings, layout in zip(runs, layouts, strict=True):
            state, result = review.add_result(state, layout, settings, keep_others=keep_others)
            if changes:
                state = state.with_result(result := following.mark(result, changes))
            results.append(result)
        if len(runs) == 1 and not state.review_has_begun:
            state = review.choose(state, results[0].key)
        desk.commit(title, state, undoable=undoable)
        if len(runs) == 1 and layouts[0].message:
            desk.complain(layouts[0].message)
        done(results)

    desk.tasks.run(title, step, add)


def update_patches(desk: Desk) -> None:
    """Redo the patches under the changes to the mask, in every result. The others stay."""
    results, mask, mpp = desk.state.results, desk.mask, desk.slide.mpp
    outdated = [result for result in results if result.outdated]
    decided = sum(entry.touched for result in outdated for entry in following.to_redo(result))
    question = (
        f"You have worked on {counted(decided, 'patch', 'patches')} where the mask changed. Those "
        "that get a new square will have to be reviewed again. All other decisions are kept."
    )
    if decided and not desk.ask(question, "Update the patches"):
        return

    def step(progress: Progress) -> list[Layout]:
        running = each(outdated, progress, "Updating the patches")
        return [following.place_again(result, mask, mpp, share) for result, share in running]

    def done(layouts: list[Layout]) -> None:
        state = desk.state
        if state.mask is not mask or state.results != results:
            desk.complain("The work changed while the patches were being updated. Update again.")
            return
        for result, layout in zip(outdated, layouts, strict=True):
            state = state.with_result(following.renewed(result, layout))
        desk.commit("Update the patches", state)

    desk.tasks.run("Updating the patches", step, done)


def choose_for_review(desk: Desk, result: Result) -> bool:
    """Put a result under review, after asking if that sets decisions aside."""
    state, before = desk.state, desk.state.chosen
    if before and before.key != result.key and before.decisions:
        question = (
            "Only the patches under review are exported. "
            f"Your {counted(before.decisions, 'decision')} on {state.title(before)} will be kept, "
            "for whenever you choose it again."
        )
        if not desk.ask(question, f"Review {state.title(result)}"):
            return False
    desk.commit(f"Review {state.title(result)}", review.choose(desk.state, result.key))
    return True


def outdated_notice(desk: Desk) -> str:
    chosen = desk.state.chosen
    if chosen is None or not chosen.outdated:
        return ""
    stale = sum(entry.outdated for entry in chosen.entries)
    if not stale:
        return "The mask has changed since the patches were placed."
    return f"The mask has changed under {counted(stale, 'patch', 'patches')}, drawn dotted."
