"""The decoder of the tiles or strips of one level of a TIFF."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.slides.readers import jpeg
from napari_patcher.slides.readers.colours import can_be_ycbcr, from_ycbcr, to_rgb
from napari_patcher.slides.readers.tiff_layout import Planes

DECODING_ERRORS = (RuntimeError, ValueError, IndexError)
"""Every codec's own error is a RuntimeError."""
_PLAIN_STRIP_ROWS = 16
_JPEG, _JPEG_2000 = (6, 7, 33007, 34892), (33003, 33004, 33005, 34712)
_YCBCR_JPEG_2000 = (33003, 33004)
"""The compression codes under which Aperio and libvips write YCbCr."""
_CODESTREAM = b"\xff\x4f\xff\x51"


class TiffLevel:
    """One level as chunks of `shape`, whichever way its colours are spread over pages."""

    def __init__(self, planes: Planes) -> None:
        self.planes, self.page = planes, planes[0].keyframe
        page = self.page
        self.size = page.imagewidth, page.imagelength
        self._stored_rows = page.tilelength or min(page.rowsperstrip, page.imagelength)
        # Uncompressed strips can be read in part, even where one strip is the whole image.
        self._is_plain = (
            (page.compression, page.predictor, page.fillorder) == (COMPRESSION.NONE, 1, 1)
            and not page.is_tiled
            and page.bitspersample in (8, 16)
            and not page.is_subsampled
        )
        rows = _PLAIN_STRIP_ROWS if self._is_plain else self._stored_rows
        self.shape = rows, page.tilewidth or page.imagewidth
        self._across = math.ceil(page.imagewidth / self.shape[1])
        self._per_plane = self._across * math.ceil(page.imagelength / self._stored_rows)
        self._decode = page.decode

    def is_complete(self, file_size: int) -> bool:
        """Return whether every chunk lies within the file."""
        count = self._per_plane * self.page.shaped[0]
        return all(
            len(plane.dataoffsets) == len(plane.databytecounts) >= count
            and np.add(plane.dataoffsets, plane.databytecounts).max() <= file_size
            for plane in self.planes
        )

    @property
    def has_readable_chroma(self) -> bool:
        """False for subsampled YCbCr that no codec brings back to full resolution."""
        page = self.page
        is_interleaved_jpeg = page.compression in _JPEG and page.shaped[0] == 1
        return not page.is_subsampled or is_interleaved_jpeg or page.compression in _JPEG_2000

    def samples(self, row: int, column: int) -> NDArray[Any] | None:
        """Return a chunk's values, with YCbCr as RGB, or None where nothing was scanned."""
        parts = [
            self._plain_rows(plane, sample * self._per_plane, row)
            if self._is_plain
            else self._segment(plane, sample * self._per_plane + row * self._across + column)
            for plane in self.planes
            for sample in range(self.page.shaped[0])
        ]
        found = [part for part in parts if part is not None]
        if len(found) < len(parts):
            return None
        samples = found[0] if len(found) == 1 else np.dstack(found)
        return from_ycbcr(samples) if self._holds_ycbcr else samples

    def to_pixels(self, samples: NDArray[Any], spare_bits: int) -> Pixels:
        """Return a chunk's values as 8-bit RGB, or as RGBA if any is transparent."""
        page = self.page
        if page.photometric == PHOTOMETRIC.PALETTE and len(self.planes) == 1:
            colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            return colours.astype(np.uint8)[samples[..., 0]]
        if page.bitspersample < 8:
            samples = samples * np.uint8(255 // (2**page.bitspersample - 1))
        has_alpha = any(page.extrasamples[:1])
        pixels = to_rgb(samples[..., : 4 if has_alpha else 3], spare_bits)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels[..., :3] = 255 - pixels[..., :3]
        if pixels.shape[2] == 4 and page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:
            return cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
        return pixels

    @cached_property
    def _holds_ycbcr(self) -> bool:
        """Whether the codec gives YCbCr, which the photometric tag alone does not tell."""
        page = self.page
        is_interleaved = page.shaped[0] == len(self.planes) == 1
        if not (is_interleaved and page.compression in TIFF.IMAGE_COMPRESSIONS):
            return bool(page.photometric == PHOTOMETRIC.YCBCR)
        written = np.flatnonzero(page.databytecounts)
        if page.samplesperpixel != 3 or not len(written):
            return False
        is_confirmed = False
        for index in np.unique(written[np.linspace(0, len(written) - 1, 9, dtype=int)]).tolist():
            with suppress(*DECODING_ERRORS):
                samples = self._segment(page, index)
                data = self._bytes(page.dataoffsets[index], page.databytecounts[index])
                if samples is None or not (self._may_hold_ycbcr(data) and can_be_ycbcr(samples)):
                    return False
                is_confirmed = True
        return is_confirmed

    def _may_hold_ycbcr(self, data: bytes) -> bool:
        """Return whether a chunk's header leaves it possible that its codec gives YCbCr.

        libvips writes YCbCr under the tag for RGB, in the very headers in which tifffile writes
        RGB. Only the values tell the two apart.
        """
        page = self.page
        is_tagged = page.photometric == PHOTOMETRIC.YCBCR
        if page.compression == COMPRESSION.JPEG:
            return not is_tagged and not page.is_jfif and jpeg.is_subsampled(data)
        # The decoder itself converts subsampled JPEG 2000, and JP2, which names its colour space.
        is_bare = data.startswith(_CODESTREAM) and data[43:51:3] == data[44:51:3] == b"\1\1\1"
        return is_bare and (is_tagged or page.compression in _YCBCR_JPEG_2000)

    def _segment(self, plane: Any, index: int) -> NDArray[Any] | None:
        if not (plane.dataoffsets[index] and plane.databytecounts[index]):
            return None
        data = self._bytes(plane.dataoffsets[index], plane.databytecounts[index])
        if self.page.compression == COMPRESSION.JPEG and not jpeg.is_intact(data, plane.jpegtables):
            raise ValueError("damaged JPEG data")
        if self.page.compression in _JPEG_2000:  # tifffile refuses it where the tags say YCbCr
            return np.atleast_3d(imagecodecs.jpeg2k_decode(data))
        return self._decode(data, index, jpegtables=plane.jpegtables)[0][0]

    def _plain_rows(self, plane: Any, first_strip: int, row: int) -> NDArray[Any] | None:
        page = self.page
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        row_bytes = page.imagewidth * page.shaped[-1] * dtype.itemsize
        y, end = row * self.shape[0], min((row + 1) * self.shape[0], page.imagelength)
        parts = []
        while y < end:
            strip, skipped = divmod(y, self._stored_rows)
            rows = min(end - y, self._stored_rows - skipped)
            offset = plane.dataoffsets[first_strip + strip]
            count = rows * row_bytes
            parts.append(
                self._bytes(offset + skipped * row_bytes, count) if offset else bytes(count)
            )
            y += rows
        values = np.frombuffer(bytearray().join(parts), dtype).astype(page.dtype, copy=False)
        return values.reshape(end - row * self.shape[0], page.imagewidth, page.shaped[-1])

    def _bytes(self, offset: int, count: int) -> bytes:
        handle = self.page.parent.filehandle
        with handle.lock:
            if handle.closed:
                raise FileError(handle.path, "has been closed")
            handle.seek(offset)
            return handle.read(count)
