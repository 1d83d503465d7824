"""`--scheduler`, on a real Dask cluster of processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from unittest.mock import patch

import dask
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import trajsim
from support import in_a_process, same_trips
from trajsim import TrajsimError
from trajsim.matching import pipeline

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}


@pytest.fixture(scope="module", autouse=True)
def environment():
    """Dask leaves its workers' limits on threads and malloc in ours, where they would slow the later tests."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK) as started, Client(started) as client:
        yield client


@pytest.fixture
def address(cluster):
    cluster.wait_for_workers(2)
    return cluster.scheduler.address


def kill_workers(cluster, count):
    for pid in list(cluster.run(os.getpid).values())[:count]:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("killed", [1, 2])
def test_killed_workers_lose_and_repeat_no_generated_trip(model, cluster, address, killed):
    batches = []
    for batch in model.stream(50_000, seed=1, scheduler=address):
        batches.append(batch)
        if len(batches) == 2:
            kill_workers(cluster, killed)
    assert same_trips(trajsim.Trips.concat(batches), model.generate(50_000, seed=1))


def test_a_killed_worker_loses_and_repeats_no_matched_trip(
    cli, gps_file, town_file, cluster, address, tmp_path, monkeypatch
):
    monkeypatch.setattr(pipeline, "_SHARD_FIXES", 100)
    monkeypatch.setattr("trajsim._support.spill.PIECE_BYTES", 20_000)
    command = "match", gps_file, "--net", town_file, "-o", tmp_path / "trips.parquet"
    report, content, named, calls = cli(*command), command[-1].read_bytes(), pipeline.MatchRun._trips, []

    def with_a_death(*arguments):
        calls.append(None)
        if len(calls) == 3:
            kill_workers(cluster, 1)
        return named(*arguments)

    monkeypatch.setattr(pipeline.MatchRun, "_trips", with_a_death)
    assert cli(*command, "--scheduler", address) == report
    assert command[-1].read_bytes() == content
    assert len(calls) > 10


def test_every_way_to_generate_gives_the_same_file(cli, model_file, day_model, trips_file, address, tmp_path):
    day_model.save(days := tmp_path / "days.trajsim")
    for source, *options in [
        (model_file, "-n", 9000, "--close", "c3-d3", "--decode", "two-stage"),
        (model_file, "--like", trips_file),
        (model_file, "-n", 0),
        (days, "-n", 200),
        (days, "-n", 200, "--days"),
    ]:
        command = "generate", source, *options, "--seed", 5, "--force", "-o", tmp_path / "made.parquet"
        report, table = cli(*command), pq.read_table(command[-1])
        assert cli(*command, "--scheduler", address) == report
        assert pq.read_table(command[-1]).equals(table)


def test_one_worker_with_three_threads_gives_the_same_trips(model):
    with LocalCluster(n_workers=1, threads_per_worker=3, **ON_LOOPBACK) as other:
        assert same_trips(model.generate(13_000, scheduler=other.scheduler_address), model.generate(13_000))


def test_a_program_may_end_with_a_stream_half_read(model_file, address):
    program = "import sys, trajsim; batches = iter(trajsim.load(sys.argv[1]).stream(10**6, scheduler=sys.argv[2]))"
    assert in_a_process("-c", f"{program}; print(len(next(batches)))", model_file, address, timeout=55) == "4096\n"


def test_losing_the_workers_and_then_the_scheduler_is_one_line_each(model_file, tmp_path):
    with LocalCluster(n_workers=1, threads_per_worker=1, **ON_LOOPBACK) as other, Client(other) as client:
        options = ["-n", 10**8, "-o", tmp_path / "t.parquet", "--scheduler", other.scheduler_address]
        command = list(map(str, [sys.executable, "-m", "trajsim", "generate", model_file, *options]))
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while process.poll() is None and not any(client.processing().values()):
            time.sleep(0.1)
        other.scale(0)
        assert process.stderr.readline() == "Generating ...\n"
        assert "has no worker; waiting" in process.stderr.readline()
    assert process.communicate()[1].splitlines() == [
        f"Error: The scheduler at {options[-1]} went away; start it, and run the command again."
    ]
    assert not list(tmp_path.iterdir())


def test_workers_with_another_version_are_named(model, address, monkeypatch):
    monkeypatch.setattr(trajsim, "__version__", "0.0.1")
    with pytest.raises(TrajsimError, match="A worker has trajsim"):
        model.generate(10, scheduler=address)


def test_a_scheduler_that_is_missing_is_named_and_nothing_is_written(cli, model_file, tmp_path, monkeypatch):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        closed.bind(("127.0.0.1", 0))
        command = "generate", model_file, "-o", tmp_path / "t.parquet", "--scheduler"
        assert "No Dask scheduler was reached" in cli.refusal(*command, f"127.0.0.1:{closed.getsockname()[1]}")
        assert "No Dask scheduler was reached" in cli.refusal(*command, "")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "needs Dask" in cli.refusal(*command, f"127.0.0.1:{closed.getsockname()[1]}")
    assert not list(tmp_path.iterdir())


def test_a_failed_connection_leaves_no_thread_behind(model):
    before = set(threading.enumerate())
    with pytest.raises(TrajsimError, match="No Dask scheduler was reached"):
        model.generate(10, scheduler="nonsense://")
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]
