"""From a file's areas to the outlines of its epithelium and stroma."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import shapely
from natsort import natsorted

from napari_patcher.errors import FileError
from napari_patcher.geometry import Box, Points
from napari_patcher.masks.annotations import LEFT_OUT, Annotations, annotated
from napari_patcher.masks.files import classes
from napari_patcher.masks.files.areas import Area, Kind, Polygons, class_name, polygons_of
from napari_patcher.masks.files.classes import AmbiguousClass, ClassNames, Role, parts_of, role_of
from napari_patcher.masks.files.outlines import Outlines

UNCLASSIFIED = "Unclassified"
MOST_OUTLINE_PX = 100_000_000
LEAST_SHARE_ON_SLIDE = 0.5

Classes = dict[str, Polygons]


def outlines_of(
    path: Path,
    areas: list[Area],
    box: Box,
    asked: ClassNames,
    to_slide: Callable[[Points], Points] | None = None,
) -> tuple[Outlines, tuple[str, ...]]:
    """Return the outlines on a slide that spans `box`, and the classes taken as epithelium."""
    if not np.isfinite(shapely.get_coordinates([area.shape for area in areas])).all():
        raise FileError(path, "has a coordinate that is not a number")
    drawn = _by_class((area for area in areas if area.kind is Kind.ANNOTATION), to_slide)
    others = _by_class((area for area in areas if area.kind is not Kind.ANNOTATION), to_slide)
    if not drawn and not others:
        raise FileError(path, "holds no outlined areas; points and lines don't make a mask")
    if words := classes.asked_names(asked, drawn | others):
        chosen = _asked_for(path, words, drawn, others)
    else:
        has_cells = any(a.kind is Kind.CELL and role_of(a.name) is Role.EPITHELIUM for a in areas)
        chosen = _by_name(path, drawn, others, has_cells)
    # The stroma's detections count only where the epithelium's do.
    detected = not drawn or any(name not in drawn for name in chosen)
    used = others | drawn if detected else drawn
    rest = {name: polygons for name, polygons in used.items() if name not in chosen}
    glass, stromal = _having(Role.GLASS, rest), _having(Role.STROMA, rest)
    _check_fit(path, _joined([*chosen.values(), *stromal.values()]), box)
    epithelium = _without_holes(_less_exclusions(chosen, used), _joined((glass | stromal).values()))
    stroma = _without_holes(_less_exclusions(stromal, rest), _joined(glass.values()))
    frame = shapely.box(box.left, box.top, box.right, box.bottom)
    epithelium, stroma = (polygons_of(shapely.intersection(p, frame)) for p in (epithelium, stroma))
    return Outlines(epithelium, stroma, _annotations(rest, frame)), tuple(natsorted(chosen))


def _annotations(found: Classes, frame: shapely.Polygon) -> Annotations:
    annotations: Annotations = ()
    for name, polygons in found.items():
        if (role := role_of(name)) in (Role.LEFT_OUT, Role.LESION):
            own = name.partition(":")[2].strip() if role is Role.LESION else LEFT_OUT
            annotations = annotated(annotations, own, shapely.union_all(polygons) & frame)
    return annotations


def _by_class(areas: Iterable[Area], to_slide: Callable[[Points], Points] | None) -> Classes:
    """Return each class's polygons in slide coordinates, under its first spelling."""
    shapes: dict[str, list[shapely.Geometry]] = {}
    spellings: dict[tuple[str, ...], str] = {}
    for area in areas:
        name = class_name(*area.name.split(":")) or UNCLASSIFIED
        shapes.setdefault(spellings.setdefault(tuple(parts_of(name)), name), []).append(area.shape)
    found = {name: polygons_of(each) for name, each in shapes.items()}
    if to_slide:
        found = {n: polygons_of(shapely.transform(each, to_slide)) for n, each in found.items()}
    return {name: polygons for name, polygons in found.items() if len(polygons)}


def _asked_for(path: Path, words: list[str], drawn: Classes, others: Classes) -> Classes:
    """Return the classes asked for: the annotations of each, or failing those its detections."""
    classes.check_found(path, words, drawn | others)
    chosen: Classes = {}
    for word in words:
        source = drawn if classes.classes_under(word, drawn) else others
        chosen |= {name: source[name] for name in classes.classes_under(word, source)}
    return chosen


