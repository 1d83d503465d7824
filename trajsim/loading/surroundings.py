"""What trips meet on a network besides one another: the signal plans, vehicles and settings of a user's scenario."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trajsim._support import PathLike, TrajsimError, clock, existing_file, scan_xml
from trajsim.data import Trips
from trajsim.loading.own_traffic import STOPS, OwnTraffic
from trajsim.loading.queues.lanes import Layout
from trajsim.loading.queues.signals import Plans
from trajsim.loading.scenario import Scenario
from trajsim.loading.sumo_configuration import is_on, seconds_in
from trajsim.network import RoadNetwork
from trajsim.readers.routes.sumo_types import VehicleType
from trajsim.readers.routes.sumo_vehicles import instants

_TIME_TO_CLEAR_S = 3 * 3600  # after the last departure
_STUCK_AFTER_S = 300.0  # SUMO's default
_FEATURES = {  # tags and settings
    "variableSpeedSign": "variable speed signs",
    "rerouter": "rerouters",
    "calibrator": "calibrators",
    "personTrip": "people's trips",
    "load-state": "a saved state",
    "lateral-resolution": "sublanes",
}
_RATES = {"end", "period", "vehsPerHour", "perHour", "probability"}


class Surroundings:
    """A `network`, within the scenario of a `sumocfg` if there is one. Each part is read when it is first needed."""

    def __init__(self, network: RoadNetwork, sumocfg: PathLike | None = None) -> None:
        self.network = network
        self.scenario = Scenario.read(sumocfg) if sumocfg else None
        self.settings = self.scenario.settings if self.scenario else {}
        self.types: dict[str, list[VehicleType]] = self.scenario.types if self.scenario else {}
        self.paths = self._additions.paths if self.scenario else []  # reading them refuses what no engine can run
        self.observed_speeds: object = None  # a model whose times SUMO is to keep, by speed signs
        self.watches_bays = False  # whether SUMO is to measure the waits within junctions
        self.time_to_clear_s = _TIME_TO_CLEAR_S
        self.stuck_after_s = _STUCK_AFTER_S
        if "time-to-teleport" in self.settings:
            self.stuck_after_s = seconds_in(self.settings, "time-to-teleport") or np.inf

    def files(self, *names: str) -> list[Path]:
        """Give the files that the settings of these `names` list."""
        return [file for name in names for file in self.scenario.files(name)] if self.scenario else []

    def digest(self) -> bytes:
        """Give a digest of the scenario's settings, and of the files of its vehicles and additions."""
        digest = hashlib.sha256(repr(sorted(self.settings.items())).encode())
        for path in self.paths:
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
        if self.scenario and trips.reading.is_simulated and zero_ms != instants(np.zeros(1), trips.timezone)[0]:
            raise TrajsimError(
                "The route file's trips all depart after SUMO's first day, and would be moved onto it; "
                f"let them and {self.scenario.path} begin on that day."
            )
        return zero_ms, int(last_s) + self.time_to_clear_s

    @property
    def plans(self) -> Plans:
        """The signals' plans."""
        return self._additions.plans

    @cached_property
    def beyond_the_queue_model(self) -> list[str]:
        """What the scenario has that changes its traffic, and that only SUMO knows how to run."""
        plans, tags, *_ = self._additions
        programs = (each for signal in plans.running for _, each in plans.schedule(signal, 0, 86_400))
        kinds = {f"{each.kind} signals with rules of their own" for each in programs if each and not each.is_understood}
        kinds |= {name for tag, name in _FEATURES.items() if tag in tags or tag in self.settings}
        own = self.own_traffic
        if not own.is_whole:
            kinds.add("vehicles that only SUMO can route")
        has_trains = own.trips is not None and any(
            each.startswith(("rail", "tram")) for each in set(own.trips.vclasses)
        )
        if has_trains and set(Layout.of(self.network).signal_ids) - Layout.of(self.network).plans.running.keys():
            kinds.add("level crossings")
        return sorted(kinds)

    @cached_property
    def own_traffic(self) -> OwnTraffic:
        """The scenario's own vehicles."""
        files = self.files("additional-files", "route-files")
        stop_lanes = self._additions.stop_lanes
        try:
            return OwnTraffic.read(files, self.network, self.types, self.settings, stop_lanes)
        except TrajsimError:  # SUMO then runs, and says so if the files are at fault
            return OwnTraffic(None, np.empty(0), is_whole=False)

    @cached_property
    def _additions(self) -> "_Additions":
        additions = _Additions(Plans(Layout.of(self.network).plans), set(), [], {})
        for path in self.files("additional-files", "route-files"):
            additions.read(path)
        return additions._replace(plans=Plans()) if is_on(self.settings, "tls.all-off") else additions


class _Additions(NamedTuple):
    """What a scenario's additional files and route files hold."""

    plans: Plans
    tags: set[str]
    paths: list[Path]  # with those that are included
    stop_lanes: dict[str, str]  # of the places at which vehicles stop on the road

    def read(self, path: Path) -> None:
        def element(tag: str, given: dict[str, str]) -> None:
            self.tags.add(tag)
            self.plans.element(tag, given)
            if tag in STOPS:
                self.stop_lanes[given["id"]] = given["lane"]
            elif (
                tag == "flow"
                and "number" in given
                and not _RATES & given.keys()
                and not self.tags & {"interval", "calibrator"}
            ):
                raise TrajsimError(
                    f"The flow {given.get('id')!r} in {path} has a number and no end, so SUMO spreads it over the "
                    "whole run, which here lasts until all have arrived; give it an end."
                )
            elif tag == "include":  # reading the types has refused any circle
                self.read(path.parent / given["href"])

        self.paths.append(path)
        with existing_file(path).open("rb") as file:
            scan_xml(file, str(path), element)
