"""Matching a slide's mask and patches in its other stains."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.result import Facts
from napari_patcher.progress import Progress, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.stains.alignment import Alignment, Hint, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.names import parse_name
from napari_patcher.work.entries import Entry, Status
from napari_patcher.work.following import follow_mask
from napari_patcher.work.job import Selection, with_mask
from napari_patcher.work.partners import Aligned, Match, Partner
from napari_patcher.work.state import State
from napari_patcher.work.store import Store


@lru_cache(maxsize=8)
def alignment_of(aligned: Aligned) -> Alignment:
    return Alignment.from_bytes(aligned.content)


def new_partner(
    slide: Slide, other: Slide, hints: Sequence[Hint] = (), progress: Progress = silent
) -> Partner:
    aligned = Aligned(align_slides(slide, other, hints, progress).to_bytes())
    stain = parse_name(other.name).stain or other.name
    return Partner(other.fingerprint, stain, str(Path(other.path).absolute()), aligned)


def saved_partner(slide: Slide, other: Slide) -> Partner | None:
    partners = Store(slide).load_partners()
    return next((partner for partner in partners if partner.fingerprint == other.fingerprint), None)


def with_partner(state: State, partner: Partner) -> State:
    partners = {old.fingerprint: old for old in state.partners} | {partner.fingerprint: partner}
    return replace(state, partners=tuple(partners.values()))


def without_partner(state: State, fingerprint: str) -> State:
    return replace(state, partners=tuple(p for p in state.partners if p.fingerprint != fingerprint))


def decide_matches(
    state: State, fingerprint: str, sources: Collection[Patch], status: Status
) -> State:
    partner = next(partner for partner in state.partners if partner.fingerprint == fingerprint)
    matches = tuple(
        replace(match, status=status) if match.source in sources and match.patch else match
        for match in partner.matches
    )
    return (
        state
        if matches == partner.matches
        else with_partner(state, replace(partner, matches=matches))
    )


def keeping_decisions(partner: Partner, earlier: Partner) -> Partner:
    """Give matches their earlier status where both squares are the same; a rejection always stays.

    Decided matches of squares that are not under review just now are kept too.
    """
    matches = {m.source: m for m in earlier.matches if m.status is not Status.UNREVIEWED}
    for match in partner.matches:
        old = matches.get(match.source)
        stays = old and (old.patch == match.patch or old.status is Status.REJECTED)
        matches[match.source] = replace(match, status=old.status) if old and stays else match
    return replace(partner, matches=tuple(matches.values()))


def brought_up_to_date(
    partner: Partner,
    slide: Slide,
    mask: Mask,
    patches: Sequence[Patch],
    other: Slide,
    progress: Progress = silent,
) -> Partner:
    """Carry the mask over, saving it as the other slide's first mask, and then the patches."""
    store = Store(other)
    store.lock()
    try:
        saved = theirs = store.load()
        ours = f"{zlib.crc32(partner.aligned.content)} {_checksum(mask)}"
        if not (theirs.mask and partner.basis.startswith(f"{ours} ")):
            theirs = _with_carried_mask(theirs, partner, mask, other, part(progress, 0, 0.8))
        if theirs is not saved:
            store.save(theirs, f"Carried over from {slide.name}")
    finally:
        store.unlock()
    assert theirs.mask is not None
    basis = f"{ours} {_checksum(theirs.mask)}"
    known = partner.by_source if basis == partner.basis else {}
    if basis == partner.basis and all(patch in known for patch in patches):
        return partner
    matches = _matches(known, patches, partner, slide, other, theirs.mask, part(progress, 0.8, 1))
    return replace(partner, basis=basis, matches=matches)


def matched_selection(
    slide: Slide, selection: Selection, other: Slide, progress: Progress = silent
) -> Selection:
    """Return what `other` exports for `slide`'s selection.

    Saved alignments, masks and decisions are used, and nothing is saved.
    """
    partner = saved_partner(slide, other) or new_partner(slide, other, (), part(progress, 0, 0.5))
    theirs = Store(other).load()
    if not (theirs.mask and partner.matches):
        theirs = _with_carried_mask(
            theirs, partner, selection.mask, other, part(progress, 0.5, 0.9)
        )
    assert theirs.mask is not None
    patches, known = [entry.patch for entry in selection.entries], partner.by_source
    matches = _matches(known, patches, partner, slide, other, theirs.mask, part(progress, 0.9, 1))
    entries = tuple(
        replace(entry, patch=match.patch, facts=_with_flags(match), outdated=False)
        for entry, match in zip(with_match_ids(slide, selection.entries), matches, strict=True)
        if match.patch and match.holds
    )
    message = "" if alignment_of(partner.aligned).pairs else f"It does not match {slide.name}."
    result = replace(selection.result, entries=entries, message=message)
    return Selection(theirs.mask, result, selection.reviewed, len(matches) - len(entries))


def with_match_ids(slide: Slide, entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(replace(e, match_id=f"m{slide.fingerprint[:10]}-{e.number}") for e in entries)


def _with_carried_mask(
    theirs: State, partner: Partner, mask: Mask, other: Slide, progress: Progress
) -> State:
    """A mask that the user has worked on, or has put beside the slide, is never replaced."""
    alignment = alignment_of(partner.aligned)
    own = theirs.mask_source == "user" or theirs.review_has_begun or find_mask(other.path)
    if own or not alignment.pairs:
        return with_mask(other, theirs, None, progress)
    carried = carry_mask(mask, alignment, other, progress)
    return replace(follow_mask(theirs, carried), mask_source="carried")


def _matches(
    known: dict[Patch, Match],
    patches: Sequence[Patch],
    partner: Partner,
    slide: Slide,
    other: Slide,
    their_mask: Mask,
    progress: Progress,
) -> tuple[Match, ...]:
    new = [patch for patch in patches if patch not in known]
    carried = carry_patches(new, alignment_of(partner.aligned), slide, other, their_mask, progress)
    placed = {
        source: Match(source, place.patch, place.facts, place.fit.score, place.flags)
        for source, place in zip(new, carried, strict=True)
    }
    return tuple(known.get(patch) or placed[patch] for patch in patches)


def _with_flags(match: Match) -> Facts:
    return replace(match.facts, flags=match.facts.flags + match.flags)


def _checksum(mask: Mask) -> int:
    total = 0
    for piece in mask.included:
        total = zlib.crc32(np.ascontiguousarray(piece.labels).data, total)
    return total
