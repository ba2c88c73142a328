"""Count the gestures that correct a first mask, in the real window and with mouse events.

usage: python benchmarks/correcting.py DATA MODELS [--good]

DATA and MODELS are as for masks.py, so each first mask is out of fold. A simulated user who knows
the outline always attacks the largest mistake, until Dice is 0.95. A gesture is one click or drag.
It stays within one screen, at the zoom of the walk along the band, and the hand wavers by
`TREMOR` pixels. Choosing a tool and moving the view are not counted.

With all tools, the user draws the junction or the surface if the mistake lies along it; clicks if
Select's preview shows the mistake; and otherwise drags a polygon around it. With the brush alone,
the user paints along the mistake's middle, with a brush as wide as the mistake.
"""

import argparse
import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from masks import Section, conjunctiva, fold_of
from qtpy.QtCore import QEvent
from scipy.ndimage import gaussian_filter1d
from skimage.graph import MCP_Geometric
from skimage.morphology import skeletonize
from window import NO_KEY, SHIFT, User, start

from napari_patcher.geometry import Box, Grid, Points, sample_nearest
from napari_patcher.masks.changes import Change
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.network import Network
from napari_patcher.patchers.place import analyse
from napari_patcher.segmentation import mending
from napari_patcher.slides.regions import Region, distance_to, grown, opened, parts_of, touching
from napari_patcher.workspace.route import route_along

GOAL, MOST_GESTURES = 0.95, 30
TREMOR, PIXELS_AN_EVENT, EDGE = 1.5, 8, 10
"""In screen pixels."""
LABEL_KEYS = {EPITHELIUM: "1", STROMA: "2", GLASS: "3"}


@dataclass
class Corrector:
    user: User
    section: Section
    zoom: float
    random: np.random.Generator
    given_up: Region
    """Mistakes on which a gesture did no good."""
    travel: float = 0

    def correct(self, attack: Callable[[Region, int], None]) -> float:
        """Return the gestures needed, or infinity if `MOST_GESTURES` are not enough."""
        for count in range(MOST_GESTURES + 1):
            if (before := self.dice()) >= GOAL:
                return count
            mistake, label = self.largest_mistake()
            if count == MOST_GESTURES or not mistake.any():
                break
            attack(mistake, label)
            if self.dice() <= before:  # the gesture still counts
                self.given_up |= mistake
                if self.dice() < before:
                    self.user.press("Undo")
        return np.inf

    def dice(self) -> float:
        return self.section.dice(self.section.found(self.user.app.mask))

    def largest_mistake(self) -> tuple[Region, int]:
        """Bring it into view, and return as much of it as shows, with its right label."""
        truth, found = self.section.truth, self.section.found(self.user.app.mask)
        wrongs = (truth == EPITHELIUM) & ~found, (truth == 0) & found
        parts = [parts_of(opened(wrong & ~self.given_up, 1)) for wrong in wrongs]
        numbers, areas = max(parts, key=lambda part: part[1].max())
        mistake = (numbers == areas.argmax()) & (numbers > 0)
        if not mistake.any():
            return mistake, GLASS
        points, canvas = np.argwhere(mistake)[:, ::-1] + 0.5, self.user.canvas
        x, y = Box.around(points).centre
        canvas.viewport = replace(canvas.viewport, x=x, y=y, zoom=self.zoom)
        if not self.on_screen(points).all():
            x, y = deepest(mistake)
            canvas.viewport = replace(canvas.viewport, x=x, y=y)
        mistake[mistake] = self.on_screen(points)
        numbers, areas = parts_of(mistake)
        mistake = numbers == areas.argmax()
        if wrongs[0][mistake].any():
            return mistake, EPITHELIUM
        darkest = self.section.pixels.min(2)
        return mistake, GLASS if darkest[mistake].mean() > np.percentile(
            darkest, 90
        ) - 10 else STROMA

    def with_all_tools(self, mistake: Region, label: int) -> None:
        user = self.user
        user.key(LABEL_KEYS[label])
        user.key("S")
        shown = user.hover(deepest(mistake))
        line, is_surface = self.boundary_along(mistake)
        if line is not None:
            user.key("J")
            self.drag(line, SHIFT if is_surface else NO_KEY)
        elif any(self.fits(change, mistake) for change in shown):
            user.click(deepest(mistake))
        else:
            user.key("P")
            self.drag(max(outlines(mistake), key=len))

    def with_the_brush(self, mistake: Region, label: int) -> None:
        user, line = self.user, middle_line(mistake)
        widths = 2 * distance_to(~mistake)[tuple(line.astype(int).T[::-1])]
        user.key(LABEL_KEYS[label])
        user.key("B")
        user.widget.step.toolbox.brush_size.setValue(round(np.median(widths) * self.zoom))
        self.drag(line)

    def fits(self, change: Change, mistake: Region) -> bool:
        shown = sample_nearest(change.region, change.grid.box, Grid(0, 0, *mistake.shape[::-1], 1))
        return (shown & mistake).sum() > 0.8 * (shown | mistake).sum()

    def boundary_along(self, mistake: Region) -> tuple[Points | None, bool]:
        """Return the true junction or surface on the screen, if it borders much of the mistake."""
        band, darkest = self.section.truth == EPITHELIUM, self.section.pixels.min(2)
        pale = darkest > np.percentile(darkest, 90) - 10
        glass = self.user.app.mask.to_array(1) == GLASS
        outside = touching((glass | pale) & ~band, glass)
        at_surface = distance_to(outside) < distance_to(opened(~band & ~outside, 3))
        beside, runs = grown(mistake, 2), [(0, None, False)]
        for line in outlines(band):
            at = tuple(line.astype(int).T[::-1])
            for is_surface in False, True:
                usable = (at_surface[at] == is_surface) & self.on_screen(line)
                order = np.roll(np.arange(len(line)), -int(usable.argmin()))
                for run in np.split(order, np.flatnonzero(~usable[order])):
                    runs.append((beside[at][run[1:]].sum(), line[run[1:]], is_surface))
        shared, line, is_surface = max(runs, key=lambda run: run[0])
        borders = shared > 0.25 * max(map(len, outlines(mistake)))
        other_label = (self.user.app.mask.to_array(1) == (STROMA if is_surface else GLASS))[mistake]
        return line if borders and other_label.mean() < 0.2 else None, is_surface

    def on_screen(self, points: Points) -> Region:
        view = self.user.canvas.viewport
        at = view.on_screen(points)
        return ((at > EDGE) & (at < (view.width - EDGE, view.height - EDGE))).all(1)

    def drag(self, line: Points, modifier: object = NO_KEY) -> None:
        along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))]) * self.zoom
        at = np.linspace(0, along[-1], max(5, round(along[-1] / PIXELS_AN_EVENT)))
        points = np.column_stack([np.interp(at, along, values) for values in line.T])
        wavering = gaussian_filter1d(self.random.normal(size=points.shape), 2, axis=0)
        points += wavering / wavering.std() * TREMOR / self.zoom
        self.travel += along[-1]
        self.user.mouse(QEvent.Type.MouseButtonPress, points[0], modifier=modifier)
        for point in points[1:]:
            self.user.mouse(QEvent.Type.MouseMove, point, modifier=modifier)
        self.user.mouse(QEvent.Type.MouseButtonRelease, points[-1], modifier=modifier)
        self.user.wait()


