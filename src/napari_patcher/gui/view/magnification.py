"""The zoom as a microscope's magnification."""

OBJECTIVES = 2, 5, 10, 20, 40
MPP_AT_10X = 1.0
USUAL_MPP = 0.5
"""Without a scale the zoom is given in per cent, in the steps that a 20× scan would have."""


def magnification(zoom: float, mpp: float | None) -> float:
    return 10 * MPP_AT_10X * zoom / (mpp or USUAL_MPP)


def zoom_at(objective: float, mpp: float | None) -> float:
    return objective / magnification(1, mpp)


def describe_zoom(zoom: float, mpp: float | None) -> str:
    if not mpp:
        return f"{zoom:.0%}"
    times = magnification(zoom, mpp)
    return f"{round(times, 1 if times < 10 else 0):g}×"
