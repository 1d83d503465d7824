"""`load`: put trips onto their network, by the queue model or in SUMO."""

import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Bools, TrajsimError, clock, log, stage
from trajsim._support.compiled import thread_count
from trajsim.data import Trips
from trajsim.loading.fleet_mix import FleetMix
from trajsim.loading.link_flows import LinkFlows
from trajsim.loading.mesoscopic import mesoscopic_settings
from trajsim.loading.options import EngineOptions, LoadOptions, VehicleOptions
from trajsim.loading.queue_engine import in_queues
from trajsim.loading.sumo_configuration import is_on, seconds_in
from trajsim.loading.sumo_engine import MESOSCOPIC, MICROSCOPIC, WITHOUT_JUNCTIONS, in_sumo
from trajsim.loading.surroundings import Surroundings
from trajsim.network import RoadNetwork

AFFORDABLE_S = 180.0  # of waiting for SUMO, on a laptop that makes two runs at once
_GIVEN_UP_S = 240.0
STOPPED = (
    "SUMO did not finish in time, and the queue model is far off where traffic locks up; "
    "let SUMO run to the end with `simulate=True`."
)
_MOST_MICROSCOPIC = 30_000  # trips in the busiest hour
_FEWEST_JUNCTIONS = 3000  # a city of so many has signals, whatever its map says
_VEHICLE_STEPS_A_SECOND = 200_000  # of microscopic SUMO
_LANES_A_SECOND = 10_000  # that SUMO reads


def load(trips: Trips, options: LoadOptions | None = None, **keywords: Any) -> LinkFlows:
    """Put trips onto their network, and find the vehicles, delay and queue of each road and turn through time.

    Args:
        trips: The trips. People on foot, and trips with a stray date, are left out.
        options: Which engine runs, and in which scenario.
        **keywords: The same options, one by one; see `LoadOptions`. By default SUMO drives the trips if that takes
            under about three minutes, and otherwise the queue model does.

    Returns:
        The flows. Their `figures` name the engine.
    """
    options = LoadOptions.of(options, **keywords)
    return Loader(trips.network, options).load(trips, options.seed)


def is_driven(trips: Trips) -> Bools:
    """Tell which of some `trips` an engine drives: all but those on foot, and those with a stray date."""
    return np.asarray((trips.vclasses != "pedestrian") & ~trips.has_stray_date)


