"""The options of training a model, and of drawing from one. Each model names those that it acts on."""

import datetime as dt
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from trajsim._support import Options, PathLike, TrajsimError, option

if TYPE_CHECKING:
    from trajsim.data import Trips, TripStream
    from trajsim.models.contract import Model
    from trajsim.network import Places, RoadNetwork, Zones

Decode = Literal["sample", "best", "two-stage"]
Mix = Sequence[float] | Mapping[int, float]
Time = dt.time | str
_MOST_DRAWN = 10**10


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    """The option of all work that draws random numbers."""

    seed: int = option(0, "The same seed gives the same result.", low=0, high=2**63 - 1)


@dataclass(frozen=True, kw_only=True)
class CalendarOptions(Options):
    """What the user knows of the data's calendar. Each is a list, or text with commas. The data decides the rest."""

    weekend: str | Sequence[str] | None = option(None, "The weekend's days, or none.", metavar="DAY,...")
    holidays: str | Sequence[dt.date | str] | None = option(None, "The holidays, or none.", metavar="YYYY-MM-DD,...")
    day_types: str | Sequence[str] | None = option(
        None, "Groups of weekdays that have the same departures, as in mon-thu,fri,sat+sun.", metavar="DAYS,..."
    )
    logged: str | Sequence[str] | None = option(
        None, "When the GPS was logged, as in 2024-05-06T12:00..2024-05-10.", metavar="FROM..TO,..."
    )


@dataclass(frozen=True, kw_only=True)
class FitOptions(CalendarOptions, SeedOptions):
    """How one run of training goes. What is learned is set by the model's own config."""

    device: Literal["auto", "cpu", "cuda"] = option("auto", "Where to train; auto is a GPU if there is one.")
    keep_habits: bool = option(False, "Don't blur single people's habits. The model and its trips are then like-real.")
    journal: PathLike | None = option(None, "A folder to note the state in, and to resume from.", flag=False)
    zones: "Zones | None" = option(None, "Your own zones for the OD demand.", flag=False)
    network: "RoadNetwork | None" = option(None, "For a model of days: the network for its trips.", flag=False)


def split_places(texts: Iterable[str]) -> list[str]:
    """Edge ids and GeoJSON files from comma-separated `texts`. SUMO's ids hold no commas; a file's name may."""
    lists = ([text] if os.path.isfile(text) else text.split(",") for text in texts)  # noqa: PTH113
    return [place.strip() for places in lists for place in places if place.strip()]


def _parse_mix(text: str) -> Mix:
    parts = [part.rpartition("=") for part in text.split(",")]
    try:
        if "=" in text:
            return {int(number): float(share) for number, _, share in parts}
        return [float(share) for _, _, share in parts]
    except ValueError:
        raise TrajsimError(f"`mix={text!r}` is no list of shares; write it as 0.5,0.3,0.2 or as 0=1,2=3.") from None


@dataclass(frozen=True, kw_only=True)
class DrawOptions(SeedOptions):
    """What to draw from a model."""

    n: int | None = option(
        None, "How many trips; for CSGAN, people.  [default: as in the data]", low=0, metavar="COUNT"
    )
    date: dt.date | str | None = option(None, "The day to draw.  [default: an average day]", metavar="YYYY-MM-DD")
    begin: Time | None = option(None, "The earliest departure, in local time.", metavar="HH:MM")
    end: Time | None = option(
        None, "The end of departures; if not after the beginning, on the next day.", metavar="HH:MM"
    )
    scale: float = option(1.0, "Multiply the number of trips.", low=0, high=10**9)
    under_way: bool | None = option(
        None,
        "Add the trips that set out before the beginning and have not arrived by then.  "
        "[default: in SUMO and flows exports that begin in a counted interval]",
        flag="--under-way/--no-under-way",
    )
    tours: bool = option(False, "Draw and count whole vehicles with their stops, instead of separate legs.")
    like: "Trips | TripStream | PathLike | None" = option(
        None, "Keep the ids, ends and departures of these trips.", metavar="PATH"
    )
    decode: Decode = option("sample", "Sample routes, take the likeliest, or go by way of regions.")
    close: "Places | None" = option(
        None,
        "Close these roads. Trips that begin or end there, or are cut off, are counted and left out.",
        metavar="EDGE,...|AREA.geojson",
        parse=split_places,
        repeats=True,
    )
    through: "Places | None" = option(
        None,
        "Keep only the trips that pass one of these roads (select link).",
        metavar="EDGE,...|AREA.geojson",
        parse=split_places,
        repeats=True,
    )
    mix: Mix | None = option(
        None, "CSGAN: the modalities' shares, in order or as NUMBER=SHARE.", metavar="SHARE,...", parse=_parse_mix
    )
    router: "Model | PathLike | None" = option(
        None, "A trip model to route CSGAN's drivers, or live detours.", metavar="PATH"
    )
    scheduler: str | None = option(None, "Share the work among a Dask scheduler's workers.", metavar="ADDRESS")

    def count(self, usual: float) -> int:
        """How many to draw: `n`, or else the `usual` number, times `scale`."""
        if (self.n or 0) > _MOST_DRAWN or self.scale * (usual if self.n is None else self.n) > _MOST_DRAWN:
            raise TrajsimError(f"That is over {_MOST_DRAWN:,} to draw; lower `n` or `scale`.")
        return round(self.scale * (usual if self.n is None else self.n))

    def window_ms(self) -> tuple[int, int]:
        """`begin` and `end` in milliseconds since local midnight. By default they span the whole day."""
        from trajsim._support import clock  # it loads NumPy, which `--help` does without

        begin = "00:00" if self.begin is None else self.begin
        end = "24:00" if self.end is None else self.end
        return clock.parse_time(begin), clock.parse_time(end)
