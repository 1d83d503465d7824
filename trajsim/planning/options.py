"""The options of adapting, calibrating and assigning."""

from dataclasses import dataclass

from trajsim._support import Options, option
from trajsim.models.options import SeedOptions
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
