"""Compressed files, and the limit that stops archive bombs."""

import bz2
import gzip
import io
import zipfile
from pathlib import Path
from typing import IO

from trajsim._support.errors import TrajsimError

GZIP_MAGIC = b"\x1f\x8b"
_MOST_GROWTH = 200  # times its packed size; maps and traces unpack to 5 to 40 times theirs
_ALWAYS_ALLOWED = 64 << 20  # bytes, however small the packed file


def refuse_archive_bomb(unpacked: int, packed: int, name: str) -> None:
    """Refuse the file called `name` if its `unpacked` size in bytes is out of all proportion to its `packed` size."""
    if unpacked > max(_ALWAYS_ALLOWED, _MOST_GROWTH * packed):
        raise TrajsimError(f"{name} unpacks to over {_MOST_GROWTH} times its size, as no real data does; discard it.")


def refuse_zip_bomb(archive: zipfile.ZipFile, path: Path) -> None:
    """Refuse `archive`, the zip file at `path`, if the sizes that it declares are out of all proportion to its own."""
    refuse_archive_bomb(sum(each.file_size for each in archive.infolist()), path.stat().st_size, str(path))


def unpacked(file: IO[bytes]) -> IO[bytes] | io.BufferedIOBase:
    """Give a stream of the content of `file`, which may be gzip, bzip2 or plain."""
    magic = file.read(3)
    file.seek(0)
    if magic.startswith(GZIP_MAGIC):
        return gzip.open(file)
    return bz2.open(file) if magic == b"BZh" else file
