"""The options of scoring a model."""

import datetime as dt
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trajsim._support import PathLike, option, refuse_unused
from trajsim.loading.options import EngineOptions
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.readers.options import CountOptions

if TYPE_CHECKING:
    from trajsim.network import Zones


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(DrawOptions):
    """What a model draws to be scored, and which studies are run."""

    utility: bool | None = option(
        None, "Whether to train next-road predictors on the trips.  [default: yes]", flag="--utility/--no-utility"
    )


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(EngineOptions, SeedOptions, CountOptions):
    """What is scored against counts, and what their file can't say about itself."""

    date: dt.date | str | None = option(None, "The day to draw.  [default: one like the counts']", metavar="YYYY-MM-DD")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
    simulate: bool | None = option(
        None,
        "Whether SUMO drives the trips, or they are scored on paper.  [default: SUMO, if it takes under three minutes]",
        flag="--simulate/--no-simulate",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.simulate is False:
            refuse_unused({name: True for name in ("sumocfg", "fleet") if getattr(self, name)}, (), "a score on paper")


@dataclass(frozen=True, kw_only=True)
class CompareOptions(EngineOptions, SeedOptions):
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
