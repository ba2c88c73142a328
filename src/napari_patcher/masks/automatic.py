"""The first mask: a guess from stain and anatomy, which then teaches itself the piece's looks."""

import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import Band, stroma_beside, without_specks
from napari_patcher.masks.classifiers import evenly, linear_odds
from napari_patcher.masks.edges import sharpened
from napari_patcher.masks.features import COLOUR, PINKNESS, SOLIDITY, Survey, cell_step, survey
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Piece
from napari_patcher.masks.pieces import lay_out
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, grown, halved, opened, parts_of, touching
from napari_patcher.slides.tissue import find_pieces

ROUNDS = 2
"""More rounds of self-teaching drift towards the outermost cells."""
EXAMPLES = 3000
RIM = 6
"""The depth, in cells, down to which any band is epithelium."""
LEAST_CONTRAST = 0.25
"""Epithelium's cytoplasm is denser than stroma by at least this logarithm."""
MOST_CONTRAST = 1.8
MOST_IMMUNO_CONTRAST = 1.2
"""Beyond this lies chromogen, which would put the split above unmarked epithelium."""
THIN_BAND = 7
"""A band of fewer cells than this is worth a closer look."""
CLOSER_LOOK = 4.5e6
"""The most fine pixels in that look: enough for a piece of 4.5 mm a side, and its margin."""
LYMPHOID = 2.0
"""Lymphocytes are at least this many times as blue as the bluer part of the rim."""
LEAST_BLUENESS = 0.05
_DOING = "Finding the epithelium"


def first_mask(slide: Slide, progress: Progress = silent) -> Mask:
    """Find the pieces of tissue, and the epithelium and stroma of each."""
    progress(0, "Finding the tissue")
    mask = lay_out(find_pieces(slide), slide.box, slide.box, slide.mpp)
    for piece, share in each(mask.pieces, part(progress, 0.1, 1), _DOING):
        piece.labels = guess_labels(slide, piece, share)
    return mask


def guess_labels(slide: Slide, piece: Piece, progress: Progress = silent) -> Pixels:
    """Return first labels for one piece, with whatever was painted on it kept."""
    progress(0, _DOING)
    seen = survey(slide, piece.grid)
    band, evidence = _self_taught(seen, piece, part(progress, 0.3, 0.5))
    # A large piece is looked at coarsely, to save time, and that can blur a thin band away.
    finer = cell_step(slide, piece.grid, CLOSER_LOOK) < 0.85 * seen.grid.step
    if finer and band.usual < THIN_BAND:
        seen = survey(slide, piece.grid, CLOSER_LOOK)
        band, evidence = _self_taught(seen, piece, part(progress, 0.7, 0.9))
    progress(0.9, _DOING)
    cells = band.epithelium(evidence, keratinised=seen.pink)
    debris = _foreign(seen, cells)
    fine = without_specks(sharpened(seen, cells & ~debris))
    stroma = stroma_beside(halved(fine) > 0.4, seen.surface.body & ~debris)
    return _labels(seen, piece, seen.spread(fine, piece.grid) > 127, stroma)


def complete_stroma(slide: Slide, piece: Piece) -> Pixels:
    """Return the piece's epithelium, with the bulk of the remaining tissue as stroma."""
    seen = survey(slide, piece.grid)
    epithelium = piece.labels == EPITHELIUM
    stroma = stroma_beside(seen.sample(epithelium, piece.grid), seen.surface.body)
    return _labels(seen, piece, epithelium, stroma)


def _labels(seen: Survey, piece: Piece, epithelium: Region, stroma: Region) -> Pixels:
    """Return labels from `epithelium` on the piece's grid and `stroma` on the cells."""
    labels = (seen.spread(seen.outline(stroma), piece.grid) > 127) * np.uint8(STROMA)
    labels[epithelium] = EPITHELIUM
    return piece.respecting_strokes(labels)


def _self_taught(seen: Survey, piece: Piece, progress: Progress) -> tuple[Band, Floats]:
    """Return the band, and the evidence from stain and from the band's own looks."""
    own = seen.surface.body & seen.sample(piece.territory, piece.grid)
    evidence = np.zeros(own.shape, np.float32)
    if own.any():
        stain = _stain_evidence(seen, own)
        lymphocytes = _lymphocytes(seen, own, stain)
        stain[lymphocytes] = -3
        evidence = stain
        for done in range(ROUNDS):
            progress(done / ROUNDS, _DOING)
            evidence = _learnt_evidence(seen, own, evidence, stain) + 0.3 * stain
            evidence[lymphocytes] = -4
    return Band.fit(seen.surface, evidence), evidence


def _stain_evidence(seen: Survey, own: Region) -> Floats:
    """Return evidence from stain alone: epithelium is solid, and dense between its nuclei."""
    depth, tone = seen.surface.depth, seen.cytoplasm
    solidity = seen.features[..., SOLIDITY].astype(np.float32)
    rim, deep = (
        tone[own & (solidity > 0.7) & (depth > 2) & (depth < RIM)],
        tone[own & (depth >= RIM)],
    )
    if not rim.size or not deep.size:
        rim = deep = tone[own]
    pale, contrast = _two_tones(rim, deep)
    contrast = min(contrast, MOST_CONTRAST if seen.pink else MOST_IMMUNO_CONTRAST)
    evidence = np.clip(5.5 * ((tone - pale) / contrast - 0.5), -3, 3)
    evidence -= 4 * np.maximum(0.8 - solidity, 0)
    if seen.pink:
        evidence -= 0.75 * _pinker(seen, own & (evidence > 0) & (depth > 2))
    return np.where(seen.surface.body, evidence, np.float32(0))


