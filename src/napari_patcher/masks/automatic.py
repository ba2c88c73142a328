"""The first mask: a guess from stain and anatomy, which then teaches itself the piece's looks."""

import cv2
import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import Band, stroma_beside
from napari_patcher.masks.classifiers import linear_odds
from napari_patcher.masks.features import SOLIDITY, Survey, survey
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Piece
from napari_patcher.masks.pieces import lay_out
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, filled, grown, opened
from napari_patcher.slides.tissue import find_pieces

ROUNDS = 2
"""More rounds of self-teaching drift towards the outermost cells."""
RIM = 6
"""The depth, in cells, down to which any band is epithelium."""
LEAST_CONTRAST = 0.25
"""Epithelium's cytoplasm is denser than stroma by at least this logarithm."""
MOST_IMMUNO_CONTRAST = 1.4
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
        evidence = _learnt_evidence(seen, own, evidence, stain) + 0.5 * stain
    progress(0.9, _DOING)
    cells = Band.fit(seen.surface, evidence).epithelium(evidence, keratinised=seen.pink)
    # Strands of keratin are too thin to be seen in cells.
    fine = seen.outline(cells)
    fine = filled(fine & grown(opened(fine & seen.tissue, 2), 1), 400) if seen.pink else fine
    return _with_stroma(seen, piece, seen.spread(fine, piece.grid) > 127, cells)


def complete_stroma(slide: Slide, piece: Piece) -> Pixels:
    """Return the piece's epithelium, with the bulk of the remaining tissue as stroma."""
    seen = survey(slide, piece.grid)
    epithelium = piece.labels == EPITHELIUM
    return _with_stroma(seen, piece, epithelium, seen.sample(epithelium, piece.grid))


def _with_stroma(seen: Survey, piece: Piece, epithelium: Region, cells: Region) -> Pixels:
    stroma = stroma_beside(cells, seen.surface.body | cells)
    # Let the stroma run on under the epithelium, so that no sliver of glass parts them.
    stroma |= grown(stroma, 2) & cells
    labels = (seen.spread(seen.outline(stroma), piece.grid) > 127) * np.uint8(STROMA)
    labels[epithelium] = EPITHELIUM
    return piece.respecting_strokes(labels)


def _stain_evidence(seen: Survey, own: Region) -> Floats:
    """Split the cytoplasm's stain in two, by as many cells from the rim as from the depth."""
    depth, tone = seen.surface.depth, seen.cytoplasm
    rim, deep = tone[own & (depth > 1.5) & (depth < RIM)], tone[own & (depth >= RIM)]
    if not rim.size or not deep.size:
        rim = deep = tone[own]
    # Gaps below and pigment above would each make a class of their own.
    low = np.percentile(deep, 25)
    contrast = max(np.percentile(rim, 80) - low, LEAST_CONTRAST)
    contrast = contrast if seen.pink else min(contrast, MOST_IMMUNO_CONTRAST)
    both = np.concatenate([np.quantile(group, np.linspace(0, 1, 500)) for group in (rim, deep)])
    levels = (255 * np.clip((both - low) / contrast, 0, 1)).astype(np.uint8)
    level = np.clip(cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255, 0.35, 0.65)
    evidence = np.clip(5.5 * ((tone - low) / contrast - level), -3, 3)
    looseness = np.maximum(0.8 - seen.features[..., SOLIDITY].astype(np.float32), 0)
    return ((evidence - 8 * looseness) * seen.surface.body).astype(np.float32)


def _learnt_evidence(seen: Survey, own: Region, evidence: Floats, stain: Floats) -> Floats:
    """Learn what the band that fits `evidence` looks like, and look for that everywhere."""
    band = Band.fit(seen.surface, evidence)
    inside = band.cells & own
    # Pale pink above the band may be keratin, and likely cells just below it may be a ridge.
    examples = inside & (stain > -1) if seen.pink else inside
    others = own & ~inside & ~((evidence > 0) & (band.depth < 2 * band.thickness + 2))
    if not examples.any() or not others.any():
        return evidence
    looks = seen.at(np.flatnonzero(seen.surface.body))[:, : SOLIDITY + 1]
    body = seen.surface.body
    # What the band takes in far below its usual depth may well be lymphocytes or a gland.
    trust = np.minimum(1.5 * band.usual / band.depth[examples], 1) ** 2
    learnt = np.zeros_like(evidence)
    learnt[body] = linear_odds(looks[examples[body]], trust, looks[others[body]], looks)
    return np.clip(learnt, -4, 4)
