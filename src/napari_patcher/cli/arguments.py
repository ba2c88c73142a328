"""Arguments that several commands share, and numbers read as the app reads them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from napari_patcher.errors import SettingError
from napari_patcher.numbers import parse_number, parse_numbers

T = TypeVar("T")


def number(text: str) -> float:
    return _reporting(lambda: parse_number(text, "it"))


def numbers(count: int | None = None) -> Callable[[str], tuple[float, ...]]:
    return lambda text: _reporting(lambda: parse_numbers(text, "it", count))


def add_scale(parser: argparse.ArgumentParser) -> None:
    about = "micrometres a pixel, in place of the slide's own"
    parser.add_argument("--mpp", type=number, metavar="X", help=about)


def add_inputs(parser: argparse.ArgumentParser, model: str = "") -> None:
    """Add the options that say which scale and which mask a slide has."""
    add = parser.add_argument
    add_scale(parser)
    about = "the epithelium's class in mask files; give it again for a further class"
    add("--mask-class", action="append", metavar="NAME", help=about)
    about = model or "make automatic masks with one from `train`"
    add("--model", type=Path, metavar="MODEL", help=about)
    about = "where a slide looks like one that you have worked on, saved again; by default it fails"
    add("--earlier-work", choices=("use", "ignore"), default="ask", help=about)


def inputs(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options of `add_inputs`, and `--work`, as the API's keyword arguments."""
    classes = arguments.mask_class
    return {
        "mpp": arguments.mpp,
        "epithelium_class": classes[0] if classes and len(classes) == 1 else classes,
        "model": arguments.model,
        "work": arguments.work,
        "earlier_work": arguments.earlier_work,
    }


def _reporting(parse: Callable[[], T]) -> T:
    try:
        return parse()
    except SettingError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
