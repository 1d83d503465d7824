"""The verdict on a run of SUMO: whether the traffic flowed, and if not, when and where it stopped."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import Floats, clock, scan_xml
from trajsim._support.sumo_programs import seconds_of
from trajsim.loading.link_flows import LinkFlows
from trajsim.network import RoadNetwork

_TELEPORT = re.compile(r"Teleporting vehicle '.*?'; waited too long.*?(?:(lane)=|from edge )'([^']*)'.*time=([\d:.]+)")
_FEW_TELEPORTS = 0.001  # of the vehicles
_MANY_TELEPORTS = 0.02
_STANDING = 0.8  # of the vehicles on the network
_FEWEST_STANDING = 20
_STANDSTILL_S = 600.0
_LONG_WAIT_S = 120.0  # on average, to get onto the network
_WAIT_BEFORE_A_TELEPORT_S = 300.0  # SUMO's default
_JUNCTIONS = 5
ADVICE = (
    "Spread the routes with `trajsim assign`, or scale the demand down. "
    "In netedit, check the signal plans, lanes and right of way at these junctions."
)


def sumo_verdict(
    course: Floats, teleports_s: Sequence[float], stuck: Counter[str], network: RoadNetwork
) -> dict[str, Any]:
    """Judge a run of SUMO.

    Args:
        course: A row for each moment that was looked at: the second, and then the vehicles that were on the network,
            standing, waiting to get on, and inserted so far.
        teleports_s: The seconds at which stuck vehicles were teleported.
        stuck: For some edges, how many vehicles were stuck there.
        network: The network.

    Returns:
        The `verdict`, which is flowed, jammed or gridlocked, with its reason. Unless the traffic flowed, also when the
        trouble began, at which junctions, and what to try.
    """
    time_s, running, standing, waiting, inserted = np.reshape(course, (-1, 5)).T
    vehicles = max(inserted.max(initial=0), 1)
    steps_s = np.diff(time_s, append=time_s[-1:])
    mean_wait_s = float(waiting @ steps_s / (vehicles + waiting[-1:].sum()))
    is_still = (standing >= _STANDING * running) & (standing >= _FEWEST_STANDING)
    spells = np.flatnonzero(np.diff(is_still, prepend=False, append=False)).reshape(-1, 2)
    stops_s = [time_s[first] for first, stop in spells if steps_s[first:stop].sum() >= _STANDSTILL_S]
    reasons = [f"{len(teleports_s):,} times a vehicle was stuck until it was teleported"] * bool(teleports_s)
    reasons += ["most vehicles stood still for over ten minutes"] * bool(stops_s)
    reasons += [f"vehicles waited {mean_wait_s:.0f} s on average to get onto the network"] * (
        mean_wait_s > _LONG_WAIT_S
    )
    if not (stops_s or mean_wait_s > _LONG_WAIT_S or len(teleports_s) > max(_FEW_TELEPORTS * vehicles, 1)):
        return {"verdict": "flowed", "teleports": len(teleports_s), "why": "; ".join(reasons) or "no vehicle was stuck"}
    is_gridlock = bool(stops_s) or len(teleports_s) > max(_MANY_TELEPORTS * vehicles, 10)
    first_s = [first - _WAIT_BEFORE_A_TELEPORT_S for first in teleports_s[:1]]
    began_s = max(min([*stops_s, *first_s], default=time_s[np.argmax(waiting >= waiting.max() / 10)]), time_s[0])
    return {
        "verdict": "gridlocked" if is_gridlock else "jammed",
        "teleports": len(teleports_s),
        "why": "; ".join(reasons),
        "stopped_at": clock.format_time(int(1000 * began_s)),
        "junctions": _junctions(stuck, network),
        "advice": ADVICE,
    }


def _junctions(edges: Counter[str], network: RoadNetwork) -> list[dict[str, Any]]:
    """Give the junctions before which most vehicles were stuck, from the number on each of some `edges`."""
    tables = network.tables
    names = network.whole_tables.junction_ids
    junction_of = {edge: edge[1:].rpartition("_")[0] for edge in edges if edge.startswith(":")}
    roads = [edge for edge in edges if edge and edge not in junction_of]
    junction_of |= {
        edge: names[tables.to_junction[road]] for edge, road in zip(roads, network.index_of(roads), strict=True)
    }
    stuck = Counter[str]()
    for edge, junction in junction_of.items():
        stuck[junction] += edges[edge]
    approaches = [edge for edge, _ in edges.most_common() if not edge.startswith(":")]
    return [
        {
            "junction": junction,
            "stuck": number,
            "on_edges": [edge for edge in approaches if junction_of.get(edge) == junction],
        }
        for junction, number in stuck.most_common(_JUNCTIONS)
    ]


def verdict_of_times(
    flows: LinkFlows, zero_ms: int, teleports_s: Sequence[float], stuck: Counter[str]
) -> dict[str, Any]:
    """Judge the queue model's `flows`, whose second 0 is `zero_ms`. `teleports_s` and `stuck` are as for SUMO."""
    depart_s = (flows.trips.depart_ms - zero_ms) / 1000
    entered_s = depart_s + flows.waiting_s
    arrived_s = depart_s + flows.trips.duration_s
    time_s = np.arange(depart_s.min(), arrived_s.max() + 60, 60)
    departed, entered, arrived = (np.searchsorted(np.sort(each), time_s) for each in (depart_s, entered_s, arrived_s))
    course = np.column_stack([time_s, entered - arrived, 0 * time_s, departed - entered, entered])
    counts = {
        "inserted": int(flows.is_reached[flows.trips.offsets[:-1]].sum()),
        "arrived": int(flows.has_arrived.sum()),
    }
    return counts | sumo_verdict(course, teleports_s, stuck, flows.trips.network)


def verdict_of_files(summary: Path, log: Path, network: RoadNetwork) -> dict[str, Any]:
    """Judge a run on a `network` by SUMO's `summary` output and its `log`, and give its counts of vehicles too."""
    steps: list[dict[str, str]] = []
    with summary.open("rb") as file:
        scan_xml(file, "SUMO's summary", lambda tag, given: steps.append(given) if tag == "step" else None)
    course = [
        [seconds_of(step["time"]), *(float(step[name]) for name in ("running", "halting", "waiting", "inserted"))]
        for step in steps
    ]
    with log.open(encoding="utf-8", errors="replace") as lines:
        teleports = [found for line in lines if (found := _TELEPORT.search(line))]
    stuck = Counter(found[2].rpartition("_")[0] if found[1] else found[2] for found in teleports)
    judged = sumo_verdict(np.array(course), [seconds_of(found[3].rstrip(".")) for found in teleports], stuck, network)
    return {name: int(steps[-1][name]) for name in ("inserted", "arrived")} | judged
