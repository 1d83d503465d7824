import pytest

import trajsim
from support import drive, in_a_process, same_trips
from trajsim.cli import run


def test_from_gps_to_a_running_scenario(cli, gps_file, town_file, tmp_path):
    model, out = tmp_path / "m.trajsim", tmp_path / "out"
    trained = cli("train", gps_file, "--net", town_file, "-o", model, "--epochs", 0.3, "--adversarial-rounds", 1)
    assert trained["input"]["trips"] == cli("info", model)["data"]["trips"] == 250
    assert [file.name for file in tmp_path.iterdir()] == ["m.trajsim"]
    exported = cli("export", model, "--sumo", "--geojson", "--csv", "-n", 200, "--seed", 1, "-o", out)
    assert (exported["trips"], len(exported["files"])) == (200, 5)
    assert len(drive("-c", out / "scenario.sumocfg", folder=tmp_path)[1]) == 200


def test_match_then_export_the_real_trips(cli, gps_file, town_file, tmp_path):
    assert cli("match", gps_file, "--net", town_file, "-o", tmp_path / "t.parquet")["trips"] == 250
    assert cli("info", tmp_path / "t.parquet")["origin"] == "real"
    assert cli("export", tmp_path / "t.parquet", "--net", town_file, "--csv", "-o", tmp_path)["origin"] == "real"
    assert cli("info", town_file)["timezone"] == "Europe/Berlin"


def test_generate_gives_what_the_sdk_gives(cli, model, model_file, trips_file, town, tmp_path):
    out = tmp_path / "t.parquet"
    report = cli(
        "generate", model_file, "-n", 300, "--seed", 3, "--close", "c3-d3,d3-c3", "--begin", "07:00", "-o", out
    )
    expected = model.generate(300, seed=3, close=["c3-d3", "d3-c3"], begin="07:00")
    assert same_trips(trajsim.read_trips(out, town), expected)
    assert report["left_out"] == expected.report["left_out"]
    assert cli("generate", model_file, "--like", trips_file, "--decode", "best", "-o", out)["trips"] == 1000
    assert cli("info", out)["origin"] == "like-real"


def test_evaluate_prints_tables_and_writes_a_page(model_file, trips_file, tmp_path, capfd):
    arguments = ["evaluate", model_file, "--real", trips_file, "--no-utility", "--html", tmp_path / "r.html"]
    assert run(list(map(str, arguments))) == 0
    assert "flow_r2" in capfd.readouterr().out
    assert (tmp_path / "r.html").stat().st_size > 50_000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("match {tmp}/none.csv --net {net} -o {tmp}/t", "none.csv does not exist"),
        ("match {gps} -o {tmp}/t", "name it with --net"),
        ("match {gps} --net {net} -o {gps}", "is also an input"),
        ("match {gps} --net {gps} -o {tmp}/t", "not a SUMO network"),
        ("match {gps} --net {net} --vclass tank -o {tmp}/t", "not a vehicle class"),
        ("match {gps} --net {net} --timezone Mars -o {tmp}/t", "not a time zone"),
        ("train {trips} --net {other} -o {tmp}/m", "made on another network"),
        ("train {model} --net {net} -o {tmp}/m", "looks like a model"),
        ("generate {trips} -o {tmp}/t", "not a trajsim model"),
        ("generate {model} --like {trips} -n 5 -o {tmp}/t", "--like fixes"),
        ("generate {model} --begin 7pm -o {tmp}/t", "HH:MM"),
        ("generate {model} --date 5.5.2024 -o {tmp}/t", "YYYY-MM-DD"),
        ("generate {model} --close nowhere -o {tmp}/t", "no edge 'nowhere'"),
        ("generate {model} --seed -1 -o {tmp}/t", "seed"),
        ("generate {model}", "Missing option"),
        ("export {model} -o {tmp}/out", "add --sumo"),
        ("export {model} --format kml -o {tmp}/out", "no format 'kml'"),
        ("export {model} --sumo -n 0 -o {tmp}/out", "no trips"),
        ("export {trips} --net {net} --sumo -n 5 -o {tmp}/out", "-n has no effect on the finished trips"),
        ("export {gps} --net {net} --csv --seed 1 -o {tmp}/out", "if it is GPS"),
        ("info {gps}", "trajsim match"),
    ],
)
def test_a_mistake_gets_one_sentence_and_writes_nothing(
    cli, line, message, tmp_path, gps_file, town_file, other_town_file, trips_file, model_file
):
    files = {"gps": gps_file, "net": town_file, "other": other_town_file, "trips": trips_file, "model": model_file}
    assert message in cli.refusal(*(word.format(tmp=tmp_path, **files) for word in line.split()))
    assert not list(tmp_path.iterdir())


def test_help_and_generation_load_nothing_heavy(model_file):
    probe = "import sys, trajsim.cli; trajsim.cli.run(sys.argv[1:]); print(*sys.modules)"
    assert not {"numpy", "torch", "geopandas"} & set(in_a_process("-c", probe, "--help").split())
    generate = ["generate", model_file, "-n", 5, "-o", model_file.with_name("five.parquet")]
    assert not {"torch", "geopandas", "sklearn"} & set(in_a_process("-c", probe, *generate).split())


def test_extreme_requests_end_in_a_sentence(cli, model_file, day_model, tmp_path, monkeypatch):
    day_model.save(tmp_path / "days.trajsim")
    for days in ([], ["--days"]):
        made = cli("generate", tmp_path / "days.trajsim", "-n", 0, *days, "-o", tmp_path / f"none{len(days)}")
        assert made["days" if days else "trips"] == 0
    command = ["generate", model_file, "-o", tmp_path / "t"]
    for scale in ("1e30", "1e9"):
        assert "--scale" in cli.refusal(*command, "--scale", scale)
    (tmp_path / "a.geojson").write_text(
        '{"type": "Polygon", "coordinates": [[[0, 0], [Infinity, 0], [0, 90], [0, 0]]]}'
    )
    assert "no numbers" in cli.refusal(*command, "--close", tmp_path / "a.geojson")

    def exhausted(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(trajsim.TripModel, "draw", exhausted)
    assert "not enough memory" in cli.refusal(*command)
