"""Set up napari-patcher in this folder, then open it or test it. Needs only Python 3.11 or later.

python scripts/start.py demo        open the app on the built-in sample
python scripts/start.py [SLIDE]     open the app; `run`, `mask` and the other commands work too
python scripts/start.py test [...]  run the tests, with any further words passed to pytest

Put --qt pyqt6 first for the newest napari in place of PyQt5.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEBIAN_PACKAGES = """
    libgl1 libgl1-mesa-dri libegl1 libglib2.0-0 libdbus-1-3 libfontconfig1 fonts-dejavu-core
    libxkbcommon-x11-0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0
    libxcb-shape0 libxcb-xinerama0 libxcb-cursor0
"""
DEBIAN_TEST_PACKAGES = "xvfb xauth"


def default_qt() -> str:
    """PyQt5 has no wheels for Linux or Windows on Arm."""
    arm = platform.machine().lower() in ("arm64", "aarch64")
    return "pyqt6" if arm and sys.platform != "darwin" else "pyqt5"


def install_debian_packages(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        return
    listing = [
        "dpkg-query",
        "--show",
        "--showformat",
        "${db:Status-Status} ${Package} ${Provides}\n",
    ]
    lines = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
    present = {w.strip(",") for line in lines if line.startswith("installed") for w in line.split()}
    if missing := [package for package in packages if package not in present]:
        print("Installing system libraries:", *missing, flush=True)
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        apt = apt if os.geteuid() == 0 else ["sudo", *apt]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", *missing], check=True)


def environment(qt: str, *, testing: bool) -> Path:
    """Make or update the environment for one Qt, and return the folder of its programs."""
    folder = ROOT / f".venv-{qt}"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    stamps = [folder / f"{hashlib.sha256(recipe).hexdigest()[:16]}-{use}" for use in ("app", "dev")]
    if stamps[testing].exists():
        return programs
    print(f"Installing napari-patcher with {qt}. This takes a few minutes, once.", flush=True)
    python = str(programs / "python")
    if not shutil.which("uv", path=programs):
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
    install = [python, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    extras = f"{qt},dev" if testing else qt
    project = ["--reinstall-package", "napari-patcher", "--editable", f".[{extras}]"]
    subprocess.run([*install, "--python", python, *project], cwd=ROOT, check=True)
    for stamp in stamps[: 1 + testing]:
        stamp.touch()
    return programs


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script meets whatever Python there is
        sys.exit("napari-patcher needs Python 3.11 or later: https://www.python.org/downloads/")
    qt = default_qt()
    if words[:1] == ["--qt"]:
        qt, words = "".join(words[1:2]), words[2:]
    if qt not in ("pyqt5", "pyqt6"):
        sys.exit(__doc__)
    testing = words[:1] == ["test"]
    packages = f"{DEBIAN_PACKAGES} {DEBIAN_TEST_PACKAGES * testing}".split()
    # Debian's own Python comes without the means to make an environment.
    install_debian_packages(packages + ([] if find_spec("ensurepip") else ["python3-venv"]))
    programs = environment(qt, testing=testing)
    if testing:
        return subprocess.call([str(programs / "python"), "-m", "pytest", *words[1:]], cwd=ROOT)
    return subprocess.call([str(programs / "napari-patcher"), *words])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Setting up failed at: {' '.join(error.cmd)}")
    except KeyboardInterrupt:
        sys.exit(130)
