"""The `napari-patcher` command. Each sub-command imports what it needs only when it runs."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from napari_patcher.failures import explain
from napari_patcher.workspace.problem_log import log_failure

COMMANDS = ("run", "mask", "cut", "sizes", "align", "train", "pack", "unpack", "doctor")
"""Each is a module here, with a docstring, `add_arguments(parser)` and `run(arguments)`."""


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot hold every file's name
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in COMMANDS:
        parser, command = argparse.ArgumentParser(f"napari-patcher {words[0]}"), words.pop(0)
    else:
        parser, command = _top_parser(), "app"
    collect_garbage_seldom()
    if command != "app":
        atexit.register(gc.freeze)  # or the last collections walk every module, for 0.1 s
    module = import_module(f"{__name__}.{command}")
    parser.description = module.__doc__
    module.add_arguments(parser)
    parser.add_argument("--work", metavar="DIR", help="the folder of saved work, if not your own")
    arguments = parser.parse_args(words)
    if arguments.work and not Path(arguments.work).is_dir():
        parser.error(f"--work: there is no folder {arguments.work}")
    try:
        return module.run(arguments)
    except Exception as error:
        log_failure(error)
        print(f"napari-patcher: {explain(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        print("napari-patcher: stopped", file=sys.stderr)
        return 130
    return 1


def collect_garbage_seldom() -> None:
    """Full collections would take a sixth of the app's start, and later hold its window."""
    gc.set_threshold(*gc.get_threshold()[:2], 100)


def _top_parser() -> argparse.ArgumentParser:
    summaries = {name: import_module(f"{__name__}.{name}").__doc__ or "" for name in COMMANDS}
    lines = [f"  {name:<6} {text.splitlines()[0]}" for name, text in summaries.items()]
    parser = argparse.ArgumentParser(
        "napari-patcher",
        epilog="\n".join(["commands that need no display (each has its own --help):", *lines]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("napari-patcher"))
    return parser
