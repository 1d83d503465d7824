"""The options of turning GPS into trips or into days."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from trajsim._support import Options, option
from trajsim.data.reading import Unit
from trajsim.readers.options import ReadOptions

if TYPE_CHECKING:
    from trajsim.data import Frame

# These defaults apply when their options are None. Some inputs can't follow them, and must then refuse even this value.
STOP_S = 300
HOURS = "06:00-20:00"
MOST_GUESSED = 0.5


@dataclass(frozen=True, kw_only=True)
class MatchOptions(Options):
    """How GPS is cut into trips and matched to roads."""

    radius_m: float = option(
        50.0, "How far a fix may be off its road.", above=0, high=1000, flag="--radius", metavar="METRES"
    )
    stop_s: float | None = option(
        None,
        f"The standstill that ends a trip.  [default: {STOP_S}, or less where the route turns back]",
        above=0,
        flag="--stop",
        metavar="SECONDS",
    )
    fares_only: bool = option(True, "Keep the driving between a cab's fares too.", flag="--with-empty-cabs")
    keep_poor: bool = option(False, "Keep the result even if much of the input fits no trip.")
    unit: Unit = option("person", "The smallest privacy unit that the trips can be released by.")
    scheduler: str | None = option(None, "Share the work among a Dask scheduler's workers.", metavar="ADDRESS")


@dataclass(frozen=True, kw_only=True)
class DayOptions(Options):
    """How GPS becomes days of one grid cell for each time slot."""

    cell_m: float | None = option(
        None,
        "Days: the size of a cell.  [default: 500, or 250 for short moves]",
        above=0,
        flag="--cell",
        metavar="METRES",
    )
    slot_minutes: float | None = option(
        None,
        "Days: a time slot.  [default: 15, or less for brief errands and stays]",
        low=1,
        high=720,
        flag="--slot",
        metavar="MINUTES",
    )
    hours: str | None = option(None, f"Days: the local hours.  [default: {HOURS}]", metavar="HH:MM-HH:MM")
    most_guessed: float | None = option(
        None, f"Days: leave out those with more of their slots guessed.  [default: {MOST_GUESSED}]", low=0, high=1
    )
    fewest_cells: int = option(1, "Days: leave out those with fewer distinct cells.", low=0)
    timezone: str | None = option(None, "The city's time zone, if not that of its location.", flag=False)
    frame: "Frame | None" = option(None, "A model's grid, slots and time zone, in place of new ones.", flag=False)


@dataclass(frozen=True, kw_only=True)
class RealTripsOptions(MatchOptions, ReadOptions):
    """How trips are had from a file, whether it holds GPS or routes."""

    vclass: str | None = option(None, "The vehicle class, if not the network's or the trips file's.", flag=False)


@dataclass(frozen=True, kw_only=True)
class RealDaysOptions(DayOptions, ReadOptions):
    """How days are had from a file, whether it holds GPS or days."""


@dataclass(frozen=True, kw_only=True)
class RealDataOptions(RealTripsOptions, RealDaysOptions):
    """The options of a command that takes trips or days."""
