"""Reading and writing a slide's saved work.

Each piece of the mask and each result is a file named after its content, and `work.json` names
the files. It is replaced last and in one step, so a crash at any moment leaves a whole state.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from filelock import FileLock, Timeout
from pydantic import ValidationError

from napari_patcher.errors import FileError
from napari_patcher.files import write_atomically
from napari_patcher.masks.model import Mask
from napari_patcher.slides.base import Slide
from napari_patcher.work import format
from napari_patcher.work.entries import Status
from napari_patcher.work.format import Index, SavedMask, SavedPartner, SavedPiece, SavedResult
from napari_patcher.work.home import home
from napari_patcher.work.partners import Aligned, Partner
from napari_patcher.work.state import Result, State

T = TypeVar("T")

INDEX = "work.json"
RECENT_MASKS = 20
OLDER_MASKS = 60
OLDER_MASK_SECONDS = 600
"""Of the masks before the recent ones, one is kept from each stretch of this length."""


class DamagedWork(FileError):
    """Saved work cannot be read. It is left as it is."""


def work_folder(fingerprint: str) -> Path:
    return home() / "slides" / fingerprint


def read_index(fingerprint: str, name: str) -> Index | None:
    """Read the summary of a slide's work, which is quick. There is none for a new slide."""
    path = work_folder(fingerprint) / INDEX
    if not path.exists():
        return None
    content = path.read_bytes()
    try:
        version = format.Header.model_validate_json(content).version
        if version > format.VERSION:
            cause = (
                f"the work on {name} was saved by a newer napari-patcher (format {version}). "
                "Update to open it; it has not been changed."
            )
            raise FileError(path, cause)
        return Index.model_validate_json(content)
    except ValidationError as error:
        raise _damaged(path, name) from error


def leader_name(fingerprint: str, leader: str | None) -> str:
    """Return the name of the slide whose patches this one takes, if `leader` still matches it."""
    with suppress(FileError):
        index = read_index(leader, "another stain") if leader else None
        if index and any(partner.fingerprint == fingerprint for partner in index.partners):
            return index.slide_name
    return ""


