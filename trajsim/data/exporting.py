"""`export`, and the contract of the exporters that it finds in the registry."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import numpy as np

from trajsim._support import (
    Ints,
    Options,
    OutputFolder,
    PathLike,
    Registry,
    Report,
    TrajsimError,
    clock,
    is_an_input,
    refuse_unused,
)
from trajsim.data.dates import stray_days
from trajsim.data.days import Days
from trajsim.data.provenance import Provenance, made_from, shows_people
from trajsim.data.trip_stream import in_order_of_departure, labelled_alike
from trajsim.data.trips import Trips
from trajsim.network import RoadNetwork

_NO_TRIPS = "There are no trips to export; ask for more with `n` or `scale`, or close fewer roads."


@dataclass(frozen=True)
class Export:
    """What an exporter knows before the first trip."""

    folder: Path  # empty and temporary; its files move into place when every exporter has finished
    network: RoadNetwork
    provenance: Provenance
    zero_ms: int  # simulation second 0: local midnight of the first departure's day, stray dates aside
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
    counts_from_zero: ClassVar[bool] = False  # whether its times count from `zero_ms`; it then gets no stray dates

    def __init__(self, export: Export) -> None:
        self.export = export
        self.figures: dict[str, Any] = {}  # what it has to say in the report

    def prepare(self, trips: Trips) -> Trips:
        """Change a batch of `trips` for all the formats of the export, so that their files agree."""
        return trips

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
    trips: Trips | Iterable[Trips] | Days,
    formats: str | Sequence[str],
    folder: PathLike,
    *,
    force: bool = False,
    **keywords: Any,
) -> Report:
    """Write trips or days in one or more formats. The files move into place only if all of them are whole.

    Args:
        trips: One table in any order, batches in order of departure such as `Model.stream` gives, or days.
        formats: sumo, geojson, csv, od, flows, libcity, or any that another package adds.
        folder: Where to write. The files of an earlier export there are replaced, or removed.
        force: Whether to replace other files of the same names, edited ones, and an export of real trips by a
            synthetic one.
        **keywords: The options of those formats. `csv_rows="road"` writes one CSV row for each road passed.
            `observed_speeds`, a model or trips, adds their speeds by road and hour to the SUMO scenario.
            sumo also takes `sumocfg`, `fleet`, `rerouting_share` and `zero_at`.
            od takes `zones`, and both od and flows an `interval` in minutes and `zero_at`.

    Returns:
        The number of trips or days, their origin, and the files. A day on which the fleet rests gives files without
        trips. Real trips with a stray date are left out of a SUMO scenario, and counted.
    """
    keywords = {name: value for name, value in keywords.items() if value is not None}
    kinds = [EXPORTERS[name] for name in dict.fromkeys([formats] if isinstance(formats, str) else formats)]
    if not kinds:
        raise TrajsimError("No format is chosen; add `formats`.")
    if isinstance(trips, Days):
        refuse_unused(keywords, (), "days of cells")
        output = _output_folder(folder, trips.provenance, force=force)
        with output.writing(trips.provenance) as draft:
            for kind in kinds:
                kind.write_days(trips, draft)
            files = _files(draft, folder)
        return Report({"days": len(trips), "origin": trips.provenance, "files": files, "removed": output.removed})
    refuse_unused(keywords, [name for kind in kinds for name in kind.options_type.names()], "the chosen formats")
    options = {kind: kind.options_type.among(keywords) for kind in kinds}
    inputs = made_from(*(value.provenance for value in keywords.values() if hasattr(value, "provenance")))
    tables = labelled_alike([trips] if isinstance(trips, Trips) else trips, inputs)
    first = next(tables, None)
    if first is None:
        raise TrajsimError(_NO_TRIPS)
    strays = _stray_days(first)
    batches = in_order_of_departure(chain([first], tables))
    ahead = list[Trips]()
    start_ms = _first_departure_ms(batches, ahead, strays)
    if start_ms is None and "rest_day" not in first.report:
        raise TrajsimError(_NO_TRIPS)
    if start_ms is None:
        midnight = clock.day_number(clock.parse_date(first.report["rest_day"])) * clock.DAY_MS
        start_ms = int(clock.from_local(np.array([midnight]), first.timezone)[0])
    zero_ms = clock.midnight_before(start_ms, first.timezone)
    count = 0
    stray_count = 0
    output = _output_folder(folder, first.provenance, force=force)
    with output.writing(first.provenance) as draft, ExitStack() as opened:
        exporters = [
            kind(Export(draft, first.network, first.provenance, zero_ms, start_ms, options[kind], opened))
            for kind in kinds
        ]
        for batch in chain(ahead, batches):
            for exporter in exporters:
                batch = exporter.prepare(batch)
            dated = _without_strays(batch, strays)
            count += len(batch)
            stray_count += len(batch) - len(dated)
            for exporter in exporters:
                if some := dated if exporter.counts_from_zero else batch:
                    exporter.write(some)
        for exporter in exporters:
            exporter.finish()
        figures: dict[str, Any] = {"trips": count, "origin": first.provenance, "files": _files(draft, folder)}
        for exporter in exporters:
            figures |= getattr(exporter, "figures", {})
    figures["removed"] = output.removed
    if stray_count and any(kind.counts_from_zero for kind in kinds):
        figures["left_out_of_the_scenario"] = figures.get("left_out_of_the_scenario", {}) | {
            "with a stray date": stray_count
        }
        figures["trips"] = count - stray_count * all(kind.counts_from_zero for kind in kinds)
    return Report(figures)


def _output_folder(folder: PathLike, provenance: Provenance, *, force: bool) -> OutputFolder:
    output = OutputFolder(folder, "export", force=force)
    real = [name for name, each in output.earlier.items() if each.origin == "real"]
    if real and provenance != "real" and not force:
        raise TrajsimError(
            f"{folder} holds an export of real trips ({', '.join(real)}); "
            "write elsewhere, or have those files removed with `force=True`."
        )
    output.check(name for name in output.earlier if not is_an_input(output.path / name))
    return output


def _stray_days(first: Trips) -> Ints:
    """The stray dates of a stream. Its first table's report names them, or else that table must show them."""
    if not shows_people(first.provenance):
        return np.empty(0, np.int64)
    if "stray_days" in first.report:
        return np.array(first.report["stray_days"], np.int64)
    return stray_days(clock.local_day(first.depart_ms, first.timezone))


def _without_strays(trips: Trips, strays: Ints) -> Trips:
    return trips[~np.isin(clock.local_day(trips.depart_ms, trips.timezone), strays)] if len(strays) else trips


def _first_departure_ms(batches: Iterator[Trips], read: list[Trips], strays: Ints) -> int | None:
    """Read `batches` into `read` up to the first departure that is on no stray date, and give that."""
    for batch in batches:
        read.append(batch)
        if dated := _without_strays(batch, strays):
            return int(dated.depart_ms[0])
    return None


def _files(draft: Path, folder: PathLike) -> list[str]:
    return [str(Path(folder) / file.name) for file in sorted(draft.iterdir())]
