"""What the user's strokes have taught, kept by stain so that other slides can profit."""

import hashlib
from contextlib import suppress
from pathlib import Path

from napari_patcher.errors import PatcherError
from napari_patcher.files import write_atomically
from napari_patcher.masks.lesson import Lesson
from napari_patcher.slides.base import Slide
from napari_patcher.stains.names import parse_name
from napari_patcher.work.home import home

MOST_SLIDES = 6
"""Only the latest lessons are used: they are closest to the slides at hand, and quick to learn."""


def keep_lesson(slide: Slide, lesson: Lesson) -> None:
    if len(lesson):
        write_atomically(_path(slide), lesson.to_bytes())
    else:
        _path(slide).unlink(missing_ok=True)


def has_lesson(slide: Slide) -> bool:
    return _path(slide).exists()


def other_lessons(slide: Slide) -> list[Path]:
    """Return the lessons from other slides of this one's stain, the latest first."""
    others = [path for path in _folder(slide).glob("*.json") if path.stem != slide.fingerprint]
    return sorted(others, key=lambda path: -path.stat().st_mtime)[:MOST_SLIDES]


def lesson_for(slide: Slide) -> Lesson:
    lessons = []
    for path in other_lessons(slide):
        with suppress(PatcherError):  # its strokes are still saved, and Learn writes it anew
            lessons.append(Lesson.from_bytes(path.read_bytes()))
    if not lessons:
        raise PatcherError(
            f"Nothing has been learnt yet on other slides stained like {slide.name}."
        )
    return Lesson.joined(lessons)


def _path(slide: Slide) -> Path:
    return _folder(slide) / f"{slide.fingerprint}.json"


def _folder(slide: Slide) -> Path:
    stain = parse_name(slide.name).stain
    return home() / "lessons" / hashlib.sha256(stain.encode()).hexdigest()[:12]
