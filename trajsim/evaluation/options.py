"""The options of scoring a model."""

import datetime as dt
from dataclasses import dataclass

from trajsim._support import option
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.planning.options import SumoRunOptions
from trajsim.readers.options import CountOptions


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(DrawOptions):
    """What a model draws to be scored, and which studies are run."""

    utility: bool = option(True, "Train next-road predictors on the trips.", flag="--utility/--no-utility")


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(SumoRunOptions, SeedOptions, CountOptions):
    """What is scored against counts, and what their file can't say about itself."""

    date: dt.date | str | None = option(None, "The day to draw.  [default: one like the counts']", metavar="YYYY-MM-DD")
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
