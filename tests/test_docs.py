"""The manual's fenced examples run, on the files of the demo."""

import contextlib
import json
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import osmium
import pytest

import trajsim
from support import LAT, LON, STEP_LAT, STEP_LON, in_a_process
from trajsim.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
FENCED = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)


def run_example(language, code, folder):
    """As a user would, but with fewer rounds, on a free port, and leaving nothing running."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {name: value for name, value in os.environ.items() if name != "SUMO_HOME"} | {"PATH": path}
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "tests" / "quick"), os.getenv("PYTHONPATH")]))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        code = code.replace("8786", str(free.getsockname()[1]))
    command = {"python": [sys.executable, "-c", code], "sh": ["sh", "-ec", code]}[language]
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen(command, cwd=folder, env=settings, stdout=printed, stderr=printed, process_group=0)
        try:
            process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        printed.seek(0)
        assert process.returncode == 0, printed.read()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, json.loads(in_a_process("-m", "trajsim", "demo", "--json", cwd=folder))


def test_the_demo_runs_and_says_that_its_drivers_are_simulated(demo):
    folder, result = demo
    assert result["drivers"] == "simulated"
    assert result["sumo"]["arrived"] == result["trips_generated"] > 1000
    assert result["road_flow_r2"]["generated"] > 0.9 > result["road_flow_r2"]["fastest_paths"]
    assert result["counts_with_geh_under_5"]["left_out"] >= 0.85
    assert result["scheme"]["trips_diverted"] > 100
    assert result["scheme"]["answer"][0].startswith("The scheme closes a road (Abram-Joffe-Straße) and adds 2")
    assert "Change in flow" in (folder / result["before_and_after"]).read_text("utf-8")
    assert (folder / result["map"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|python)", page.read_text("utf-8"))], ids=lambda page: page.stem
)
def test_the_examples_of_a_page_run_in_order(demo, page, tmp_path):
    shutil.copytree(demo[0] / "trajsim-demo", tmp_path / "trajsim-demo")
    for language, code in FENCED.findall(page.read_text("utf-8")):
        if language in ("sh", "python") and code != "trajsim demo\n":
            run_example(language, code, tmp_path)


def test_the_readme_goes_from_a_map_and_gps_to_sumo(gps_file, tmp_path):
    """Its first example installs the package and runs these tests."""
    shutil.copy(gps_file, tmp_path / "gps.csv")
    with osmium.SimpleWriter(tmp_path / "city.osm.pbf") as writer:
        for node in range(49):
            place = LON + node // 7 * STEP_LON, LAT + node % 7 * STEP_LAT
            writer.add_node(osmium.osm.mutable.Node(id=1 + node, location=place))
        streets = [range(1 + 7 * n, 8 + 7 * n) for n in range(7)] + [range(1 + n, 50, 7) for n in range(7)]
        for way, nodes in enumerate(streets, 1):
            writer.add_way(osmium.osm.mutable.Way(id=way, nodes=list(nodes), tags={"highway": "secondary"}))
    _, own_data = FENCED.findall((ROOT / "README.md").read_text("utf-8"))
    run_example(*own_data, tmp_path)
    assert (tmp_path / "out" / "trips.rou.xml").read_text().count("<vehicle ") == 1000


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_and_options_exist_and_no_example_is_unfenced(page):
    text = FENCED.sub("", page.read_text("utf-8"))
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for name, line in re.findall(r"`trajsim ([a-z]+) ([^`]*)`", text):
        known = {
            flag
            for option in commands.get_command(None, name).get_params(click.Context(commands))
            for flag in option.opts
        }
        assert set(re.findall(r"(?<= )--[a-z-]+", f" {line}")) <= known
    assert not re.findall(r"^    \S.*", text, re.MULTILINE)


def test_the_sdk_reference_is_that_of_the_docstrings():
    pages = runpy.run_path(ROOT / "docs" / "make_sdk_reference.py")["reference"]()
    for name, text in pages.items():
        assert text == (ROOT / "docs" / name).read_text("utf-8"), "run docs/make_sdk_reference.py"
    assert [name for name in trajsim.__all__ if "".join(pages.values()).count(f"### {name}\n") != 1] == []
