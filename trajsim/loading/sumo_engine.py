"""Drive finished trips in SUMO, and read back what they really drove. No other code starts SUMO to measure."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Floats, offsets_of, scan_xml, sumo_programs
from trajsim.data import PARKED, Trips, export
from trajsim.loading.link_flows import LinkFlows
from trajsim.loading.queues.lanes import Layout
from trajsim.loading.surroundings import Surroundings
from trajsim.loading.verdict import verdict_of_files

MICROSCOPIC = "microscopic"
MESOSCOPIC = "mesoscopic"
WITHOUT_JUNCTIONS = "mesoscopic without junction rules, as the network has no signals"
_ID = "trajsim#"
_BAYS = "trajsim.bays.xml"
# These would discard or postpone our trips, end the run early, or take the place of the seed.
_SET_ASIDE = (
    "max-depart-delay", "random-depart-offset", "max-num-vehicles", "max-num-teleports", "time-to-teleport.remove",
    "random",
)  # fmt: skip
_NOT_OF_THE_TRAFFIC = ("output", "report", "traci_server")  # sections of SUMO's options


def in_sumo(
    trips: Trips, surroundings: Surroundings, seed: int, model: str, meso: Mapping[str, str], timeout_s: float | None
) -> LinkFlows:
    """Run SUMO on a copy of the scenario, until all have arrived or for three hours after the last departure.

    Args:
        trips: The vehicles' trips.
        surroundings: The scenario in which they drive.
        seed: SUMO's.
        model: Which of SUMO's models runs.
        meso: The settings of the mesoscopic one with junction rules.
        timeout_s: After so long, if at all, it is stopped with a `subprocess.TimeoutExpired`.

    Returns:
        The flows.
    """
    zero_ms, end_s = surroundings.clock_of(trips)
    numbers = pa.array(np.arange(len(trips))).cast(pa.string())
    extras = {name: column for name, column in trips.extras.items() if name != PARKED}  # each leg is timed by itself
    numbered = replace(trips, trip_id=pc.binary_join_element_wise(_ID, numbers, ""), extras=extras)
    sumocfg = surroundings.scenario and surroundings.scenario.path
    settings: dict[str, object] = {
        "seed": seed % 2**31,
        "end": end_s,
        "no-step-log": "true",
        "error-log": "trajsim.log",
        "xml-validation": "never",
        "summary-output": "trajsim.summary.xml",
        "summary-output.period": 60,
        "vehroute-output": "trajsim.driven.xml",
        **{f"vehroute-output.{name}": "true" for name in ("exit-times", "write-unfinished", "last-route")},
        "mesosim": model != MICROSCOPIC,
    }
    if model == MESOSCOPIC:
        settings |= meso
    with sumo_programs.temporary_folder() as folder:
        export(
            numbered,
            "sumo",
            folder,
            observed_speeds=surroundings.observed_speeds,
            sumocfg=sumocfg,
            replace_network=bool(sumocfg) or None,
            source_types=True,
        )
        _keep_to_the_traffic(folder / "scenario.sumocfg")
        bays = Layout.of(trips.network).bay_edges if surroundings.watches_bays and model == MICROSCOPIC else {}
        if bays:
            settings["additional-files"] = _with_a_meter(folder / "scenario.sumocfg", bays)
        arguments = [word for name, value in settings.items() for word in (f"--{name}", value)]
        sumo_programs.run("sumo", "-c", "scenario.sumocfg", *arguments, folder=folder, timeout_s=timeout_s)
        flows = _driven(folder / "trajsim.driven.xml", trips, (trips.depart_ms - zero_ms) / 1000, end_s)
        for edge in ElementTree.parse(folder / _BAYS).iter("edge") if bays else ():
            flows.inside_s[bays[edge.attrib["id"]]] = float(edge.get("waitingTime", 0)) / max(
                int(edge.attrib["entered"]), 1
            )
        verdict = verdict_of_files(folder / "trajsim.summary.xml", folder / "trajsim.log", trips.network)
    flows.figures.update({"engine": f"{model.split()[0]} SUMO", "model": model} | verdict)
    if unused := [name for name in _SET_ASIDE if name in surroundings.settings]:
        flows.figures["settings_set_aside"] = unused
    return flows


@cache
def _reporting_settings() -> frozenset[str]:
    """Give the names of the settings that only say what SUMO writes, and to whom it listens."""
    with sumo_programs.temporary_folder() as folder:
        sumo_programs.run("sumo", "--save-template", "all.xml", folder=folder)
        sections: Iterable[ElementTree.Element] = ElementTree.parse(folder / "all.xml").getroot()
    return frozenset(
        each.tag
        for section in sections
        for each in section
        if section.tag in _NOT_OF_THE_TRAFFIC or each.tag.startswith("device.vehroute.")
    )


def _keep_to_the_traffic(sumocfg: Path) -> None:
    """Take out of our copy of a `sumocfg` whatever would keep a run from driving and reporting each of our trips."""
    tree = ElementTree.parse(sumocfg)
    for section in tree.getroot():
        section[:] = [each for each in section if each.tag not in (*_reporting_settings(), *_SET_ASIDE)]
    tree.write(sumocfg, encoding="utf-8")


def _with_a_meter(sumocfg: Path, edges: Iterable[str]) -> str:
    """Write a file that measures some `edges` within junctions, and list it after those of our copy of a `sumocfg`."""
    additional = ElementTree.Element("additional")
    settings = {"withInternal": "true", "excludeEmpty": "true", "edges": " ".join(edges)}
    ElementTree.SubElement(additional, "edgeData", settings, id=_ID, file=_BAYS)
    ElementTree.ElementTree(additional).write(sumocfg.with_name("trajsim.add.xml"), encoding="utf-8")
    others = [each.attrib["value"] for each in ElementTree.parse(sumocfg).iter("additional-files")]
    return ",".join([*others, "trajsim.add.xml"])


def _driven(path: Path, planned: Trips, depart_s: Floats, end_s: int) -> LinkFlows:
    """Read SUMO's routes at `path`, for the trips that were `planned` for `depart_s`. The run ended by `end_s`."""
    routes = np.split(planned.edges, planned.offsets[1:-1])
    exits = [np.full(len(each), np.nan) for each in routes]
    entered_s = np.full(len(planned), np.nan)
    ended_s = end_s - depart_s  # earlier for a vehicle that the scenario removes
    vehicle: dict[str, str] = {}

    def element(tag: str, given: dict[str, str]) -> None:
        nonlocal vehicle
        if tag == "vehicle":
            vehicle = given
        elif tag == "route" and "exitTimes" in given and _ID in vehicle.get("id", ""):
            row = int(vehicle["id"].partition(_ID)[2])
            routes[row] = planned.network.index_of(given["edges"].split())
            left = np.array([*given["exitTimes"].split(), *["-1"] * len(routes[row])][: len(routes[row])], float)
            exits[row] = np.where(left < 0, np.nan, left) - depart_s[row]
            entered_s[row] = float(vehicle["depart"]) - depart_s[row]
            ended_s[row] = float(vehicle.get("arrival", end_s)) - depart_s[row]

    with path.open("rb") as file:
        scan_xml(file, "SUMO's output", element)
    driven = replace(planned, edges=np.concatenate(routes), offsets=offsets_of(np.array(list(map(len, routes)))))
    return LinkFlows.of_a_run(driven, entered_s, np.concatenate(exits), ended_s)
