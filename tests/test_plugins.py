"""A package that pip installs from outside adds readers, models and an exporter, by public names alone."""

import ast
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import trajsim
from support import LAT, LON, STEP_LON, adding_up, in_a_process, same_trips

ROOT = Path(__file__).parents[1]
PUBLIC_PACKAGES = ("trajsim", "trajsim_sumo")


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """Runs a command in a process that has the package installed."""
    site = tmp_path_factory.mktemp("site")
    quietly = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    in_a_process("-m", "pip", "install", *quietly, "--target", site, ROOT / "tests" / "outside")
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))}

    def run(command, *arguments):
        if command == "python":
            return in_a_process("-c", *arguments, env=settings)
        words = [sys.executable, "-m", "trajsim", command, "--json", *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, env=settings)
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout)

    return run


def test_a_gps_reader_gives_what_the_same_rows_give_as_csv(outside, gps_file, town, town_file, tmp_path):
    rows = pyarrow.csv.read_csv(gps_file).to_pylist()
    (tmp_path / "logs").mkdir()
    lines = [json.dumps(row, default=str) for row in [*rows, rows[0] | {"lat": None}]]
    (tmp_path / "logs" / "day.jsonl").write_text("\n".join(lines))
    report = outside("match", tmp_path / "logs", "--net", town_file, "-o", tmp_path / "t.parquet")
    assert (report["rows"], report["rows_dropped"]["no readable coordinates"]) == (len(rows) + 1, 1)
    assert same_trips(trajsim.read_trips(tmp_path / "t.parquet", town), trajsim.real_trips(gps_file, town))


def test_a_route_reader_goes_before_ours_and_a_map_reader_builds_a_network(outside, tmp_path):
    streets = [f"{name} {LON + at * STEP_LON} {LAT} {LON + (at + 1) * STEP_LON} {LAT}" for at, name in enumerate("ab")]
    (tmp_path / "town.streets").write_text("\n".join(streets))
    net = tmp_path / "town.net.xml"
    built = outside("network", tmp_path / "town.streets", "-o", net)
    assert (built["roads"], built["length_km"]) == (4, 0.8)
    (tmp_path / "routes.txt").write_text("itineraries\na b\n-b -a\n")
    assert outside("match", tmp_path / "routes.txt", "--net", net, "-o", tmp_path / "t.parquet")["trips"] == 2
    assert trajsim.read_trips(tmp_path / "t.parquet", trajsim.read_network(net)).route(1) == ["-b", "-a"]


def test_a_model_trains_loads_evaluates_and_drives(outside, cli, trips_file, town, town_file, tmp_path):
    model = tmp_path / "m.trajsim"
    outside("train", trips_file, "--net", town_file, "--model", "hotspots", "--spots", 3, "-o", model)
    assert outside("generate", model, "-n", 60, "-o", tmp_path / "t.parquet")["trips"] == 60
    assert len(set(trajsim.read_trips(tmp_path / "t.parquet", town).first_edge)) == 3
    scores = outside("evaluate", model, "--real", trips_file, "--no-utility")
    assert (scores["generated"], scores["free"]["generated"]["drivable"]) == (1000, 1)
    assert scores["free"]["generated"]["od_jsd"] > 10 * scores["free"]["floor"]["od_jsd"]
    assert adding_up(outside("simulate", model, "-n", 5))["arrived"] == 5
    refused = outside("generate", model, "--begin", "07:00", "-o", tmp_path / "t.parquet")
    assert refused["error"] == "--begin has no effect on a hotspots model; drop it."
    assert "install the package" in cli.refusal("generate", model, "-o", tmp_path / "t.parquet")


def test_a_route_choice_whose_costs_differ_by_hour(outside, trips_file, held_out, town, town_file, tmp_path):
    model = tmp_path / "m.trajsim"
    outside("train", trips_file, "--net", town_file, "--model", "peak-toll", "--tolled-edge", "c3-d3", "-o", model)
    outside("generate", model, "-n", 2000, "--close", "e5-f5", "-o", tmp_path / "t.parquet")
    trips = trajsim.read_trips(tmp_path / "t.parquet", town)
    tolled, closed = town.index_of(["c3-d3", "e5-f5"])
    through = trips[(trips.first_edge != tolled) & (trips.last_edge != tolled)]
    assert through[through.period == 8].flows()[tolled] == 0
    assert through[through.period == 7].flows()[tolled] > 20
    assert trips.flows()[closed] == 0


def test_a_demand_is_saved_under_its_registered_model(outside, model_file, town, tmp_path):
    program = """
import sys, numpy, trajsim
from trajsim_outside.depot import DepotDemand
model = trajsim.load(sys.argv[1])
roads = model.network.index_of(["a0-b0", "f6-g6"])
model.replace(demand=DepotDemand(roads[:1], roads[1:], len(model.network))).save(sys.argv[2])
"""
    outside("python", program, model_file, tmp_path / "m.trajsim")
    outside("generate", tmp_path / "m.trajsim", "-n", 30, "-o", tmp_path / "t.parquet")
    assert trajsim.read_trips(tmp_path / "t.parquet", town).flows()[town.index_of(["a0-b0", "f6-g6"])].tolist() == [
        30,
        30,
    ]


def test_an_exporters_options_are_flags(outside, trips_file, held_out, town_file, tmp_path):
    command = "export", trips_file, "--net", town_file, "-o", tmp_path
    outside(*command, "--format", "lengths", "--length-unit", "km", "--no-header", "--lengths-scale", 2)
    assert np.loadtxt(tmp_path / "lengths.txt").sum() == pytest.approx(2 * held_out.distance_m.sum() / 1000)
    assert "--length-unit has no effect" in outside(*command, "--csv", "--length-unit", "km")["error"]
    assert "trajsim_outside.missing" in outside(*command, "--format", "broken")["error"]


def names_taken_from_us(path):
    """Each (package, name) that a file imports from trajsim, or reads as an attribute of it."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.rsplit(".", 1)) for alias in node.names if "." in alias.name)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in PUBLIC_PACKAGES:
            yield node.value.id, node.attr


@pytest.mark.parametrize("folder", ["exporters", "plugins", "examples", "tests/outside"])
def test_only_public_names_are_used(folder):
    packages = ["trajsim"] if folder == "plugins" else PUBLIC_PACKAGES
    public = {(package, name) for package in packages for name in importlib.import_module(package).__all__}
    taken = {each for path in (ROOT / folder).rglob("*.py") for each in names_taken_from_us(path)}
    ours = {(module, name) for module, name in taken if module.split(".")[0] in packages}
    assert ours
    assert ours - public == set()
