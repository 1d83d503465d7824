"""Outputs are written aside and renamed into place, so that nobody ever finds half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajsim._support.errors import TrajsimError

PathLike = str | os.PathLike[str]
_ASIDE = ".trajsim-"


def existing_file(path: PathLike) -> Path:
    """Give `path` as a `Path`, once it is known to be a file with something in it."""
    file = Path(path)
    if not file.exists():
        raise TrajsimError(f"{file} does not exist; check the path.")
    if file.is_dir():
        raise TrajsimError(f"{file} is a folder; name a file.")
    if file.stat().st_size == 0:
        raise TrajsimError(f"{file} is empty; save or download it again.")
    return file


def starts_with(path: PathLike, magic: bytes) -> bool:
    """Tell whether the first bytes of the file at `path` are `magic`."""
    with existing_file(path).open("rb") as file:
        return file.read(len(magic)) == magic


@contextmanager
def writing_file(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` if the block ends well."""
    target = Path(path).resolve()
    if target.is_dir():
        raise TrajsimError(f"{path} is a folder; name a file to write.")
    if target.exists() and not target.is_file():
        raise TrajsimError(f"{path} is a device or a pipe; name a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_ASIDE, dir=target.parent) as aside:
        draft = Path(aside) / target.name
        yield draft
        draft.replace(target)


@contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """Give a temporary folder whose files move into `path` if the block ends well.

    Other files in `path` stay as they are.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise TrajsimError(f"{path} is a file; name a folder to write into.")
    home = target if target.exists() else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_ASIDE, dir=home) as aside:
        draft = Path(aside) / "draft"
        draft.mkdir()
        yield draft
        if not target.exists():
            draft.rename(target)
            return
        moves = {file: target / file.relative_to(draft) for file in draft.rglob("*") if file.is_file()}
        for place in moves.values():
            if place.is_dir():
                raise TrajsimError(f"{place} is a folder where a file belongs; move it or write elsewhere.")
        for file, place in moves.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
