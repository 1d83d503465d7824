"""Time every command, on the demo's town and on San Francisco. Commands that run SUMO are given --no-simulate.

The town's are also timed within this process, where the SDK is already loaded.
"""

import contextlib
import io
import shutil
import time

from harness import ours, parser, print_table, trained_model

import trajsim
from trajsim import sumo_programs
from trajsim.cli import run

_HOUR = "--begin 08:00 --end 09:00"
COMMANDS = {
    "match": "match {gps} --net {net} -o {out}/matched.parquet",
    "days": "days {gps} --most-guessed 1 -o {out}/days.parquet",
    "train --model logit": "train {out}/matched.parquet --net {net} --model logit -o {out}/logit.trajsim",
    "info": "info {model}",
    "generate": "generate {model} -n {trips} -o {out}/made.parquet",
    "export --sumo": "export {model} -n {trips} --sumo -o {out}/export",
    "export --geojson --csv": "export {model} -n {trips} --geojson --csv -o {out}/export",
    "export --format flows": "export {model} -n {trips} --format flows -o {out}/export",
    "simulate": "simulate {model} -n 500 --begin 08:00 --end 08:15",
    "split": "split {out}/matched.parquet --net {net} --unit person -o {out}/parts",
    "evaluate --real": "evaluate {model} --real {out}/parts/holdout.parquet --html {out}/page.html",
    "audit": "audit {out}/made.parquet --net {net} --train {out}/parts/train.parquet"
    " --holdout {out}/parts/holdout.parquet",
    "counts": "counts {counts} --net {net} -o {out}/counts.csv --html {out}/page.html",
    "calibrate": "calibrate {model} --counts {counts} --no-simulate -o {out}/all.trajsim",
    "evaluate --counts": "evaluate {out}/all.trajsim --counts {counts} --no-simulate --html {out}/page.html",
    "forecast": "forecast {out}/all.trajsim --growth 1.1 -o {out}/future.trajsim",
    "adapt": "adapt {model} --net {scheme} -o {out}/scheme.trajsim",
    "assign": "assign {model} -n {hourly} " + _HOUR + " --no-simulate -o {out}/assigned.parquet",
    "compare": "compare {model} {out}/scheme.trajsim -n {hourly} " + _HOUR + " --no-simulate --html {out}/page.html",
    "release": "release {gps} --net {net} --epsilon 4 --period {period} --ledger {out}/ledger -o {out}/release",
}


def within_this_process(words: list[str]) -> float:
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert run(words) in (0, 3), words
    return time.perf_counter() - started


arguments = parser(__doc__)
arguments.add_argument("--only", choices=("town", "city"))
options = arguments.parse_args()
data, work = options.data, options.work
work.mkdir(parents=True, exist_ok=True)
demo = work / "demo"
if not demo.exists():
    ours("demo", "-o", demo)
town = {
    "gps": demo / "gps.csv", "net": demo / "network.net.xml.gz", "scheme": demo / "scheme.net.xml.gz",
    "model": demo / "berlin.trajsim", "counts": demo / "counts.csv", "period": "2024-05-06..2024-05-08",
    "trips": 1000, "hourly": 1000, "out": work / "town",
}  # fmt: skip
rows: dict[str, dict[str, float]] = {name: {} for name in COMMANDS}


def time_all(column: str, files: dict[str, object], timer) -> None:
    shutil.rmtree(files["out"], ignore_errors=True)
    files["out"].mkdir()
    for name, command in COMMANDS.items():
        rows[name][column] = round(timer([word.format(**files) for word in command.split()]), 1)
        print(column, name, rows[name][column], flush=True)


def as_a_command(words: list[str]) -> float:
    return ours(*words, exit_codes=(0, 3)).seconds


if options.only != "city":
    for _ in range(2):  # the first time compiles and imports
        time_all("town, SDK", town, within_this_process)
    time_all("town", town, as_a_command)
if options.only != "town":
    model = trained_model(data, work)
    scheme = work / "sf-scheme.net.xml.gz"
    if not scheme.exists():
        trips = trajsim.load(model).generate(1000)
        busiest = trips.network.tables.edge_ids[trips.flows().argmax()]
        sumo_programs.run("netconvert", "-s", data / "sf.net.xml.gz", "--remove-edges.explicit", busiest, "-o", scheme)
    city = {
        "gps": data / "gps.parquet", "net": data / "sf.net.xml.gz", "scheme": scheme, "model": model,
        "counts": data / "counts.csv", "period": "2008-05-17..2008-05-30", "trips": 100_000, "hourly": 20_000,
        "out": work / "city",
    }  # fmt: skip
    time_all("city", city, as_a_command)
print_table(rows)
