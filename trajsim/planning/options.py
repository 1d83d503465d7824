"""The options of adapting, calibrating and assigning."""

from dataclasses import dataclass

from trajsim._support import Options, PathLike, TrajsimError, option
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.readers.options import CountOptions


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(Options):
    """What the two networks can't say for sure."""

    cut_out: bool | None = option(
        None,
        "Whether trips end at the new network's edge, or are rerouted within it.  [default: by what is missing]",
        flag="--cut-out/--no-cut-out",
    )


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(SeedOptions, CountOptions):
    """What the files of counts, of a matrix and of zones can't say about themselves."""

    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class SumoRunOptions(Options):
    """Whether SUMO drives the trips, and how."""

    simulate: bool = option(False, "Use what SUMO really drives.")
    mesosim: bool | None = option(
        None, "Whether SUMO runs its mesoscopic model.  [default: for heavy demand]", flag="--mesosim/--no-mesosim"
    )
    sumocfg: PathLike | None = option(None, "Have SUMO drive the trips in your own scenario.", metavar="PATH")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mesosim is not None and not self.runs_sumo:
            raise TrajsimError("`mesosim` has no effect without `simulate`; add that, or drop it.")

    @property
    def runs_sumo(self) -> bool:
        """Whether SUMO runs."""
        return bool(self.simulate or self.sumocfg)


@dataclass(frozen=True, kw_only=True)
class AssignOptions(SumoRunOptions, DrawOptions):
    """What is drawn from a model to be assigned, and how long the assignment goes on."""

    rounds: int = option(100, "The most rounds on the capacity model.", low=0)
    gap: float = option(0.005, "Stop once drivers could save no more than this share of their cost.", low=0, high=1)
    sumo_rounds: int | None = option(None, "The most runs of SUMO.  [default: 8]", low=1)
