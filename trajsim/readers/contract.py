"""What a reader does, and how the one for a file is found."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import pyarrow as pa

from trajsim._support import Registry
from trajsim.data import Traces, Trips
from trajsim.network import RoadNetwork
from trajsim.readers.options import BuildOptions, CountOptions, ReadOptions


class Sheet(NamedTuple):
    """Some rows of a table whose columns have been given their roles."""

    table: pa.Table  # its columns are called by their roles
    names: dict[str, str]  # what the file calls each role
    dropped: dict[str, int]  # rows that the reader left out, by cause
    header: Sequence[str] = ()  # all the file's columns, also those without a role
    crs: Any = None  # the coordinates' system, if the file names one
    others: pa.Table | None = None  # the same rows' cells in the columns without a role, if those are at hand
    separator: str | None = None
    judged: Sequence[str] = ()  # what the reader decided by the values of some rows


class Reader:
    """Reads one layout of file. Subclass `GpsReader`, `RouteReader`, `MapReader` or `CountReader`."""

    suffixes: ClassVar[tuple[str, ...]] = ()  # in lower case; in a folder, only files that end in one are read
    options: ClassVar[Collection[str]] = ()  # the options that apply to this layout; any other is refused
    priority: ClassVar[int] = 0  # of several readers that accept a file, the highest reads it; ours are all below 0

    def accepts(self, path: Path) -> bool:
        """Whether the file at `path` is in this layout. By default its name decides."""
        return path.name.lower().endswith(self.suffixes)

    def own_options(self, options: ReadOptions) -> ReadOptions:
        """Those of the user's `options` that apply to this layout."""
        return ReadOptions.of(**{name: getattr(options, name) for name in ("timezone", *self.options)})


class GpsReader(Reader, ABC):
    """Reads GPS fixes."""

    options: ClassVar[Collection[str]] = (
        "columns", "classes", "crs", "swap_axes", "clock_zone", "date_order", "time_of_day",
    )  # fmt: skip

    @abstractmethod
    def read(self, path: Path, options: ReadOptions) -> Iterable[pa.Table | Sheet]:
        """Read a file's rows, in any order. The caller interprets, counts and sorts them.

        Args:
            path: The file.
            options: Those of the user's options that this reader's `options` names.

        Returns:
            Arrow tables with the same columns, one row for each fix. Columns are found by their usual names, such as
            lon, lat, time, trip_id and person_id. A reader that leaves rows out gives a `Sheet`, which counts them.
        """


class RouteReader(Reader, ABC):
    """Reads trips that are on roads already."""

    @abstractmethod
    def read(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips | Traces:
        """Read the trips on `network` at `path`, by the user's `options`. Their report counts any that are left out.

        A file that turns out to hold positions alone gives `Traces`, which are then matched.
        """

    def read_ends(self, path: Path, network: RoadNetwork, options: ReadOptions) -> Trips | Traces:
        """Do what `read` does with `path`, `network` and `options`, where only each trip's two ends matter."""
        return self.read(path, network, options)


class MapReader(Reader, ABC):
    """Reads roads, from which netconvert builds a network."""

    options: ClassVar[Collection[str]] = ("columns", "crs", "swap_axes")

    @abstractmethod
    def read(self, path: Path, options: BuildOptions) -> Any:
        """Read the roads at `path` by the user's `options`, as a GeoDataFrame of lines or a networkx graph."""


class CountReader(Reader, ABC):
    """Reads traffic counts."""

    @abstractmethod
    def read(self, path: Path, network: RoadNetwork, options: CountOptions) -> Sheet:
        """Read the counts on `network` at `path`, by the user's `options`, as text.

        The table's columns are called by their roles, such as edge, begin, end and count. The caller interprets them.
        """


READERS = Registry[Reader]("trajsim.readers", "reader")
Kind = TypeVar("Kind", bound=Reader)


@cache
def all_readers() -> list[Reader]:
    """One of each registered reader, in the order in which they are asked."""
    return sorted((kind() for kind in READERS.working.values()), key=lambda reader: -reader.priority)


def reader_for(path: Path, *kinds: type[Kind]) -> Kind | None:
    """The first reader of these kinds that accepts a file."""
    return next((reader for reader in all_readers() if isinstance(reader, kinds) and reader.accepts(path)), None)
