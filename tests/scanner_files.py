"""Writers of the smallest MIRAX and DICOM slides that OpenSlide opens."""

import struct

import imagecodecs
from PIL import Image

SLIDEDAT = """[GENERAL]
SLIDE_VERSION=01.03
SLIDE_ID=slide
IMAGENUMBER_X=1
IMAGENUMBER_Y=1
OBJECTIVE_MAGNIFICATION=10
[HIERARCHICAL]
HIER_COUNT=1
NONHIER_COUNT=0
INDEXFILE=Index.dat
HIER_0_NAME=Slide zoom level
HIER_0_COUNT=1
HIER_0_VAL_0_SECTION=LEVEL
[DATAFILE]
FILE_COUNT=1
FILE_0=Data0000.dat
[LEVEL]
IMAGE_CONCAT_FACTOR=0
OVERLAP_X=0
OVERLAP_Y=0
MICROMETER_PER_PIXEL_X=1
MICROMETER_PER_PIXEL_Y=1
IMAGE_FILL_COLOR_BGR=16777215
IMAGE_FORMAT=PNG
DIGITIZER_WIDTH={}
DIGITIZER_HEIGHT={}
"""
WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"


def write_mirax(path, pixels):
    """Write one tile at 1 µm/px. Every such slide has the same preview, in `path` itself."""
    folder, tile = path.with_suffix(""), imagecodecs.png_encode(pixels)
    folder.mkdir(parents=True)
    Image.new("RGB", (8, 8), "white").save(path, "jpeg")
    (folder / "Slidedat.ini").write_text(SLIDEDAT.format(*pixels.shape[1::-1]))
    (folder / "Data0000.dat").write_bytes(tile)
    # Pointers lead from the root to the level, its empty first page, and the page of the tile.
    pointers = struct.pack("<5i", 18, 0, 22, 0, 30)
    page = struct.pack("<6i", 1, 0, 0, 0, len(tile), 0)
    (folder / "Index.dat").write_bytes(b"01.02slide" + pointers + page)
    return path


def element(tag, kind, value):
    if kind in ("US", "UL"):
        value = struct.pack("<H" if kind == "US" else "<I", value)
    elif isinstance(value, str):
        value = value.encode() + (b"\0" if kind == "UI" else b" ") * (len(value) % 2)
    length = struct.pack("<2xI" if kind == "OB" else "<H", len(value))
    return struct.pack("<HH2s", tag >> 16, tag & 0xFFFF, kind.encode()) + length + value


def write_dicom(path, pixels, series, kind="VOLUME"):
    """Write one level, or the label, of the series with this number."""
    rows, columns = pixels.shape[:2]
    instance = f"2.25.{series}.{rows}"
    meta = element(0x00020002, "UI", WHOLE_SLIDE_CLASS) + element(0x00020003, "UI", instance)
    meta += element(0x00020010, "UI", "1.2.840.10008.1.2.1")
    elements = [
        (0x00020000, "UL", len(meta)),
        (0x00080008, "CS", f"ORIGINAL\\PRIMARY\\{kind}\\NONE"),
        (0x00080016, "UI", WHOLE_SLIDE_CLASS),
        (0x00080018, "UI", instance),
        (0x0020000D, "UI", "2.25.1"),
        (0x0020000E, "UI", f"2.25.{series}"),
        (0x00209311, "CS", "TILED_FULL"),
        (0x00280002, "US", 3),
        (0x00280004, "CS", "RGB"),
        (0x00280006, "US", 0),
        (0x00280008, "IS", "1"),
        (0x00280010, "US", rows),
        (0x00280011, "US", columns),
        (0x00280100, "US", 8),
        (0x00280101, "US", 8),
        (0x00280102, "US", 7),
        (0x00280103, "US", 0),
        (0x00480006, "UL", columns),
        (0x00480007, "UL", rows),
        (0x7FE00010, "OB", pixels.tobytes()),
    ]
    length, *data = (element(*parts) for parts in elements)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(128) + b"DICM" + length + meta + b"".join(data))
    return path
