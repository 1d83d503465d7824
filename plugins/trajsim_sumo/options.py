"""The options of the injector and of `simulate`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trajsim import CityOptions, CountOptions, DrawOptions, PathLike, TrajsimError, VehicleOptions, option, split_places

_DAY_S = 86_400


class Closure(NamedTuple):
    """Edge ids or GeoJSON files, closed from one simulation second until another, or for good."""

    places: list[str]
    start_s: float = 0.0
    stop_s: float | None = None

    def not_before(self, now_s: float) -> "Closure":
        """This closure, on the next day if it would be over before a run that begins at `now_s`."""
        if self.stop_s is None or self.stop_s > now_s:
            return self
        later_s = _DAY_S * ((now_s - self.stop_s) // _DAY_S + 1)
        return Closure(self.places, self.start_s + later_s, self.stop_s + later_s)

    @classmethod
    def parse(cls, text: str) -> "Closure":
        """From `text` as EDGE,...[@HH:MM[-HH:MM]]. An end that is not after the start lies on the next day."""
        from trajsim import clock  # it loads NumPy, which `--help` does without

        names, at, times = text.rpartition("@")
        places = split_places([names if at else text])
        if not places:
            raise TrajsimError(f"The closure {text!r} names no road; write it as EDGE,EDGE@HH:MM-HH:MM.")
        if not at:
            return cls(places)
        start, _, stop = times.partition("-")
        start_s = clock.parse_time(start) / 1000
        if not stop:
            return cls(places, start_s)
        stop_s = clock.parse_time(stop) / 1000
        return cls(places, start_s, stop_s if stop_s > start_s else stop_s + _DAY_S)


@dataclass(frozen=True, kw_only=True)
class InjectorOptions(VehicleOptions, DrawOptions):
    """What is injected. `begin` is by default the simulation's current time, and `end` the next midnight."""

    endless: bool = option(False, "Let day follow day, until SUMO's own end or Ctrl-C.")
    observed_speeds: bool | None = option(
        None,
        "Set SUMO's speed limits by road and hour, so that trips take as long as observed.  "
        "[default: if calibration found that SUMO is too fast]",
        flag="--observed-speeds/--no-observed-speeds",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.under_way:
            raise TrajsimError("A live run can't add the trips that are `under_way`; begin it earlier.")


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(CityOptions, InjectorOptions, CountOptions):
    """Which SUMO runs, and what happens in it."""

    sumocfg: PathLike | None = option(None, "Your own scenario, into which the trips are injected.", metavar="PATH")
    follow: PathLike | None = option(None, "Counts that steer the demand as they come.", metavar="PATH")
    log: PathLike | None = option(None, "Where to keep SUMO's messages.  [default: a temporary file]", metavar="PATH")
    gui: bool = option(False, "Watch it in sumo-gui. This opens a TraCI port.")
    port: int | None = option(None, "Join the SUMO that is waiting on this port of this machine.", low=1, high=65535)
    order: int | None = option(None, "Our place among that SUMO's clients.")
    closures: Iterable[Closure] = option(
        (),
        "Close roads, or a GeoJSON area, for a time.",
        flag="--close",
        metavar="EDGE,...@HH:MM[-HH:MM]",
        parse=lambda texts: [Closure.parse(text) for text in texts],
        repeats=True,
    )
    sumo_options: Sequence[object] = option((), "More arguments for SUMO.", flag=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.port and (self.sumocfg or self.gui or self.sumo_options):
            raise TrajsimError("`port` joins a SUMO that is already running; give its options where it is started.")
        if not self.follow and (idle := self.reading.changed()):
            raise TrajsimError(f"`{min(idle)}` is for a file of counts; name one with `follow`.")
        if self.order is not None and not self.port:
            raise TrajsimError("`order` is for joining a SUMO with several clients; add `port`.")

    @property
    def reading(self) -> CountOptions:
        """How the counts are read. `begin` and `end` are the demand's."""
        return CountOptions.among(vars(self) | {"begin": None, "end": None})
