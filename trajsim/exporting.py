"""`export`, and the contract of the exporters that it finds through the `trajsim.exporters` entry points."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import entry_points
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from trajsim import clock
from trajsim.days import Days
from trajsim.errors import TrajsimError
from trajsim.files import PathLike, writing_folder
from trajsim.network import RoadNetwork
from trajsim.trips import Origin, Trips

_BATCH = 4096


@dataclass(frozen=True)
class Export:
    """What an exporter knows before the first trip."""

    folder: Path  # empty and temporary; its files move into place when every exporter has finished
    network: RoadNetwork
    origin: Origin
    zero_ms: int  # simulation second 0: local midnight of the first departure's day
    first_departure_ms: int
    options: Mapping[str, Any]
    files: ExitStack

    def open(self, name: str) -> BinaryIO:
        """A new file in the folder. It is closed when the export ends, well or badly."""
        return self.files.enter_context((self.folder / name).open("wb"))


class Exporter(ABC):
    """Writes one format. It gets the trips in batches, in order of departure."""

    options: tuple[str, ...] = ()  # the keyword options of `export` that it understands

    def __init__(self, export: Export) -> None:
        self.export = export

    @abstractmethod
    def write(self, trips: Trips) -> None:
        """Add one batch, which is never empty."""

    @abstractmethod
    def finish(self) -> None:
        """Complete the files after the last batch."""

    @classmethod
    def write_days(cls, days: Days, folder: Path) -> None:
        """Write whole days of cells, if the format can hold them."""
        raise TrajsimError("Days of cells can't be driven; name a network with --net, or choose --csv or --geojson.")


def export(
    trips: Trips | Iterable[Trips] | Days, formats: str | Sequence[str], folder: PathLike, **options: Any
) -> dict[str, Any]:
    """Write trips into `folder` in one or more formats: sumo, geojson, csv, or any that a plugin adds.

    `trips` is one table in any order, or batches in order of departure, such as `Model.stream` gives.
    `csv_rows="road"` writes one CSV row for each road passed. `observed_speeds`, a model or trips, adds their
    speeds by road and hour to the SUMO scenario. Gives the number of trips and the files.
    """
    kinds = [_exporter(name) for name in dict.fromkeys([formats] if isinstance(formats, str) else formats)]
    if not kinds:
        raise TrajsimError("No format is chosen; add --sumo, --geojson or --csv.")
    for option in options.keys() - {option for kind in kinds for option in kind.options}:
        raise TrajsimError(f"None of the chosen formats takes the option {option}; drop it, or add its format.")
    if isinstance(trips, Days):
        with writing_folder(folder) as draft:
            for kind in kinds:
                kind.write_days(trips, draft)
            return {"days": len(trips), "origin": trips.origin, "files": _files(draft, folder)}
    batches = in_order_of_departure(trips)
    first = next(batches, None)
    if first is None:
        raise TrajsimError("There are no trips to export; ask for more with -n or --scale, or close fewer roads.")
    start, count = int(first.depart_ms[0]), 0
    zero_ms = clock.midnight_before(start, first.timezone)
    with writing_folder(folder) as draft, ExitStack() as files:
        setting = Export(draft, first.network, first.origin, zero_ms, start, options, files)
        exporters = [kind(setting) for kind in kinds]
        for batch in chain([first], batches):
            count += len(batch)
            for exporter in exporters:
                exporter.write(batch)
        for exporter in exporters:
            exporter.finish()
        written = _files(draft, folder)
    return {"trips": count, "origin": first.origin, "files": written}


def _files(draft: Path, folder: PathLike) -> list[str]:
    return [str(Path(folder) / file.name) for file in sorted(draft.iterdir())]


def in_order_of_departure(trips: Trips | Iterable[Trips]) -> Iterator[Trips]:
    """Small, non-empty batches. One table is sorted here; a stream must come sorted."""
    latest = np.iinfo(np.int64).min
    for table in [trips] if isinstance(trips, Trips) else trips:
        order = np.argsort(table.depart_ms, kind="stable")
        if len(table) and table.depart_ms[order[0]] < latest:
            raise TrajsimError("The batches of trips are not in order of departure; join them into one table.")
        for start in range(0, len(table), _BATCH):
            yield table[order[start : start + _BATCH]]
        latest = table.depart_ms.max(initial=latest)


def _exporter(name: str) -> type[Exporter]:
    known = entry_points(group="trajsim.exporters")
    if name not in known.names:
        raise TrajsimError(f"There is no format {name!r}; use {', '.join(sorted(known.names))}.")
    kind: type[Exporter] = known[name].load()
    return kind