class Loader:
    """Loads trips on one `network` again and again, with the engines and in the scenario of some `options`."""

    def __init__(self, network: RoadNetwork, options: EngineOptions) -> None:
        self.options = options
        self.surroundings = Surroundings(network, options.sumocfg)
        self.model: str | None = None  # SUMO's; the first trips decide it, so that all runs can be compared
        self.meso = mesoscopic_settings(network, has_lane_queues=is_on(self.surroundings.settings, "meso-lane-queue"))

    def load(self, trips: Trips, seed: int) -> LinkFlows:
        """Load some `trips` once, with a `seed`, by the engine that suits them."""
        trips = self.vehicles_of(trips)
        if self.options.asks_for_sumo:
            return self.in_sumo(trips, seed)
        flows = self.in_queues(trips, seed)
        if not self.needs_sumo(self.seconds_in_sumo(flows)):
            return flows
        if not (runs := all_in_sumo([(self, trips, seed)])):
            raise TrajsimError(STOPPED)
        return runs[0]

    def vehicles_of(self, trips: Trips) -> Trips:
        """Give those of some `trips` that are driven, each with its vehicle."""
        if trips.reading.has_lost_its_stops:
            raise TrajsimError(
                "The route file of these trips has stops, which trips don't keep, so their times would be wrong; "
                "move the vehicles that stop from that file into a scenario, and give that as `sumocfg`."
            )
        if not (rows := is_driven(trips)).any():
            raise TrajsimError("There are no vehicles to drive; draw more, or choose other hours.")
        trips = trips if rows.all() else trips[rows]
        mix = FleetMix(VehicleOptions(fleet=self.options.fleet), self.surroundings.types, {})
        mix.adopt_types(trips)
        trips = replace(mix(trips), provenance=trips.provenance)
        if unknown := mix.tally["of_a_type_that_no_scenario_defines"]:
            log.warning(
                "%s trips name a vehicle type that is not defined here, so they drive as SUMO's usual vehicles. "
                "Their own types would need a scenario that has them.",
                f"{unknown:,}",
            )
        self.model = self.model or self._model_for(trips)
        return trips

    def run_like(self, other: "Loader") -> None:
        """Have this loader and an `other`, which has its vehicles, set SUMO up alike, so that their runs compare."""
        self.model = other.model = other.model if self.model in (None, MICROSCOPIC) else self.model
        self.meso = other.meso = self.meso | other.meso

    def _model_for(self, trips: Trips) -> str:
        """Unless the user says which, heavy demand gets the mesoscopic model.

        That respects junctions. But where a city's map lacks signals, its rights of way would lock every crossing.
        """
        mesosim = self.options.mesosim
        if mesosim is None and is_on(self.surroundings.settings, "mesosim"):
            mesosim = True
        if mesosim is not None:
            return MESOSCOPIC if mesosim else MICROSCOPIC
        hour = trips.depart_ms // clock.HOUR_MS
        if np.bincount(hour - hour.min()).max() <= _MOST_MICROSCOPIC:
            return MICROSCOPIC
        signals = trips.network.tables.junction_signal
        return MESOSCOPIC if signals.any() or len(signals) < _FEWEST_JUNCTIONS else WITHOUT_JUNCTIONS

    def in_queues(self, trips: Trips, seed: int) -> LinkFlows:
        """Put `trips` that `vehicles_of` gave through the queue model, with a `seed`."""
        return in_queues(trips, self.surroundings, seed, has_rules=self.model != WITHOUT_JUNCTIONS)

    def in_sumo(self, trips: Trips, seed: int, timeout_s: float | None = None) -> LinkFlows:
        """Drive `trips` that `vehicles_of` gave in SUMO, with a `seed`, and for at most any `timeout_s`."""
        return in_sumo(trips, self.surroundings, seed, self.model or MICROSCOPIC, self.meso, timeout_s)

    def seconds_in_sumo(self, flows: LinkFlows) -> float:
        """Estimate how long microscopic SUMO takes over the trips of some `flows`. It is alike on every machine."""
        hours = flows.vehicle_hours + flows.figures.get("hours_of_the_scenarios_vehicles", 0)
        driving_s = 3600 * hours - flows.waiting_s.sum()
        steps = driving_s / (seconds_in(self.surroundings.settings, "step-length") or 1)
        return float(steps / _VEHICLE_STEPS_A_SECOND + len(flows.trips.network.tables.lane_speed) / _LANES_A_SECOND)

    def needs_sumo(self, seconds: float) -> bool:
        """Tell whether SUMO is to give the figures, if that takes some `seconds`. Refuse if no engine may."""
        if self.options.asks_for_sumo:
            return True
        beyond = self.surroundings.beyond_the_queue_model
        if self.options.simulate is None:
            return bool(beyond) or (seconds <= AFFORDABLE_S and self.model != WITHOUT_JUNCTIONS)
        if beyond:
            raise TrajsimError(f"The queue model can't run {', '.join(beyond)}; leave it to SUMO with `simulate=True`.")
        return False


def all_in_sumo(runs: Sequence[tuple[Loader, Trips, int]], title: str = "", patience: float = 1.0) -> list[LinkFlows]:
    """Make several `runs` of SUMO side by side, each by its loader, of its trips and with its seed.

    With a `title`, their progress is shown. `patience` multiplies the time that they are given.
    Traffic that locks up in SUMO alone takes far longer than was estimated. So unless SUMO has to run, it is stopped
    once it is clearly over its time, and only the runs before the first unfinished one are given.
    """
    must_run = any(loader.needs_sumo(np.inf) for loader, _, _ in runs)
    deadline = time.monotonic() + patience * _GIVEN_UP_S

    def flows_of(run: tuple[Loader, Trips, int]) -> LinkFlows:
        loader, trips, seed = run
        return loader.in_sumo(trips, seed, None if must_run else max(deadline - time.monotonic(), 0))

    done = []
    with ThreadPoolExecutor(thread_count()) as pool, stage(title, len(runs)) if title else nullcontext(int) as advance:
        try:
            for flows in pool.map(flows_of, runs):
                done.append(flows)
                advance(1)
        except subprocess.TimeoutExpired:
            log.warning(
                "SUMO was stopped after %d minutes. Its traffic has probably locked up, unlike the queue model's.",
                patience * _GIVEN_UP_S // 60,
            )
    return done
