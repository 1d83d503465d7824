"""`export`, and the contract of the exporters that it finds in the registry."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from trajsim._support import Options, PathLike, Registry, Report, TrajsimError, clock, refuse_unused, writing_folder
from trajsim.data.days import Days
from trajsim.data.trip_stream import in_order_of_departure
from trajsim.data.trip_tables import Provenance
from trajsim.data.trips import Trips
from trajsim.network import RoadNetwork


@dataclass(frozen=True)
class Export:
    """What an exporter knows before the first trip."""

    folder: Path  # empty and temporary; its files move into place when every exporter has finished
    network: RoadNetwork
    provenance: Provenance
    zero_ms: int  # simulation second 0: local midnight of the first departure's day
    first_departure_ms: int
    options: Any  # an instance of the exporter's `options_type`
    files: ExitStack

    def open(self, name: str) -> BinaryIO:
        """A new file called `name` in the folder. It is closed when the export ends, well or badly."""
        return self.files.enter_context((self.folder / name).open("wb"))


class Exporter(ABC):
    """Writes one format. It gets the trips in batches, in order of departure.

    Each field of `options_type` becomes a keyword of `export`, and a flag of `trajsim export`.
    """

    options_type: ClassVar[type[Options]] = Options

    def __init__(self, export: Export) -> None:
        self.export = export

    @abstractmethod
    def write(self, trips: Trips) -> None:
        """Add one batch of `trips`, which is never empty."""

    @abstractmethod
    def finish(self) -> None:
        """Complete the files after the last batch."""

    @classmethod
    def write_days(cls, days: Days, folder: Path) -> None:
        """Write whole `days` of cells into `folder`, if the format can hold them."""
        raise TrajsimError(
            "Days of cells can't be driven; make trips of them on a `network`, or choose CSV or GeoJSON."
        )


EXPORTERS = Registry[Exporter]("trajsim.exporters", "format")


def export(
    trips: Trips | Iterable[Trips] | Days, formats: str | Sequence[str], folder: PathLike, **keywords: Any
) -> Report:
    """Write trips or days in one or more formats. The files move into place only if all of them are whole.

    Args:
        trips: One table in any order, batches in order of departure such as `Model.stream` gives, or days.
        formats: sumo, geojson, csv, libcity, or any that another package adds.
        folder: Where to write.
        **keywords: The options of those formats. `csv_rows="road"` writes one CSV row for each road passed.
            `observed_speeds`, a model or trips, adds their speeds by road and hour to the SUMO scenario.

    Returns:
        The number of trips or days, their origin, and the files.
    """
    kinds = [EXPORTERS[name] for name in dict.fromkeys([formats] if isinstance(formats, str) else formats)]
    if not kinds:
        raise TrajsimError("No format is chosen; add `formats`.")
    if isinstance(trips, Days):
        refuse_unused(keywords, (), "days of cells")
        with writing_folder(folder) as draft:
            for kind in kinds:
                kind.write_days(trips, draft)
            return Report({"days": len(trips), "origin": trips.provenance, "files": _files(draft, folder)})
    refuse_unused(keywords, [name for kind in kinds for name in kind.options_type.names()], "the chosen formats")
    options = {kind: kind.options_type.among(keywords) for kind in kinds}
    batches = in_order_of_departure(trips)
    first = next(batches, None)
    if first is None:
        raise TrajsimError("There are no trips to export; ask for more with `n` or `scale`, or close fewer roads.")
    start_ms = int(first.depart_ms[0])
    zero_ms = clock.midnight_before(start_ms, first.timezone)
    count = 0
    with writing_folder(folder) as draft, ExitStack() as files:
        exporters = [
            kind(Export(draft, first.network, first.provenance, zero_ms, start_ms, options[kind], files))
            for kind in kinds
        ]
        for batch in chain([first], batches):
            count += len(batch)
            for exporter in exporters:
                exporter.write(batch)
        for exporter in exporters:
            exporter.finish()
        return Report({"trips": count, "origin": first.provenance, "files": _files(draft, folder)})


def _files(draft: Path, folder: PathLike) -> list[str]:
    return [str(Path(folder) / file.name) for file in sorted(draft.iterdir())]
