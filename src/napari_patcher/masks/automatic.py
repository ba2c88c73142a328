"""The first mask: a guess from stain and anatomy, which then teaches itself this slide's looks."""

import cv2
import numpy as np

from napari_patcher.geometry import Pixels
from napari_patcher.masks.anatomy import blurred, filled, touching
from napari_patcher.masks.features import LOOKS, Survey, survey
from napari_patcher.masks.model import EPITHELIUM, STROMA, Mask, Piece
from napari_patcher.masks.network import Network
from napari_patcher.masks.pieces import lay_out
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.slides.base import Slide
from napari_patcher.slides.tissue import Floats, Region, find_pieces, opened

ROUNDS = 2
DEBUG = {}


def first_mask(slide: Slide, progress: Progress = silent) -> Mask:
    """Find the pieces of tissue, and the epithelium and stroma of each."""
    progress(0, "Finding the tissue")
    mask = lay_out(find_pieces(slide), slide.box, slide.box, slide.mpp)
    for piece, share in each(mask.pieces, part(progress, 0.1, 1), "Finding the epithelium"):
        piece.labels = guess_labels(slide, piece, share)
    return mask


def guess_labels(slide: Slide, piece: Piece, progress: Progress = silent) -> Pixels:
    """Return first labels for one piece, with whatever was painted on it kept."""
    seen = survey(slide, piece.grid)
    body = seen.surface.body & seen.sample(piece.territory, piece.grid)
    if not body.any():
        return piece.respecting_strokes(np.zeros_like(piece.labels))
    evidence = _stain_evidence(seen, body)
    DEBUG[piece.number] = [evidence]
    for done in range(ROUNDS):
        progress((done + 1) / (ROUNDS + 1), "Finding the epithelium")
        band = _band(seen, evidence)
        evidence = _learnt_evidence(seen, body, band > 0)
        DEBUG[piece.number] += [band, evidence]
    odds = blurred(evidence, 1) + _band(seen, evidence)
    epithelium = touching((odds > 0) & body, seen.surface.depth < 4, 4)
    epithelium = filled(epithelium, 60)
    labels = np.where(
        seen.spread(blurred(epithelium.astype(np.float32), 0.7), piece.grid) > 127,
        EPITHELIUM,
        STROMA,
    )
    labels = labels * (seen.spread(blurred(body.astype(np.float32), 0.7), piece.grid) > 127)
    return piece.respecting_strokes(labels.astype(np.uint8))


def complete_stroma(slide: Slide, piece: Piece) -> Pixels:
    """Return the piece's epithelium, with the bulk of the remaining tissue as stroma."""
    seen = survey(slide, piece.grid)
    epithelium = piece.labels == EPITHELIUM
    rest = opened(seen.surface.body & ~seen.sample(epithelium, piece.grid), 3)
    stroma = seen.spread(rest.astype(np.float32), piece.grid) > 127
    return piece.respecting_strokes(
        np.where(epithelium, np.uint8(EPITHELIUM), stroma * np.uint8(STROMA))
    )


def _stain_evidence(seen: Survey, body: Region) -> Floats:
    tone = seen.features[..., 9].astype(np.float32)
    values = tone[body]
    split = cv2.threshold(np.uint8(np.clip(values * 160, 0, 255)), 0, 255, cv2.THRESH_OTSU)[0] / 160
    return np.clip((tone - split) / (values.std() + 1e-3) * 3, -2, 2) * body


def _band(seen: Survey, evidence: Floats) -> Floats:
    surface = seen.surface
    thickness = surface.thickness(np.clip(evidence, -2, 2) - 0.2)[surface.nearest]
    return np.clip((thickness - surface.depth + 0.5) / 2, -2, 2) * surface.body


def _learnt_evidence(seen: Survey, body: Region, band: Region) -> Floats:
    features = seen.at(body)[:, :LOOKS]
    labels = np.where(band[body], EPITHELIUM, STROMA)
    weights = np.bincount(labels)[labels] ** -0.5
    scores = Network.fit(features, labels, weights, 150).scores(features)
    evidence = np.zeros(body.shape, np.float32)
    evidence[body] = np.clip(scores[:, EPITHELIUM] - scores[:, STROMA], -4, 4)
    return evidence
