"""The options of adapting, calibrating, forecasting and assigning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from trajsim._support import Options, PathLike, option, role_pairs, shared
from trajsim.loading.options import EngineOptions
from trajsim.models.options import DrawOptions, SeedOptions
from trajsim.readers.options import CountOptions, TimeUnit


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(Options):
    """What the two networks can't say for sure."""

    cut_out: bool | None = option(
        None,
        "Whether trips end at the new network's edge, or are rerouted within it.  [default: by what is missing]",
        flag="--cut-out/--no-cut-out",
    )


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(EngineOptions, SeedOptions, CountOptions):
    """What drives the counted hours, and what the files of counts, a matrix and zones can't say about themselves."""

    simulate: bool | None = option(
        None,
        "Whether SUMO drives the counted hours, after the queue model.  [default: yes]",
        flag="--simulate/--no-simulate",
    )
    zone_column: str | None = option(None, "The column that names the zones' polygons.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class FutureOptions(SeedOptions):
    """What the tables of a forecast can't say about themselves. The seed draws the sample that they are spread by."""

    columns: Mapping[str, str] = option(
        {},
        "Columns with unusual names, such as zone, factor, edge, begin, end, arrivals, departures.",
        metavar="ROLE=NAME,...",
        parse=role_pairs,
    )
    classes: Mapping[str, str] = shared(CountOptions, "classes")
    crs: Any = shared(CountOptions, "crs")
    encoding: str | None = shared(CountOptions, "encoding")
    decimal: Literal["point", "comma"] | None = shared(CountOptions, "decimal")
    time_unit: TimeUnit | None = shared(CountOptions, "time_unit")
    day_names: Mapping[str, str] = shared(CountOptions, "day_names")
    zone_column: str | None = shared(CalibrateOptions, "zone_column")


@dataclass(frozen=True, kw_only=True)
class AssignOptions(EngineOptions, DrawOptions):
    """What is drawn from a model to be assigned, which engines load it, and how long the assignment goes on."""

    rounds: int = option(100, "The most rounds on the queue model.", low=0)
    gap: float = option(0.005, "Stop once drivers could save no more than this share of their cost.", low=0, high=1)
    sumo_rounds: int | None = option(None, "The most rounds in SUMO.  [default: up to 8, if they are quick]", low=1)
    base_sumocfg: PathLike | None = option(
        None, "The scenario in which the model was observed, if the other one holds a scheme.", metavar="PATH"
    )

    @property
    def asks_for_sumo(self) -> bool:
        """Whether SUMO is to run, however long it takes."""
        return super().asks_for_sumo or self.sumo_rounds is not None
