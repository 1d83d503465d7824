"""What `simulate` is asked to do, in a form that can be sent to its child process."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trajsim.errors import TrajsimError


class Closure(NamedTuple):
    """Edge ids or GeoJSON files, closed from one simulation second until another, or for good."""

    places: list[str]
    start_s: float = 0.0
    stop_s: float | None = None

    def not_before(self, now_s: float) -> "Closure":
        """A closure that would be over before the run begins is meant for the next day."""
        if self.stop_s is None or self.stop_s > now_s:
            return self
        later_s = 86_400 * ((now_s - self.stop_s) // 86_400 + 1)
        return Closure(self.places, self.start_s + later_s, self.stop_s + later_s)

    @classmethod
    def parse(cls, text: str) -> "Closure":
        """From EDGE,...[@HH:MM[-HH:MM]]. An end that is not after the start lies on the next day."""
        from trajsim import clock
        from trajsim.network.areas import split_places

        places, at, times = text.rpartition("@")
        if not at:
            return cls(split_places(text))
        start, _, stop = times.partition("-")
        start_s, stop_s = clock.parse_time(start) / 1000, clock.parse_time(stop) / 1000 if stop else None
        if not split_places(places):
            raise TrajsimError(f"--close {text} names no road; write it as EDGE,EDGE@HH:MM-HH:MM.")
        return cls(
            split_places(places), start_s, stop_s + 86_400 if stop_s is not None and stop_s <= start_s else stop_s
        )


@dataclass(frozen=True)
class Plan:
    source: str
    net: str | None = None
    vclass: str | None = None
    timezone: str | None = None
    sumocfg: str | None = None
    gui: bool = False
    port: int | None = None
    order: int | None = None
    closures: list[Closure] = field(default_factory=list)
    sumo_options: list[str] = field(default_factory=list)
    demand: dict[str, Any] = field(default_factory=dict)  # keywords of DemandInjector; `like` is a path
