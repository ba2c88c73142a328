"""The size study's plots, drawn on given axes so that the app and the report share them."""

from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter, StrMethodFormatter

from napari_patcher.cohort.sizes.findings import SizeStudy
from napari_patcher.cohort.sizes.fit import TOLERANCE

COLOURS = ("#3b8fd0", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
"""People with any common colour blindness can tell these apart, on dark and on light."""
INK = "#30343b"
_BINS_AN_OCTAVE = 6
_PLOTTED = 0.8
"""The rest of the histogram's height is for its legend."""
_LINES = ("-", "--", ":", "-.")


def draw_histogram(axes: Axes, study: SizeStudy, *, ink: str = INK) -> None:
    """Draw the free sizes by stain, with the verdict's sizes marked. `ink` is the text's colour."""
    marked = study.verdict.sizes or study.best.sizes
    sides = np.concatenate(list(study.sides_by_stain.values()))
    low = min(sides.min(), marked[0] * (1 - TOLERANCE)) / 1.3
    high = max(sides.max(), marked[-1] * (1 + TOLERANCE)) * 1.3
    edges = np.geomspace(low, high, round(np.log2(high / low) * _BINS_AN_OCTAVE) + 1)
    styles = zip(study.sides_by_stain.items(), cycle(COLOURS), cycle(_LINES))
    for (stain, own), colour, line in styles:
        shares = np.histogram(own, edges)[0] / len(own)
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.18, linewidth=0)
        label = f"{stain} ({len(own):,})"
        axes.stairs(shares, edges, color=colour, linewidth=1.8, linestyle=line, label=label)
    kind = "Recommended" if study.verdict.sizes else "Best single size"
    for index, size in enumerate(marked):
        span = size * (1 - TOLERANCE), size * (1 + TOLERANCE)
        axes.axvspan(*span, ymax=_PLOTTED, color=ink, alpha=0.07, linewidth=0)
        label = "" if index else f"{kind} ± {TOLERANCE:.0%}"
        axes.axvline(size, ymax=_PLOTTED, color=ink, linewidth=1, label=label)

    axes.set(xscale="log", xlim=(low, high), ylabel="Share of the stain's patches")
    axes.set_ylim(0, axes.get_ylim()[1] / _PLOTTED)
    axes.set_xlabel(f"Side of a freely sized patch ({study.unit})")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _tick_sizes(axes, LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if high / low < 12 else (1, 2, 5)))
    _style(axes, ink)
    if mpp := study.mpp:
        top = axes.secondary_xaxis(
            "top", (partial(np.multiply, 1 / mpp), partial(np.multiply, mpp))
        )
        top.set_xlabel(f"px at {mpp:.3g} µm/px", color=ink)
        top.xaxis.set_major_locator(LogLocator(2))
        top.xaxis.set_minor_locator(NullLocator())
        top.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        top.tick_params(colors=ink)
        top.spines["top"].set_visible(False)
    axes.legend(frameon=False, labelcolor=ink, fontsize="small", loc="upper left", ncols=2)


def draw_costs(axes: Axes, study: SizeStudy, *, ink: str = INK) -> None:
    """Draw how much is seen whole at each candidate, and how much of the patches is epithelium."""
    rows = [("Free sizes", study.free)] + [
        (study.describe(c.sizes), c.cost) for c in study.candidates
    ]
    costs = {name: cost for name, cost in rows if cost}
    places = np.arange(len(costs))
    series = {
        "Epithelium seen at full thickness": [cost.full_thickness for cost in costs.values()],
        "Patched area that is epithelium": [cost.purity for cost in costs.values()],
    }
    for (label, values), colour, shift in zip(series.items(), COLOURS, (-0.18, 0.18), strict=False):
        bars = axes.barh(places + shift, values, 0.34, color=colour, label=label)
        axes.bar_label(bars, fmt="{:.0f}", padding=3, fontsize="x-small", color=ink)
    axes.set_yticks(places, list(costs))
    axes.set(xlim=(0, 105), ylim=(len(costs) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter())
    _style(axes, ink)
    axes.legend(frameon=False, labelcolor=ink, fontsize="small", loc=(0, 1.01), ncols=2)


def _tick_sizes(axes: Axes, locator: LogLocator) -> None:
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _style(axes: Axes, ink: str) -> None:
    axes.set_facecolor("none")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(ink)
    axes.tick_params(colors=ink)
    axes.xaxis.label.set_color(ink)
    axes.yaxis.label.set_color(ink)
