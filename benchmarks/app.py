"""The window's speed: the whole job, a brush move, 5,000 patches, and thirty slides in turn.

usage: python benchmarks/app.py job|brush|review SLIDE
       python benchmarks/app.py slides
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication
from window import CTRL, SCRATCH, User, Watch, megabytes, peak_megabytes, start

from napari_patcher.geometry import Box, Grid, Patch, Points, to_napari
from napari_patcher.masks.model import EPITHELIUM
from napari_patcher.patchers.place import describe_patch
from napari_patcher.patchers.result import Layout
from napari_patcher.patchers.settings import PatchSettings
from napari_patcher.sample.files import write_sample
from napari_patcher.work import review

MOVES, PATCHES, KEYS = 120, 5000, 100


def on_the_band(user: User, count: int) -> Points:
    """Return points of the epithelium, spread over all of it."""
    points = [
        piece.grid.to_slide(np.argwhere(piece.labels[::3, ::3] == EPITHELIUM)[:, ::-1] * 3)
        for piece in user.app.mask.pieces
    ]
    everywhere = np.concatenate(points)
    return everywhere[np.linspace(0, len(everywhere) - 1, count).astype(int)]


def answer_ms(act: Callable[[], object]) -> float:
    """Time an action until what it changed has been drawn."""
    started = time.perf_counter()
    act()
    for _ in range(2):
        QApplication.processEvents()
    return 1000 * (time.perf_counter() - started)


def job(user: User, slide: Path) -> None:
    watch, app = Watch(), user.app

    def show() -> None:
        user.widget.opener.open([slide])
        while not (app.editor and user.display.layers.settled):
            QApplication.processEvents()
            time.sleep(0.002)
        QApplication.processEvents()  # the first frame, which may choose a finer level
        while not user.display.layers.settled:
            time.sleep(0.002)
            QApplication.processEvents()

    watch("open, until the slide shows", show)
    watch("first mask", user.wait)
    watch("Mask step", lambda: user.step("Mask"))
    point = on_the_band(user, 3)[1]
    watch("zoom in", lambda: (user.canvas.look_at(Box.around(point).grown(1200)), user.wait()))
    watch("a stroke, mended", lambda: user.drag(point, point + 100))
    watch("look-alikes", lambda: (user.key("L"), user.key("Escape")))
    watch("undo", lambda: user.key("Z", CTRL))
    watch("Full thickness", lambda: user.step("Patch"))
    watch("compare all four", lambda: user.press("Compare all"))
    watch("size study", lambda: (user.press("Study the sizes"), user.press("Close")))
    watch("Review step", lambda: user.step("Review"))
    watch("approve all", lambda: user.press("Approve all"))
    watch(
        f"export {len(app.entries)} patches",
        lambda: (user.step("Export"), user.press("Export this")),
    )
    print(len(app.mask.pieces), "pieces.", user.message, user.problem)
    print(f"peak memory {peak_megabytes():.0f} MB")


def brush(user: User, slide: Path) -> None:
    user.open(slide)
    user.step("Mask")
    user.key("B")
    piece, centre = user.app.mask.pieces[0], on_the_band(user, 7)[1]
    user.canvas.look_at(Box.around(centre).grown(1000))
    turn = np.linspace(0, 6, MOVES)
    path = centre + 600 * np.column_stack([np.cos(turn), np.sin(turn)])

    def stroke() -> float:
        user.screenshot()
        user.mouse(QEvent.Type.MouseButtonPress, path[0])
        times = []
        for point in path:
            time.sleep(0.012)  # napari drops moves that come within 5 ms of each other
            times.append(answer_ms(partial(user.mouse, QEvent.Type.MouseMove, point)))
        user.mouse(QEvent.Type.MouseButtonRelease, path[-1])
        return float(np.mean(times))

    ours = stroke()
    user.display.mask.layer.visible = False
    mpp, grid = user.app.slide.mpp or 1, piece.grid
    bare = user.viewer.add_labels(
        piece.labels.copy(),
        scale=(grid.step * mpp,) * 2,
        translate=to_napari(grid.to_slide((0, 0))) * mpp,
        units=user.viewer.layers[0].units,
    )
    bare.mode, bare.selected_label = "paint", 3
    bare.brush_size = 24 / user.canvas.viewport.zoom / grid.step
    user.canvas.close()
    theirs = stroke()
    assert (bare.data == 3).any(), "napari's brush did not paint"
    print(f"a brush move, drawn: ours with saving {ours:.1f} ms, bare Labels {theirs:.1f} ms")
    print(f"ratio {ours / theirs:.2f}")


def many_patches(user: User, slide: Path) -> None:
    user.open(slide)
    app, watch = user.app, Watch()
    grid = Grid.over(app.slide.box, 120)
    places = grid.to_slide(np.argwhere(app.mask.render(grid))[:PATCHES, ::-1]).tolist()
    assert len(places) == PATCHES, "the slide has too little tissue"
    patches = tuple(Patch(x, y, 110, turn % 40) for turn, (x, y) in enumerate(places))
    layout = Layout(patches, tuple(describe_patch(app.mask, patch) for patch in patches))
    state, _ = review.add_result(app.state, layout, PatchSettings())
    watch(f"show {PATCHES} patches", lambda: (app.commit("Patch", state), user.step("Review")))
    times = []

    def keys() -> None:
        for index in range(KEYS):
            times.append(answer_ms(partial(user.key, "ARS"[index % 3], wait=False)))
            resume = time.perf_counter() + (0.1, 0.3, 0.6)[index % 7 % 3]
            while time.perf_counter() < resume:
                QApplication.processEvents()
                time.sleep(0.002)

    def scroll() -> None:
        bar = user.widget.step.gallery.horizontalScrollBar()
        for value in np.linspace(0, bar.maximum(), 200):
            answer_ms(partial(bar.setValue, int(value)))

    watch(f"{KEYS} review keys", keys)
    watch("scroll through the gallery", scroll)
    watch("see the whole slide", lambda: user.key("Home"))
    watch("select all", lambda: user.key("A", CTRL))
    watch("approve all", lambda: user.press("Approve all"))
    watch("undo", lambda: user.key("Z", CTRL))
    watch("flip all", lambda: user.key("F"))
    median, most = np.percentile(times, (50, 95))
    print(f"a review key, drawn: median {median:.0f} ms, 95% {most:.0f}, slowest {max(times):.0f}")


def slides(user: User) -> None:
    used = []
    for case in range(30):
        (path,) = write_sample(Path(SCRATCH.name), seed=case, case=case, mpp=1, stains=["H&E"])
        user.open(path)
        user.step("Patch")
        user.step("Review")
        used.append(megabytes())
    print(
        "MB after slides 1, 5, 10, 15, 20, 25 and 30:",
        *(f"{mb:.0f}" for mb in used[:1] + used[4::5]),
    )


if __name__ == "__main__":
    runs = {"job": job, "brush": brush, "review": many_patches, "slides": slides}
    if len(sys.argv) < 2 or sys.argv[1] not in runs:
        sys.exit(__doc__)
    driver = start()
    runs[sys.argv[1]](driver, *map(Path, sys.argv[2:]))
    driver.app.close_slide()
