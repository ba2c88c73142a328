"""A slide without a scale takes it from a matched slide that has one."""

from dataclasses import replace

from napari_patcher.slides.base import Slide
from napari_patcher.work.review import set_scale
from napari_patcher.work.state import State

DIGITS = 3


def with_derived_scale(state: State, slide: Slide, source: Slide, ratio: float | None) -> State:
    """Return the state of `slide`, which has `ratio` pixels to each of the source's.

    Its own scale, from its file or from the user, always stands.
    """
    if slide.own_mpp or not (source.own_mpp and ratio):
        return state
    mpp = float(f"{source.own_mpp / ratio:.{DIGITS}g}")
    if state.mpp == mpp or state.mpp_from not in ("", source.name):
        return state
    mask = state.mask
    if mask and mask.origin.kind == "automatic":
        # The scale was found with this mask, so it is no reason to make another.
        mask = replace(mask, origin=replace(mask.origin, mpp=mpp))
    return replace(set_scale(state, state.mpp, mpp), mask=mask, mpp_from=source.name)