def deepest(region: Region) -> Points:
    return np.array(cv2.minMaxLoc(distance_to(~region))[3]) + 0.5


def outlines(region: Region) -> list[Points]:
    found, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [line[:, 0] + 0.5 for line in found]


def middle_line(region: Region) -> Points:
    """Return the longest path through the region's skeleton."""
    skeleton = skeletonize(region)
    end = tuple(np.argwhere(skeleton)[0])
    for _ in range(2):
        paths = MCP_Geometric(np.where(skeleton, 1.0, -1.0))
        costs, _ = paths.find_costs([end])
        end = np.unravel_index(np.where(np.isfinite(costs), costs, -1).argmax(), costs.shape)
    return np.array(paths.traceback(end))[:, ::-1] + 0.5


def corrected(user: User, section: Section, model: Path) -> dict[str, float]:
    app = user.app
    app.remember(model=str(model))
    user.open(section.path)
    user.widget.open_step.scale.setText(str(section.mpp))
    user.press("Set scale")
    user.step("Mask")
    first, view = app.mask, user.canvas.viewport
    stops = route_along(analyse(first, section.mpp), view.width, view.height, section.mpp)
    zoom = float(np.median([stop.zoom for stop in stops]))
    row = {"first": section.dice(section.found(first))}
    for name, attack in ("tools", Corrector.with_all_tools), ("brush", Corrector.with_the_brush):
        app.set_mask("Start again", first)
        nothing = np.zeros(section.truth.shape, bool)
        one = Corrector(user, section, zoom, np.random.default_rng(0), nothing)
        row[name] = one.correct(attack.__get__(one))
        row[f"{name} Dice"], row[f"{name} screens"] = one.dice(), one.travel / view.width
    return row


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--good", action="store_true", help="only the images with good outlines")
    given = parser.parse_args()
    index = list(csv.DictReader((given.data / "conjunctiva/index.csv").read_text().splitlines()))
    folds = fold_of({row["case"] for row in index})
    # The built-in stroke network has seen these cases.
    network = Network((given.models / "first-strokes.onnx").read_bytes(), ["mistake"])
    mending.built_in_network = lambda: network
    user, rows = start(), {"good": [], "coarse": []}
    for entry, section in zip(index, conjunctiva(given.data, given.models), strict=True):
        if entry["quality"] == "good" or not given.good:
            row = corrected(user, section, given.models / f"fold-{folds[section.case]}.model")
            rows[entry["quality"]].append(row)
            print(
                f"{entry['name']:14}{entry['quality']:7}",
                *(f"{k} {v:.3g}" for k, v in row.items()),
                flush=True,
            )
    for quality, own in rows.items():
        if own:
            print(
                f"median of {len(own)} {quality}:",
                *(f"{k} {np.median([r[k] for r in own]):.3g}" for k in own[0]),
            )
    user.app.close_slide()


if __name__ == "__main__":
    main()
