"""The demo's study: counts, a calibrated town, a forecast, a scheme, and before and after."""

import gzip
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from trajsim._support import clock, stage
from trajsim.data import Trips
from trajsim.evaluation.comparison.comparing import compare
from trajsim.evaluation.report import write_report
from trajsim.evaluation.validation.validating import validate
from trajsim.models.trip_model import TripModel
from trajsim.network import Names, RoadNetwork, parse_net
from trajsim.planning.adapting import adapt
from trajsim.planning.assignment.assigning import assign
from trajsim.planning.calibration.calibrating import calibrate
from trajsim.planning.forecasting.forecasting import forecast
from trajsim.readers.counts.opening import read_counts

FILES = (
    "counts.csv",
    "zones.taz.xml",
    "calibrated.trajsim",
    "validation.html",
    "scheme.net.xml.gz",
    "development.csv",
    "junctions.csv",
    "before-and-after.html",
)
_SITES = 48
_CANDIDATES = 0.6  # of the roads in use; counts are taken on the busier ones
_HOURS = (7, 8)
_GROWTH = 1.1
_SEEDS = 3
_OFFICES = {"07:00,08:00": (120, 15), "08:00,09:00": (260, 40), "17:00,18:00": (30, 240)}  # arrivals and departures
_FROM_THE_GATE_M = 300.0


def run_study(model: TripModel, everyone: Trips, folder: Path, seed: int) -> dict[str, Any]:
    """Calibrate a fleet's `model` to counts of `everyone`, and forecast a development with a bus gate.

    It writes into `folder`, by a `seed`.
    """
    network = model.network
    rng = np.random.default_rng(seed)
    _write_counts(everyone, folder / "counts.csv", rng)
    _write_zones(network, folder / "zones.taz.xml")
    counts = read_counts(folder / "counts.csv", network)
    calibrated = calibrate(model, counts=counts[counts.site % 4 > 0], seed=seed, simulate=False)  # validating runs SUMO
    calibrated.save(folder / "calibrated.trajsim")
    validation = validate(calibrated, counts, seed=seed)
    write_report(validation, folder / "validation.html", title="The calibrated town against simulated counts")

    hour: dict[str, Any] = {"begin": "08:00", "end": "09:00", "seed": seed}
    future = forecast(calibrated, growth=_GROWTH)
    before = assign(future, simulate=False, **hour)  # comparing runs SUMO
    closed = _busiest_with_a_way_round(calibrated, before)
    gate = network.tables.edge_ids[closed]
    with stage(f"Closing edge {gate} to cars"):
        scheme = _with_a_bus_gate(network, gate)
    scheme.save(folder / "scheme.net.xml.gz")
    _write_development(before, closed, folder / "development.csv")
    developed = forecast(adapt(future, scheme), add=folder / "development.csv")
    comparison = compare(before, assign(developed, simulate=False, **hour), seeds=_SEEDS)
    comparison.junctions.save(folder / "junctions.csv")
    title = "New offices and a bus gate in Berlin-Adlershof, with simulated drivers"
    write_report(comparison, folder / "before-and-after.html", title=title)
    return {
        "counts_with_geh_under_5": {
            name: validation.report[f"{name}_sites"]["geh_under_5"] for name in ("fitted", "left_out")
        },
        "scheme": {
            "closed_to_cars": gate,
            "answer": comparison.report["answer"],
            "trips_added": comparison.report["demand"]["trips_added"],
            "trips_diverted": comparison.report["diverted"]["trips"],
            **{
                f"{name}_percent": comparison.report["totals"][name]["percent"]
                for name in ("vehicle_km", "vehicle_hours")
            },
        },
    }


def _with_a_bus_gate(network: RoadNetwork, edge: str) -> RoadNetwork:
    """Close the car lanes of an `edge`. netconvert would also work out the right of way of other junctions anew."""
    root = ElementTree.fromstring(gzip.decompress(network.compressed))
    for lane in network.lane_ids(int(network.index_of([edge])[0])):
        for element in root.iterfind(f"edge/lane[@id='{lane}']"):
            element.attrib.pop("disallow", None)
            element.set("allow", "bus bicycle")
    text = ElementTree.tostring(root, encoding="utf-8")
    return RoadNetwork(parse_net(text, "The scheme"), text)


def _write_counts(trips: Trips, path: Path, rng: np.random.Generator) -> None:
    """The `trips` of all their days stand for one day of all traffic."""
    ids = trips.network.tables.edge_ids
    flows = trips.flows()
    roads = np.sort(rng.choice(np.argsort(-flows)[: int(_CANDIDATES * np.count_nonzero(flows))], _SITES, replace=False))
    depart_ms = np.repeat(clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS, trips.sizes)
    hour = (depart_ms + 500 * (trips.enter_s + trips.exit_s)) // clock.HOUR_MS
    rows = [
        f"{ids[road]},{each:02d}:00,{each + 1:02d}:00,{np.sum((trips.edges == road) & (hour == each))}\n"
        for road in roads
        for each in _HOURS
    ]
    path.write_text("".join(["edge,begin,end,count\n", *rows]))


def _write_development(trips: Trips, gate: int, path: Path) -> None:
    """Offices on a named side street near the `gate`, which some `trips` hardly use."""
    network = trips.network
    flows = trips.flows()
    is_named = np.array(Names(network).streets) != ""
    is_quiet = network.main_part & is_named & (flows <= np.median(flows[flows > 0])) & (network.length_m > 60)
    apart_m = np.linalg.norm(network.centre_xy - network.centre_xy[gate], axis=1)
    road = np.where(is_quiet, np.abs(apart_m - _FROM_THE_GATE_M), np.inf).argmin()
    lon, lat = network.to_lonlat(network.centre_xy[[road]])[0]
    rows = [f"{lon:.5f},{lat:.5f},{hour},{each[0]},{each[1]}\n" for hour, each in _OFFICES.items()]
    path.write_text("".join(["lon,lat,begin,end,arrivals,departures\n", *rows]))


def _write_zones(network: RoadNetwork, path: Path) -> None:
    """Four quarters, for the manual's examples."""
    roads = np.flatnonzero(network.main_part)
    quarter = (network.centre_xy[roads] > np.median(network.centre_xy[roads], axis=0)) @ [1, 2]
    zones = [
        f'    <taz id="{name}" edges="{" ".join(network.edge_ids.take(roads[quarter == number]).to_pylist())}"/>\n'
        for number, name in enumerate(("SW", "SE", "NW", "NE"))
    ]
    path.write_text("".join(["<additional>\n", *zones, "</additional>\n"]))


def _busiest_with_a_way_round(model: TripModel, trips: Trips) -> int:
    """Find a busy road whose closure cuts off none of some `trips`."""
    network = model.network
    flows = trips.flows() * network.main_part
    for road in np.argsort(-flows)[:50].tolist():
        closed = model.generate(like=trips[::10], close=network.tables.edge_ids[road])
        if "cut off from its destination" not in closed.report["left_out"]:
            break
    return int(road)
