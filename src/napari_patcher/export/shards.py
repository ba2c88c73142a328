"""WebDataset shards: tar files in which the members of one sample share a key and lie together."""

import io
import json
import math
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from napari_patcher.export.naming import digest, distinct
from napari_patcher.export.options import SPLITS
from napari_patcher.export.parts import Row
from napari_patcher.export.splits import UNASSIGNED
from napari_patcher.files import remove_file, replace_file
from napari_patcher.progress import Progress

SHARDS = "shards"
SHARD_BYTES = 256 * 2**20
LEAST_SHARDS = 16
"""In each split. WebDataset gives each worker whole shards, and fails if one gets none."""
_NO_SPLIT, _UNFINISHED = "patches", ".partial"
_OWN_NAME = re.compile(rf"({'|'.join([*SPLITS, UNASSIGNED, _NO_SPLIT])})-\d{{6}}\.tar(\.partial)?")

Sample = list[Row]


def write_shards(
    folder: Path, rows: Sequence[Row], classes: list[str], seed: int, progress: Progress
) -> None:
    """Pack the rows' files, and change each row to name its shard and its members there."""
    (folder / SHARDS).mkdir(exist_ok=True)
    remove_shards(folder)
    by_stain, done = any(row["match_id"] for row in rows), 0
    for split, samples in _samples(rows, seed).items():
        for number, batch in enumerate(_batches(folder, samples)):
            shard = f"{SHARDS}/{split or _NO_SPLIT}-{number:06}.tar"
            with tarfile.open(folder / f"{shard}{_UNFINISHED}", "w") as archive:
                for sample in batch:
                    progress(done / len(rows), "Packing shards")
                    for name, content in _members(folder, shard, sample, classes, by_stain):
                        member = tarfile.TarInfo(name)  # no date and no owner
                        member.size = len(content)
                        archive.addfile(member, io.BytesIO(content))
                    done += len(sample)
            replace_file(folder / f"{shard}{_UNFINISHED}", folder / shard)


def own_shards(folder: Path) -> list[Path]:
    """Return the export's shards, without any other files that have been put among them."""
    return sorted(path for path in (folder / SHARDS).glob("*") if _OWN_NAME.fullmatch(path.name))


def remove_shards(folder: Path) -> None:
    for shard in own_shards(folder):
        remove_file(shard)


def _samples(rows: Sequence[Row], seed: int) -> dict[str, list[Sample]]:
    """Return each split's samples, shuffled: a reader mixes only within a small buffer."""
    places: dict[tuple[str, str], Sample] = defaultdict(list)
    for row in rows:
        places[row["match_id"], "" if row["match_id"] else row["patch_id"]].append(row)
    splits: dict[str, list[Sample]] = defaultdict(list)
    for place in sorted(places, key=lambda place: digest(seed, place)):
        splits[places[place][0]["split"]].append(places[place])
    return splits


def _batches(folder: Path, samples: list[Sample]) -> list[list[Sample]]:
    """Return the samples of each shard, in equal numbers so that workers end together."""
    size = sum((folder / row["file"]).stat().st_size for sample in samples for row in sample)
    count = min(len(samples), LEAST_SHARDS * math.ceil(size / (LEAST_SHARDS * SHARD_BYTES)))
    return [samples[first::count] for first in range(count)]


def _members(
    folder: Path, shard: str, sample: Sample, classes: list[str], by_stain: bool
) -> Iterator[tuple[str, bytes]]:
    key = sample[0]["patch_id"].replace(".", "%2E")  # a key ends at the first dot
    stains = distinct(re.sub(r"[\W_]", "", row["stain"].lower()) or "image" for row in sample)
    for row, stain in zip(sample, stains, strict=True):
        start = f"{key}.{stain}" if by_stain else key
        for column, middle in (("file", ""), ("mask_file", ".mask")):
            if row[column]:
                staged = folder / row[column]
                row[column] = f"{start}{middle}{staged.suffix}"
                yield row[column], staged.read_bytes()
        row["shard"] = shard
    described = dict(zip(stains, sample, strict=True)) if by_stain else sample[0]
    yield f"{key}.json", json.dumps(described).encode()
    if classes:
        label = next((row["class"] for row in sample if row["class"]), "")
        yield f"{key}.cls", str(classes.index(label) if label else -1).encode()
