"""The files of one reading. Each has its own options, and keeps account of those that had an effect on it."""

import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, TrajsimError, UnusedOption, existing_file
from trajsim.readers.options import CountOptions

Files = PathLike | Sequence[PathLike]
_BY_KEY = ("columns", "where", "every_row")  # each entry of these must have an effect


class TooFewRows(TrajsimError):
    """A file is refused for what it lacks, so that more rows may mend it."""


class Source:
    """One file, read by the options that all files share and by its own.

    Attributes:
        named: The file as the user named it.
        path: The file that is read. That is the `copy`, if there is one.
        options: All that holds for it: its own options, the shared ones, and those of a known layout.
        used: The options that had an effect, each with the key of its entry or with empty text.
        idle: Why an option had no effect, where that is not plain.
        columns: What it calls the column of each role.
        days_by: Whether it tells its days by `dates`, by `weekdays`, or by neither.
        said: How the file was understood, in sentences.
        left_out: The rows or cells that were not used, by cause.
    """

    def __init__(
        self, path: PathLike, shared: CountOptions, own: Mapping[str, Any], *, is_alone: bool, copy: Path | None = None
    ) -> None:
        self.named = existing_file(path)
        self.path = copy or self.named
        self.own = CountOptions.of(**own)
        self.given = _on_top(own, replace(shared, per_file={}))
        self.options = self.given
        self.used = set[tuple[str, str]]()
        self.idle: dict[str, str] = {}
        self.columns: dict[str, str] = {}
        self.days_by = set[str]()
        self.said: list[str] = []
        self.left_out = Counter[str]()
        self._insisted = _entries(self.given if is_alone else self.own)

    def __str__(self) -> str:
        return str(self.named)

    def take(self, name: str, key: str = "") -> Any:
        """Give the option called `name`, and note that it, or its entry `key`, had an effect."""
        self.used.add((name, key))
        return getattr(self.options, name)

    def insists_on(self, name: str, key: str) -> bool:
        """Tell whether the entry `key` of the option `name` can only have been meant for this file."""
        return (name, key) in self._insisted

    def assume(self, options: Mapping[str, Any]) -> None:
        """Add the `options` that the file's layout implies. The user's own outrank them."""
        self.options = _on_top(self.options.changed(), CountOptions.of(**options))

    def say(self, sentence: str) -> None:
        """Add a `sentence` on how the file was understood, unless it has been said."""
        if sentence not in self.said:
            self.said.append(sentence)


class Sources:
    """All the files that some `options` are for. `files` is how many will be opened, without a table of sites.

    Some may have `copies`, which are read in their place.
    """

    def __init__(self, options: CountOptions, files: int, copies: Mapping[PathLike, Path] | None = None) -> None:
        self.options = options
        self.opened: list[Source] = []
        self._own = {Path(path).resolve(): own for path, own in options.per_file.items()}
        self._files = files
        self._copies = copies or {}

    def open(self, paths: Files) -> list[Source]:
        """Open files of one kind at some `paths`. A role that an earlier kind of file has used is not for them."""
        taken = {key for source in self.opened for name, key in source.used if name == "columns"}
        columns = {role: name for role, name in self.options.columns.items() if role not in taken}
        shared = replace(self.options, columns=columns)
        is_alone = self._files == 1 and not self.opened and not self.options.sites
        sources = [
            Source(
                path, shared, self._own.get(Path(path).resolve(), {}), is_alone=is_alone, copy=self._copies.get(path)
            )
            for path in listed_files(paths)
        ]
        for at, source in enumerate(sources):
            for earlier in sources[:at]:
                if filecmp.cmp(earlier.path, source.path, shallow=False) and earlier.own == source.own:
                    raise TrajsimError(f"{source} is the same as {earlier}; name each file once.")
        self.opened += sources
        return sources

    def open_beside(self, path: PathLike) -> Source:
        """Open the table of sites at `path`. Of the shared options, only columns that it has by name are for it."""
        columns = {role: name for role, name in self.options.columns.items() if not name.isdecimal()}
        shared = replace(self.options, columns=columns, where={}, every_row={})
        self.opened.append(Source(path, shared, self._own.get(Path(path).resolve(), {}), is_alone=False))
        return self.opened[-1]

    @contextmanager
    def reading(self, *, refuses_unused: bool = True) -> Iterator[None]:
        """Read all files within this block. If it `refuses_unused`, an option that has had no effect is refused.

        A refusal whose advice is an option also says how to give that to one of several files.
        """
        try:
            yield
        except TrajsimError as error:
            if self._files > 1 and "`" in str(error) and not isinstance(error, UnusedOption):
                raise TrajsimError(f"{error} `per_file` gives options to one file alone.") from None
            raise
        if not refuses_unused:
            return
        if strays := self._own.keys() - {source.named.resolve() for source in self.opened}:
            raise TrajsimError(f"`per_file` names {min(strays)}, which is not among the files; correct it.")
        _refuse(_entries(replace(self.options, per_file={})), self.opened)
        for source in self.opened:
            _refuse(_entries(source.own), [source])


def listed_files(paths: Files) -> list[PathLike]:
    """Give one or several `paths` as a list."""
    found = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not found:
        raise TrajsimError("The list of files is empty; name a file.")
    return found


def understood(sources: Sequence[Source]) -> dict[str, Any]:
    """Report how some `sources` were understood. Files that were understood alike share a line."""
    days = {"days_by": sorted({each for source in sources for each in source.days_by})}
    if len(sources) == 1:
        return {"columns": sources[0].columns, "understood": sources[0].said} | days
    alike = defaultdict[str, list[str]](list)
    for source in sources:
        columns = ", ".join(f"{role}={name}" for role, name in source.columns.items())
        alike[" ".join([f"Its columns are {columns}."] * bool(columns) + source.said)].append(source.path.name)
    lines = [f"{some(names)}: {said}" for said, names in alike.items()]
    return {"understood": lines} | days


def some(names: Iterable[str], most: int = 4) -> str:
    """List some `names` for a sentence, and no more than `most` of them."""
    every = list(dict.fromkeys(names))
    return (
        ", ".join(every) if len(every) <= most else f"{', '.join(every[: most - 1])} and {len(every) - most + 1:,} more"
    )


def _on_top(upper: Mapping[str, Any], lower: CountOptions) -> CountOptions:
    joined = {
        name: {**getattr(lower, name), **value} if isinstance(value, Mapping) else value
        for name, value in upper.items()
    }
    return CountOptions.of(lower, **joined)


def _entries(options: CountOptions) -> list[tuple[str, str]]:
    return [(name, key) for name, value in options.changed().items() for key in (value if name in _BY_KEY else [""])]


def _refuse(entries: Iterable[tuple[str, str]], sources: Collection[Source]) -> None:
    for name, key in entries:
        if not any((name, key) in source.used for source in sources):
            what = f"{key!r} in `{name}`" if key else f"`{name}`"
            why = next((f", as {source.idle[name]}" for source in sources if name in source.idle), "")
            raise UnusedOption(f"{what} has no effect on {' or '.join(map(str, sources))}{why}; drop it.", name)
