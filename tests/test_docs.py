"""The manual's fenced examples run, on the files of the demo."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import trajsim
from support import in_a_process
from trajsim.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    if code != "trajsim demo\n"
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, json.loads(in_a_process("-m", "trajsim", "demo", "--json", cwd=folder))


def test_the_demo_runs_and_says_that_its_drivers_are_simulated(demo):
    folder, result = demo
    assert result["drivers"] == "simulated"
    assert result["sumo"]["arrived"] == result["trips_generated"] > 1000
    assert result["road_flow_r2"]["generated"] > 0.9 > result["road_flow_r2"]["fastest_paths"]
    assert (folder / result["map"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_an_example_runs(demo, language, code):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {name: value for name, value in os.environ.items() if name != "SUMO_HOME"} | {"PATH": path}
    command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", code]
    done = subprocess.run(command, cwd=demo[0], env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_commands_and_options_exist(page):
    text = page.read_text("utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for name, line in re.findall(r"^(?:    )?trajsim ([a-z]+) (.*--.*)$", text, re.MULTILINE):
        known = {flag for option in commands.get_command(None, name).params for flag in option.opts}
        assert set(re.findall(r"(?<= )--[a-z-]+", f" {line}".partition(" -- ")[0])) <= known


def test_the_reference_names_the_whole_sdk():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in trajsim.__all__ if getattr(trajsim, name) and name not in text] == []
