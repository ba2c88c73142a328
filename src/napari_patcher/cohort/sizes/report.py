"""The size study as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_patcher.checksums import IN_HTML
from napari_patcher.cohort.sizes.findings import ENOUGH, MOST_LOST, SizeStudy
from napari_patcher.cohort.sizes.fit import suited
from napari_patcher.cohort.sizes.plots import draw_costs, draw_histogram
from napari_patcher.errors import FileError
from napari_patcher.files import write_atomically

_PLOT_WIDTH_INCHES = 9.5
_CHECKSUM_KEY = b"napari-patcher sha256"
_TITLE = b"<title>Will one patch size do?</title>"


def check_report_path(path: Path) -> None:
    """Refuse a name that is no web page's, and any file but an earlier, unedited report."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(path, "a report's name must end in .html")
    if path.exists() and not (path.is_file() and _is_replaceable(path)):
        raise FileError(path, "was edited, or is no size report; move it or choose another name")


def write_report(path: Path | str, study: SizeStudy) -> None:
    """Write the verdict, plots, tables and each slide's overview to `path`."""
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["share"] = "{:.0%}".format
    pages.filters["embedded"] = _embedded
    template = pages.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        study=study,
        histogram=_plot(draw_histogram, study, 3.8),
        costs=_plot(draw_costs, study, 1.2 + 0.42 * len(study.candidates)) if study.free else None,
        slides=[
            (slide, np.median(slide.sides), suited(slide.sides, study.best.sizes).mean())
            for slide in study.slides
        ],
        enough=ENOUGH,
        most_lost=MOST_LOST,
    )
    # A file name that is not valid Unicode must not cost the report.
    write_atomically(Path(path), IN_HTML.added_to(page.encode(errors="replace"), _CHECKSUM_KEY))


def _is_replaceable(path: Path) -> bool:
    if IN_HTML.holds_for(path, _CHECKSUM_KEY):
        return True
    content = path.read_bytes()
    # Version 0.1 wrote no checksum.
    return not content or (_TITLE in content and content.endswith(b"</html>"))


def _plot(draw: Callable[[Axes, SizeStudy], None], study: SizeStudy, height: float) -> bytes:
    figure = Figure((_PLOT_WIDTH_INCHES, height), layout="constrained")
    draw(figure.add_subplot(), study)
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
