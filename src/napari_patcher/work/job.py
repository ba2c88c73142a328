"""A slide's mask and patches without the window. Saved work is used and never changed."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_patcher.masks.files.finding import find_mask
from napari_patcher.masks.files.reading import read_mask
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.place import place_patches
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.opening import open_slide
from napari_patcher.work.entries import Entry
from napari_patcher.work.following import follow_mask, with_present_facts
from napari_patcher.work.learning import segmenter_for
from napari_patcher.work.state import Result, State
from napari_patcher.work.store import Store


@dataclass(frozen=True)
class Selection:
    """What a slide gives to an export."""

    mask: Mask
    result: Result
    reviewed: bool
    unmatched: int = 0
    """Where the patches come from another stain: how many have no match that holds."""

    @property
    def entries(self) -> tuple[Entry, ...]:
        """The approved patches where review has begun; otherwise all of them."""
        return self.result.approved if self.reviewed else self.result.entries


def open_scaled(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide at the scale given here, else the one given in the app, else the file's."""
    slide = open_slide(Path(path), mpp)
    try:
        index = Store(slide).index()
    except BaseException:
        slide.close()
        raise
    if mpp is None and index and index.mpp:
        slide.mpp = index.mpp
    return slide


def review_has_begun(slide: Slide) -> bool:
    """Tell quickly whether anybody has decided on a patch of this slide."""
    index = Store(slide).index()
    return index is not None and index.review_has_begun


def with_mask(
    slide: Slide,
    state: State,
    epithelium_class: str | None = None,
    progress: Progress = silent,
    model: Path | str | None = None,
) -> State:
    """Give `state` a mask: its own, else the one beside the slide, else the automatic one.

    A saved mask that nobody has worked on gives way to one that now lies beside the slide.
    """
    if state.has_own_mask:
        return state
    if beside := find_mask(slide.path):
        mask = read_mask(beside, slide, epithelium_class=epithelium_class, progress=progress)
        if state.mask and state.mask.same_as(mask):
            return state
        return replace(state, mask=mask, mask_source="beside", results=(), chosen_key=None)
    if state.mask is None:
        mask = segmenter_for(slide, model).first_mask(progress)
        return replace(state, mask=mask, mask_source="automatic")
    if state.mask_source == "automatic" and any(p.confidence is None for p in state.mask.pieces):
        # Format 1 saved no confidence.
        segmenter, pieces = segmenter_for(slide, model), state.mask.pieces
        rated = [
            segmenter.rate(p, share) for p, share in each(pieces, progress, "Judging the mask")
        ]
        return follow_mask(state, replace(state.mask, pieces=rated))
    return state


def mask_for(
    slide: Slide,
    mask_path: Path | str | None = None,
    *,
    epithelium_class: str | None = None,
    model: Path | str | None = None,
    progress: Progress = silent,
) -> Mask:
    """Return the mask in `mask_path`, else the saved one, one beside the slide, or a new one.

    `model` is the file of a model to make the new one with. It also replaces a saved mask that
    nobody has worked on.
    """
    if mask_path:
        return read_mask(
            Path(mask_path), slide, epithelium_class=epithelium_class, progress=progress
        )
    state = Store(slide).load()
    if model and not state.has_own_mask:
        state = State()
    mask = with_mask(slide, state, epithelium_class, progress, model).mask
    assert mask is not None
    return mask


def select_patches(
    slide: Slide,
    settings: PatchSettings | None = None,
    mask_path: Path | str | None = None,
    *,
    epithelium_class: str | None = None,
    model: Path | str | None = None,
    progress: Progress = silent,
) -> Selection:
    """Return the slide's reviewed patches or, if nobody has reviewed it, new ones."""
    if review_has_begun(slide):
        state = Store(slide).load()
        if state.mask and state.chosen:
            return Selection(
                state.mask, with_present_facts(state.chosen, state.mask), reviewed=True
            )
    settings = settings or PatchSettings()
    mask = mask_for(
        slide,
        mask_path,
        epithelium_class=epithelium_class,
        model=model,
        progress=part(progress, 0, 0.7),
    )
    layout = place_patches(mask, settings, slide.mpp, progress=part(progress, 0.7, 1))
    return Selection(mask, Result.of(layout, settings), reviewed=False)
