"""Where the user's work is kept."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """Return the folder of saved work, which is apart from the slides: theirs may be read-only."""
    chosen = os.environ.get("NAPARI_PATCHER_HOME")
    return Path(chosen) if chosen else user_data_path("napari-patcher", appauthor=False)
