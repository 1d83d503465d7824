"""The options that say how to read GPS, into trips or into days."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajsim.cli.options import City, given, option_group
from trajsim.errors import TrajsimError

if TYPE_CHECKING:
    from trajsim import Days, RoadNetwork, Trips
    from trajsim.days import Frame


@dataclass(frozen=True)
class Slots:
    cell_m: float | None
    slot_minutes: float | None
    hours: str | None
    most_guessed: float | None
    fewest_cells: int | None


slot_options = option_group(
    "slots",
    Slots,
    click.option("--cell", "cell_m", type=float, metavar="METRES", help="Days: the size of a cell.  [default: 500]"),
    click.option("--slot", "slot_minutes", type=float, metavar="MINUTES", help="Days: a time slot.  [default: 15]"),
    click.option("--hours", metavar="HH:MM-HH:MM", help="Days: the local hours.  [default: 06:00-20:00]"),
    click.option(
        "--most-guessed",
        type=click.FloatRange(0, 1),
        help="Days: leave out those with more of their slots guessed.  [default: 0.5]",
    ),
    click.option("--fewest-cells", type=int, help="Days: leave out those with fewer distinct cells.  [default: 1]"),
)


def pairs_in(text: str | None, example: str) -> dict[str, str]:
    """The ROLE=NAME pairs of a --columns option."""
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if not all(equals for _, equals, _ in pairs):
        raise TrajsimError(f"--columns takes ROLE=NAME pairs, as in --columns {example}.")
    return {role.strip(): name.strip() for role, _, name in pairs}


@dataclass(frozen=True)
class Gps:
    columns: str | None
    crs: str | None
    clock_zone: str | None
    date_order: str | None
    encoding: str
    radius: float
    stop: float
    with_empty_cabs: bool

    def reading(self, timezone: str | None) -> dict[str, Any]:
        columns = pairs_in(self.columns, "lon=X,lat=Y,time=Zeit")
        return {
            "columns": columns,
            "crs": self.crs,
            "timezone": self.clock_zone or timezone,
            "date_order": self.date_order,
            "encoding": self.encoding,
        }

    def matching(self, city: City) -> dict[str, Any]:
        """The keywords of `real_trips` and `match_file`."""
        settings = {"radius_m": self.radius, "stop_s": self.stop, "fares_only": not self.with_empty_cabs}
        return {"vclass": city.vclass, **settings, **self.reading(city.timezone)}

    def trips(self, path: Path, city: City, network: "RoadNetwork | None" = None) -> "Trips":
        """The trips in `path`, matched on the way if it holds GPS."""
        from trajsim.sources.kinds import kind_of
        from trajsim.sources.real import real_trips

        kind_of(path)  # a wrong path is named before the network is read
        network = city.network() if network is None else network
        return real_trips(path, network, **self.matching(city))

    def days(self, path: Path, timezone: str | None, slots: Slots, frame: "Frame | None" = None) -> "Days":
        """The days in `path`, made on the way if it holds GPS."""
        from trajsim.sources.real import real_days

        return real_days(
            path, slotting={**given(slots), "timezone": timezone, "frame": frame}, **self.reading(timezone)
        )


gps_options = option_group(
    "gps",
    Gps,
    click.option("--columns", metavar="ROLE=NAME,...", help="For lon, lat, time, date, trip, person, mode, occupied."),
    click.option("--crs", metavar="CRS", help="The coordinates' system, if they are not longitude and latitude."),
    click.option("--clock-zone", metavar="ZONE", help="The zone of times that carry none, if not --timezone."),
    click.option("--date-order", type=click.Choice(["day-first", "month-first"]), help="For dates like 03/06/08."),
    click.option("--encoding", default="utf-8-sig", metavar="NAME", help="The encoding of a CSV file, if not UTF-8."),
    click.option(
        "--radius", default=50.0, show_default=True, metavar="METRES", help="How far a fix may be off its road."
    ),
    click.option(
        "--stop", default=300.0, show_default=True, metavar="SECONDS", help="The stop that ends a trip in a log."
    ),
    click.option("--with-empty-cabs", is_flag=True, help="Keep the driving between fares too."),
)
