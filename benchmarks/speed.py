"""Whole processes, timed in turn: from GPS to a SUMO run, and exports beside duarouter on the same ends."""

import sys
from xml.etree import ElementTree

from harness import ours, parser, print_table, timed

import trajsim
from trajsim import sumo_programs

options = parser(__doc__).parse_args()
net, work = options.data / "sf.net.xml.gz", options.work
model, out = work / "from-gps.trajsim", work / "out"
runs = {
    "--help": timed(sys.executable, "-m", "trajsim", "--help"),
    "train on gps.parquet": ours("train", options.data / "gps.parquet", "--net", net, "-o", model, "--device", "cpu"),
}
ours("export", model, "--sumo", "--geojson", "--csv", "-n", 10_000, "--seed", 1, "-o", out)
sumo_programs.run("sumo", "-c", out / "scenario.sumocfg", "--no-step-log", "--statistic-output", work / "run.xml")
found = {element.tag: element.attrib for element in ElementTree.parse(work / "run.xml").getroot()}
print(f"{found['vehicleTripStatistics']['count']} of 10,000 arrived, with {found['teleports']['total']} teleports.")

for count in (100, 100_000, 1_000_000):
    runs[f"export --sumo -n {count}"] = ours("export", model, "--sumo", "-n", count, "-o", out)
trips = trajsim.load(model).generate(100_000)
ends = zip(*(trips.network.edge_ids.take(end).to_pylist() for end in (trips.first_edge, trips.last_edge)), strict=True)
lines = (f'<trip id="{row}" depart="{row}" from="{a}" to="{b}"/>' for row, (a, b) in enumerate(ends))
(work / "ends.xml").write_text("\n".join(["<routes>", *lines, "</routes>"]))
routing = ["--routing-algorithm", "CH", "--routing-threads", 2, "--alternatives-output", "NUL"]
files = ["-n", net, "--route-files", work / "ends.xml", "-o", work / "duarouter.xml"]
runs["duarouter, the same 100,000 ends"] = timed(sumo_programs.program("duarouter"), *files, *routing)
print_table({name: run.cost for name, run in runs.items()})
