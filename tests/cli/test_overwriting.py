"""An output replaces only what trajsim wrote, of the same kind and unedited. An input is never replaced."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import trajsim
from trajsim import TrajsimError
from trajsim._support import INVENTORY, scratch_folder

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("name", ["scenario.sumocfg", "network.net.xml.gz", "trips.csv"])
def test_an_export_leaves_the_users_files_of_its_names_alone(cli, model_file, tmp_path, name):
    (tmp_path / name).write_text("mine")
    (tmp_path / "notes.txt").write_text("mine too")
    before = contents(tmp_path)
    command = ["export", model_file, "--sumo", "--csv", "-n", 5, "-o", tmp_path]
    message = cli.refusal(*command)
    assert name in message
    assert "--force" in message
    assert contents(tmp_path) == before
    cli(*command, "--force")
    cli(*command, "--seed", 1)
    assert (tmp_path / "notes.txt").read_text() == "mine too"
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b" ")
    assert "has been edited" in cli.refusal(*command)


def test_no_real_or_stale_file_outlives_an_export(cli, model_file, trips_file, town_file, tmp_path):
    real = [
        "export",
        trips_file,
        "--net",
        town_file,
        "--sumo",
        "--csv",
        "--geojson",
        "--format",
        "libcity",
        "-o",
        tmp_path,
    ]
    for _ in range(2):
        cli(*real)
    synthetic = ["export", model_file, "--sumo", "-n", 5, "-o", tmp_path]
    assert "real trips" in cli.refusal(*synthetic)
    assert "trips.csv" in cli(*synthetic, "--force")["removed"]
    assert set(contents(tmp_path)) == {INVENTORY, "trips.rou.xml", "network.net.xml.gz", "scenario.sumocfg"}


def test_an_export_may_read_the_network_in_its_own_folder(cli, trips_file, town_file, tmp_path):
    cli("export", trips_file, "--net", town_file, "--sumo", "-o", tmp_path)
    for form in ("--sumo", "--csv"):
        cli("export", trips_file, "--net", tmp_path / "network.net.xml.gz", form, "-o", tmp_path)
    assert set(contents(tmp_path)) == {INVENTORY, "trips.csv", "network.net.xml.gz"}


@pytest.mark.parametrize("source", ["", "*.parquet"])
def test_an_input_is_never_replaced_and_an_output_is_never_read(cli, gps_file, town_file, tmp_path, source):
    pq.write_table(pyarrow.csv.read_csv(gps_file).slice(0, 300), tmp_path / "day1.parquet")
    before = contents(tmp_path)
    command = ["match", tmp_path / source, "--net", town_file, "-o"]
    assert "also an input" in cli.refusal(*command, tmp_path / "day1.parquet", "--force")
    assert contents(tmp_path) == before
    assert [cli(*command, tmp_path / "trips.parquet")["rows"] for _ in range(2)] == [300, 300]


def test_a_file_of_another_kind_or_an_edited_one_needs_force(cli, model_file, model, tmp_path):
    other = Path(shutil.copy(model_file, tmp_path / "other.trajsim"))
    assert "holds a model" in cli.refusal("generate", model_file, "-n", 5, "-o", other)
    model.save(other)
    with zipfile.ZipFile(other, "a") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(TrajsimError, match="edited"):
        model.save(other)

    trips = tmp_path / "trips.parquet"
    command = ["generate", model_file, "-n", 5, "-o", trips]
    cli(*command)
    pq.write_table(pq.read_table(trips).slice(1), trips)
    assert "edited" in cli.refusal(*command)
    assert cli(*command, "--force")["trips"] == cli(*command)["trips"] == 5


def test_a_file_without_a_seal_is_replaced_only_by_force(model, held_out, tmp_path):
    for content, name in ((model, "routes.trajsim"), (held_out, "trips.parquet")):
        path = shutil.copy(FORMAT_1 / name, tmp_path)
        with pytest.raises(TrajsimError, match="force=True"):
            content.save(path)
        content.save(path, force=True)
        content.save(path)


def test_networks_pages_splits_and_the_demo(cli, town, town_file, trips_file, model_file, tmp_path):
    town.to_geodataframe().to_csv(tmp_path / "roads.csv", index=False)
    commands = {
        "n.net.xml": ["network", tmp_path / "roads.csv", "-o", tmp_path / "n.net.xml"],
        "r.html": ["evaluate", model_file, "--real", trips_file, "--no-utility", "--html", tmp_path / "r.html"],
        "train.parquet": ["split", trips_file, "--net", town_file, "--unit", "trip", "-o", tmp_path],
    }
    for name, command in commands.items():
        cli(*command)
        cli(*command)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"a", b"A", 1))
        assert "--force" in cli.refusal(*command)
    (tmp_path / "gps.csv").write_text("mine")
    assert "gps.csv" in cli.refusal("demo", "-o", tmp_path)


def test_a_file_that_is_open_elsewhere_undoes_the_whole_export(model, tmp_path, monkeypatch):
    trajsim.export(model.generate(5), ["sumo", "csv"], tmp_path)
    before = contents(tmp_path)
    replace = Path.replace

    def as_on_windows(source, target):
        if source == tmp_path / "trips.csv":
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(TrajsimError, match=r"trips\.csv can't be replaced"):
        trajsim.export(model.generate(6), ["sumo", "csv"], tmp_path)
    assert contents(tmp_path) == before


def test_the_draft_of_a_killed_run_is_cleared_and_that_of_a_living_one_is_not(held_out, tmp_path):
    killed = (
        "import os, sys, pathlib, trajsim._support as s\nwith s.scratch_folder(pathlib.Path(sys.argv[1])): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with scratch_folder(tmp_path) as living:
        held_out[:3].save(tmp_path / "trips.parquet")
        assert {file.name for file in tmp_path.iterdir()} == {"trips.parquet", living.parent.name}
