"""The first mask: a guess from stain and anatomy, which then teaches itself the piece's looks."""

import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import Band, stroma_beside
from napari_patcher.masks.classifiers import evenly, linear_odds
from napari_patcher.masks.edges import sharpened
from napari_patcher.masks.features import COLOUR, PINKNESS, SOLIDITY, Survey, survey
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Piece
from napari_patcher.masks.pieces import lay_out
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, halved, parts_of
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
    own = seen.surface.body & seen.sample(piece.territory, piece.grid)
    if not own.any():
        return piece.respecting_strokes(np.zeros_like(piece.labels))
    evidence = stain = _stain_evidence(seen, own)
    for done in range(ROUNDS):
        progress(0.6 + 0.3 * done / ROUNDS, _DOING)
        evidence = _learnt_evidence(seen, own, evidence, stain) + 0.3 * stain
    progress(0.9, _DOING)
    cells = Band.fit(seen.surface, evidence).epithelium(evidence, keratinised=seen.pink)
    debris = _foreign(seen, cells)
    fine = sharpened(seen, cells & ~debris)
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
