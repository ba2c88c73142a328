import compileall
import gc
import os
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import memos
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image, PngImagePlugin

from napari_patcher.cores import cores

MOST_WORKERS = 4
WORKERS_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    "LP_NUM_THREADS": "0",  # Mesa's software OpenGL
    # glibc would hand each large array's pages back, and have the next one's cleared.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**30)),
    # Named, the same plugins load without pytest rewriting all of napari's and zarr's modules.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": ",".join(plugin.module for plugin in entry_points(group="pytest11")),
}

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since a test of the window often waits for a timer.

    Each worker gets its own Xvfb. On one display, windows would take each other's keys.
    """
    return min(cores() + 1, MOST_WORKERS) if shutil.which("Xvfb") else 0


def pytest_configure(config):
    """The workers fill the cores, so more threads in them would only wait."""
    if config.getoption("numprocesses", None):
        os.environ.update(WORKERS_ENVIRONMENT)
        # Where Python is told to write no bytecode, each command and worker would compile anew.
        compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)


def pytest_collection_modifyitems(items):
    """Spread the window's files among the rest, which use the cores while a window waits."""
    files, places = dict.fromkeys(item.path for item in items), {}
    for of_window in True, False:
        own = [path for path in files if (path.parent.name == "gui") == of_window]
        places |= {path: number / len(own) for number, path in enumerate(own)}
    items.sort(key=lambda item: (places[item.path], item.path))


def pytest_collection_finish():
    """Spare the garbage collector the modules, as the app does, and call it seldom."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    """Remember slow results, compress the tests' own PNGs lightly, and don't wait for the disk."""
    save = Image.SAVE[PngImagePlugin.PngImageFile.format]

    def save_quickly(image, *rest):
        image.encoderinfo.setdefault("compress_level", 1)
        save(image, *rest)

    with pytest.MonkeyPatch.context() as patch:
        memos.remember(patch)
        patch.setattr(os, "fsync", lambda descriptor: None)
        patch.setitem(Image.SAVE, "PNG", save_quickly)
        yield


@pytest.fixture(scope="session")
def real_data():
    """Real slides and masks, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real slides are not beside this checkout")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep each test's saved work away from the user's own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NAPARI_PATCHER_HOME", str(folder))
    return folder
