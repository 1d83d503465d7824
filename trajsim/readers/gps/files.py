"""The GPS files that paths, folders and globs name, and what their paths say about them."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from trajsim._support import PathLike, TrajsimError, existing_file, is_scratch, parquet_columns
from trajsim.readers.contract import GpsReader, all_readers

_NOT_GPS = ("labels.txt", "readme", "license", "licence", "_", ".", "~$")  # how such files' names begin
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_in(sources: Iterable[PathLike], skipped: list[Path] | None = None) -> Iterator[Path]:
    """Yield the files that `sources` name, in order. Those of a folder or a glob that are no GPS go to `skipped`."""
    skipped = [] if skipped is None else skipped
    for source in sources:
        path = Path(source)
        if path.is_dir():
            yield from _gps_files_below(path, skipped)
        elif not path.exists() and (matches := sorted(glob.glob(str(source), recursive=True))):  # noqa: PTH207
            ours = [Path(each) for each in matches if _is_our_output(Path(each))]
            skipped += ours
            yield from files_in((each for each in matches if Path(each) not in ours), skipped)
        else:
            yield existing_file(path)


def _is_our_output(path: Path) -> bool:
    """Tell whether a file holds trips or days, as when an earlier run wrote them among the GPS."""
    return path.suffix.lower() == ".trajsim" or not {"edges", "cells"}.isdisjoint(parquet_columns(path))


def _gps_files_below(folder: Path, skipped: list[Path]) -> list[Path]:
    suffixes = tuple({suffix for each in all_readers() if isinstance(each, GpsReader) for suffix in each.suffixes})
    usable = []
    for file in sorted(
        each for each in folder.rglob("*") if each.is_file() and not is_scratch(each.relative_to(folder))
    ):
        name = file.name.lower()
        if (
            name.endswith(suffixes)
            and not name.startswith(_NOT_GPS)
            and file.stat().st_size
            and not _is_our_output(file)
        ):
            usable.append(existing_file(file))
        elif name != "labels.txt":  # GeoLife's reader finds that by itself
            skipped.append(file)
    if not usable:
        raise TrajsimError(f"{folder} holds no GPS files ({', '.join(sorted(suffixes))}); check the path.")
    return usable


def distinct_names(files: Sequence[Path]) -> list[str]:
    """Name each of `files` by itself and its folder, or by more of its path where that is not enough."""
    names = [f"{file.parent.name}/{file.name}" for file in files]
    if len(set(names)) == len(names):
        return names
    whole = [file.absolute() for file in files]
    root = os.path.commonpath([file.parent for file in whole])
    return [file.relative_to(root).as_posix() for file in whole]


def partition_values(path: Path) -> dict[str, str | None]:
    """Give the columns that the KEY=VALUE folders above the file at `path` stand for, as Spark and Arrow write them."""
    pairs = (part.partition("=") for part in path.absolute().parent.parts)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if equals}
