"""Saturate each kind of junction, and set what the queue model lets through beside what SUMO does. It needs no data."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import print_table

import trajsim
from trajsim import sumo_programs
from trajsim.loading import load
from trajsim.loading.queue_engine import manner_of
from trajsim.loading.saturation import saturation
from trajsim.loading.surroundings import Surroundings
from trajsim.loading.vehicle_kinds import Driving

START_MS = 1_700_035_200_000
WARM_UP_S = 180
SECONDS = 1080
FULL = 2300  # vehicles an hour and lane: more than any lane carries
ARMS = {"w": (-300, 0), "e": (300, 0), "s": (0, -300), "n": (0, 300)}
TYPES = """<additional>
    <vType id="close" length="4.3" minGap="1.2"/>
    <vType id="calm" tau="1.4" sigma="0.2" accel="1.8"/>
</additional>"""
FLEETS = {"cars": None, "a fifth lorries": "passenger=4,truck=1", "close": "close", "calm": "calm"}


class Case(NamedTuple):
    """Four arms around a junction. The roads from west to east are the main ones."""

    kind: str  # SUMO's type of junction
    full: dict[str, float]  # the movements that are saturated and measured, such as "se", with their vehicles an hour
    other: dict[str, float] = {}  # noqa: RUF012
    lanes: dict[str, int] = {}  # noqa: RUF012
    speeds: dict[str, float] = {}  # noqa: RUF012
    options: tuple[str, ...] = ()
    roads: str = "wc cw ec ce sc cs nc cn"


EVERY_ARM = {"we": 900, "ew": 900, "sn": 900, "ns": 900}
EVERY_TURN = {a + b: 700 if a + b in EVERY_ARM else 150 for a in ARMS for b in ARMS if a != b}
RING = "WSENWSEN"
FAST = {"wc": 30, "ce": 30, "sc": 22}
CASES = {
    "open road": Case("priority", {"we": FULL}),
    "slow road": Case("priority", {"we": FULL}, speeds={"ce": 5}),
    "a lane ends": Case("priority", {"we": 1.4 * FULL}, lanes={"wc": 2}, roads="wc ce"),
    "zipper": Case("zipper", {"we": 1.4 * FULL}, lanes={"wc": 2}, roads="wc ce"),
    "motorway": Case("priority", {"we": 2 * FULL}, lanes={"wc": 2, "ce": 2}, speeds=FAST, roads="wc ce"),
    "motorway, zipper": Case("zipper", {"we": 3 * FULL}, lanes={"wc": 3, "ce": 2}, speeds=FAST, roads="wc ce"),
    "signal": Case("traffic_light", {"we": 1500}),
    "signal, two lanes": Case("traffic_light", {"we": 3000}, lanes={"wc": 2, "ce": 2}),
    "signal, short green": Case("traffic_light", {"we": 1500}, options=("--tls.cycle.time", "36")),
    "signal, right turn": Case("traffic_light", {"ws": 1500}),
    "signal, left turn across 400": Case("traffic_light", {"wn": 1000}, {"ew": 400}),
    "signal, shared lane": Case("traffic_light", {"we": 1000, "wn": 200, "ws": 200}, {"ew": 400}),
    "actuated signal": Case("traffic_light", {"we": FULL}, {"sn": 60}, options=("--tls.default-type", "actuated")),
    "give way, no traffic": Case("priority", {"sn": FULL}),
    "give way, across 300": Case("priority", {"sn": 1500}, {"we": 300}),
    "give way, across 900": Case("priority", {"sn": 1000}, {"we": 450, "ew": 450}),
    "give way, merge into 600": Case("priority", {"se": 1500}, {"we": 600}),
    "give way, merge into 600 slow ones": Case("priority", {"se": 1500}, {"we": 600}, speeds={"wc": 7, "ce": 7}),
    "give way, left into both ways": Case("priority", {"sw": 1000}, {"we": 300, "ew": 300}),
    "give way, across two lanes": Case("priority", {"sn": 1000}, {"we": 800}, lanes={"wc": 2, "ce": 2}),
    "left turn across 600": Case("priority", {"wn": 1500}, {"ew": 600}),
    "right before left": Case("right_before_left", {"we": 1500}, {"sn": 400}),
    "right before left, all turns": Case(
        "right_before_left", {"we": 800, "wn": 200, "ws": 200}, {"sn": 200, "ew": 200, "es": 50, "ns": 200, "nw": 50}
    ),
    "right before left, every arm": Case("right_before_left", EVERY_TURN),
    "give way, every arm": Case("priority", EVERY_TURN),
    "signal, every arm": Case("traffic_light", EVERY_TURN),
    "roundabout, into 500": Case("roundabout", {"sn": 1500}, {"we": 500}),
    "roundabout, every arm": Case("roundabout", EVERY_TURN),
    "stop line": Case("priority_stop", {"sn": 1000}),
    "stop line, across 600": Case("priority_stop", {"sn": 1000}, {"we": 600}),
    "all-way stop, one arm": Case("allway_stop", {"sn": 1000}),
    "all-way stop, every arm": Case("allway_stop", EVERY_ARM),
}


def round_the_ring(start: str, end: str) -> list[str]:
    """Give the roads of a roundabout from the arm `start` to the arm `end`."""
    first = RING.index(start.upper())
    return [RING[at : at + 2] for at in range(first, RING.index(end.upper(), first + 1))]


def scenario(case: Case, folder: Path) -> tuple[trajsim.Trips, np.ndarray, Path]:
    """Build a `case` in a `folder`. Give its trips, which of them are measured, and its configuration."""
    folder.mkdir(parents=True, exist_ok=True)
    is_ring = case.kind == "roundabout"
    places = {name: xy for name, xy in ARMS.items() if name in case.roads}
    ends = {road: (road[0], road[1]) for road in case.roads.split()}
    if is_ring:  # its nodes are named in capitals
        places |= {name.upper(): (x / 15, y / 15) for name, (x, y) in ARMS.items()}
        ends = {road: tuple(road.replace("c", road.strip("c").upper())) for road in ends}
        ends |= {RING[at : at + 2]: tuple(RING[at : at + 2]) for at in range(4)}
    nodes = [f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in places.items()]
    nodes += [f'<node id="c" x="0" y="0" type="{case.kind}"/>'] * (not is_ring)
    (folder / "n.xml").write_text(f"<nodes>{''.join(nodes)}</nodes>")
    edges = [
        f'<edge id="{road}" from="{start}" to="{end}" numLanes="{case.lanes.get(road, 1)}" '
        f'speed="{case.speeds.get(road, 8.3 if road.isupper() else 13.9)}" '
        f'priority="{1 + bool({"w", "e"} & set(road))}"/>'
        for road, (start, end) in ends.items()
    ]
    edges += ['<roundabout nodes="W S E N" edges="WS SE EN NW"/>'] * is_ring
    (folder / "e.xml").write_text(f"<edges>{''.join(edges)}</edges>")
    plain = "-n", "n.xml", "-e", "e.xml", "--no-turnarounds"
    sumo_programs.run("netconvert", *plain, *case.options, "-o", "net.xml", folder=folder)
    (folder / "types.xml").write_text(TYPES)
    settings = '<net-file value="net.xml"/><additional-files value="types.xml"/>'
    (folder / "own.sumocfg").write_text(f"<configuration>{settings}</configuration>")
    movements = [name for name, flow in (case.full | case.other).items() for _ in range(round(flow * SECONDS / 3600))]
    depart_ms = START_MS + np.random.default_rng(0).integers(1000 * SECONDS, size=len(movements))
    routes = [[f"{start}c", *(round_the_ring(start, end) * is_ring), f"c{end}"] for start, end in movements]
    trips = trajsim.Trips.from_routes(trajsim.read_network(folder / "net.xml"), routes, depart_ms=depart_ms)
    return trips, np.isin(movements, list(case.full)), folder / "own.sumocfg"


def capacity(trips: trajsim.Trips, is_measured: np.ndarray, **options: object) -> float:
    """Give the vehicles an hour that arrive while the junction is saturated, as a mean over three seeds."""
    arrived = []
    for seed in range(3):
        driven = load(trips, seed=seed, **options).trips
        arrival_s = ((driven.depart_ms - START_MS) / 1000 + driven.duration_s)[is_measured]
        arrived.append(np.sum((arrival_s >= WARM_UP_S) & (arrival_s < SECONDS)))
    return float(np.mean(arrived)) * 3600 / (SECONDS - WARM_UP_S)


def estimated_saturation(trips: trajsim.Trips, is_measured: np.ndarray, share: float) -> float:
    """Give the mean degree of saturation of the trips that are measured, if only some `share` of them comes."""
    is_turn = np.ones(len(trips.edges), bool)
    is_turn[trips.offsets[1:] - 1] = False
    keys = trips.edges.astype(int) * len(trips.network) + np.roll(trips.edges, -1)
    turns, which = np.unique(keys[is_turn], return_inverse=True)
    flow = np.bincount(which, np.repeat(np.where(is_measured, share, 1), trips.sizes)[is_turn]) / SECONDS
    manner = {name: np.full(len(turns), each) for name, each in manner_of(Driving(), 1.0).items()}
    degrees = saturation(Surroundings(trips.network), 0.0, turns, flow, manner)
    return float(degrees[np.searchsorted(turns, keys[trips.offsets[:-1][is_measured]])].mean())


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--work", type=Path, default=Path("out/benchmarks"), help="where the networks are kept")
    work = arguments.parse_args().work
    rows: dict[str, dict[str, str]] = {}
    errors = []
    for number, (name, case) in enumerate(CASES.items()):
        trips, is_measured, sumocfg = scenario(case, work / "capacities" / str(number))
        for label, fleet in FLEETS.items():
            true, ours = (
                capacity(trips, is_measured, simulate=each, sumocfg=sumocfg, fleet=fleet) for each in (True, False)
            )
            errors.append(abs(ours / true - 1))
            rows.setdefault(name, {})[label] = f"{true:,.0f} ({ours / true - 1:+.0%})"
            if fleet is None:
                share = true / sum(case.full.values())
                rows[name]["estimated saturation"] = f"{estimated_saturation(trips, is_measured, share):.2f}"
    print_table(rows)
    print(f"\n{np.sum(np.array(errors) <= 0.1)} of {len(errors)} are within 10%. The worst is {max(errors):.0%} off.")
