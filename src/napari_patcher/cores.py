"""How many things can run at once."""

import os


def cores() -> int:
    """Return how many cores this process may use, which a batch system may limit."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
