"""What the user can do to matches, and how that is kept when they are placed again."""

from collections.abc import Callable, Collection
from dataclasses import replace

from napari_patcher.errors import SettingError
from napari_patcher.geometry import Box, Patch
from napari_patcher.patchers.entries import Status
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.stains.confidence import PAIRING_UNSURE, POOR_PAIR
from napari_patcher.work.partners import Match, Partner
from napari_patcher.work.state import State

SMALLEST_SIDE_PX = 4


def partner_in(state: State, fingerprint: str) -> Partner | None:
    return next((partner for partner in state.partners if partner.fingerprint == fingerprint), None)


def with_partner(state: State, partner: Partner) -> State:
    partners = {old.fingerprint: old for old in state.partners} | {partner.fingerprint: partner}
    return replace(state, partners=tuple(partners.values()))


def without_partner(state: State, fingerprint: str) -> State:
    return replace(state, partners=tuple(p for p in state.partners if p.fingerprint != fingerprint))


def with_same_size(state: State, same_size: bool) -> State:
    return replace(state, partners=tuple(replace(p, same_size=same_size) for p in state.partners))


def decide_matches(
    state: State, fingerprint: str, sources: Collection[Patch], status: Status
) -> State:
    """Approve or reject matches. Taking the decision back also gives up an adjustment."""

    def decided(match: Match) -> Match:
        adjusted = match.adjusted and status is not Status.UNREVIEWED
        return replace(match, status=status, adjusted=adjusted)

    return _changed(state, fingerprint, sources, decided)


def waiting_for_their_pair(partner: Partner, sources: Collection[Patch]) -> set[Patch]:
    """Return the sources of undecided matches whose only doubt is whether the pieces are one."""
    return {
        match.source
        for match in filter(None, map(partner.by_source.get, sources))
        if match.status is Status.UNREVIEWED
        and match.flags
        and set(match.flags) <= {POOR_PAIR, PAIRING_UNSURE}
    }


def adjust_matches(
    state: State,
    fingerprint: str,
    sources: Collection[Patch],
    change: Callable[[Patch], Patch],
    slide: Box,
) -> State:
    """Move, resize or turn matches on their `slide`. That also approves them."""

    def adjusted(match: Match) -> Match:
        assert match.patch is not None
        new = change(match.patch)
        if not (slide.left <= new.x <= slide.right and slide.top <= new.y <= slide.bottom):
            raise SettingError("A match cannot leave its slide.")
        side = min(max(new.side_px, SMALLEST_SIDE_PX), LARGEST_SIDE_PX)
        patch = square(new.x, new.y, side, new.angle_deg)
        return replace(match, patch=patch, flags=(), status=Status.APPROVED, adjusted=True)

    return _changed(state, fingerprint, sources, adjusted)


def keeping_decisions(partner: Partner, earlier: Partner) -> Partner:
    """Give a partner's matches the decisions that were made on `earlier`.

    An approval needs both squares to be the same, and an adjusted square stays. A rejection stays
    with its place, even if the square there was adjusted or placed again.
    """
    matches = {m.source: m for m in earlier.matches if m.status is not Status.UNREVIEWED}
    rejected = [source for source, match in matches.items() if match.status is Status.REJECTED]
    for match in partner.matches:
        source, old = match.source, earlier.by_source.get(match.source)
        if old is None:
            stays_out = any(square.contains(source.x, source.y) for square in rejected)
            status = Status.REJECTED if stays_out else Status.UNREVIEWED
        elif old.adjusted and old.patch != match.patch:
            continue
        else:
            stays = old.patch == match.patch or old.status is Status.REJECTED
            status = old.status if stays else Status.UNREVIEWED
        matches[source] = replace(match, status=status, adjusted=bool(old and old.adjusted))
    return replace(partner, matches=tuple(matches.values()))


def merged(state: State, partner: Partner, started_from: Partner | None) -> State:
    """Return the state with `partner`, and with whatever was decided on it in the meantime.

    Unless it is newly aligned, it was brought up to date from `started_from`, and is dropped if
    that has been removed or aligned again since.
    """
    earlier = partner_in(state, partner.fingerprint)
    if earlier is None:
        return state if started_from else with_partner(state, partner)
    if earlier is partner or (started_from and earlier.aligned is not started_from.aligned):
        return state
    if started_from and earlier.is_judged and partner.aligned is not earlier.aligned:
        return state  # the user has begun to judge the alignment that they saw
    kept = keeping_decisions(partner, earlier)
    return with_partner(state, replace(kept, same_size=earlier.same_size))


def _changed(
    state: State, fingerprint: str, sources: Collection[Patch], change: Callable[[Match], Match]
) -> State:
    partner = partner_in(state, fingerprint)
    assert partner is not None
    matches = tuple(change(m) if m.source in sources and m.patch else m for m in partner.matches)
    unchanged = matches == partner.matches
    return state if unchanged else with_partner(state, replace(partner, matches=matches))
