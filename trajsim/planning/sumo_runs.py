"""Drive finished trips in SUMO, and read back what they really drove."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Floats, PathLike, clock, offsets_of, scan_xml, sumo_programs
from trajsim.data import Trips, export
from trajsim.network import RoadNetwork
from trajsim.planning.verdict import verdict_of_files

MESOSCOPIC = ("--mesosim", "true", "--meso-junction-control", "true")
_MOST_MICROSCOPIC = 30_000  # trips in the busiest hour
_TIME_TO_CLEAR_S = 3 * 3600  # after the last departure


class SumoRun(NamedTuple):
    """What SUMO made of some trips."""

    trips: Trips  # those that got onto the network, as far as they came, with SUMO's departures and times
    waiting_s: Floats  # for each of those, how long it waited to get on
    has_arrived: Any  # likewise
    figures: dict[str, Any]  # the model that ran, and the verdict


def is_too_many(trips: Trips) -> bool:
    """Tell whether the microscopic model would be slow on these `trips`."""
    hour = trips.depart_ms // clock.HOUR_MS
    return bool(len(trips) and np.bincount(hour - hour.min()).max() > _MOST_MICROSCOPIC)


def drive(
    trips: Trips,
    *,
    mesosim: bool | None = None,
    seed: int = 0,
    sumocfg: PathLike | None = None,
    more: Iterable[object] = (),
) -> SumoRun:
    """Run SUMO until all have arrived, or for three hours after the last departure.

    Args:
        trips: The trips. People on foot are not driven.
        mesosim: Whether to use the mesoscopic model. By default it is used for heavy demand.
        seed: SUMO's.
        sumocfg: The user's scenario, in which they drive.
        more: More arguments for SUMO.

    Returns:
        The run.
    """
    trips = trips[trips.vclasses != "pedestrian"] if "pedestrian" in trips.vclasses else trips
    mesosim = is_too_many(trips) if mesosim is None else mesosim
    zero_ms = clock.midnight_before(int(trips.depart_ms[~trips.has_stray_date].min()), trips.timezone)
    end_s = int(trips.depart_ms[~trips.has_stray_date].max() - zero_ms) // 1000 + _TIME_TO_CLEAR_S
    numbered = replace(
        trips, trip_id=pc.binary_join_element_wise("trajsim#", pa.array(np.arange(len(trips))).cast(pa.string()), "")
    )
    with sumo_programs.temporary_folder() as folder:
        export(numbered, "sumo", folder, sumocfg=sumocfg)
        sumo_programs.run(
            "sumo", "-c", "scenario.sumocfg", "--no-step-log", "--seed", seed % 2**31, "--end", end_s, "--xml-validation", "never",
            "--vehroute-output", "driven.xml", "--vehroute-output.exit-times", "--vehroute-output.write-unfinished",
            "--vehroute-output.last-route", "--summary-output", "summary.xml", "--summary-output.period", 60,
            "--error-log", "sumo.log", "--aggregate-warnings", -1, "--output-prefix", "", *(MESOSCOPIC if mesosim else ()), *more, folder=folder,
        )  # fmt: skip
        figures = {"model": "mesoscopic" if mesosim else "microscopic"}
        verdict = verdict_of_files(folder / "summary.xml", folder / "sumo.log", trips.network)
        return SumoRun(*_driven(folder / "driven.xml", trips, zero_ms, end_s), figures | verdict)


def _driven(path: Path, planned: Trips, zero_ms: int, end_s: int) -> tuple[Trips, Floats, Any]:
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
        elif tag == "route" and vehicle.get("id", "").startswith("trajsim#") and "exitTimes" in given:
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
        own, depart_ms=depart_ms, edges=np.concatenate([own.edges[:0], *edges]), offsets=offsets_of(np.array(list(map(len, edges)), np.int64)),
        exit_s=np.concatenate([own.exit_s[:0], *exits]).astype(np.float32),
    )  # fmt: skip
    return driven, (depart_ms - own.depart_ms) / 1000, has_arrived > 0
