"""What a caller gives beside a slide, and the rules on which scale and which mask file apply."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, get_args

from napari_patcher.errors import FileError, SettingError
from napari_patcher.home import home
from napari_patcher.masks.files.classes import ClassNames
from napari_patcher.masks.files.finding import find_mask
from napari_patcher.slides.scale import checked_mpp
from napari_patcher.work.state import WorkSummary

PathLike = Path | str
EarlierWorkChoice = Literal["ask", "use", "ignore"]


@dataclass(frozen=True)
class Inputs:
    """The choices that hold for every slide of a command. Its paths are absolute."""

    mpp: float | None = None
    mask: Path | None = None
    epithelium_class: ClassNames = None
    model: Path | None = None
    """The file of a model from `train`, in place of the built-in one."""
    work: Path = field(default_factory=lambda: home().absolute())
    """The folder of saved work."""
    earlier_work: EarlierWorkChoice = "ask"
    """What to do where a slide has none, and another file with the same picture has."""

    @classmethod
    def checked(
        cls,
        mpp: float | None = None,
        mask: PathLike | None = None,
        epithelium_class: ClassNames = None,
        model: PathLike | None = None,
        work: PathLike | None = None,
        earlier_work: EarlierWorkChoice = "ask",
    ) -> Self:
        """Return inputs from a user's values. A wrong one fails here, and not for every slide."""
        if mask and not Path(mask).is_file():
            raise FileError(mask, "there is no such mask file")
        if work and not Path(work).is_dir():
            raise FileError(work, "there is no such folder of saved work")
        if earlier_work not in get_args(EarlierWorkChoice):
            raise SettingError(f"earlier_work must be ask, use or ignore, not {earlier_work!r}")
        if model:
            from napari_patcher.segmentation.model_file import read_model  # slow to import

            read_model(model)
        mask, model = (Path(path).absolute() if path else None for path in (mask, model))
        folder = Path(work or home()).absolute()
        return cls(checked_mpp(mpp), mask, epithelium_class, model, folder, earlier_work)

    def scale(self, saved: float | None, in_file: float | None = None) -> float | None:
        """Return the scale given here, else the one given in the app, else the slide's own."""
        return self.mpp or saved or in_file

    def mask_file(self, slide: Path | None, saved: WorkSummary) -> Path | None:
        """Return the file that the slide's mask is read from, if one applies.

        That is the file given, else the one beside the slide, unless the user has worked on the
        saved mask or its patches.
        """
        return self.mask or (find_mask(slide) if slide and not saved.mask_must_stay else None)
