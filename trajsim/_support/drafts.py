"""Temporary folders beside an output. One that a killed run left behind is cleared by the next."""

import contextlib
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIX = ".trajsim-"
_LOCK = "lock"
_IN_USE = "in-use"  # it is made once the lock is held
_ABANDONED_S = 86_400  # for a folder without that mark


@contextlib.contextmanager
def scratch_folder(home: Path, *, private: bool = False) -> Iterator[Path]:
    """Give an empty folder within `home` for the length of the block.

    Unless it is `private`, it has the permissions of its surroundings. On Windows a file keeps those when it is moved.
    """
    from filelock import FileLock

    home.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(home)
    outer = home / f"{_PREFIX}{secrets.token_hex(4)}"
    outer.mkdir(0o700 if private else 0o777)
    try:
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError, NotImplementedError):  # some network drives have no locks
                held.enter_context(FileLock(outer / _LOCK))
                (outer / _IN_USE).touch()
            (outer / "draft").mkdir()
            yield outer / "draft"
    finally:
        shutil.rmtree(outer, ignore_errors=True)


def is_scratch(path: Path) -> bool:
    """Tell whether `path` lies in one of these folders."""
    return any(part.startswith(_PREFIX) for part in path.parts)


def _clear_abandoned(home: Path) -> None:
    from filelock import FileLock

    for folder in home.glob(_PREFIX + "?" * 8):
        with contextlib.suppress(OSError, NotImplementedError):  # a lock that is held raises an OSError too
            if (folder / _IN_USE).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
            elif time.time() - folder.stat().st_mtime < _ABANDONED_S:
                continue
            shutil.rmtree(folder)
