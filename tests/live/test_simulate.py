import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
import traci
from lxml import etree

import trajsim
import trajsim_sumo
from schemes import converted
from support import NOON_MS, adding_up, along, arrivals, drive
from trajsim import TrajsimError, sumo_programs
from trajsim.cli import run
from trajsim_sumo import Closure

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def rush_file(rush, files):
    rush.save(files / "rush.parquet")
    return files / "rush.parquet"


def mean_duration(tripinfo):
    return np.mean([float(each.get("duration")) for each in ElementTree.parse(tripinfo).iter("tripinfo")])


def test_trips_arrive_as_from_the_exported_file(cli, rush_file, town_file, tmp_path):
    cli("export", rush_file, "--net", town_file, "--sumo", "-o", tmp_path)
    counts = cli("simulate", rush_file, "--net", town_file, "--", "--tripinfo-output", tmp_path / "live.xml")
    assert adding_up(counts)["arrived"] == 300
    assert arrivals(tmp_path / "live.xml") == drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)[1]


def test_a_model_runs_in_the_users_scenario_with_a_timed_closure(cli, model_file, rush_file, town_file, tmp_path):
    cli("export", rush_file, "--net", town_file, "--sumo", "-o", tmp_path)
    demand = ["-n", 100, "--begin", "07:00", "--end", "07:10", "--close", "a3-b3,b3-c3,c2-c3@07:02-07:06"]
    counts = cli("simulate", model_file, "--sumocfg", tmp_path / "scenario.sumocfg", *demand)
    assert adding_up(counts)["generated"] == 100
    assert counts["rerouted"] + counts["other_vehicles_rerouted"] > 0


@pytest.mark.usefixtures("sumo_in_this_process")
def test_sumos_own_end_is_kept(rush):
    counts = trajsim_sumo.simulate(rush, sumo_options=["--end", 7 * 3600 + 120])
    assert adding_up(counts)["end_s"] == 7 * 3600 + 120
    assert counts["driving"] > 0
    assert counts["generated"] + counts["due_after_the_end"] == 300
    with pytest.raises(TrajsimError, match="No trip departs"):
        trajsim_sumo.simulate(rush, sumo_options=["--begin", 0, "--end", 60])


def test_closures_are_parsed():
    assert Closure.parse("-1#0,b@23:00-01:00") == (["-1#0", "b"], 82_800, 90_000)
    assert Closure.parse("a@07:30") == (["a"], 27_000, None)
    assert Closure.parse("a@00:00-00:10").not_before(85_000) == (["a"], 86_400, 87_000)
    assert Closure.parse("a") == (["a"], 0, None)


@pytest.mark.usefixtures("sumo_in_this_process")
def test_observed_speeds_bring_durations_to_the_observed(cli, model_file, trips_file, held_out, town_file, tmp_path):
    slow = trips_file.with_name("slow.parquet")
    from dataclasses import replace

    replace(held_out, exit_s=1.5 * held_out.exit_s)[:300].save(slow)
    observed = 1.5 * held_out[:300].duration_s.mean()
    cli("export", slow, "--net", town_file, "--sumo", "-o", tmp_path)
    drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)
    assert mean_duration(tmp_path / "tripinfo.xml") < 0.8 * observed
    cli("export", slow, "--net", town_file, "--sumo", "--observed-speeds", "-o", tmp_path)
    schema = etree.XMLSchema(file=str(sumo_programs.packaged_home() / "data/xsd/additional_file.xsd"))
    schema.assertValid(etree.parse(tmp_path / "speeds.add.xml"))
    drive("-c", tmp_path / "scenario.sumocfg", folder=tmp_path)
    assert mean_duration(tmp_path / "tripinfo.xml") == pytest.approx(observed, rel=0.07)
    cli("simulate", model_file, "--observed-speeds", "--", "--tripinfo-output", tmp_path / "live.xml")
    assert mean_duration(tmp_path / "live.xml") == pytest.approx(held_out.duration_s.mean(), rel=0.07)


