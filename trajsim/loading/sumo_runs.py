"""Drive finished trips in SUMO, and read back what they really drove."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, PathLike, TrajsimError, clock, offsets_of, scan_xml, sumo_programs
from trajsim.data import Trips, export
from trajsim.loading.verdict import verdict_of_files
from trajsim.network import RoadNetwork

_WITHOUT_JUNCTIONS = "mesoscopic without junction rules, as the network has no signals"
_MODELS = {
    "microscopic": {},
    "mesoscopic": {"mesosim": "true", "meso-junction-control": "true"},
    _WITHOUT_JUNCTIONS: {"mesosim": "true"},
}
_FEWEST_JUNCTIONS = 3000  # a city of so many has signals, whatever its map says
_MOST_MICROSCOPIC = 30_000  # trips in the busiest hour
_TIME_TO_CLEAR_S = 3 * 3600  # after the last departure


class SumoRun(NamedTuple):
    """What SUMO made of some trips."""

    trips: Trips  # those that got onto the network, as far as they came, with SUMO's departures and times
    waiting_s: Floats  # for each of those, how long it waited to get on
    has_arrived: Bools  # for each of those, whether it reached its destination
    left_outside: int  # the trips that never got on
    vehicle_hours: float  # of all, with the waits to get on
    figures: dict[str, Any]  # the model that ran, and the verdict


def sumo_model(trips: Trips, mesosim: bool | None) -> str:
    """Name the model that drives some `trips`. Unless `mesosim` says which, heavy demand gets the mesoscopic one.

    That respects junctions. But where a whole city's map lacks signals, its rights of way would lock every crossing.
    """
    if mesosim is not None:
        return "mesoscopic" if mesosim else "microscopic"
    hour = trips.depart_ms // clock.HOUR_MS
    if np.bincount(hour - hour.min()).max() <= _MOST_MICROSCOPIC:
        return "microscopic"
    signals = trips.network.tables.junction_signal
    return "mesoscopic" if signals.any() or len(signals) < _FEWEST_JUNCTIONS else _WITHOUT_JUNCTIONS


def drive(
    trips: Trips, *, mesosim: bool | str | None = None, seed: int = 0, sumocfg: PathLike | None = None
) -> SumoRun:
    """Run SUMO until all have arrived, or for three hours after the last departure.

    Args:
        trips: The trips. People on foot, and trips with a stray date, are not driven.
        mesosim: What `sumo_model` takes, or what it gave.
        seed: SUMO's.
        sumocfg: The user's scenario, in which they drive.

    Returns:
        The run.
    """
    trips = trips[(trips.vclasses != "pedestrian") & ~trips.has_stray_date]
    model = sumo_model(trips, mesosim) if not isinstance(mesosim, str) else mesosim
    zero_ms = clock.midnight_before(int(trips.depart_ms.min()), trips.timezone)
    end_s = int(trips.depart_ms.max() - zero_ms) // 1000 + _TIME_TO_CLEAR_S
    numbered = replace(
        trips, trip_id=pc.binary_join_element_wise("trajsim#", pa.array(np.arange(len(trips))).cast(pa.string()), "")
    )
    with sumo_programs.temporary_folder() as folder:
        written = export(numbered, "sumo", folder, sumocfg=sumocfg, replace_network=bool(sumocfg) or None)
        if written["trips"] < len(trips):
            raise TrajsimError(
                f"Some trips depart outside the hours of {sumocfg}; keep to those with `begin` and `end`."
            )
        settings = {
            "seed": seed % 2**31,
            "end": end_s,
            "no-step-log": "true",
            "no-warnings": "false",
            "aggregate-warnings": -1,
            "error-log": "sumo.log",
            "xml-validation": "never",
            "human-readable-time": "false",
            "output-prefix": "./",
            "summary-output": "summary.xml",
            "summary-output.period": 60,
            "vehroute-output": "driven.xml",
            **{f"vehroute-output.{name}": "true" for name in ("exit-times", "write-unfinished", "last-route")},
            **_MODELS[model],
        }
        arguments = [word for name, value in settings.items() for word in (f"--{name}", value)]
        sumo_programs.run("sumo", "-c", "scenario.sumocfg", *arguments, folder=folder)
        figures = {"model": model}
        verdict = verdict_of_files(folder / "summary.xml", folder / "sumo.log", trips.network)
        return SumoRun(*_driven(folder / "driven.xml", trips, zero_ms, end_s), figures | verdict)


def _driven(path: Path, planned: Trips, zero_ms: int, end_s: int) -> tuple[Trips, Floats, Bools, int, float]:
    """Read SUMO's routes with exit times at `path`. A vehicle that is under way at `end_s` leaves its road then."""
    network: RoadNetwork = planned.network
    vehicles = []
    edges = []
    exits = []
    vehicle: dict[str, str] = {}

    def element(tag: str, given: dict[str, str]) -> None:
        nonlocal vehicle
        if tag == "vehicle":
            vehicle = given
        elif (
            tag == "route"
            and vehicle.get("id", "").removeprefix("trajsim.").startswith("trajsim#")
            and "exitTimes" in given
        ):
            roads = network.index_of(given["edges"].split())
            left = np.array(given["exitTimes"].split(), float)
            left = np.append(left[left >= 0], end_s)[: len(roads)]
            vehicles.append((int(vehicle["id"].partition("#")[2]), float(vehicle["depart"]), "arrival" in vehicle))
            edges.append(roads[: len(left)])
            exits.append(left - float(vehicle["depart"]))

    with path.open("rb") as file:
        scan_xml(file, "SUMO's output", element)
    row, depart_s, has_arrived = np.array(vehicles).reshape(-1, 3).T
    own = planned[row.astype(np.int64)]
    depart_ms = zero_ms + np.rint(1000 * depart_s).astype(np.int64)
    driven = replace(
        own,
        depart_ms=depart_ms,
        edges=np.concatenate([own.edges[:0], *edges]),
        offsets=offsets_of(np.array(list(map(len, edges)), np.int64)),
        exit_s=np.concatenate([own.exit_s[:0], *exits]).astype(np.float32),
    )
    waiting_s = (depart_ms - own.depart_ms) / 1000
    outside_s = np.delete(end_s - (planned.depart_ms - zero_ms) / 1000, row.astype(np.int64))
    hours = (driven.duration_s.sum(dtype=float) + waiting_s.sum() + outside_s.sum()) / 3600
    return driven, waiting_s, has_arrived > 0, len(outside_s), float(hours)
