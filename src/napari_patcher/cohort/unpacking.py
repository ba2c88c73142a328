"""Taking a finished export's files out of its shards again, so that they need not be cut twice."""

import json
import tarfile
from contextlib import suppress
from pathlib import Path

from napari_patcher.export.parts import Row, all_parts
from napari_patcher.export.shards import own_shards


def unpack_shards(out: Path) -> None:
    """Put each file back where it waited to be packed. What a damaged shard held stays missing."""
    waited = {row["patch_id"]: row for part in all_parts(out) for row in part.rows}
    for shard in own_shards(out):
        with suppress(tarfile.TarError, KeyError, ValueError), tarfile.open(shard) as archive:
            sample: dict[str, bytes] = {}
            for member in archive:
                if content := archive.extractfile(member):
                    sample[member.name] = content.read()
                if member.name.endswith(".json"):  # it follows the images that it describes
                    described = json.loads(sample[member.name])
                    for row in [described] if "patch_id" in described else described.values():
                        _put_back(out, waited[row["patch_id"]], row, sample)
                    sample.clear()


def _put_back(out: Path, before: Row, packed: Row, sample: dict[str, bytes]) -> None:
    for column in ("file", "mask_file"):
        path = out / before[column]
        if before[column] and path.resolve().is_relative_to(out.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sample[packed[column]])
