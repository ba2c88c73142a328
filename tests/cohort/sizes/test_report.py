from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure

from napari_patcher.cohort.sizes.plots import draw_histogram
from napari_patcher.cohort.sizes.report import write_report
from napari_patcher.cohort.sizes.study import study_slide
from napari_patcher.masks.pieces import mask_from_labels
from napari_patcher.sample.drawing import draw_sample
from napari_patcher.slides.memory import ArraySlide

NAME = '<b>x" onload="y {{ 7*7 }} $a_$ 病理 h&e'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def study():
    sample, short_piece = draw_sample(mpp=2), np.s_[400:, 600:900]
    slide = ArraySlide(sample.pixels[short_piece], sample.mpp, NAME)
    return study_slide(slide, mask_from_labels(sample.labels[short_piece], slide.box, slide.mpp))


def test_the_report_stands_alone_and_names_stay_text(tmp_path, study):
    write_report(tmp_path / "report.html", study)
    page = Page(tmp_path / "report.html")
    assert NAME in page.texts
    assert study.verdict.sentence in page.texts
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert not any("onload" in attributes for _, attributes in page.tags)
    kinds = [attributes["src"].split(";")[0] for _, attributes in page.tags if "src" in attributes]
    assert kinds == ["data:image/svg+xml", "data:image/svg+xml", "data:image/jpeg"]


def test_the_histogram_holds_every_patch_in_both_units(study):
    axes = Figure().add_subplot()
    draw_histogram(axes, study, ink="white")
    axes.figure.draw_without_rendering()
    (outline, _), (label, _) = axes.get_legend_handles_labels()
    assert label == f"H&E ({len(study.slides[0].sides)})"
    assert outline.get_data().values.sum() == pytest.approx(1)
    assert axes.child_axes[0].get_xlim() == pytest.approx([um / 2 for um in axes.get_xlim()])
