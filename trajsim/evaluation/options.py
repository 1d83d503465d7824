"""The options of scoring a model."""

import datetime as dt
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trajsim._support import PathLike, option
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.planning.options import SumoRunOptions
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
class ValidateOptions(SumoRunOptions, SeedOptions, CountOptions):
    """What is scored against counts, and what their file can't say about itself."""

    date: dt.date | str | None = option(None, "The day to draw.  [default: one like the counts']", metavar="YYYY-MM-DD")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(SumoRunOptions, SeedOptions):
    """What both models draw, whether SUMO drives it, and the zones of the result."""

    n: int | None = option(None, "How many trips.  [default: as in the data]", low=0, metavar="COUNT")
    date: dt.date | str | None = option(None, "The day to draw.  [default: an average day]", metavar="YYYY-MM-DD")
    begin: str | None = option(None, "The earliest departure, in local time.", metavar="HH:MM")
    end: str | None = option(None, "The end of departures.", metavar="HH:MM")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
    seeds: int | None = option(None, "How often SUMO runs each side.  [default: 5]", low=2)
    zones: "Zones | PathLike | None" = option(None, "Your zones: a TAZ file, or polygons.", metavar="PATH")
    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")
