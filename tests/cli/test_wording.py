"""Without --json, a command says in a few lines what came out, what needs a decision, and what it wrote."""

import pytest

import trajsim
from schemes import converted
from trajsim.cli import run, saying


@pytest.fixture
def printed(capfd):
    def printed(*words):
        assert run(list(map(str, words))) == 0
        lines = capfd.readouterr().out.splitlines()
        assert 0 < len(lines) <= 14
        assert not any(set("{}") & set(line) for line in lines)
        return lines

    return printed


def test_a_study_from_gps_to_a_comparison(printed, gps_file, town_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "gps.csv").open("w") as gps:
        gps.write(gps_file.read_text() + "lost,,,\n")
    matched = printed("match", "gps.csv", "--net", town_file, "-o", "t.parquet")
    trips = trajsim.read_trips("t.parquet", trajsim.read_network(town_file))
    assert matched[0] == f"There are {len(trips)} trips."
    assert any(line.startswith("Rows left out:") and "(1)" in line for line in matched)
    assert matched[-1] == "Wrote t.parquet."
    assert "Origin: real." in printed("info", "t.parquet")
    assert "Origin: synthetic." in printed("train", "t.parquet", "--net", town_file, "--model", "logit", "-o", "m")
    assert "Origin: synthetic." in printed("info", "m")

    (tmp_path / "c.csv").write_text(
        "edge,begin,end,count\nc3-d3,08:00,09:00,90\nd3-c3,08:00,09:00,80\nmars,08:00,09:00,7\n"
    )
    calibrated = printed("calibrate", "m", "--counts", "c.csv", "-o", "all")
    assert {
        "Of 2 hourly counts, 100.0% are met with a GEH under 5.",
        "Counts that are not on the network: mars.",
    } < set(calibrated)
    assert printed("evaluate", "all", "--counts", "c.csv", "--html", "v.html")[-1] == "Wrote v.html."

    edited = converted(town_file, tmp_path, "--remove-edges.explicit", "c3-d3")
    assert "Removed: c3-d3." in printed("adapt", "m", "--net", edited, "-o", "scheme")
    assert any(line.startswith("The largest loss is on edge c3-d3") for line in printed("compare", "m", "scheme"))
    assert printed("assign", "m", "-n", 50, "-o", "a.parquet")[0].startswith("Assigned 50 trips")
    assert printed("export", "m", "-n", 1200, "--csv", "-o", "out") == [
        "Exported 1,200 synthetic trips.",
        "Wrote out/trips.csv.",
    ]
    assert f"{trips.network.allowed.sum()} roads" in printed("info", town_file)[0]


def test_a_sentence_is_left_out_unless_it_has_something_to_say():
    show = saying("{trips} trips.", "{teleports?} teleports.", "Worst: {sites.first.edge}.", "{data.km:.0f} km.")
    assert show({"trips": 0, "teleports": 0, "sites": [], "left_out": {}, "data": "none"}) == "0 trips."
    result = {
        "trips": 1234,
        "teleports": 2,
        "sites": [{"edge": "{trips}"}],
        "data": {"km": 1.6, "left_out": {"late": 3}},
    }
    assert show(result).splitlines() == [
        "1,234 trips.",
        "2 teleports.",
        "Worst: {trips}.",
        "2 km.",
        "Left out: late (3).",
    ]
    many = saying()({"not_met": [{"edge": name} for name in "abcdef"], "not_met_in_all": 250})
    assert many == "Counts that are not met: a, b, c and more. There are 250 in all; --json lists them."
