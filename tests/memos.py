"""Many tests mask and align the same sample. The slowest steps are run once for each input.

Each is a pure function, and its key holds all that it reads. tests/stains calls the registration
itself, and is not affected.
"""

import threading
from copy import deepcopy
from functools import lru_cache

import numpy as np
from cachetools import LRUCache, cached
from imagecodecs import deflate_adler32, deflate_crc32

from napari_patcher.geometry import Grid
from napari_patcher.masks import stroma
from napari_patcher.masks.files import placement
from napari_patcher.network import Network
from napari_patcher.sample import files
from napari_patcher.segmentation import segmenter
from napari_patcher.slides import background, tissue
from napari_patcher.stains.alignment import align_slides
from napari_patcher.workspace import matching

MOST_BYTES = 600_000_000
MOST_RESULTS = 40


def remember(patch):
    patch.setattr(Network, "__call__", lambda *given: [one.copy() for one in _run(*given)])
    patch.setattr(matching, "align_slides", _align)
    patch.setattr(segmenter, "pieces_and_pen_marks", lambda slide: deepcopy(_find_tissue(slide)))
    patch.setattr(files, "draw_sample", _draw)
    for module in (background, placement, stroma, tissue):
        patch.setattr(module, "glass_colour", lambda rgb: _glass_colour(rgb).copy())


def _array_key(array):
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return array.shape, array.dtype, deflate_crc32(content), deflate_adler32(content)


def _mask_key(mask):
    def piece_key(p):
        return p.grid, p.included, *map(_array_key, (p.labels, p.territory))

    return mask and (mask.box, mask.step, mask.annotations, *map(piece_key, mask.pieces))


def _overview_key(slide):
    step = tissue._overview_step(slide)
    return slide.box, slide.mpp, step, _array_key(slide.read_grid(Grid.over(slide.box, step)))


def _alignment_key(fixed, moving, hints, progress, *, masks, relation):
    slides = [(s.fingerprint, s.orientation, s.mpp, s.own_mpp) for s in (fixed, moving)]
    return *slides, *map(_mask_key, masks), repr(hints), relation


def _remembered(function, key):
    return cached(LRUCache(MOST_RESULTS), key=key, lock=threading.Lock())(function)


_run = cached(
    LRUCache(MOST_BYTES, lambda outputs: sum(output.nbytes for output in outputs)),
    key=lambda network, planes: (network, _array_key(planes)),
    lock=threading.Lock(),
)(Network.__call__)
_align = _remembered(align_slides, _alignment_key)
_find_tissue = _remembered(tissue.pieces_and_pen_marks, _overview_key)
_glass_colour = _remembered(background.glass_colour, _array_key)
_draw = lru_cache(MOST_RESULTS)(files.draw_sample)
