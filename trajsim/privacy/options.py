"""The options of a private release, of its forecast, of a split, and of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trajsim._support import Options, PathLike, option
from trajsim.data.reading import Unit
from trajsim.models.options import SeedOptions

if TYPE_CHECKING:
    from trajsim.network import Zones


@dataclass(frozen=True, kw_only=True)
class UnitOptions(Options):
    """Whose presence is hidden."""

    unit: Unit = option("person", "The privacy unit.")


@dataclass(frozen=True, kw_only=True)
class GuaranteeOptions(UnitOptions):
    """How well a unit is hidden."""

    epsilon: float | None = option(
        None, "What this release may spend; smaller protects more. Required but in a plan.", low=0.001, high=100
    )
    delta: float = option(1e-8, "The chance that the guarantee fails.", low=1e-30, high=0.001)
    budget: float | None = option(
        None, "The total epsilon that a new ledger allows.  [default: this release's]", low=0.001, high=100
    )


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(GuaranteeOptions):
    """What a forecast knows of a release. None of it comes from the data."""

    people: int | None = option(None, "For a dry run: about how many units the data has.", low=1, metavar="COUNT")
    releases: int | None = option(None, "For a dry run: how many releases share the budget.", low=1, metavar="COUNT")


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions(GuaranteeOptions, SeedOptions):
    """The terms of a private release."""

    seed: int = option(0, "It draws the synthetic trips, and never reaches the noise.", low=0, high=2**63 - 1)
    period: str | None = option(None, "The data's dates. Required unless they stand out.", metavar="FROM..TO")
    weekend: str | Sequence[str] = option("sat,sun", "The weekend's days, or none.", metavar="DAY,...")
    ledger: PathLike | None = option(None, "What has been spent on this data.  [default: DATA.ledger]", metavar="PATH")
    recipient: str | None = option(None, "Who gets it, for the ledger.  [default: the folder's name]", metavar="NAME")
    n: int | None = option(None, "How many trips.  [default: a working day's]", low=1, metavar="COUNT")
    zones: "Zones | PathLike | None" = option(
        None, "Add a matrix between these zones, and flows and speeds by hour: a TAZ file, or polygons.", metavar="PATH"
    )
    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class SplitOptions(UnitOptions):
    """How data is split into training and held-out units."""

    share: float = option(0.2, "The share of the units to hold out.", above=0, high=1)
    seed: int | None = option(None, "The same seed gives the same split.  [default: another each time]", low=0)


@dataclass(frozen=True, kw_only=True)
class AuditOptions(SeedOptions):
    """How an audit resamples its records."""

    unit: Unit | None = option(None, "By what the data was split.  [default: person, if the two sides share none]")
