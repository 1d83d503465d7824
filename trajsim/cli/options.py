"""Groups of options that several commands take. Each group reaches its command as one object."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from trajsim import Model, RoadNetwork, Trips, TripStream

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option_group(name: str, kind: type, *options: Decorator) -> Decorator:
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


def given(group: object) -> dict[str, Any]:
    """The options of a group that the user has set."""
    return {name: value for name, value in vars(group).items() if value is not None}


def output_option(what: str) -> Decorator:
    return click.option("-o", "--output", type=PATH, required=True, help=f"The {what} to write.")


@dataclass(frozen=True)
class City:
    net: Path | None
    vclass: str | None
    timezone: str | None

    def network(self) -> "RoadNetwork":
        from trajsim.sources.drawn import network_for

        return network_for(**vars(self))

    def model(self, path: Path) -> "Model":
        from trajsim.sources.drawn import model_for

        return model_for(path, **vars(self))


city_options = option_group(
    "city",
    City,
    click.option("--net", type=PATH, help="The SUMO network (.net.xml or .net.xml.gz), for GPS or trips."),
    click.option("--vclass", metavar="CLASS", help="The SUMO vehicle class.  [default: passenger]"),
    click.option("--timezone", metavar="ZONE", help="The city's time zone.  [default: from its location]"),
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
    mix: str | None
    router: Path | None

    def with_(self, **more: Any) -> dict[str, Any]:
        """The options that the user has set, here and among some more."""
        return given(self) | {name: value for name, value in more.items() if value not in (None, [])}


drawing_options = option_group(
    "drawing",
    Drawing,
    click.option(
        "-n",
        type=click.IntRange(0),
        metavar="COUNT",
        help="How many trips; for CSGAN, people.  [default: as in the data]",
    ),
    click.option("--seed", type=int, help="The same seed gives the same trips.  [default: 0]"),
    click.option("--date", metavar="YYYY-MM-DD", help="The day to draw.  [default: an average day]"),
    click.option("--begin", metavar="HH:MM", help="The earliest departure, in local time."),
    click.option("--end", metavar="HH:MM", help="The end of departures; if not after --begin, on the next day."),
    click.option("--scale", type=float, help="Multiply the number of trips."),
    click.option("--like", type=PATH, help="Keep the ids, ends and departures of these trips."),
    click.option("--decode", type=click.Choice(["sample", "best", "two-stage"]), help="[default: sample]"),
    click.option("--mix", metavar="SHARE,...", help="CSGAN: the modalities' shares, in order or as NUMBER=SHARE."),
    click.option("--router", type=PATH, help="A TS-TrajGen model to route CSGAN's drivers, or live detours."),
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


UNITS = click.Choice(["person", "person-day", "trip"])
unit_option = click.option("--unit", type=UNITS, default="person", show_default=True, help="The privacy unit.")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Share the work among a Dask scheduler's workers."
)
DEVICES = click.Choice(["auto", "cpu", "cuda"])
device_option = click.option("--device", type=DEVICES, help="[default: auto, which is a GPU for 100,000 or more]")
days_option = click.option("--days", is_flag=True, help="CSGAN: write whole days of cells, not trips.")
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
