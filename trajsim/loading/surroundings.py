"""What trips meet on a network besides one another: the signal plans, vehicles and settings of a user's scenario."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from trajsim._support import PathLike, TrajsimError, clock, existing_file, scan_xml
from trajsim.data import Trips
from trajsim.loading.fleet_mix import FleetMix
from trajsim.loading.options import VehicleOptions
from trajsim.loading.queues.lanes import Layout
from trajsim.loading.queues.signals import Plans
from trajsim.loading.scenario import Scenario
from trajsim.loading.sumo_configuration import is_on, seconds_in
from trajsim.models.other_class import trips_for_class
from trajsim.network import RoadNetwork
from trajsim.readers.options import ReadOptions
from trajsim.readers.routes.sumo_routes import SumoRouteReader
from trajsim.readers.routes.sumo_types import VehicleType
from trajsim.readers.routes.sumo_vehicles import instants

_TIME_TO_CLEAR_S = 3 * 3600  # after the last departure
_STUCK_AFTER_S = 300.0  # SUMO's default
_DEVICES = {"variableSpeedSign": "variable speed signs", "rerouter": "rerouters", "calibrator": "calibrators"}


class Surroundings:
    """A `network`, within the scenario of a `sumocfg` if there is one. Each part is read when it is first needed."""

    def __init__(self, network: RoadNetwork, sumocfg: PathLike | None = None) -> None:
        self.network = network
        self.scenario = Scenario.read(sumocfg) if sumocfg else None
        self.settings = self.scenario.settings if self.scenario else {}
        self.types: dict[str, list[VehicleType]] = self.scenario.types if self.scenario else {}
        self.stuck_after_s = _STUCK_AFTER_S
        if "time-to-teleport" in self.settings:
            self.stuck_after_s = seconds_in(self.settings, "time-to-teleport") or np.inf

    def files(self, *names: str) -> list[Path]:
        """Give the files that the settings of these `names` list."""
        return [file for name in names for file in self.scenario.files(name)] if self.scenario else []

    def digest(self) -> bytes:
        """Give a digest of the scenario's settings, and of the files of its vehicles and additions."""
        digest = hashlib.sha256(repr(sorted(self.settings.items())).encode())
        for path in [*self.files("route-files"), *self._additions[2]]:
            digest.update(path.read_bytes())
        return digest.digest()

    def clock_of(self, trips: Trips) -> tuple[int, int]:
        """Give the instant that is second 0 for some `trips`, and the second at which a run of them ends."""
        zero_ms = clock.midnight_before(int(trips.depart_ms.min()), trips.timezone)
        first_s, last_s = (np.array([trips.depart_ms.min(), trips.depart_ms.max()]) - zero_ms) / 1000
        if self.scenario and not (
            (seconds_in(self.settings, "begin") or 0) <= first_s
            and last_s < (seconds_in(self.settings, "end") or np.inf)
        ):
            raise TrajsimError(
                f"Some trips depart outside the hours of {self.scenario.path}; keep to those with `begin` and `end`."
            )
        return zero_ms, int(last_s) + _TIME_TO_CLEAR_S

    @property
    def plans(self) -> Plans:
        """The signals' plans."""
        return self._additions[0]

    @cached_property
    def beyond_the_queue_model(self) -> list[str]:
        """What the scenario has that changes its traffic, and that only SUMO knows how to run."""
        plans, tags, _ = self._additions
        programs = (each for signal in plans.running for _, each in plans.schedule(signal, 0, 86_400))
        kinds = {f"{each.kind} signals with rules of their own" for each in programs if each and not each.is_understood}
        states = ["a saved state"] * ("load-state" in self.settings)
        return sorted([*kinds, *(name for tag, name in _DEVICES.items() if tag in tags), *states])

    @cached_property
    def _additions(self) -> tuple[Plans, set[str], list[Path]]:
        """The plans after the additional files, the tags in those, and their paths with the included ones."""
        plans = Plans(Layout.of(self.network).plans)
        tags = set[str]()
        paths = []

        def read(path: Path) -> None:
            def element(tag: str, given: dict[str, str]) -> None:
                tags.add(tag)
                plans.element(tag, given)
                if tag == "include":  # reading the types has refused any circle
                    read(path.parent / given["href"])

            paths.append(path)
            with existing_file(path).open("rb") as file:
                scan_xml(file, str(path), element)

        for path in self.files("additional-files"):
            read(path)
        if is_on(self.settings, "tls.all-off"):
            plans = Plans()
        return plans, tags, paths

    def own_trips(self, zero_ms: int, end_s: float) -> Trips | None:
        """Give the scenario's own vehicles that depart before `end_s`, in a run whose second 0 is `zero_ms`."""
        if (trips := self._own_trips) is None:
            return None
        depart_ms = trips.depart_ms - instants(np.zeros(1), trips.timezone)
        is_within = (depart_ms >= 1000 * (seconds_in(self.settings, "begin") or 0)) & (depart_ms < 1000 * end_s)
        return replace(trips, depart_ms=zero_ms + depart_ms)[is_within]

    @cached_property
    def _own_trips(self) -> Trips | None:
        """Those that name only their ends take the fastest way."""
        reader = SumoRouteReader()
        parts = []
        for path in self.files("additional-files", "route-files"):
            if reader.describe(path)["vehicles"]:
                trips = reader.read_ends(path, self.network, ReadOptions())
                parts += [trips_for_class(trips[trips.vclasses == each], each) for each in sorted(set(trips.vclasses))]
        if not parts:
            return None
        trips = FleetMix(VehicleOptions(), self.types, {})(Trips.concat(parts).sorted())
        copies = np.diff(np.ceil(float(self.settings.get("scale", 1)) * np.arange(len(trips) + 1) - 1e-9))
        return trips[np.repeat(np.arange(len(trips)), copies.astype(np.int64))]
