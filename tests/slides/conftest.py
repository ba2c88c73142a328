import numpy as np
import pytest
from PIL import Image

from napari_patcher.cli import main


@pytest.fixture
def cut(tmp_path):
    """Return the image that the command cuts from a slide at x, y."""

    def cut(slide, x, y, side):
        table, out = tmp_path / "corners.csv", tmp_path / f"cut {slide.name} {x} {y}"
        corners = f"{x},{y},{x + side},{y},{x + side},{y + side},{x},{y + side}"
        table.write_text(f"x1,y1,x2,y2,x3,y3,x4,y4\n{corners}")
        assert main(["cut", str(slide), "--patches", str(table), "--out", str(out)]) == 0
        (image,) = out.glob("*.png")
        with Image.open(image) as opened:
            return np.asarray(opened, int)

    return cut