class Store:
    """The folder of one slide's work, found by the slide's content and not by its name."""

    def __init__(self, slide: Slide) -> None:
        self.slide = slide
        self._fingerprint, self._name = slide.fingerprint, slide.name
        self.folder = work_folder(slide.fingerprint)
        self._lock = FileLock(self.folder.with_suffix(".lock"), thread_local=False)
        self._parts: WeakKeyDictionary[Any, str] = WeakKeyDictionary()

    def lock(self) -> None:
        """Claim the right to save, until `unlock` or the end of the process."""
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
        except Timeout:
            cause = "is open in another window. Close it there first, so that no work is lost."
            raise FileError(self.slide.path, cause) from None
        except OSError as error:
            raise FileError(home(), f"work cannot be saved here ({error.strerror})") from error

    def unlock(self) -> None:
        self._lock.release()

    def index(self) -> Index | None:
        return read_index(self._fingerprint, self._name)

    def load(self) -> State:
        index = self.index()
        while index is not None:
            try:
                mask = self.load_mask(index.mask) if index.mask else None
                results = tuple(self._load_result(saved) for saved in index.results.values())
                partners = tuple(map(self._load_partner, index.partners))
                rest = index.chosen, index.mpp, partners, index.leader
                return State(mask, index.mask_source, results, *rest)
            except DamagedWork:
                # A window may have saved meanwhile, and removed a part that it no longer needs.
                failed, index = index, self.index()
                if index == failed:
                    raise
        return State()

    def load_partners(self) -> tuple[Partner, ...]:
        index = self.index()
        return tuple(map(self._load_partner, index.partners if index else ()))

    def load_mask(self, saved: SavedMask) -> Mask:
        mask = Mask(saved.width, saved.height, saved.step)
        for entry in saved.pieces:
            piece = format.decode_piece(self._read(entry.part), entry, saved.step)
            self._parts[piece] = entry.part
            mask.pieces.append(piece)
        return mask

    def save(self, state: State, made_by: str) -> None:
        """Save `state`; `made_by` names its mask in the list of earlier masks."""
        before = self.index()
        mask = self._save_mask(state.mask, made_by) if state.mask else None
        earlier = before.earlier_masks if before else []
        if before and before.mask:
            if mask and mask.pieces == before.mask.pieces:
                mask = before.mask
            else:
                earlier = _thinned([*earlier, before.mask])
        index = Index(
            version=format.VERSION,
            slide_name=self.slide.name,
            mpp=state.mpp,
            mask_source=state.mask_source,
            mask=mask,
            earlier_masks=earlier,
            results={result.key: self._save_result(result) for result in state.results},
            chosen=state.chosen_key,
            leader=state.leader,
            partners=[self._save_partner(partner) for partner in state.partners],
        )
        write_atomically(self.folder / INDEX, index.model_dump_json(indent=1).encode())
        self._remove_all_but(index.parts)

    def set_aside(self) -> Path:
        """Move damaged work out of the way, whole, so that the slide can be started again."""
        stamp = datetime.now().strftime("%Y%m%d-%H%M%S")
        return self.folder.rename(self.folder.with_name(f"{self.folder.name}-damaged-{stamp}"))

    def _save_mask(self, mask: Mask, made_by: str) -> SavedMask:
        pieces = [
            SavedPiece(
                number=piece.number,
                x=piece.grid.x,
                y=piece.grid.y,
                included=piece.included,
                confidence=piece.confidence,
                checked=piece.checked,
                part=self._write(piece, format.encode_piece, ".png"),
            )
            for piece in mask.pieces
        ]
        size = {"width": mask.width, "height": mask.height, "step": mask.step}
        return SavedMask(saved_at=datetime.now(UTC), made_by=made_by, pieces=pieces, **size)

    def _save_result(self, result: Result) -> SavedResult:
        return SavedResult(
            part=self._write(result, format.RESULT.dump_json, ".json"),
            patches=len(result.entries),
            approved=len(result.approved),
            decisions=result.decisions,
            undecided=sum(entry.status is Status.UNREVIEWED for entry in result.entries),
            coverage=result.measures.coverage,
        )

    def _load_result(self, saved: SavedResult) -> Result:
        result = format.RESULT.validate_json(self._read(saved.part))
        self._parts[result] = saved.part
        return result

    def _save_partner(self, partner: Partner) -> SavedPartner:
        return SavedPartner(
            fingerprint=partner.fingerprint,
            stain=partner.stain,
            path=partner.path,
            basis=partner.basis,
            alignment=self._write(partner.aligned, lambda aligned: aligned.content, ".alignment"),
            matches=self._write(partner, lambda p: format.MATCHES.dump_json(p.matches), ".json"),
        )

    def _load_partner(self, saved: SavedPartner) -> Partner:
        aligned = Aligned(self._read(saved.alignment))
        matches = format.MATCHES.validate_json(self._read(saved.matches))
        partner = Partner(saved.fingerprint, saved.stain, saved.path, aligned, saved.basis, matches)
        self._parts[aligned], self._parts[partner] = saved.alignment, saved.matches
        return partner

    def _write(self, value: T, encode: Callable[[T], bytes], suffix: str) -> str:
        name = self._parts.get(value)
        if name is None or not (self.folder / "parts" / name).exists():
            content = encode(value)
            name = _digest(content) + suffix
            write_atomically(self.folder / "parts" / name, content)
            self._parts[value] = name
        return name

    def _read(self, name: str) -> bytes:
        path = self.folder / "parts" / name
        try:
            content = path.read_bytes()
        except FileNotFoundError as error:
            raise _damaged(path, self._name) from error
        if _digest(content) != path.stem:
            raise _damaged(path, self._name)
        return content

    def _remove_all_but(self, needed: set[str]) -> None:
        for path in (self.folder / "parts").glob("*"):
            if path.name not in needed:
                with suppress(OSError):  # on Windows, while another program reads it
                    path.unlink()


def _damaged(path: Path, name: str) -> DamagedWork:
    return DamagedWork(path, f"the saved work on {name} is damaged. It has not been changed.")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _thinned(masks: list[SavedMask]) -> list[SavedMask]:
    """Keep the first mask, the recent ones, and some from between."""
    first, *later = masks
    older = {
        mask.saved_at.timestamp() // OLDER_MASK_SECONDS: mask for mask in later[:-RECENT_MASKS]
    }
    return [first, *list(older.values())[-OLDER_MASKS:], *later[-RECENT_MASKS:]]
