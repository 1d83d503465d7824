"""Run the queue model: set up its lanes, signals and vehicles, and read back the times."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Array, Floats, TrajsimError, offsets_of
from trajsim.data import Trips
from trajsim.loading.fleet_mix import SPEED_COLUMN, TYPE_COLUMN, kind_named, source_types, type_id
from trajsim.loading.link_flows import LinkFlows
from trajsim.loading.queues import state
from trajsim.loading.queues.agenda import Agenda
from trajsim.loading.queues.lanes import FREE, Layout
from trajsim.loading.queues.traffic import drive_all
from trajsim.loading.speed_factors import speed_factors
from trajsim.loading.sumo_configuration import seconds_in
from trajsim.loading.surroundings import Surroundings
from trajsim.loading.vehicle_kinds import Driving
from trajsim.loading.verdict import verdict_of_times
from trajsim.network import class_bit
from trajsim.readers.routes.sumo_types import VehicleType

NAME = "the queue model"
HABITS = state.Habits()


def in_queues(trips: Trips, surroundings: Surroundings, seed: int, *, has_rules: bool = True) -> LinkFlows:
    """Put `trips` through the queue model.

    Args:
        trips: The vehicles' trips.
        surroundings: The scenario in which they drive.
        seed: It gives each driver a speed.
        has_rules: Whether anybody gives way at junctions.

    Returns:
        The flows.
    """
    zero_ms, end_s = surroundings.clock_of(trips)
    others, dwell_s, _ = surroundings.own_traffic.within(zero_ms, end_s)
    everyone = Trips.concat([trips, others]) if others else trips
    depart_s = (everyone.depart_ms - zero_ms) / 1000
    order = np.argsort(depart_s, kind="stable")
    types = surroundings.types | source_types(trips, surroundings.types)
    vehicles = vehicles_of(everyone, types, surroundings.settings, seed)
    vehicles["at"] = everyone.offsets[:-1]
    vehicles["stop"] = everyone.offsets[1:]
    vehicles["depart_s"] = depart_s
    if np.diff(trips.network.tables.lane_offsets).max() > state.MOST_LANES:
        raise TrajsimError(f"A road has over {state.MOST_LANES} lanes, which the queue model can't hold; split it.")
    layout = Layout.of(trips.network)
    lanes = _empty_lanes(layout, float(vehicles["room_m"].min()))
    links = _copied(layout.links, state.RUNNING_LINK)
    links["clear_s"] = links["blocked_s"] = -np.inf
    if not has_rules:
        links["rule"] = FREE
    choices = np.zeros(len(everyone.edges), state.CHOICE)
    choices["dwell_s"][len(trips.edges) :] = dwell_s
    running = state.Traffic(
        HABITS,
        lanes,
        links,
        layout.foes,
        surroundings.plans.started(layout.signal_ids, layout.links, depart_s.min(), end_s),
        trips.network.tables.lane_offsets.astype(np.int64),
        np.zeros(len(lanes), state.OUTSIDE),
        np.zeros(lanes["most_gaps"].sum(), state.GAP),
        vehicles[order],
        Agenda.for_vehicles(len(order)),
        everyone.edges.astype(np.int32),
        choices,
        np.full(len(everyone.edges), np.nan),
    )
    drive_all(running, surroundings.stuck_after_s, float(end_s))
    vehicles[order] = running.vehicles
    ours = slice(len(trips))
    entered_s = (vehicles["entered_s"] - depart_s)[ours]
    exit_s = running.exit_s[: len(trips.edges)] - np.repeat(depart_s[ours], trips.sizes)
    flows = LinkFlows.of_a_run(trips, entered_s, exit_s, end_s - depart_s[ours], engine=NAME)
    if others:
        last_s = running.exit_s[everyone.offsets[len(trips) + 1 :] - 1]
        flows.figures["hours_of_the_scenarios_vehicles"] = round(
            float(np.nansum(last_s - depart_s[len(trips) :])) / 3600, 1
        )
    stuck = vehicles[vehicles["teleports"] > 0]
    roads = Counter(trips.network.edge_ids.take(stuck["stuck_on"]).to_pylist())
    flows.figures.update(
        verdict_of_times(flows, zero_ms, sorted(np.repeat(stuck["stuck_s"], stuck["teleports"])), roads)
    )
    return flows


def vehicles_of(trips: Trips, types: Mapping[str, list[VehicleType]], settings: Mapping[str, str], seed: int) -> Array:
    """Give the vehicle of each of some `trips`, by a scenario's `types` and `settings`. A `seed` draws its speed."""
    vehicles = np.zeros(len(trips), state.VEHICLE)
    vehicles["waits_at"] = state.NONE
    vehicles["entered_s"] = np.nan
    chance = np.random.default_rng([seed, 26]).random(len(trips))
    own = trips.extras.get(TYPE_COLUMN, pa.nulls(len(trips), pa.string())).fill_null("")
    names = pc.dictionary_encode(pc.binary_join_element_wise(pa.array(trips.vclasses, pa.string()), own, " "))
    for number, text in enumerate(names.dictionary.to_pylist()):
        rows = np.flatnonzero(np.array(names.indices) == number)
        vclass, _, name = text.partition(" ")
        kind = kind_named(types, name or type_id(vclass), vclass)
        vehicles["class_bit"][rows] = -1 if kind.vclass == "ignoring" else class_bit(vclass)
        vehicles["speed_factor"][rows] = speed_factors(kind, chance[rows], float(settings.get("default.speeddev", -1)))
        for field, value in manner_of(Driving.of(kind), seconds_in(settings, "step-length") or 1.0).items():
            vehicles[field][rows] = value
    if SPEED_COLUMN in trips.extras:
        given: Floats = np.array(trips.extras[SPEED_COLUMN].fill_null(0))
        vehicles["speed_factor"] = np.where(given > 0, given, vehicles["speed_factor"])
    return vehicles


def manner_of(driving: Driving, step_s: float) -> dict[str, float]:
    """Give a vehicle's fields for a way of `driving`, in a run of SUMO with steps of `step_s`."""
    dawdling = driving.sigma * driving.accel * step_s / 2
    return {
        "length_m": driving.length,
        "room_m": driving.length + driving.minGap,
        "reaction_s": driving.tau + HABITS.dawdling_reaction * dawdling / driving.decel,
        "accel": driving.accel * (1 - HABITS.dawdling_accel * driving.sigma),
        "decel": driving.decel,
        "top_speed": driving.maxSpeed,
        "dawdling": dawdling,
        "stop_s": HABITS.stop_s + HABITS.dawdling_stop_s * dawdling,
        "entering_s": HABITS.entering_reactions * driving.tau + HABITS.entering_steps * step_s,
    }


def _copied(table: Array, dtype: np.dtype[Any]) -> Array:
    """Give a `table` with the further fields of a `dtype`, which are 0."""
    wider = np.zeros(len(table), dtype)
    for name in table.dtype.names or ():
        wider[name] = table[name]
    return wider


def _empty_lanes(layout: Layout, least_room_m: float) -> Array:
    """Give the lanes of a `layout` before any vehicle has come. None of those takes less than `least_room_m`."""
    lanes = _copied(layout.lanes, state.RUNNING_LANE)
    lanes["room_m"] = lanes["length_m"]
    lanes["waiter"] = lanes["last_bay"] = state.NONE
    lanes["exit_s"] = lanes["entry_s"] = lanes["start_s"] = -np.inf
    lanes["most_gaps"] = lanes["length_m"] // max(least_room_m, 1.0) + 4
    lanes["first_gap"] = offsets_of(lanes["most_gaps"])[:-1]
    return lanes
