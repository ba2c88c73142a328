"""The evidence that two pieces whose bands were laid on each other are levels of one block."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from napari_patcher.geometry import Grid
from napari_patcher.stains.registration.evidence import density_correlation
from napari_patcher.stains.registration.network_features import feature_correlation
from napari_patcher.stains.registration.piece_images import BAND, TISSUE, PieceImage
from napari_patcher.stains.registration.point_matching import PointFit
from napari_patcher.stains.transforms.grids import pixel_centres

SAMPLE_SPACING_RADII = 0.04
SCALE_SIGMAS = {True: 0.2, False: 0.35}
"""How far the logarithm of the fitted scale strays from a known one, and from the network's."""


@dataclass(frozen=True)
class BandMeasures:
    """How well two registered pieces agree."""

    band_share: float
    outline_share: float
    """The lesser of the two pieces' shares, since a short strip fits inside many a long one."""
    strain: float
    thickness_ratio: float
    scale_error: float
    """In the sigmas above."""
    band_features: float
    stroma_features: float
    density: float
    """Three correlations: of the network's features, and of the large dense and loose parts."""


WEIGHTS, INTERCEPT = BandMeasures(5, 16, -8, -3, -0.7, 12, 6, 2), -10.0
"""The evidence is a weighted sum, and roughly the log-odds of a match."""


def band_evidence(measures: BandMeasures) -> float:
    return INTERCEPT + float(np.dot(astuple(WEIGHTS), astuple(measures)))


def measures_of(
    fixed: PieceImage, moving: PieceImage, fit: PointFit, scale: float | None
) -> BandMeasures:
    """Measure a fit. `scale` is the number of moving pixels to a fixed one, if that is known."""
    transform, spacing = fit.transform, SAMPLE_SPACING_RADII * fixed.radius
    fitted = transform.similarity.scale
    nodes = pixel_centres(Grid.over(fixed.box, spacing))
    mapped = transform(nodes)
    ours, theirs = fixed.sample(nodes, spacing), moving.sample(mapped, spacing * fitted)
    shared = np.minimum(ours, theirs)[..., TISSUE]
    stroma = (shared > 0.5) & (np.maximum(ours, theirs)[..., BAND] < 0.5)
    strains = transform.strain(nodes[::2, ::2], fixed.radius / 4)
    expected = scale or moving.segmenter.step / fixed.segmenter.step
    return BandMeasures(
        band_share=float(np.mean(fit.band_shares)),
        outline_share=min(fit.outline_shares),
        strain=math.sqrt(np.average(strains**2, weights=shared[::2, ::2] + 1e-6)),
        thickness_ratio=fit.thickness_ratio,
        scale_error=abs(math.log(fitted / expected)) / SCALE_SIGMAS[scale is not None],
        band_features=_band_correlation(fixed, moving, fit),
        stroma_features=feature_correlation(
            fixed.feature_map, moving.feature_map, nodes[stroma], mapped[stroma]
        ),
        density=density_correlation(fixed, moving, transform),
    )


def _band_correlation(fixed: PieceImage, moving: PieceImage, fit: PointFit) -> float:
    if not len(moving.stations):
        return 0.0
    here = fixed.stations.every(SAMPLE_SPACING_RADII * fixed.radius / 2).centres
    distances, nearest = moving.stations.tree.query(fit.transform(here))
    met = distances < moving.stations.thickness[nearest] + SAMPLE_SPACING_RADII * moving.radius
    there = moving.stations.centres[nearest[met]]
    return feature_correlation(fixed.feature_map, moving.feature_map, here[met], there)
