"""Follow the detectors of a town in which one half has a third of its usual trips today, and the other a fifth more.

The usual day is a model of a published scenario's hour. Today's counts come every 5 minutes from a third of the busier
roads. SUMO's calibrators get each count when ours do, at its end. The second half hour is scored.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import libsumo
import numpy as np
import pandas as pd
import pyarrow as pa
from harness import print_table

import trajsim
from trajsim import clock, sumo_configuration, sumo_programs
from trajsim.data import geh
from trajsim_sumo import DemandInjector

EVERY_S, HOUR_S = 300, 3600
FEWEST_AN_HOUR = 50

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenario", type=Path, help="the .sumocfg with its demand")
parser.add_argument("without_cars", type=Path, help="the same without")
parser.add_argument("--fleet", help="the scenario's type of car, as NAME=1")
parser.add_argument("--seed", type=int, default=1, help="it chooses the halves and the sites")
options = parser.parse_args()
rng = np.random.default_rng(options.seed)
work = Path(tempfile.mkdtemp())
network = trajsim.read_network(sumo_configuration.network_in(options.scenario))
given = ElementTree.parse(options.without_cars)
begin_s = int(float(given.find(".//begin").get("value"))) if given.find(".//begin") is not None else 0
files = given.find(".//additional-files")
own = [] if files is None else [options.without_cars.parent / name for name in files.get("value").split(",")]
fleet = {"fleet": options.fleet} if options.fleet else {}


def drive(source: trajsim.Model | trajsim.Trips, more: str = "", follow: Path | None = None) -> pd.DataFrame:
    """Give each road's vehicles in each interval, with the slowest step's seconds as an attribute."""
    (work / "a.xml").write_text(f'<additional><edgeData id="q" file="q.xml" period="{EVERY_S}"/>{more}</additional>')
    additional = ",".join(map(str, [*own, work / "a.xml"]))
    libsumo.start(["sumo", "-c", str(options.without_cars), "-a", additional, "-W", "--no-step-log"])
    injector = DemandInjector(libsumo, source, **fleet)
    if follow:
        injector.follow(follow)
    slowest = 0.0
    while libsumo.simulation.getTime() < begin_s + HOUR_S:
        started = time.perf_counter()
        injector.step()
        slowest = max(slowest, time.perf_counter() - started)
        libsumo.simulationStep()
    libsumo.close()
    rows = [
        (edge.get("id"), int(float(interval.get("begin"))), float(edge.get("left", 0)) + float(edge.get("arrived", 0)))
        for interval in ElementTree.parse(work / "q.xml").iter("interval")
        for edge in interval
    ]
    table = pd.DataFrame(rows, columns=["edge", "begin", "count"])
    table.attrs["slowest"] = slowest
    return table


def per_hour(table: pd.DataFrame) -> pd.Series:
    return 2 * table[table["begin"] >= begin_s + HOUR_S / 2].groupby("edge")["count"].sum()


routes = (
    "--vehroute-output",
    work / "usual.rou.xml",
    "--vehroute-output.exit-times",
    "--vehroute-output.intended-depart",
)
sumo_programs.run("sumo", "-c", options.scenario, "-W", "--end", begin_s + 2 * HOUR_S, *routes)
usual = trajsim.read_trips(work / "usual.rou.xml", network)
usual = replace(usual[usual.vclasses == "passenger"], extras={})
model = trajsim.LogitModel().fit(usual, keep_habits=True)

angle = rng.uniform(0, 2 * np.pi)
along = network.centre_xy[usual.first_edge] @ np.array([np.cos(angle), np.sin(angle)])
factor = np.where(along < np.median(along), 1 / 3, 1.2)
rows = np.repeat(np.arange(len(usual)), (factor + rng.random(len(usual))).astype(int))
later_ms = np.where(np.diff(rows, prepend=-1), 0, rng.integers(120_000, size=len(rows)))
today = replace(usual[rows], trip_id=pa.array(map(str, range(len(rows)))), depart_ms=usual.depart_ms[rows] + later_ms)
true = drive(today.sorted())
busy = per_hour(true).loc[lambda each: each >= FEWEST_AN_HOUR].index
busy = busy[network.allowed[network.index_of(busy)]]
sites = rng.choice(busy, len(busy) // 3, replace=False)
seen = true[true["edge"].isin(sites)].assign(end=lambda table: table["begin"] + EVERY_S)
times = {name: seen[name].map(lambda second: clock.format_time(1000 * second)) for name in ("begin", "end")}
seen.assign(**times).to_csv(work / "counts.csv", index=False)
sound = seen.assign(**times)
faulty = rng.permutation(sites)[: 3 * (len(sites) // 10)].reshape(3, -1)
faults = [sound["edge"].isin(each) for each in faulty]
broken = sound.assign(
    count=np.select(faults, [0, 255, sound.groupby("edge")["count"].transform("first") * 2 + 9], sound["count"])
)
broken.sample(frac=0.8, random_state=0).to_csv(work / "faulty.csv", index=False)

calibrators = ""
kind = f"type={quoteattr(options.fleet.partition('=')[0])}" if options.fleet else ""
output = f"output={quoteattr(str(work / 'c.xml'))}"
for number, (edge, counts) in enumerate(seen.groupby("edge")):
    flows = "".join(
        f'<flow begin="{end}" end="{end + EVERY_S}" vehsPerHour="{count * HOUR_S / EVERY_S}" route="r{number}" {kind}/>'
        for end, count in zip(counts["end"], counts["count"], strict=True)
    )
    calibrators += f'<route id="r{number}" edges={quoteattr(edge)}/>'
    calibrators += f'<routeProbe id="p{number}" edge={quoteattr(edge)} period="{EVERY_S}" file="NUL"/>'
    calibrators += f'<calibrator id="c{number}" edge={quoteattr(edge)} pos="0" routeProbe="p{number}" {output}>'
    calibrators += f"{flows}</calibrator>"

runs = {
    "the usual day": drive(model),
    "following": drive(model, follow=work / "counts.csv"),
    "following, with faulty detectors": drive(model, follow=work / "faulty.csv"),
    "SUMO's calibrators": drive(model, calibrators),
}
wanted = per_hour(true)
others = busy.difference(sites)
table = {}
for name, run in runs.items():
    flow = per_hour(run).reindex(wanted.index, fill_value=0)
    is_good = pd.Series(geh(flow.to_numpy(), wanted.to_numpy()) < 5, wanted.index)
    error = (flow - wanted).drop(sites)
    table[name] = {
        "sites": is_good[sites].mean(),
        "other roads": is_good[others].mean(),
        "their R²": 1 - (error**2).mean() / wanted.drop(sites).var(ddof=0),
        "flow over true": flow.sum() / wanted.sum(),
        "slowest step, s": run.attrs["slowest"],
    }
changes = [each.attrib for each in ElementTree.parse(work / "c.xml").iter("interval")]
made, deleted = (sum(int(each[name]) for each in changes) for name in ("inserted", "removed"))
print(f"{len(sites)} sites. The calibrators made {made:,} vehicles in mid-road, and deleted {deleted:,}.")
print_table(table)
