"""Registering two pieces by texture: coarsely, to tell whether they match, and then finely."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from napari_patcher.geometry import Points
from napari_patcher.progress import Progress, each, part
from napari_patcher.stains.pairs import Pair, Verdict
from napari_patcher.stains.registration.band_snapping import AFTER_TEXTURE, snap_to_band
from napari_patcher.stains.registration.block_matching import FixedBlocks
from napari_patcher.stains.registration.dense_flow import add_dense_flow
from napari_patcher.stains.registration.evidence import (
    GOOD_EVIDENCE,
    MATCHING_EVIDENCE,
    evidence_and_overlap,
)
from napari_patcher.stains.registration.piece_images import PieceImage
from napari_patcher.stains.registration.thin_plate import fit_thin_plate
from napari_patcher.stains.transforms.deformable import DeformableTransform
from napari_patcher.stains.transforms.similarity import SimilarityTransform

COARSE_LEVELS = ((20, 5.0, 4), (32, 5.0, 2), (64, 4.0, 1))
"""At each level: the piece's radius in pixels, the stiffness, and the candidates kept."""
FINE_RADIUS, FINE_STIFFNESS = 128, 8.0
FITS_PER_LEVEL = 2


@dataclass(frozen=True, eq=False)
class CoarseMatch:
    """A coarse registration of two pieces, with the evidence that they match."""

    fixed: PieceImage
    moving: PieceImage
    hints: Points
    transform: DeformableTransform
    evidence: float
    overlap: float
    """The product of the shares of the two pieces that lie on each other."""

    @property
    def verdict(self) -> Verdict:
        if self.evidence >= GOOD_EVIDENCE:
            return Verdict.GOOD
        # Whoever clicked on both pieces has said that they match.
        matching = self.evidence >= MATCHING_EVIDENCE or len(self.hints)
        return Verdict.POOR if matching else Verdict.NOT_MATCHING


def register_coarsely(
    fixed: PieceImage,
    moving: PieceImage,
    starts: Sequence[SimilarityTransform],
    hints: Points,
    progress: Progress,
) -> CoarseMatch:
    """Return the coarse registration with the most evidence, of those from `starts`."""
    transforms = [DeformableTransform.from_similarity(start) for start in starts]
    for (radius, stiffness, kept), share in each(COARSE_LEVELS, progress, "Trying the pieces"):
        blocks, matches = FixedBlocks(fixed, radius), []
        for transform, _ in each(transforms, share, "Trying the pieces"):
            for _round in range(FITS_PER_LEVEL):
                transform = fit_thin_plate(transform, blocks, moving, stiffness, hints)
            evidence, overlap = evidence_and_overlap(fixed, moving, transform, blocks)
            matches.append(CoarseMatch(fixed, moving, hints, transform, evidence, overlap))
        matches.sort(key=lambda match: -match.evidence)
        transforms = [match.transform for match in matches[:kept]]
    return matches[0]


def register_finely(match: CoarseMatch, unsure: bool, progress: Progress) -> Pair:
    """Return the pair that fine registration makes of a match, with its fit measured."""
    fixed, moving, transform = match.fixed, match.moving, match.transform
    blocks = FixedBlocks(fixed, FINE_RADIUS)
    for _round, _ in each(range(FITS_PER_LEVEL), part(progress, 0, 0.3), "Aligning the pieces"):
        transform = fit_thin_plate(transform, blocks, moving, FINE_STIFFNESS, match.hints)
    # Measured before the dense flow, which would find some agreement between any two images.
    comparison = blocks.compare(transform, moving)
    transform = add_dense_flow(transform, fixed, moving, part(progress, 0.3, 1))
    transform = snap_to_band(transform, fixed, moving, AFTER_TEXTURE)
    measured = blocks.tissue, comparison.shared, comparison.correlation
    pair = Pair(transform, match.verdict, unsure, fixed.radius, blocks.grid, *measured)
    return replace(pair, band_agreement=blocks.band_agreement(transform, moving))
