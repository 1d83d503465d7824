"""No flag is accepted and then ignored, by any command on any kind of input.

Each command is run plainly, and then once with each of its flags. The flag must change what the command prints or
writes, or make it fail. A new flag fails this test until it has a value in `TRIALS`.
"""

import hashlib
import json
import os
import pickle
import re
import shutil
import threading
import zipfile
from dataclasses import replace
from unittest.mock import patch

import click
import libsumo
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import trajsim
from support import routes
from trajsim.cli import commands, run
from trajsim.demo.drivers import simulated_gps
from trajsim.demo.people import simulated_people
from trajsim.privacy import curator, flow_fitting, noise
from trajsim_sumo import runner, worker

# Where a flag's honest use is slow, its value is one that fails as soon as it is acted on.
TRIALS = {
    "--net": "{other_net}", "--vclass": "tank", "--timezone": "Mars/Olympus", "--output": "{out}/elsewhere",
    "--columns": "lon=nowhere", "--crs": "EPSG:25833", "--clock-zone": "Asia/Tokyo", "--date-order": "month-first",
    "--encoding": "utf-32", "--radius": "0.001", "--stop": "1", "--with-empty-cabs": "", "--keep-poor": "",
    "--force": "", "--swap-axes": "",
    "--scheduler": "nonsense://",
    "--cell": "7", "--slot": "11", "--hours": "07:00-07:01", "--most-guessed": "0", "--fewest-cells": "99",
    "--seed": "7", "-n": "7", "--date": "1800-01-01", "--begin": "08:30", "--end": "08:00", "--scale": "2",
    "--like": "{trips}", "--decode": "two-stage", "--close": "nowhere", "--mix": "9=1", "--router": "{other_net}",
    "--days": "", "--sumo": "", "--geojson": "", "--csv": "", "--format": "nonsense", "--csv-rows": "road",
    "--model": "nonsense", "--device": "cuda", "--epochs": "3", "--adversarial-rounds": "1", "--cluster": "S",
    "-k": "1", "--real": "{other_net}", "--train": "{other_net}", "--holdout": "{other_net}",
    "--second": "{other_net}", "--html": "{out}", "--utility": "", "--no-utility": "", "--observed-speeds": "",
    "--epsilon": "31", "--delta": "1e-5", "--unit": "person-day", "--period": "1999-01-01..1999-01-02",
    "--ledger": "{other_net}", "--budget": "0.5", "--report": "{out}", "--share": "0.5", "--raise-to": "9",
    "--reason": "why", "--sidewalks": "", "--overpass-url": "nonsense://", "--nominatim-url": "nonsense://",
    "--sumocfg": "{other_net}", "--gui": "--port 1", "--port": "1 -- --step-length 2", "--order": "1", "--endless": "",
    "--classes": "barge=ship", "--weekend": "mon-wed", "--holidays": "2024-05-07", "--day-types": "mon,tue-sun",
    "--logged": "2024-05-01..2024-05-20", "--time-of-day": "hhmmss", "--keep-habits": "", "--dry-run": "",
    "--from-net": "{other_net}", "--cut-out": "", "--no-cut-out": "",
    "--counts": "{other_net}", "--od": "{other_net}", "--zones": "{other_net}", "--zone-column": "nowhere",
    "--detectors": "{other_net}", "--through": "nowhere", "--interval": "7", "--simulate": "", "--mesosim": "",
    "--no-mesosim": "",
    "--fleet": "tank=1", "--rerouting-share": "2", "--zero-at": "25:61", "--log": "{other_net}", "--rounds": "-1",
    "--gap": "2", "--sumo-rounds": "1", "--seeds": "2", "--scheme-net": "{other_net}",
    "--people": "9", "--recipient": "the city",
}  # fmt: skip
# A plain run spells out the switches that only confirm what it does anyway, as `--days` does for a file of days.
PLAIN = [
    "match {gps} --net {net} -o {out}/t",
    "match {logs} --net {net} -o {out}/t",
    "match {cabs} --net {net} -o {out}/t",
    "match {routes} --net {net} -o {out}/t",
    "match {trips} --net {net} -o {out}/t",
    "days {people} -o {out}/d",
    "days {days} -o {out}/d",
    "train {gps} --net {net} --model logit -o {out}/m",
    "train {trips} --net {net} --epochs 0.05 --adversarial-rounds 0 --device cpu -o {out}/m",
    "train {days} --model csgan -k 2 --epochs 1 --adversarial-rounds 0 --device cpu -o {out}/m",
    "adapt {logit_model} --net {net} --no-cut-out -o {out}/m",
    "adapt {trips} --from-net {net} --net {net} --no-cut-out -o {out}/t",
    "calibrate {logit_model} --counts {counts} -o {out}/m",
    "calibrate --net {net} --od {matrix} --zones {zones} -o {out}/m",
    "evaluate {logit_model} --counts {counts}",
    "evaluate {trips} --net {net} --counts {counts}",
    "export {trips} --net {net} --format od --zones {zones} -o {out}",
    "assign {logit_model} -n 50 -o {out}/t",
    "assign {crowd} --net {net} -o {out}/t",
    "compare {logit_model} {model} -n 20 --begin 08:00 --end 08:10",
    "compare {few_trips} {few_trips} --net {net}",
    "generate {model} -n 50 -o {out}/t",
    "generate {day_model} -n 20 -o {out}/t",
    "generate {day_model_alone} -n 20 --days -o {out}/t",
    "export {model} -n 50 --format libcity -o {out}",
    "export {trips} --net {net} --csv -o {out}",
    "export {days} --days --csv -o {out}",
    "export {days} --net {net} --csv -o {out}",
    "evaluate {model} --real {trips} --no-utility",
    "evaluate {generated} --net {net} --real {gps} --no-utility",
    "evaluate {day_model_alone} --real {people} --utility",
    "evaluate {days} --real {days} --utility",
    "split {trips} --net {net} --seed 1 -o {out}",
    "split {people} --seed 1 -o {out}",
    "audit {generated} --train {train} --holdout {holdout} --net {net}",
    "audit {days} --train {people} --holdout {days}",
    "release {trips} --net {net} --epsilon 100 -n 20 --period 2024-05-06..2024-05-08 "
    "--ledger {out}/ledger -o {out}/partner",
    "ledger {out}/old.ledger",
    "network {lines} -o {out}/n.net.xml",
    "network {osm} -o {out}/n.net.xml",
    "simulate {logit_model} -n 3",
    "simulate {few_trips} --net {net}",
    "info {trips}",
    "demo -o {out}",
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, town, town_file, other_town_file, model_file, model, logit_model, held_out):
    """Small files of every kind, all in the town."""
    folder = tmp_path_factory.mktemp("inputs")
    paths = {"net": town_file, "other_net": other_town_file, "model": model_file}

    def named(name, suffix=".parquet"):
        paths[name] = folder / f"{name}{suffix}"
        return paths[name]

    trips = replace(held_out[::3], extras={"person_id": pa.array([f"p{row // 2}" for row in range(334)])})
    trips.save(named("trips"))
    trips[:3].save(named("few_trips"))
    crowd = trajsim.Trips.from_routes(town, routes(held_out), depart_ms=trips.depart_ms[[0] * len(held_out)])
    crowd.save(named("crowd"))
    for name, part in zip(("train", "holdout"), trajsim.split(trips, share=0.5, seed=0), strict=True):
        part.save(named(name))
    logit_model.save(named("logit_model", ".trajsim"))
    model.generate(200).save(named("generated"))
    gps = simulated_gps(trips[::8], seed=0)
    pq.write_table(gps, named("gps"))
    logs = gps.rename_columns({"trip_id": "vehicle"})
    pyarrow.csv.write_csv(logs, named("logs", ".csv"))
    fixes = trajsim.read_traces(gps)
    rows = zip(fixes.lat, fixes.lon, np.arange(len(fixes)) % 50 < 25, fixes.time_ms // 1000, strict=True)
    named("cabs", ".txt").write_text("".join(f"{lat} {lon} {taken:d} {time}\n" for lat, lon, taken, time in rows))
    trajsim.export(trips[:20], "sumo", folder)
    paths["routes"] = folder / "trips.rou.xml"
    people = simulated_people(town, people=24, days=2, seed=0)
    pq.write_table(people.filter(np.arange(len(people)) % 400 > 30), named("people"))
    days = trajsim.to_days(trajsim.read_traces(paths["people"]), cell_m=200, slot_minutes=60)
    days.save(named("days"))
    day_model = trajsim.CSGAN(k=2, epochs=3, adversarial_rounds=0).fit(days)
    day_model.save(named("day_model_alone", ".trajsim"))
    day_model.on(town).save(named("day_model", ".trajsim"))
    town.to_geodataframe().to_csv(named("lines", ".csv"), index=False)
    named("osm", ".osm").write_text(
        '<osm><node id="1" lon="13.4" lat="52.5"/><node id="2" lon="13.41" lat="52.5"/><way id="1"><nd ref="1"/>'
        '<nd ref="2"/><tag k="highway" v="secondary"/></way></osm>'
    )
    named("counts", ".csv").write_text("edge,begin,end,count\nc3-d3,08:00,09:00,90\nc3-d3,07:00,08:00,70\n")
    named("matrix", ".csv").write_text("origin,destination,begin,end,count\nA,B,07:00,08:00,9\nA,B,08:00,09:00,7\n")
    west, east = (" ".join(edge for edge in town.tables.edge_ids if edge[0] in side) for side in ("abc", "defg"))
    named("zones", ".taz.xml").write_text(f'<tazs><taz id="A" edges="{west}"/><taz id="B" edges="{east}"/></tazs>')
    trajsim.Ledger(named("ledger", ".ledger")).charge(unit="trip", epsilon=1, delta=1e-8, budget=None, note="")
    return paths


def simulate_in_this_process(job, log, endless):
    """In place of the child process, which takes seconds to start."""
    source, options = pickle.loads(job.read_bytes())
    try:
        with patch.dict(os.environ):
            return worker.run(*worker._opened(source, options), options, lambda _: None, threading.Event())
    except libsumo.TraCIException as error:
        raise trajsim.TrajsimError(str(error)) from None


@pytest.fixture(autouse=True)
def quick_and_repeatable(monkeypatch):
    monkeypatch.setattr(curator, "with_noise", lambda ticks, *_: ticks / noise.TICKS)
    monkeypatch.setattr(runner, "_run_child", simulate_in_this_process)
    monkeypatch.setattr(flow_fitting, "_ROUNDS", 2)
    monkeypatch.setattr("trajsim.privacy.owner.write_report", lambda _, page, title, force: page.write_text(title))
    monkeypatch.setattr("trajsim.evaluation.utility._UPDATES", 2)
    monkeypatch.setattr("trajsim.models.csgan.training._CALIBRATION_ROUNDS", 1)
    monkeypatch.setattr("trajsim.models.csgan.training._FIRST_DISCRIMINATOR_UPDATES", 1)
    monkeypatch.setattr("trajsim.models.ts_trajgen.adversarial._FIRST_DISCRIMINATOR_UPDATES", 1)
    monkeypatch.setattr("trajsim.demo.run_demo", lambda folder, force, **more: {"folder": str(folder), **more})


def flags_of(name):
    parameters = commands.get_command(None, name).get_params(click.Context(commands))
    flags = [
        flag for each in parameters if isinstance(each, click.Option) for flag in each.opts[-1:] + each.secondary_opts
    ]
    return [flag for flag in flags if flag not in ("--json", "--help")]


def content_of(path):
    """Of a model, all but the manifest, which would repeat a setting that was ignored."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as model:
            return b"".join(model.read(name) for name in model.namelist() if name != "trajsim.json")
    return b"" if "ledger" in path.name else path.read_bytes()


def test_every_command_has_a_plain_run():
    assert {line.split()[0] for line in PLAIN} == set(commands.list_commands(None))


@pytest.mark.parametrize("plain", PLAIN, ids=lambda line: re.sub(r"[{}]| -o .*", "", line))
def test_each_flag_has_an_effect_or_is_refused(plain, inputs, tmp_path, capfd):
    out = tmp_path / "out"

    def outcome(more=""):
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        shutil.copy(inputs["ledger"], out / "old.ledger")
        name, *words = (word.format(out=out, **inputs) for word in f"{plain} {more}".split())
        run([name, "--json", *words])
        printed = json.loads(capfd.readouterr().out)
        printed.pop("seconds", None)
        files = {path: hashlib.sha256(content_of(path)).hexdigest() for path in out.rglob("*") if path.is_file()}
        return printed, files

    before = outcome()
    assert "error" not in before[0]
    assert outcome() == before
    ignored = []
    for flag in flags_of(plain.split()[0]):
        if flag == "--keep-poor" and re.search("{(gps|logs|cabs|routes)}", plain):
            continue  # it lifts a refusal that these inputs don't meet; see matching/test_diagnosis.py
        if flag == "--recipient":
            continue  # it reaches only the ledger, whose times differ from run to run; see privacy/test_ledger.py
        if flag == "--force":
            continue  # it lifts a refusal too; see test_overwriting.py
        if TRIALS[flag] or flag not in plain.split():
            after = outcome(f"{flag} {TRIALS[flag]}")
            assert not re.search(r"`[a-z_]+[`=]", after[0].get("error", "")), "a keyword in place of a flag"
            if after == before:
                ignored.append(flag)
    assert ignored == []
