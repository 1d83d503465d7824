"""Live runs on a real machine: another SUMO, odd paths and a full disk."""

import shutil
import sys
import tempfile
from types import SimpleNamespace

import pytest

import trajsim
import trajsim_sumo
from support import adding_up, along
from trajsim import TrajsimError, sumo_programs
from trajsim_sumo.scenario import require_whole


@pytest.fixture
def one_trip(town):
    return trajsim.Trips.from_routes(town, [along("a0 b0 c0")])


def test_a_server_that_would_give_false_counts_is_refused(one_trip):
    old = SimpleNamespace(getVersion=lambda: (21, "SUMO 1.22.0"))
    with pytest.raises(TrajsimError, match=r"needs SUMO 1\.23\.1 or later, and this is SUMO 1\.22\.0"):
        trajsim_sumo.DemandInjector(old, one_trip)


def test_the_run_says_which_sumo_it_is(one_trip, tmp_path, monkeypatch, caplog):
    (tmp_path / "bin").mkdir()
    shutil.copy(sumo_programs.program("sumo"), tmp_path / "bin")
    monkeypatch.setenv("SUMO_HOME", str(tmp_path))
    assert trajsim_sumo.simulate(one_trip)["sumo"].endswith("from the libsumo package")
    assert "SUMO_HOME is not used" in caplog.text


def test_commas_and_percent_signs_in_paths(cli, one_trip, town_file, tmp_path, monkeypatch):
    odd = tmp_path / "50%, or more"
    odd.mkdir()
    monkeypatch.setenv("TMPDIR", str(odd))
    monkeypatch.setattr(tempfile, "tempdir", None)
    one_trip.save(odd / "trip.parquet")
    net = shutil.copy(town_file, odd / "my town.net.xml")
    cli("export", odd / "trip.parquet", "--net", net, "--sumo", "--observed-speeds", "-o", odd / "out")
    (odd / "own.sumocfg").write_text('<configuration><net-file value="my%20town.net.xml"/></configuration>')
    for where in (["--net", net], ["--sumocfg", odd / "own.sumocfg"]):
        assert adding_up(cli("simulate", odd / "trip.parquet", *where))["arrived"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_fails_the_run(one_trip, tmp_path):
    with pytest.raises(TrajsimError, match="cut short"):
        trajsim_sumo.simulate(one_trip, sumo_options=["--tripinfo-output", "/dev/full"])
    whole = tmp_path / "info.xml"
    trajsim_sumo.simulate(one_trip, sumo_options=["--tripinfo-output", whole])
    whole.write_bytes(whole.read_bytes()[:-20])
    with pytest.raises(TrajsimError, match="cut short"):
        require_whole([whole])
