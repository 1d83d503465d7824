"""Outputs are written aside and renamed into place, so that nobody ever finds half of one.

An output replaces only what trajsim wrote, of the same kind and not edited since. Anything else needs `force`, and
an input is never replaced.
"""

import filecmp
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from trajsim._support.drafts import scratch_folder
from trajsim._support.errors import TrajsimError
from trajsim._support.files import PathLike, is_an_input
from trajsim._support.seals import FileKind, checksum, unedited_kind

INVENTORY = ".trajsim.json"  # in a folder of outputs: who wrote each file, and its checksum
_ADVICE = "write elsewhere, or replace it with `force=True`"


def check_replaceable(path: PathLike, kind: FileKind, *, force: bool) -> None:
    """Refuse to write a file of some `kind` at `path` if that would lose what is there, unless `force` allows it."""
    target = Path(path)
    if target.is_dir():
        raise TrajsimError(f"{path} is a folder; name a file to write.")
    if target.exists() and not target.is_file():
        raise TrajsimError(f"{path} is a device or a pipe; name a file to write.")
    _refuse_an_input(target)
    if target.exists() and target.stat().st_size and not force and (found := unedited_kind(target)) != kind:
        what = f"holds a {found}, not a {kind}" if found else "was not written by trajsim, or has been edited since"
        raise TrajsimError(f"{path} {what}; {_ADVICE}.")


def _refuse_an_input(path: Path) -> None:
    if is_an_input(path):
        raise TrajsimError(f"{path} is also an input, and would be lost; write to another file.")


@contextmanager
def writing_file(path: PathLike, kind: FileKind, *, force: bool = False) -> Iterator[Path]:
    """Give a temporary path that replaces `path` if the block ends well, as far as `kind` and `force` allow."""
    check_replaceable(path, kind, force=force)
    target = Path(path).resolve()
    with scratch_folder(target.parent) as aside:
        yield aside / target.name
        _refuse_an_input(target)  # a stream opens its files as it goes
        try:
            (aside / target.name).replace(target)
        except PermissionError:
            raise _in_use(Path(path)) from None


def _in_use(path: Path) -> TrajsimError:
    return TrajsimError(f"{path} can't be replaced, as it is open in another program or protected; close it.")


class Written(NamedTuple):
    """A file in a folder of outputs."""

    writer: str  # such as export
    origin: str  # the provenance of its trips
    sha256: str


class OutputFolder:
    """A folder that a command writes several files into. Other files in it stay as they are.

    Args:
        path: The folder.
        writer: The kind of output, and then any others that it includes. Their earlier files are replaced or removed.
        force: Whether other files of the same names, and edited ones, may be replaced too.
    """

    def __init__(self, path: PathLike, *writer: str, force: bool) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise TrajsimError(f"{path} is a file; name a folder to write into.")
        self._writers = writer
        self._force = force
        self._listed = inventory_of(self.path)
        self._unedited: set[tuple[str, int, int, int]] = set()  # so that a large file is read only once
        self.removed: list[str] = []

    @property
    def earlier(self) -> dict[str, Written]:
        """The files that are there from the same kind of output."""
        return {
            n: each for n, each in self._listed.items() if each.writer in self._writers and (self.path / n).is_file()
        }

    def check(self, names: Iterable[str]) -> None:
        """Refuse to replace or remove the files with these `names`, if that would lose anything."""
        earlier = self.earlier
        for name in names:
            file = self.path / name
            if file.is_dir():
                raise TrajsimError(f"{file} is a folder where a file belongs; move it or write elsewhere.")
            _refuse_an_input(file)
            if self._force or not file.exists():
                continue
            if name not in earlier:
                raise TrajsimError(f"{file} is there already, and is not from trajsim's {self._writers[0]}; {_ADVICE}.")
            status = file.stat()
            stamp = name, status.st_ctime_ns, status.st_mtime_ns, status.st_size
            if stamp not in self._unedited and earlier[name].sha256 != checksum(file):
                raise TrajsimError(f"{file} has been edited since trajsim wrote it; {_ADVICE}.")
            self._unedited.add(stamp)

    @contextmanager
    def writing(self, origin: str) -> Iterator[Path]:
        """Give a temporary folder whose files, with trips of this `origin`, move into place if the block ends well."""
        with drafting_folder(self.path) as (draft, commit):
            yield draft
            included = inventory_of(draft)  # of another output that was written into this one
            new = {file.relative_to(draft).as_posix(): file for file in draft.rglob("*") if file.is_file()}
            new.pop(INVENTORY, None)
            listed = {name: Written(self._writers[0], origin, checksum(file)) for name, file in new.items()} | included
            for name, file in list(new.items()):
                if (self.path / name).is_file() and filecmp.cmp(file, self.path / name, shallow=False):
                    new.pop(name).unlink()  # it may be the very network that was read
                    if name not in self._listed:
                        del listed[name]  # it is the user's, and stays so
            self.removed = [n for n in sorted(self.earlier) if n not in listed and not is_an_input(self.path / n)]
            self.check([*new, *self.removed])
            kept = {n: each for n, each in self._listed.items() if n not in self.removed and (self.path / n).is_file()}
            inventory = {name: each._asdict() for name, each in sorted((kept | listed).items())}
            (draft / INVENTORY).write_text(json.dumps(inventory, indent=1), encoding="utf-8")
            commit(self.removed)


def inventory_of(folder: Path) -> dict[str, Written]:
    """Give the files that trajsim wrote into a `folder`, by name."""
    try:
        listed = {name: Written(**entry) for name, entry in json.loads((folder / INVENTORY).read_bytes()).items()}
    except (OSError, AttributeError, TypeError, ValueError):
        return {}
    home = folder.resolve()
    return {name: each for name, each in listed.items() if (home / name).resolve().is_relative_to(home)}


@contextmanager
def drafting_folder(path: Path) -> Iterator[tuple[Path, Callable[[Iterable[str]], None]]]:
    """Give a temporary folder, and a function that moves all its files into `path` and removes the named ones there.

    If one of those moves fails, all are undone.
    """
    target = path.resolve()
    with scratch_folder(target if target.exists() else target.parent) as aside:
        draft = aside / "new"
        draft.mkdir()

        def commit(removed: Iterable[str]) -> None:
            if not target.exists():
                draft.rename(target)
                return
            new = [str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file()]
            old = [target / name for name in (*new, *removed) if (target / name).exists()]
            moves = [(file, aside / str(number)) for number, file in enumerate(old)]
            _move_all(moves + [(draft / name, target / name) for name in new])

        yield draft, commit


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, place in moves:
            place.parent.mkdir(parents=True, exist_ok=True)
            source.replace(place)
            done.append((source, place))
    except BaseException as error:
        for source, place in reversed(done):
            place.replace(source)
        if isinstance(error, PermissionError):
            raise _in_use(moves[len(done)][0]) from None
        raise
