"""Matching a slide's mask and patches in its other stains."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_patcher.geometry import Patch
from napari_patcher.masks.model import Mask, Origin
from napari_patcher.patchers.entries import Entry, Status
from napari_patcher.patchers.facts import with_mask_doubt
from napari_patcher.patchers.result import MASK_DOUBTFUL, Facts
from napari_patcher.progress import Progress, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.case_names import parse_name
from napari_patcher.stains.alignment import Alignment, Hint, Verdict, align_slides
from napari_patcher.stains.carry import carry_mask, carry_patches
from napari_patcher.stains.names import Relation, relation_of
from napari_patcher.work.outdating import follow_mask
from napari_patcher.work.partners import Match, Partner, SavedAlignment
from napari_patcher.work.state import State
from napari_patcher.workspace.workspace import Selection, Workspace

_NO_MATCH = {
    Verdict.NOT_MATCHING: "It does not match {}.",
    Verdict.POOR: "It does not match {} well enough to go unseen; judge it in the app.",
}


@lru_cache(maxsize=8)
def alignment_of(aligned: SavedAlignment) -> Alignment:
    return Alignment.from_bytes(aligned.content)


def new_partner(
    slide: Slide, other: Slide, hints: Sequence[Hint] = (), progress: Progress = silent
) -> Partner:
    aligned = SavedAlignment(align_slides(slide, other, hints, progress).to_bytes())
    stain = parse_name(other.name).stain or other.name
    return Partner(other.fingerprint, stain, str(Path(other.path).absolute()), aligned)


def relation_between(slide: Slide, other: Slide) -> Relation:
    """Return what is known of two slides that the user has put together."""
    relation = relation_of(parse_name(slide.name), parse_name(other.name))
    return Relation.PRESUMED if relation is Relation.UNKNOWN else relation


def own_mask(workspace: Workspace, state: State, progress: Progress = silent) -> Mask:
    """Return the mask to align a slide by. One that was only carried over is no evidence."""
    mask = workspace.with_mask(state, progress).mask
    assert mask is not None
    borrowed = mask.origin.kind == "carried" and not state.summary.mask_must_stay
    return workspace.first_mask(progress) if borrowed else mask


def saved_partner(partners: Sequence[Partner], other: Slide) -> Partner | None:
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
    """Give a partner's matches the decisions that were made on `earlier`.

    An approval needs both squares to be the same. A rejection stays with its place, even if the
    square there was adjusted or placed again.
    """
    matches = {m.source: m for m in earlier.matches if m.status is not Status.UNREVIEWED}
    rejected = [source for source, match in matches.items() if match.status is Status.REJECTED]
    for match in partner.matches:
        source, old = match.source, earlier.by_source.get(match.source)
        if old is None:
            stays_out = any(square.contains(source.x, source.y) for square in rejected)
            status = Status.REJECTED if stays_out else Status.UNREVIEWED
        else:
            stays = old.patch == match.patch or old.status is Status.REJECTED
            status = old.status if stays else Status.UNREVIEWED
        matches[source] = replace(match, status=status)
    return replace(partner, matches=tuple(matches.values()))


def merged(state: State, partner: Partner, *, new: bool) -> State:
    """Return the state with `partner`, and with whatever was decided on it in the meantime."""
    earlier = next((p for p in state.partners if p.fingerprint == partner.fingerprint), None)
    if earlier is None:
        return with_partner(state, partner) if new else state
    if earlier is partner or not (new or earlier.aligned is partner.aligned):
        return state
    return with_partner(state, keeping_decisions(partner, earlier))


def brought_up_to_date(
    partner: Partner,
    slide: Slide,
    mask: Mask,
    patches: Sequence[Patch],
    other: Workspace,
    progress: Progress = silent,
) -> Partner:
    """Carry the mask over, saving it as the other slide's first mask, and then the patches."""
    store = other.store
    store.lock()
    try:
        saved = store.load()
        partner, theirs = _carried_over(partner, slide, mask, patches, other, saved, progress)
        if theirs is not saved or saved.leader != slide.fingerprint:
            store.save(replace(theirs, leader=slide.fingerprint), f"Carried over from {slide.name}")
    finally:
        store.unlock()
    return partner


