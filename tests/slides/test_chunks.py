import numpy as np

from napari_patcher.slides.chunks import ChunkCache


def test_shared_caches_keep_their_own_chunks_within_one_size():
    def get(cache, value, key):
        return cache.get(lambda key: np.full(10, value, np.uint8), key)[0]

    first = ChunkCache(20)
    second = first.share()
    assert [get(first, 1, 0), get(second, 2, 0), get(first, 9, 0)] == [1, 2, 1]
    second.clear()
    assert [get(first, 9, 0), get(second, 3, 0), get(second, 4, 1)] == [1, 3, 4]
    assert get(first, 5, 0) == 5
