"""Calibration with loading in the loop, on small roads whose true demand is known."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import trajsim
from schemes import flow_on, scheme
from studies import line_network, written
from trajsim import TrajsimError, clock

HOUR = {"begin": "08:00", "end": "09:00"}


def corridor(folder, *roads):
    """A one-way chain of roads, each given as its id, metres and speed limit."""
    places = np.cumsum([0, *(metres for _, metres, _ in roads)])
    edges = [
        (name, (places[at], 0), (places[at + 1], 0), f'speed="{speed}"') for at, (name, _, speed) in enumerate(roads)
    ]
    return line_network(folder, *edges)


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    """A signal that gives the main road half of the green, and a scenario whose plan gives it most."""
    folder = tmp_path_factory.mktemp("crossing")
    arms = [("in", (-400, 0), (0, 0)), ("out", (0, 0), (400, 0)), ("side", (0, -400), (0, 0))]
    line_network(folder, *((*arm, 'speed="13.9"') for arm in arms))
    scheme(folder / "lines.net.xml", folder, "--tls.set", "n0_0").save(folder / "signal.net.xml")
    links = ElementTree.parse(folder / "signal.net.xml").findall("connection[@tl]")
    order = [each.get("from") for each in sorted(links, key=lambda each: each.get("linkIndex"))]
    phases = "".join(
        f'<phase duration="{seconds}" state="{"".join(light if road == arm else "r" for road in order)}"/>'
        for arm, light, seconds in (("in", "G", 76), ("in", "y", 3), ("side", "G", 8), ("side", "y", 3))
    )
    (folder / "plan.xml").write_text(
        f'<additional><tlLogic id="n0_0" programID="a" type="static">{phases}</tlLogic></additional>'
    )
    (folder / "own.sumocfg").write_text(
        '<configuration><net-file value="signal.net.xml"/><additional-files value="plan.xml"/></configuration>'
    )
    written(folder / "c.csv", "edge,begin,end,count", [("in", "08:00", "09:00", 1200)])
    return folder


def test_in_its_own_scenario_the_count_passes_and_the_uncounted_arm_gets_no_queue(crossing):
    network = trajsim.read_network(crossing / "signal.net.xml")
    model = trajsim.calibrate(network, counts=crossing / "c.csv", sumocfg=crossing / "own.sumocfg")
    report = model.summary["calibration"]
    assert (report["verdict"], report["rests_on"], report["other_roads"]["trust"]) == (
        "PASS",
        "microscopic SUMO",
        "unknown",
    )
    assert report["count_next"][0]["edge"] in ("side", "out")
    trips = model.generate(**HOUR)
    assert flow_on(trips, "in") == pytest.approx(1200, rel=0.04)
    assert flow_on(trips, "side") < 220  # its green lets about 200 through, and the prior would give it six times that
    assert trajsim.validate(model, crossing / "c.csv", sumocfg=crossing / "own.sumocfg").report["passes"]


def test_a_count_that_the_map_cannot_carry_is_kept_and_fails(crossing):
    network = trajsim.read_network(crossing / "signal.net.xml")
    model = trajsim.calibrate(network, counts=crossing / "c.csv", simulate=False)
    assert model.summary["calibration"]["verdict"] == "FAIL"
    assert flow_on(model.generate(**HOUR), "in") == pytest.approx(1200, rel=0.06)
    on_paper, driven = (trajsim.validate(model, crossing / "c.csv", simulate=each).report for each in (False, None))
    assert (on_paper["verdict"], on_paper["passes"], driven["verdict"]) == ("NOT CONFIRMED", False, "FAIL")
    (site,) = driven["sites"]
    assert site["flow"] < 1000
    assert site["low"] <= site["count"] <= site["high"]
    assert driven["worst_sites"][0]["likely_reason"] is None


def test_speeds_tell_the_demand_behind_a_full_bottleneck(tmp_path):
    network = corridor(tmp_path, ("in", 100, 14), ("approach", 1700, 14), ("neck", 100, 4), ("out", 100, 14))
    eight_ms = clock.day_number(clock.parse_date("2024-01-08")) * clock.DAY_MS + 8 * clock.HOUR_MS
    quarters = zip(range(-1, 4), (100, 100, 380, 100, 100), strict=True)
    depart_ms = np.concatenate([eight_ms + 900_000 * at + 900_000 * np.arange(n) // n for at, n in quarters])
    true = trajsim.Trips.from_routes(network, [["in", "approach", "neck", "out"]] * len(depart_ms), depart_ms=depart_ms)
    flows = trajsim.loading.load(true, simulate=False)
    rows = []
    for row in flows.roads(900, eight_ms).query("0 <= interval < 4").itertuples():
        times = [clock.format_time(900_000 * (32 + row.interval + end)) for end in (0, 1)]
        speed = 3.6 * network.length_m[row.road] / (network.free_flow_s[row.road] + row.delay_s)
        rows.append((network.tables.edge_ids[row.road], *times, row.vehicles, round(speed, 1)))
    assert max(row[3] for row in rows if row[0] == "neck") < 290
    counts = written(tmp_path / "c.csv", "edge,begin,end,count,speed_kmh", rows)
    model = trajsim.calibrate(network, counts=counts, simulate=False)
    assert flow_on(model.generate(begin="08:15", end="08:30"), "neck") == pytest.approx(380, rel=0.1)
    hours = trajsim.loading.load(model.generate(begin="07:45", end="09:00"), simulate=False).vehicle_hours
    assert hours == pytest.approx(flows.vehicle_hours, rel=0.2)


def test_the_first_counted_interval_is_whole_whenever_the_export_begins(cli, tmp_path):
    network = corridor(tmp_path, ("in", 1500, 14), ("site", 300, 14), ("out", 300, 14))
    counts = written(tmp_path / "c.csv", "edge,begin,end,count", [("site", "08:00", "09:00", 840)])
    trajsim.calibrate(network, counts=counts, simulate=False).save(tmp_path / "m.trajsim")
    found = []
    for more in (["--begin", "07:00"], ["--begin", "08:00"], ["--begin", "08:00", "--no-under-way"]):
        options = ["--end", "09:00", "--scale", 10, "--format", "flows", "--interval", 5, "-o", tmp_path / "out"]
        cli("export", tmp_path / "m.trajsim", *more, *options)
        flows = pd.read_csv(tmp_path / "out" / "flows.csv")
        assert flows["begin"].min() == more[1]
        found.append(flows.query("edge == 'site' and begin == '08:00'")["count"].sum() / 10)
    assert found[:2] == pytest.approx([70, 70], rel=0.07)
    assert found[2] < 50


def test_a_map_that_lacks_what_slows_the_traffic_gets_speed_signs_and_no_other_does(cli, tmp_path):
    names = [f"road{at}" for at in range(6)]
    network = corridor(tmp_path, *((name, 300, 14) for name in names))
    for speed_kmh, is_slowed in ((46, False), (20, True)):
        counts = written(tmp_path / "c.csv", "edge,count,speed_kmh", [(name, 200, speed_kmh) for name in names])
        model = trajsim.calibrate(network, counts=counts, **HOUR)
        assert model.needs_observed_speeds is is_slowed
        assert model.summary["calibration"]["driven"]["speeds_within_20_percent"] == 1
        if not is_slowed:
            with pytest.raises(TrajsimError, match="times are guesses"):
                trajsim.export(model.generate(**HOUR), "sumo", tmp_path / "out", observed_speeds=model)
    model.save(tmp_path / "m.trajsim")
    for more, has_signs in (([], True), (["--no-observed-speeds"], False)):
        cli(
            "export",
            tmp_path / "m.trajsim",
            "--sumo",
            "--begin",
            "07:00",
            "--end",
            "09:00",
            *more,
            "-o",
            tmp_path / "out",
        )
        assert (tmp_path / "out" / "speeds.add.xml").exists() is has_signs
