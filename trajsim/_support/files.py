"""Find the files that are read, and remember which those are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from trajsim._support.errors import TrajsimError

PathLike = str | os.PathLike[str]
_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


def existing_file(path: PathLike) -> Path:
    """Give `path` as a `Path`, once it is known to be a file with something in it. It then counts as an input."""
    file = Path(path)
    if not file.exists():
        raise TrajsimError(f"{file} does not exist; check the path.")
    if file.is_dir():
        raise TrajsimError(f"{file} is a folder; name a file.")
    if file.stat().st_size == 0:
        raise TrajsimError(f"{file} is empty; save or download it again.")
    if (inputs := _inputs.get()) is not None:
        inputs.add(file)
    return file


def starts_with(path: PathLike, magic: bytes) -> bool:
    """Tell whether the first bytes of the file at `path` are `magic`."""
    with existing_file(path).open("rb") as file:
        return file.read(len(magic)) == magic


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within this block, no output replaces a file that has been read."""
    token = _inputs.set(set(_inputs.get() or ()))
    try:
        yield
    finally:
        _inputs.reset(token)


def is_an_input(path: Path) -> bool:
    """Tell whether the file at `path` has been read within `protecting_inputs`, under any name."""
    return path.exists() and any(each.exists() and path.samefile(each) for each in _inputs.get() or ())
