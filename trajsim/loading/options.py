"""The options of loading, and those that the SUMO format shares with live injection."""

from collections.abc import Mapping
from dataclasses import dataclass

from trajsim._support import Options, PathLike, TrajsimError, option
from trajsim.models.options import SeedOptions


@dataclass(frozen=True, kw_only=True)
class FleetOptions(Options):
    """Which vehicles drive the trips."""

    fleet: Mapping[str, float] | str | None = option(
        None, "Shares of classes, or of the scenario's own vTypes and vTypeDistributions.", metavar="NAME=SHARE,..."
    )


@dataclass(frozen=True, kw_only=True)
class VehicleOptions(FleetOptions):
    """How trips become SUMO's vehicles."""

    rerouting_share: float = option(0.0, "The share of drivers who use SUMO's rerouting device.", low=0, high=1)
    zero_at: str | None = option(None, "The local time that is SUMO's second 0.  [default: 00:00]", metavar="HH:MM")


@dataclass(frozen=True, kw_only=True)
class ScenarioOptions(FleetOptions):
    """Where SUMO drives the trips, and by which of its models."""

    mesosim: bool | None = option(
        None, "Whether SUMO runs its mesoscopic model.  [default: for heavy demand]", flag="--mesosim/--no-mesosim"
    )
    sumocfg: PathLike | None = option(None, "Drive the trips in your own scenario.", metavar="PATH")


@dataclass(frozen=True, kw_only=True)
class EngineOptions(ScenarioOptions):
    """Which engine drives the trips, and in which scenario."""

    simulate: bool | None = option(
        None,
        "Whether SUMO drives the trips, or the queue model.  [default: SUMO, if it takes under three minutes]",
        flag="--simulate/--no-simulate",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mesosim is not None and self.simulate is False:
            raise TrajsimError("`mesosim` has no effect with `simulate=False`; drop one of them.")

    @property
    def asks_for_sumo(self) -> bool:
        """Whether SUMO is to run, however long it takes."""
        return bool(self.simulate) or self.mesosim is not None


@dataclass(frozen=True, kw_only=True)
class LoadOptions(EngineOptions, SeedOptions):
    """How trips are put onto their network."""
