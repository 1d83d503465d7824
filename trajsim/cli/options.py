"""Groups of options that several commands take. Each group reaches its command as one object."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajsim.errors import TrajsimError

if TYPE_CHECKING:
    from trajsim import Model, RoadNetwork, Trips, TripStream

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _group(name: str, kind: type, *options: Decorator) -> Decorator:
    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(body)
        def wrapper(**given: Any) -> Any:
            group = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
            return body(**given, **{name: group})

        decorated: Callable[..., Any] = wrapper
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def output_option(what: str) -> Decorator:
    return click.option("-o", "--output", type=PATH, required=True, help=f"The {what} to write.")


@dataclass(frozen=True)
class City:
    net: Path | None
    vclass: str | None
    timezone: str | None

    def network(self) -> "RoadNetwork":
        import trajsim

        if self.net is None:
            raise TrajsimError("Trips and GPS need their SUMO network; name it with --net.")
        return trajsim.read_network(self.net, vclass=self.vclass or "passenger", timezone=self.timezone)

    def model(self, path: Path) -> "Model":
        from trajsim.sources import model_for

        return model_for(path, **vars(self))


city_options = _group(
    "city",
    City,
    click.option("--net", type=PATH, help="The SUMO network (.net.xml or .net.xml.gz). A model holds its own."),
    click.option("--vclass", metavar="CLASS", help="The SUMO vehicle class.  [default: passenger]"),
    click.option("--timezone", metavar="ZONE", help="The city's time zone.  [default: from its location]"),
)


@dataclass(frozen=True)
class Gps:
    columns: str | None
    crs: str | None
    clock_zone: str | None
    date_order: str | None
    encoding: str
    radius: float
    stop: float

    def trips(self, path: Path, city: City, network: "RoadNetwork | None" = None) -> "Trips":
        """The trips in `path`, matched on the way if it holds GPS."""
        from trajsim.files import existing_file
        from trajsim.sources import real_trips

        pairs = [pair.partition("=") for pair in self.columns.split(",")] if self.columns else []
        if not all(equals for _, equals, _ in pairs):
            raise TrajsimError("--columns takes ROLE=NAME pairs, as in --columns lon=X,lat=Y,time=Zeit.")
        return real_trips(
            existing_file(path),
            city.network() if network is None else network,
            vclass=city.vclass,
            matching={"radius_m": self.radius, "stop_s": self.stop},
            columns={role.strip(): name.strip() for role, _, name in pairs},
            crs=self.crs,
            timezone=self.clock_zone or city.timezone,
            date_order=self.date_order,
            encoding=self.encoding,
        )


gps_options = _group(
    "gps",
    Gps,
    click.option("--columns", metavar="ROLE=NAME,...", help="Columns for lon, lat, time, date, trip and person."),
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
)


@dataclass(frozen=True)
class Drawing:
    n: int | None
    seed: int | None
    date: str | None
    begin: str | None
    end: str | None
    scale: float | None
    like: Path | None
    decode: str | None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def stream(self, model: "Model", *, by_departure: bool = False, **more: Any) -> "TripStream":
        import trajsim

        options = self.given() | more
        if self.like:
            like = trajsim.read_trips(self.like, model.network, routes_checked=False)
            options["like"] = like.sorted() if by_departure else like
        return model.stream(**options)

    def refuse_for_trips(self, source: Path, *more: str) -> None:
        for name in [*self.given(), *more]:
            flag = "-n" if name == "n" else f"--{name}"
            raise TrajsimError(f"{flag} applies to a model, and {source} holds finished trips; drop it.")


drawing_options = _group(
    "drawing",
    Drawing,
    click.option("-n", type=click.IntRange(0), metavar="COUNT", help="How many trips.  [default: as in the data]"),
    click.option("--seed", type=int, help="The same seed gives the same trips.  [default: 0]"),
    click.option("--date", metavar="YYYY-MM-DD", help="The day to draw.  [default: an average day]"),
    click.option("--begin", metavar="HH:MM", help="The earliest departure, in local time."),
    click.option("--end", metavar="HH:MM", help="The end of departures; if not after --begin, on the next day."),
    click.option("--scale", type=float, help="Multiply the number of trips."),
    click.option("--like", type=PATH, help="Keep the ids, ends and departures of these trips."),
    click.option("--decode", type=click.Choice(["sample", "best", "two-stage"]), help="[default: sample]"),
)


def _places(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    from trajsim.network.areas import split_places

    return [place for value in values for place in split_places(value)]


close_option = click.option(
    "--close",
    multiple=True,
    metavar="EDGE,...|AREA.geojson",
    callback=_places,
    help="Close these roads. Trips that begin or end there, or are cut off, are counted and left out.",
)


observed_speeds_option = click.option(
    "--observed-speeds",
    is_flag=True,
    help="Set SUMO's speed limits by road and hour, so that trips take as long as observed.",
)


def with_progress(title: str, stream: "TripStream") -> Iterator["Trips"]:
    from trajsim.progress import stage

    with stage(title, stream.requested) as advance:
        for batch in stream:
            yield batch
            advance(len(batch))