def test_sumos_reason_reaches_the_user(cli, rush_file, town_file, tmp_path):
    assert "no-such-option" in cli.refusal("simulate", rush_file, "--net", town_file, "--", "--no-such-option")
    (tmp_path / "bad.xml").write_text(
        '<routes><vehicle id="v" depart="25300"><route edges="a0-b0 f6-g6"/></vehicle></routes>'
    )
    assert "has no valid route" in cli.refusal(
        "simulate", rush_file, "--net", town_file, "--", "-r", tmp_path / "bad.xml"
    )


def command(*arguments):
    return [sys.executable, "-m", "trajsim", "simulate", "--json", *map(str, arguments)]


def test_it_joins_a_waiting_sumo_beside_another_client(rush_file, town_file, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["-n", town_file, "-b", 25_200, "--remote-port", port, "--num-clients", 2, "--no-step-log"]
    with (
        subprocess.Popen([sumo_programs.program("sumo"), *map(str, options)]),
        subprocess.Popen(
            command(rush_file, "--net", town_file, "--port", port, "--order", 2), stdout=subprocess.PIPE
        ) as ours,
    ):
        other, seen = traci.connect(port, host="127.0.0.1"), set()
        other.setOrder(1)
        for _ in range(1500):
            other.simulationStep()
            seen.update(other.simulation.getArrivedIDList())
        other.close()
        assert b'"arrived": 300' in ours.stdout.read()
    assert len(seen) == 300


@linux_only
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_socket_is_opened_and_no_process_is_left(model_file, tmp_path, how):
    summary = tmp_path / "summary.xml"
    arguments = command(model_file, "--endless", "--begin", "07:00", "--", "--summary-output", summary)
    # A test run in the background inherits an ignored SIGINT, which a terminal's process does not have.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    parent = subprocess.Popen(arguments, stderr=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=as_in_a_terminal)
    try:
        while not (summary.exists() and summary.stat().st_size > 10_000):
            assert parent.poll() is None
            time.sleep(0.05)
        (child,) = (
            Path("/proc", pid) for pid in Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        )
        assert not [fd for fd in (child / "fd").iterdir() if str(fd.readlink()).startswith("socket:")]
        os.kill(parent.pid, how)
        out, err = parent.communicate(timeout=60)
        assert b"Traceback" not in err
        if how == signal.SIGINT:  # the documented end of endless demand
            assert parent.returncode == 0
            assert adding_up(json.loads(out))["generated"] > 0
    finally:
        parent.kill()
    for _ in range(400):
        try:
            if not (child / "cmdline").read_bytes():
                break
        except OSError:
            break
        time.sleep(0.05)
    else:
        pytest.fail("the child is still running")
    assert summary.read_text().rstrip().endswith("</summary>")


def test_a_run_fails_if_sumo_has_refused_a_vehicle(cli, town, town_file, tmp_path):
    """Roadworks shut the kerb lane, on which the van is to park. The road stays open, so that is no closure."""
    net = converted(town_file, tmp_path, edge='<edge id="b0-c0" numLanes="2"/>')
    routes = [along("a0 b0 c0"), along("b0 c0 d0"), along("a3 b3 c3")]
    legs = trajsim.Trips.from_routes(
        trajsim.read_network(net), routes, depart_ms=NOON_MS + 200_000 * np.array([1, 2, 0])
    )
    extras = {"person_id": pa.array(["van", "van", "car"]), trajsim.tours.PARKED: pa.nulls(3, pa.float64())}
    replace(legs, extras=extras).save(tmp_path / "legs.parquet")
    (tmp_path / "works.xml").write_text(
        '<additional><rerouter id="works" edges="g5-g6"><interval begin="0" end="86400">'
        '<closingLaneReroute id="b0-c0_0"/></interval></rerouter></additional>'
    )
    outputs = ["-a", tmp_path / "works.xml", "--tripinfo-output", tmp_path / "trips.xml"]
    code = run(list(map(str, ["simulate", tmp_path / "legs.parquet", "--net", net, "--", *outputs])))
    out, err = cli.capture.readouterr()
    assert (code, out) == (1, "")
    assert "SUMO refused the trip van" in err
    assert "SUMO refused 1 of the 2 vehicles" in err.splitlines()[-1]
    assert len(arrivals(tmp_path / "trips.xml")) == 1
