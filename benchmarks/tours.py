"""Tours beside the real vehicles that they were learned from, and as SUMO drives them: tours.py GPS NET.

Cabs keep their empty driving.
"""

import argparse
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from harness import print_table, trip_infos

import trajsim
import trajsim_sumo
from trajsim import clock, sumo_programs
from trajsim.evaluation.metrics import jsd, r_squared
from trajsim_exporters.sumo_text import stops_of

DAYS = 56
LEGS = 200_000  # at least, for the flows


def figures_of(trips: trajsim.Trips, day: np.ndarray) -> dict[str, float]:
    legs = pd.DataFrame({"vehicle": trips.extras["person_id"].to_pylist(), "day": day, "km": trips.driven_m / 1000})
    legs = legs.assign(depart=trips.depart_ms / 1000, seconds=trips.duration_s).sort_values("depart")
    days = legs.groupby(["vehicle", "day"])
    dwell_s = (days["depart"].shift(-1) - legs["depart"] - legs["seconds"]).dropna()
    km = days["km"].sum()
    return {
        "vehicles a day": len(km) / len(np.unique(day)),
        "stops": len(dwell_s) / len(km),
        "mean dwell, s": dwell_s.mean(),
        "median dwell, s": dwell_s.median(),
        "mean km": km.mean(),
        **{f"km, {share:.0%}": km.quantile(share) for share in (0.1, 0.25, 0.5, 0.75, 0.9)},
    }


def flow_r2(real: trajsim.Trips, days: list[trajsim.Trips]) -> float:
    """The R² of the flows per trip, without the draw's own chance: that of the errors of two halves is unrelated."""
    halves = trajsim.Trips.concat(days[: len(days) // 2]), trajsim.Trips.concat(days[len(days) // 2 :])
    true, one, other = (each.flows()[real.network.allowed] / len(each) for each in (real, *halves))
    return 1 - np.mean((true - one) * (true - other)) / true.var()


def in_sumo(legs: trajsim.Trips) -> dict[str, dict[str, float]]:
    """What the routes of some tours say, and what microscopic SUMO measures, from a file and live."""
    vehicles = trajsim.tours.as_vehicles(legs)
    stops = [each for own in stops_of(vehicles) for each in own if not each.is_away]
    network = legs.network
    planned = legs.flows()  # two legs share the road of a stop, and SUMO too counts a vehicle again as it pulls out
    rows = {
        "routes": {
            "arrived": len(vehicles),
            "km": legs.driven_m.sum() / 1000,
            "stops": len(stops),
            "parked hours": sum(each.seconds for each in stops) / 3600,
            "roads passed": int(planned.sum()),
        }
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kinds = "tripinfo", "stop", "edgedata", "statistic"
        outputs = [word for kind in kinds for word in (f"--{kind}-output", str(folder / f"{kind}.xml"))]

        def measured(arrived: int) -> dict[str, float]:
            made = [each.attrib for each in ElementTree.parse(folder / "stop.xml").iter("stopinfo")]
            parked_s = [float(each["ended"]) - float(each["started"]) for each in made if each["parking"] == "1"]
            roads = [each.attrib for each in ElementTree.parse(folder / "edgedata.xml").iter("edge")]
            passed = {each["id"]: int(each["entered"]) + int(each["departed"]) for each in roads}
            flows = np.array([passed.get(each, 0) for each in network.tables.edge_ids])
            return {
                "arrived": arrived,
                "km": sum(float(each["routeLength"]) for each in trip_infos(folder / "tripinfo.xml")) / 1000,
                "stops": len(parked_s),
                "parked hours": sum(parked_s) / 3600,
                "roads passed": int(flows.sum()),
                "roads with another flow": int(np.sum(flows != planned)),
                "flow_r2": r_squared(planned[network.allowed], flows[network.allowed]),
                "teleports": int(next(ElementTree.parse(folder / "statistic.xml").iter("teleports")).attrib["total"]),
            }

        trajsim.export(legs, "sumo", folder / "scenario")
        sumo_programs.run("sumo", "-c", folder / "scenario/scenario.sumocfg", *outputs)
        rows["SUMO, from a file"] = measured(len(trip_infos(folder / "tripinfo.xml")))
        rows["SUMO, live"] = measured(trajsim_sumo.simulate(legs, sumo_options=outputs)["arrived"])
    return rows


def matched(gps: str) -> trajsim.Trips:
    traces = trajsim.read_traces(gps)
    return trajsim.match(traces, network, **({"fares_only": False} if traces.marks_fares else {}))


arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("gps")
arguments.add_argument("net")
arguments.add_argument("--held-out", metavar="GPS", help="other days of such vehicles, on which flows are scored too")
options = arguments.parse_args()
network = trajsim.read_network(options.net)
real = matched(options.gps)
model = trajsim.LogitModel().fit(real)
real_day = clock.local_day(real.depart_ms, real.timezone)
dates = [clock.date_of(each) for each in np.resize(np.unique(real_day), DAYS).tolist()]
scale = max(round(LEGS / (DAYS * len(real) / len(np.unique(real_day)))), 1)
started = time.perf_counter()
tours = [model.generate(tours=True, date=date, seed=seed, scale=scale) for seed, date in enumerate(dates)]
seconds = time.perf_counter() - started
legs = [model.generate(date=date, seed=seed, scale=scale) for seed, date in enumerate(dates)]
made = figures_of(trajsim.Trips.concat(tours), np.repeat(range(DAYS), list(map(len, tours))))
rows = {"real": figures_of(real, real_day), "tours": made | {"vehicles a day": made["vehicles a day"] / scale}}
rows["ratio"] = {name: rows["tours"][name] / each for name, each in rows["real"].items()}
truths = {"flow_r2": real} | ({"held out": matched(options.held_out)} if options.held_out else {})
for name, days in (("tours", tours), ("separate legs", legs)):
    hours = jsd(*(np.bincount(each.period % 24, minlength=24) for each in (real, trajsim.Trips.concat(days))))
    rows[name] = rows.get(name, {}) | {title: flow_r2(true, days) for title, true in truths.items()}
    rows[name]["hour_jsd"] = hours
rows["tours"]["seconds"] = seconds
print_table(rows)
print_table(in_sumo(model.generate(tours=True, date=dates[0])))
