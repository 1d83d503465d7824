"""The options of scoring a model."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from trajsim._support import Options, PathLike, TrajsimError, option, refuse_unused
from trajsim.loading.options import EngineOptions
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.readers.options import CountOptions

if TYPE_CHECKING:
    from trajsim.network import Zones

USUAL_SEEDS = 5


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(DrawOptions):
    """What a model draws to be scored, and which studies are run."""

    utility: bool | None = option(
        None, "Whether to train next-road predictors on the trips.  [default: yes]", flag="--utility/--no-utility"
    )


def _named_routes(texts: Iterable[str]) -> dict[str, list[str]]:
    routes = {}
    for name, _, edges in (text.rpartition("=") for text in texts):
        stops = [edge.strip() for edge in edges.split(",")]
        if (name := name.strip() or f"{stops[0]} to {stops[-1]}") in routes:
            raise TrajsimError(f"Two of the `routes` are called {name!r}; give each its own name.")
        routes[name] = stops
    return routes


def routes_file(junctions: Path) -> Path:
    """Name the file of journey times that lies beside that of the `junctions`."""
    return junctions.with_stem(f"{junctions.stem}-routes")


@dataclass(frozen=True, kw_only=True)
class JunctionOptions(Options):
    """The junctions and routes whose figures are shown."""

    junctions: Sequence[str] = option(
        (),
        "Show this junction, with a diagram of its turns.  [default: the three whose delay matters most]",
        flag="--junction",
        metavar="ID|'STREET & STREET'",
        parse=tuple,
        repeats=True,
    )
    routes: Mapping[str, Sequence[str]] = option(
        {},
        "Give the journey time along a route: its first edge, any that it passes, and its last.",
        flag="--route",
        metavar="NAME=EDGE,...",
        parse=_named_routes,
        repeats=True,
    )


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(JunctionOptions, EngineOptions, SeedOptions, CountOptions):
    """What is scored against counts, and what their file can't say about itself."""

    NEED_A_RUN: ClassVar[tuple[str, ...]] = ("sumocfg", "fleet", "junctions", "routes", "seeds")

    date: dt.date | str | None = option(None, "The day to draw.  [default: one like the counts']", metavar="YYYY-MM-DD")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
    simulate: bool | None = option(
        None,
        "Whether SUMO drives the trips, or they are scored on paper.  [default: SUMO, if it takes under three minutes]",
        flag="--simulate/--no-simulate",
    )
    seeds: int | None = option(
        None, "How often the junctions' hour is driven.  [default: 5 if any is asked for, and else once]", low=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.simulate is False:
            refuse_unused({name: True for name in self.NEED_A_RUN if getattr(self, name)}, (), "a score on paper")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(JunctionOptions, EngineOptions, SeedOptions):
    """What both models draw, which engine drives it, and the zones of the result."""

    n: int | None = option(None, "How many trips.  [default: as in the data]", low=0, metavar="COUNT")
    date: dt.date | str | None = option(None, "The day to draw.  [default: an average day]", metavar="YYYY-MM-DD")
    begin: str | None = option(None, "The earliest departure, in local time.", metavar="HH:MM")
    end: str | None = option(None, "The end of departures.", metavar="HH:MM")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
    seeds: int | None = option(None, "How often each side is driven.  [default: up to 5]", low=2)
    scheme_sumocfg: PathLike | None = option(None, "The scheme's scenario, if it is not the base's.", metavar="PATH")
    zones: "Zones | PathLike | None" = option(None, "Your zones: a TAZ file, or polygons.", metavar="PATH")
    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")
