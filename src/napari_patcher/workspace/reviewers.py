"""Who is reviewing, and the code that stands for them in an export with codes."""

import hashlib
import secrets
from pathlib import Path

from napari_patcher.files import write_atomically
from napari_patcher.patchers.entries import Reviewer


def reviewer_named(name: str, work: Path) -> Reviewer:
    """The code depends on a secret in `work`, so that trying names cannot undo it."""
    secret = work / "reviewer-secret"
    if not secret.exists():
        write_atomically(secret, secrets.token_bytes(16))
    digits = hashlib.sha256(secret.read_bytes() + name.casefold().encode()).hexdigest()[:8]
    return Reviewer(name, f"reviewer_{digits}")