def _by_name(path: Path, drawn: Classes, others: Classes, has_cells: bool) -> Classes:
    """Return the classes whose names make them the epithelium; none in a file of only stroma."""
    source = drawn or others
    named = _having(Role.EPITHELIUM, source)
    unnamed = _having(None, source)
    if not named and not (has_cells and unnamed):
        named = _having(Role.EPITHELIUM, others)
    if named and classes.are_one_tissue(named):
        return named
    # An annotation that a classifier has split into tissues is the whole section.
    split = bool(drawn) and any(role_of(n) in (Role.EPITHELIUM, Role.STROMA) for n in others)
    if not named and len(unnamed) == 1 and not split and not classes.is_something_else(*unnamed):
        return unnamed
    no_tissue = {Role.GLASS, Role.EXCLUSION, Role.LEFT_OUT, Role.LESION}
    if not named and {role_of(name) for name in source} - no_tissue == {Role.STROMA}:
        return {}
    raise AmbiguousClass(path, classes.with_parents(drawn | others))


def _having(role: Role | None, found: Classes) -> Classes:
    return {name: polygons for name, polygons in found.items() if role_of(name) is role}


def _joined(groups: Iterable[Polygons]) -> Polygons:
    return np.concatenate([np.empty(0, object), *groups])


def _less_exclusions(chosen: Classes, found: Classes) -> Polygons:
    """Return the polygons of `chosen`, less the exclusions in `found` that apply to them."""
    exclusions = {n: p for n, p in _having(Role.EXCLUSION, found).items() if n not in chosen}
    tissues = [name for name in found if name not in exclusions]
    remaining = []
    for name, polygons in chosen.items():
        cuts = _joined(p for n, p in exclusions.items() if _applies(n, name, tissues))
        polygon, cut = shapely.STRtree(cuts).query(polygons, "intersects")
        # What is outlined again inside a hole is an island.
        is_hole = np.isin(cut, cut[shapely.covers(polygons[polygon], cuts[cut])])
        island = is_hole & shapely.contains_properly(cuts[cut], polygons[polygon])
        remaining.append(_subtracted(polygons, polygon[~island], cuts[cut[~island]]))
    return _joined(remaining)


def _applies(exclusion: str, name: str, tissues: list[str]) -> bool:
    """Return whether an exclusion cuts a class: a subclass of some tissue cuts only that one."""
    parent = parts_of(exclusion)[:-1]
    siblings = [other for other in tissues if parts_of(other)[: len(parent)] == parent]
    return name in siblings or not siblings


def _without_holes(polygons: Polygons, others: Polygons) -> Polygons:
    """Return each polygon less those of `others` that lie wholly inside it."""
    outer, inner = shapely.STRtree(others).query(polygons, "covers")
    smaller = shapely.area(others[inner]) < shapely.area(polygons[outer])
    return _subtracted(polygons, outer[smaller], others[inner[smaller]])


def _subtracted(polygons: Polygons, indices: np.ndarray, cuts: Polygons) -> Polygons:
    """Return `polygons`, with each of `cuts` taken from the polygon at its index."""
    remaining = polygons.copy()
    for index in np.unique(indices):
        cut = shapely.union_all(cuts[indices == index])
        remaining[index] = shapely.difference(polygons[index], cut)
    return polygons_of(remaining)


def _check_fit(path: Path, polygons: Polygons, box: Box) -> None:
    on_slide = shapely.clip_by_rect(polygons, box.left, box.top, box.right, box.bottom)
    if shapely.area(on_slide).sum() < LEAST_SHARE_ON_SLIDE * shapely.area(polygons).sum():
        left, top, right, bottom = shapely.total_bounds(polygons)
        raise FileError(
            path,
            f"lies mostly outside the slide: its areas span x {left:,.0f} to {right:,.0f} and "
            f"y {top:,.0f} to {bottom:,.0f}, and the slide is {box.width:,} × {box.height:,} px",
        )
    if shapely.length(on_slide).sum() > MOST_OUTLINE_PX:
        raise FileError(path, f"has over {MOST_OUTLINE_PX:,} px of outlines, too many for a mask")
