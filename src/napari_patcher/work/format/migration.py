"""Reading an index of any released format as one of the present format."""

import json
from typing import Any

from napari_patcher.work.format.records import Index

RULES = "rules"
"""Stands for the model in the origin of a mask from format 1, which had no trained one."""


def migrated(content: bytes, version: int) -> Index:
    return Index.model_validate(
        _from_1(json.loads(content)) if version == 1 else json.loads(content)
    )


def _from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one word for where the present mask came from. Its parts are unchanged."""
    source = old["mask_source"]
    origin: dict[str, Any] = {"kind": "unknown", "corrected": True}
    if source != "user":
        origin = {"kind": source} | (
            {"model": RULES, "mpp": old["mpp"]} if source == "automatic" else {}
        )

    def mask(saved: dict[str, Any], origin: dict[str, Any]) -> dict[str, Any]:
        pieces = [piece | {"confidence": None, "checked": False} for piece in saved["pieces"]]
        return saved | {"origin": origin, "pieces": pieces}

    return old | {
        "version": 2,
        "appearance": "",
        "mask": old["mask"] and mask(old["mask"], origin),
        "earlier_masks": [mask(saved, {"kind": "unknown"}) for saved in old["earlier_masks"]],
    }