def _lymphocytes(seen: Survey, own: Region, stain: Floats) -> Region:
    """Return the clumps under the surface that hold far more haematoxylin than any epithelium.

    In H&E the deep layers of a thick epithelium are as blue, so none are looked for there.
    """
    depth = seen.surface.depth
    rim = own & (depth > 2) & (depth < RIM + 2)
    if seen.pink or not (rim & (stain > 0)).any():
        return np.zeros_like(own)
    # Unmarked epithelium may be little of the rim, and none of the rim that is densely stained.
    blues = [float(np.percentile(seen.blueness[cells], 85)) for cells in (rim, rim & (stain > 0))]
    usual = max(*blues, LEAST_BLUENESS)
    times = seen.blueness * (depth > 3) / usual
    cores = opened(times > LYMPHOID, 3)
    return grown(cores, 6) & touching(times > 0.7 * LYMPHOID, cores)


def _pinker(seen: Survey, dense: Region) -> Floats:
    """Return by how many deviations each cell is pinker than the `dense` ones, up to three.

    Collagen that is crushed, bloody or full of pigment is as dense as epithelium, but stays pink.
    """
    pinkness = seen.features[..., PINKNESS].astype(np.float32)
    if not dense.any():
        return np.zeros_like(pinkness)
    low, middle, high = np.percentile(pinkness[dense], (16, 50, 84)).tolist()
    # In a very even epithelium, the least blur from the stroma would count as many deviations.
    pinkest = float(np.percentile(pinkness[seen.surface.body], 85))
    deviation = max((high - low) / 2, 0.15 * (pinkest - middle), 1e-3)
    return np.clip((pinkness - middle) / deviation - 0.3, 0, 3)


def _two_tones(rim: Floats, deep: Floats) -> tuple[float, float]:
    """Return the stroma's tone, and how much denser the epithelium is.

    Epithelium may be all of the rim or a sixth of it, and little of the depth or most of it, so
    each tone is found in turn from the cells on its own side of the split.
    """
    pale, contrast = float(np.percentile(deep, 10)), LEAST_CONTRAST
    darkest = float(np.percentile(rim, 85))  # beyond this lie ink, crusts and pigment
    for _ in range(4):
        denser = rim[rim > pale + contrast / 2]
        dense = min(float(np.percentile(denser, 55)), darkest) if denser.size else pale
        pale = float(np.percentile(deep[deep <= pale + max(dense - pale, LEAST_CONTRAST) / 2], 60))
        contrast = max(dense - pale, LEAST_CONTRAST)
    return pale, contrast


def _learnt_evidence(seen: Survey, own: Region, evidence: Floats, stain: Floats) -> Floats:
    """Learn what the band that fits `evidence` looks like, and look for that everywhere."""
    band = Band.fit(seen.surface, evidence)
    # Pale pink above the band may be keratin, and dense cells below it may be a ridge or a fold.
    examples = np.flatnonzero(own & band.cells & ((stain > -1) | (not seen.pink)))
    others = own & ~band.cells & (stain < 2)
    if not examples.size or not others.any():
        return evidence
    examples = evenly(examples, EXAMPLES)
    # What the band takes in far below its usual depth may well be lymphocytes or a gland.
    trust = np.minimum(1.5 * band.usual / band.depth.take(examples), 1) ** 2
    # The stroma that matters most lies just beneath the band, and often has a look of its own.
    groups = [np.flatnonzero(group) for group in (others, others & band.beneath) if group.any()]
    against = np.concatenate([evenly(group, EXAMPLES // len(groups)) for group in groups])
    body = np.flatnonzero(seen.surface.body)
    taught, asked = (
        seen.at(cells)[:, : SOLIDITY + 1] for cells in (np.r_[examples, against], body)
    )
    learnt = np.zeros_like(evidence)
    learnt.flat[body] = linear_odds(taught, np.r_[trust, np.zeros(len(against))], asked)
    return np.clip(learnt, -4, 4)


def _foreign(seen: Survey, epithelium: Region) -> Region:
    """Return the small parts of `epithelium` whose colour is far from the rest's: ink or dirt."""
    if not epithelium.any():
        return epithelium
    numbers, areas = parts_of(epithelium)
    colours = seen.at(np.flatnonzero(epithelium))[:, COLOUR]
    low, high = np.percentile(colours, (10, 90), axis=0)
    strange = (np.abs(colours - (low + high) / 2) > 1.2 * (high - low) + 0.02).any(1)
    share = np.bincount(numbers[epithelium], strange, len(areas)) / np.maximum(areas, 1)
    return ((share > 0.5) & (areas < 0.05 * areas.sum())).take(numbers)
