"""For test_options.py: a bench to run commands on."""

import hashlib
import json
import re
import shutil
import socket
import zipfile
from functools import cache
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster

import trajsim
from option_inputs import make_inputs
from quick.sitecustomize import FEWER
from trajsim._support import INVENTORY
from trajsim.cli import run
from trajsim.network import parse_net
from trajsim.privacy import curator, noise

remembered_parse_net = cache(parse_net)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, town, town_file, model_file, model, held_out):
    return make_inputs(tmp_path_factory.mktemp("inputs"), town, town_file, model_file, model, held_out)


@pytest.fixture
def quick_and_repeatable(monkeypatch, town, sumo_in_this_process):
    """No noise, no pictures, and far fewer rounds and samples than a good result needs."""
    for module, values in FEWER.items():
        for name, value in values.items():
            monkeypatch.setattr(f"{module}.{name}", value)
    monkeypatch.setattr(curator, "with_noise", lambda ticks, *_: ticks / noise.TICKS)
    monkeypatch.setattr("trajsim.network.cache.parse_net", remembered_parse_net)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("trajsim.privacy.owner.write_report", lambda _, page, title, force: page.write_text(title))
    # The demo runs on a few trips in the town, with the quicker model and without its study.
    monkeypatch.setattr("trajsim.demo.chain.TSTrajGen", trajsim.LogitModel)
    monkeypatch.setattr("trajsim.demo.chain.run_study", lambda *_: {})
    monkeypatch.setattr("trajsim.demo.chain.berlin", lambda: town)
    monkeypatch.setattr("trajsim.demo.chain._TRIPS", 150)


class Outcome(NamedTuple):
    code: int
    error: str
    facts: dict  # each figure that was printed, and each file's content, under its path


class Bench:
    """Runs command lines in one folder, which is emptied each time, and remembers their outcomes."""

    def __init__(self, inputs, out, port):
        self.inputs = inputs
        self.out = out
        self.count_tasks = lambda: 0  # of a cluster
        self.places = {"out": out, "port": port}
        self.capture = None
        self.known = {}

    def words(self, line, variant=""):
        paths = {name: self.inputs.get((name, variant), path) for name, path in self.inputs.items()}
        return [word.format_map(paths | self.places) for word in line.split()]

    def outcome(self, line, variant="", users_files=()):
        key = (*self.words(line, variant), users_files)
        if key not in self.known:
            self.known[key] = self.run(line, variant, users_files)
        return self.known[key]

    def run(self, line, variant="", users_files=()):
        shutil.rmtree(self.out)
        self.out.mkdir()
        if "old.ledger" in line:
            shutil.copy(self.inputs["ledger"], self.out / "old.ledger")
        for file in users_files:
            (self.out / file).write_text("mine")
        name, *words = self.words(line, variant)
        tasks = self.count_tasks()
        code = run([name, "--json", *words])
        printed = json.loads(self.capture.readouterr().out)
        if "error" in printed:
            return Outcome(code, printed["error"], {})
        files = {str(path.relative_to(self.out)): content_of(path) for path in self.out.rglob("*") if path.is_file()}
        whole = {"printed": printed, "files": files, "the cluster worked": self.count_tasks() > tasks}
        return Outcome(code, "", dict(leaves(whole)))


@pytest.fixture(scope="module")
def shared_bench(inputs, tmp_path_factory):
    with socket.socket() as closed:  # for the flags that name a server, and that no plain run may ask
        closed.bind(("127.0.0.1", 0))
        yield Bench(inputs, tmp_path_factory.mktemp("out"), closed.getsockname()[1])


@pytest.fixture
def bench(shared_bench, quick_and_repeatable, capfd):
    shared_bench.capture = capfd
    return shared_bench


@pytest.fixture
def cluster(bench, monkeypatch):
    """A Dask cluster on loopback. Its threads would slow the other runs, so it lasts for one test."""
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **on_loopback) as started:
        monkeypatch.setitem(bench.places, "scheduler", started.scheduler_address)
        monkeypatch.setattr(bench, "count_tasks", lambda: started.scheduler.n_tasks)
        yield


def content_of(path):
    """What a file holds, without the descriptions that would repeat a setting that was ignored."""
    content = path.read_bytes()
    if path.suffix == ".ledger":
        return trajsim.Ledger(path).describe()
    if path.name in (INVENTORY, "manifest.json") or path.name.endswith((".md", ".officer.html")):
        return "a description"
    if content.startswith(b"PAR1"):
        table = pq.read_table(path).replace_schema_metadata().combine_chunks()
        content = b"".join([str(table.schema.types).encode(), *(rows.serialize() for rows in table.to_batches())])
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as model:
            content = b"".join(model.read(name) for name in model.namelist() if name != "trajsim.json")
            content += json.dumps(json.loads(model.read("trajsim.json"))["network"]).encode()
    elif path.suffix == ".xml":
        content = re.sub(rb"(?s)<!--.*?-->", b"", content)  # SUMO notes the time there
    return hashlib.sha256(content).hexdigest()


def leaves(tree, path=()):
    """Each value in nested dicts and lists with its path, but for those that differ from run to run."""
    if isinstance(tree, dict | list):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            if key not in ("seconds", "time", "sha256"):
                yield from leaves(branch, (*path, key))
    else:
        yield path, tree
