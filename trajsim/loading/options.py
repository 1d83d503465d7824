"""The options that the SUMO format shares with live injection."""

from collections.abc import Mapping
from dataclasses import dataclass

from trajsim._support import Options, option


@dataclass(frozen=True, kw_only=True)
class VehicleOptions(Options):
    """How trips become SUMO's vehicles."""

    fleet: Mapping[str, float] | str | None = option(
        None, "Shares of classes, or of the scenario's own vTypes and vTypeDistributions.", metavar="NAME=SHARE,..."
    )
    rerouting_share: float = option(0.0, "The share of drivers who use SUMO's rerouting device.", low=0, high=1)
    zero_at: str | None = option(None, "The local time that is SUMO's second 0.  [default: 00:00]", metavar="HH:MM")