def matched_selection(
    leader: Workspace, selection: Selection, other: Workspace, progress: Progress = silent
) -> Selection:
    """Return what `other` exports for the leader's selection.

    Saved alignments, masks and decisions are used, and nothing is saved.
    """
    slide, aligning = leader.slide, part(progress, 0, 0.5)
    saved = saved_partner(leader.saved.partners, other.slide)
    saved = saved or new_partner(slide, other.slide, (), aligning)
    patches = [entry.patch for entry in selection.entries]
    partner, theirs = _carried_over(
        saved, slide, selection.mask, patches, other, other.saved, part(progress, 0.5, 1)
    )
    assert theirs.mask is not None
    matches = list(map(keeping_decisions(partner, saved).by_source.__getitem__, patches))
    entries = tuple(
        replace(
            entry, patch=match.patch, facts=_with_flags(match, entry, theirs.mask), outdated=False
        )
        for entry, match in zip(with_match_ids(slide, selection.entries), matches, strict=True)
        if match.patch and match.holds
    )
    message = _NO_MATCH.get(alignment_of(partner.aligned).verdict, "").format(slide.name)
    result = replace(selection.result, entries=entries, message=message)
    return Selection(theirs.mask, result, selection.reviewed, len(matches) - len(entries))


def with_match_ids(slide: Slide, entries: Sequence[Entry]) -> tuple[Entry, ...]:
    return tuple(replace(e, match_id=f"m{slide.fingerprint[:10]}-{e.number}") for e in entries)


def _carried_over(
    partner: Partner,
    slide: Slide,
    mask: Mask,
    patches: Sequence[Patch],
    other: Workspace,
    theirs: State,
    progress: Progress,
) -> tuple[Partner, State]:
    """Return the partner with a match for each patch, and its state. What still holds is kept."""
    ours = f"{zlib.crc32(partner.aligned.content)} {_checksum(mask)}"
    unchanged = theirs.mask and partner.basis == f"{ours} {_checksum(theirs.mask)}"
    from_file = theirs.mask and theirs.mask.origin.kind == "beside"
    if not unchanged or (not from_file and other.mask_file(theirs.summary)):
        theirs = _with_carried_mask(theirs, partner, slide, mask, other, part(progress, 0, 0.8))
    assert theirs.mask is not None
    basis = f"{ours} {_checksum(theirs.mask)}"
    known = partner.by_source if basis == partner.basis else {}
    new = [patch for patch in patches if patch not in known]
    if basis == partner.basis and not new:
        return partner, theirs
    alignment, carrying = alignment_of(partner.aligned), part(progress, 0.8, 1)
    carried = carry_patches(new, alignment, slide, other.slide, theirs.mask, carrying)
    placed = known | {
        source: Match(source, place.patch, place.facts, place.fit.score, place.flags)
        for source, place in zip(new, carried, strict=True)
    }
    return replace(partner, basis=basis, matches=tuple(placed.values())), theirs


def _with_carried_mask(
    theirs: State, partner: Partner, slide: Slide, mask: Mask, other: Workspace, progress: Progress
) -> State:
    """A mask that the user has worked on, or has put beside the slide, is never replaced."""
    alignment = alignment_of(partner.aligned)
    if theirs.summary.mask_must_stay or other.mask_file(theirs.summary) or not alignment.pairs:
        return other.with_mask(theirs, progress)
    carried = carry_mask(mask, alignment, other.slide, progress, other.first_mask(progress))
    return follow_mask(theirs, replace(carried, origin=Origin("carried", slide=slide.name)))


def _with_flags(match: Match, source: Entry, mask: Mask) -> Facts:
    """A match is placed by both slides' masks, so a doubt about either goes with it."""
    assert match.patch is not None
    facts = with_mask_doubt(match.facts, mask, match.patch)
    inherited = (MASK_DOUBTFUL,) * (MASK_DOUBTFUL in source.facts.flags)
    return replace(facts, flags=tuple(dict.fromkeys(facts.flags + match.flags + inherited)))


def _checksum(mask: Mask) -> int:
    total = 0
    for piece in mask.included:
        total = zlib.crc32(np.ascontiguousarray(piece.labels).data, total)
    return total
