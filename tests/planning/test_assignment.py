"""Assignment, against what theory says must happen, and the whole chain of a study."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import trajsim
from junctions import configuration, crossroads, signal_plan, steady
from schemes import converted, flow_on
from studies import click_road, counts_file, line_network, opened_in_a_browser, passing, quarters_file
from support import NOON_MS, along, routes, same_trips
from trajsim import TrajsimError
from trajsim.data import geh
from trajsim.loading import load
from trajsim.planning.assignment.delays import Slices
from trajsim.planning.assignment.equilibrium import Drivers, rounds_from

HOUR = ("--begin", "08:00", "--end", "09:00", "--no-simulate")
WIDE = 'numLanes="3" speed="14"'


def takes(trips, edge):
    return np.array([edge in route for route in routes(trips)])


@pytest.fixture(scope="module")
def parallel(tmp_path_factory):
    """A short road that narrows to one slow lane, and a long one of two lanes."""
    return line_network(
        tmp_path_factory.mktemp("parallel"),
        ("in", (-300, 0), (0, 0), WIDE),
        ("short", (0, 0), (1400, 0), 'numLanes="1" speed="14"'),
        ("neck", (1400, 0), (1500, 0), 'numLanes="1" speed="4"'),
        ("up", (0, 0), (750, 1100), 'numLanes="2" speed="14"'),
        ("down", (750, 1100), (1500, 0), 'numLanes="2" speed="14"'),
        ("out", (1500, 0), (1800, 0), WIDE),
    )


def test_light_traffic_keeps_its_routes_and_gets_sumos_times(parallel):
    trips = steady(parallel, ["in", "short", "neck", "out"], 400, 10)
    assigned = trajsim.assign(trips)
    assert routes(assigned) == routes(trips)
    assert assigned.duration_s == pytest.approx(load(trips, simulate=True).trips.duration_s)
    report = assigned.report
    assert (report["gap"], report["trips_rerouted"], report["engine"]) == (0, 0, "microscopic SUMO")


@pytest.mark.parametrize("simulate", [False, None], ids=["queue model", "checked in SUMO"])
def test_two_parallel_roads_fill_until_both_take_about_as_long_in_sumo(parallel, simulate, tmp_path):
    trips = steady(parallel, ["in", "short", "neck", "out"], 1500, 20)
    assigned = trajsim.assign(trips, simulate=simulate).checked()
    assert assigned.report["gap"] < 0.02 < 0.3 < assigned.report["rounds"][0]["gap"]
    assert (assigned.trip_id, assigned.depart_ms.tolist()) == (trips.trip_id, trips.depart_ms.tolist())
    run = load(assigned, simulate=True, seed=9)
    is_late = run.trips.depart_ms > NOON_MS + 600_000
    short, long = (np.mean(run.trips.duration_s[is_late & takes(run.trips, edge)]) for edge in ("neck", "up"))
    assert short == pytest.approx(long, rel=0.15 if simulate is None else 0.25)
    assert assigned.duration_s.sum() / 3600 == pytest.approx(run.vehicle_hours, rel=0.1)
    assert run.vehicle_hours < 0.6 * assigned.report["vehicle_hours"]["before"]
    assigned.save(tmp_path / "once.parquet")
    again = trajsim.assign(trajsim.read_trips(tmp_path / "once.parquet", parallel), simulate=simulate)
    assert same_trips(again, assigned)
    assert "rounds" in trajsim.assign(again[1:], simulate=False, rounds=0).report


def test_the_loop_finds_the_equilibrium_of_a_delay_function(parallel):
    """The short way takes 100 s and 0.1 s for each car, and the long one 150 s and 0.05 s: 1,000 of 2,000 take each."""
    trips = trajsim.Trips.from_routes(parallel, [["in", "short", "neck", "out"]] * 2000)
    short, up = parallel.index_of(["short", "up"])
    free_s = np.ones(len(parallel))
    free_s[[short, up]] = 100, 150
    choice = trajsim.LogitRouteChoice(parallel, free_s[parallel.graph.head], scale_s=0)
    drivers = Drivers.of(trips, [(choice, np.arange(2000))], Slices(trips))

    def loading(routed):
        slope = np.zeros(len(parallel))
        slope[[short, up]] = 0.1, 0.05
        return (slope * routed.flows())[None, drivers.turns.road], routed.flows()[short]

    first, *_, last = islice(rounds_from(drivers, loading, np.random.default_rng(0)), 40)
    assert first.outlook.gap == pytest.approx((302 - 152) / 302)
    assert last.detail == pytest.approx(1000, abs=5)


def test_routes_that_sumo_does_not_bear_out_are_not_given(tmp_path):
    """A sign that only SUMO knows slows the way round to a crawl."""
    network = line_network(
        tmp_path,
        ("in", (-300, 0), (0, 0), WIDE),
        ("short", (0, 0), (300, 0), 'speed="5"'),
        ("up", (0, 0), (150, 400), ""),
        ("down", (150, 400), (300, 0), ""),
        ("out", (300, 0), (600, 0), WIDE),
    )
    sign = '<variableSpeedSign id="s" lanes="up_0"><step time="0" speed="0.5"/></variableSpeedSign>'
    sumocfg = configuration(tmp_path, tmp_path / "lines.net.xml", additional=sign)
    trips = steady(network, ["in", "short", "out"], 1400, 4)
    assigned = trajsim.assign(trips, sumocfg=sumocfg, sumo_rounds=1)
    assert assigned.report["rounds"][-1]["vehicle_hours"] < assigned.report["rounds"][0]["vehicle_hours"]
    assert routes(assigned) == routes(trips)
    assert "No better routes" in assigned.report["note"]
    with pytest.raises(TrajsimError, match="can't run variable speed signs"):
        trajsim.assign(trips, sumocfg=sumocfg, simulate=False)


def test_relief_saves_a_model_the_time_that_its_queue_took(tmp_path):
    """The model learns the times of a queue in SUMO. With the neck widened, it must save what SUMO saves."""
    networks = {}
    for lanes in (1, 2):
        (tmp_path / str(lanes)).mkdir()
        networks[lanes] = line_network(
            tmp_path / str(lanes),
            ("in", (0, 0), (100, 0), 'numLanes="2" speed="14"'),
            ("approach", (100, 0), (1600, 0), 'numLanes="2" speed="14"'),
            ("neck", (1600, 0), (1800, 0), f'numLanes="{lanes}" speed="6"'),
            ("out", (1800, 0), (1900, 0), 'numLanes="2" speed="14"'),
        )
    seen = load(steady(networks[1], ["in", "approach", "neck", "out"], 1500, 15), simulate=True).trips
    model = trajsim.LogitModel().fit(seen, keep_habits=True)
    drawn = model.generate()
    same, relieved = (trajsim.assign(each, simulate=False) for each in (model, trajsim.adapt(model, networks[2])))
    assert same.duration_s.sum() == pytest.approx(drawn.duration_s.sum(), rel=0.12)
    true = load(trajsim.adapt(drawn, networks[2]), simulate=True).vehicle_hours
    assert true < 0.75 * same.duration_s.sum() / 3600
    saved = load(drawn, simulate=True).vehicle_hours - true
    assert (same.duration_s.sum() - relieved.duration_s.sum()) / 3600 == pytest.approx(saved, rel=0.2)


def test_braess_a_new_link_makes_everyone_slower(tmp_path):
    narrow = 'numLanes="1" speed="4" length="60" priority="5"'  # it need not give way where it merges
    roads = [
        ("in", (-300, 0), (0, 0), WIDE),
        ("sa", (0, 0), (500, 300), narrow),
        ("at", (500, 300), (1000, 0), f'{WIDE} length="3000"'),
        ("sb", (0, 0), (500, -300), f'{WIDE} length="3000"'),
        ("bt", (500, -300), (1000, 0), narrow),
        ("out", (1000, 0), (1300, 0), WIDE),
    ]
    hours = []
    for link in ([], [("ab", (500, 300), (500, -300), f'{WIDE} length="30"')]):
        network = line_network(tmp_path, *roads, *link)
        assigned = trajsim.assign(
            steady(network, ["in", "sa", "ab", "bt", "out"] if link else ["in", "sa", "at", "out"], 1300, 60),
            simulate=False,
        )
        hours.append(assigned.duration_s[-1000:].mean())
    assert flow_on(assigned, "ab") > 100
    assert hours[1] > 1.3 * hours[0]


def test_closed_roads_stay_closed_under_load(logit_model):
    assigned = trajsim.assign(
        logit_model, n=5000, begin="08:00", end="08:20", close="c3-d3", rounds=8, simulate=False
    ).checked()
    assert assigned.report["trips_rerouted"] > 200
    assert flow_on(assigned, "c3-d3") == 0


@pytest.fixture(scope="module")
def city(logit_model, town, tmp_path_factory):
    """A calibrated town, some of whose roads are well filled."""
    folder = tmp_path_factory.mktemp("city")
    flows = passing(logit_model.generate(9000, begin="07:00", end="09:00"), 8, 9)
    counts = counts_file(folder / "counts.csv", town, flows, np.argsort(-flows)[:60:3])
    trajsim.calibrate(logit_model, counts=counts, simulate=False).save(folder / "city.trajsim")
    return folder


def test_the_congestion_that_counts_hold_is_not_counted_twice(city, town):
    model = trajsim.load(city / "city.trajsim")
    counts = trajsim.read_counts(city / "counts.csv", town)
    assigned = trajsim.assign(model, begin="07:00", end="09:00", simulate=False)
    assert assigned.report["trips_rerouted"] == 0
    assert geh(trajsim.validate(assigned, counts, simulate=False).flow, counts.count).max() < 5
    assert (
        trajsim.assign(model, begin="08:00", end="08:15", scale=3, rounds=5, simulate=False).report["trips_rerouted"]
        > 100
    )


def test_whatever_is_added_to_a_calibrated_model_adds_to_its_congestion(city, town):
    model = trajsim.load(city / "city.trajsim")

    def delay_hours(source, **more):
        """The hours that assignment adds to those of the trips as they are drawn."""
        hours = {"begin": "08:00", "end": "08:15", **more}
        assigned = trajsim.assign(source, rounds=0, simulate=False, **hours)
        return (assigned.duration_s.sum() - source.generate(**hours).duration_s.sum()) / 3600

    doubled = delay_hours(model, scale=2)
    assert delay_hours(model) == pytest.approx(0, abs=0.01)
    assert doubled > 10
    by_rate = model.replace(departures=replace(model.departures, rate=2 * model.departures.rate))
    by_rate.save(city / "doubled.trajsim")
    assert delay_hours(trajsim.load(city / "doubled.trajsim")) == pytest.approx(doubled, rel=0.01)
    by_segment = model.replace(segments=[*model.segments, model.segments[0].replace(key="growth")])
    assert delay_hours(by_segment) == pytest.approx(doubled, rel=0.25)
    # All but one of the roads across the town's middle are tolled, so their traffic crowds onto that one.
    tolled = town.index_of([f"c{row}-d{row}" for row in range(1, 7)])
    costs = model.route_choice.costs + 3000 * np.isin(town.graph.head, tolled)
    assert delay_hours(model.replace(route_choice=model.route_choice.with_costs(costs))) > 1


def study(cli, city, town_file, net, folder, *more):
    cli("adapt", city / "city.trajsim", "--net", net, "-o", folder / "scheme.trajsim")
    cli("assign", city / "city.trajsim", *HOUR, "-o", folder / "base.parquet")
    cli("assign", folder / "scheme.trajsim", *HOUR, "-o", folder / "scheme.parquet")
    return cli(
        "compare",
        folder / "base.parquet",
        folder / "scheme.parquet",
        "--net",
        town_file,
        "--scheme-net",
        net,
        "--no-simulate",
        *more,
    )


def test_an_edit_that_changes_nothing_shows_no_difference(cli, city, town_file, tmp_path):
    report = study(cli, city, town_file, converted(town_file, tmp_path, "--prefix", "new"), tmp_path)
    assert [each["change"] for each in report["totals"].values()] == pytest.approx([0] * 5, abs=0.05)
    assert report["roads_that_gain"] == report["roads_that_lose"] == []
    assert report["diverted"]["trips"] == 0


def test_a_removed_road_shows_in_the_tables_and_on_the_page(cli, city, town, town_file, tmp_path):
    net = converted(town_file, tmp_path, "--remove-edges.explicit", "c3-d3")
    report = study(
        cli,
        city,
        town_file,
        net,
        tmp_path,
        "--html",
        tmp_path / "page.html",
        "--zones",
        quarters_file(tmp_path / "z.xml", town),
    )
    base = trajsim.read_trips(tmp_path / "base.parquet", town)
    scheme = trajsim.read_trips(tmp_path / "scheme.parquet", trajsim.read_network(net))
    before = flow_on(base, "c3-d3")
    assert report["roads_that_lose"][0] == {"edge": "c3-d3", "base": before, "scheme": 0, "change": -before}
    assert (
        report["diverted"]["trips"] == sum(a != b for a, b in zip(routes(base), routes(scheme), strict=True)) >= before
    )
    own_hours = (scheme.duration_s.sum() - base.duration_s.sum()) / 3600
    assert report["vehicle_hours_by_the_trips_own_times"]["change"] == pytest.approx(own_hours, abs=0.02)
    hours = load(scheme, simulate=False).vehicle_hours - load(base, simulate=False).vehicle_hours
    assert report["engine"] == "the queue model"
    assert report["totals"]["vehicle_hours"]["change"] == pytest.approx(hours, abs=0.02)
    assert sum(
        each["change_in_hours"] for each in report["zones_that_gain"] + report["zones_that_lose"]
    ) == pytest.approx(hours, abs=0.05)
    with opened_in_a_browser(tmp_path / "page.html") as page:
        assert f"vehicles gained or lost: {-before}" in click_road(page, "c3-d3 (removed)")
        page.select_option("#layer", index=2)
        assert page.inner_text("#details").splitlines()[2] == "vehicles after: 0"


def test_sumo_gives_each_difference_its_interval(town):
    direct, round_about = (steady(town, along(way), 300, 10) for way in ("a3 b3 c3 d3", "a3 b3 b4 c4 c3 d3"))
    report = trajsim.compare(direct, round_about, seeds=3).report
    assert report["totals"]["vehicle_km"]["change"] == pytest.approx(50 * 0.4, rel=0.01)
    low, high = report["totals"]["vehicle_hours"]["interval"]
    assert 0.5 < low < high < 1.2
    assert report["diverted"]["where"] == [{"after": "a3-b3", "onto": "b3-b4", "trips": 50}]
    assert trajsim.compare(direct, direct, simulate=True, seeds=2).report["totals"]["vehicle_hours"]["interval"] == [
        0,
        0,
    ]
    assert report["of"] == "microscopic SUMO with 3 seeds"


@pytest.mark.parametrize("engine", [["--seeds", 2], ["--no-simulate"]], ids=["SUMO", "queue model"])
def test_a_signal_plan_in_the_schemes_scenario_costs_what_arithmetic_says(cli, tmp_path, engine):
    """The red grows from 24 s to 54 s of 90. A lone car then waits (54² - 24²) / 180 = 13 s more, and its stops."""
    network, net = crossroads(tmp_path, 'type="traffic_light"')
    steady(network, ["wc", "ce"], 211, 60).save(tmp_path / "t.parquet")
    scenarios = []
    for side, green_s in (("--sumocfg", 66), ("--scheme-sumocfg", 36)):
        scenarios += [side, configuration(tmp_path / side[2:], net, additional=signal_plan("own", green_s))]
    report = cli("compare", tmp_path / "t.parquet", tmp_path / "t.parquet", *scenarios, *engine)
    assert 13 < 3600 * report["totals"]["vehicle_hours"]["change"] / 211 < 19


def test_a_network_that_is_named_for_one_model_serves_both_sides_and_a_forgotten_one_is_refused(
    cli, city, town_file, tmp_path
):
    slow = converted(town_file, tmp_path, "--speed.factor", 0.5)
    model = city / "city.trajsim"
    how = "-n", 60, "--no-simulate"
    assert cli("compare", model, model, "--net", slow, *how)["totals"]["vehicle_hours"]["change"] == 0
    sides = [
        trajsim.assign(trajsim.load_for_city(model, trajsim.CityOptions(net=net)), n=60, simulate=False)
        for net in (None, slow)
    ]
    with pytest.raises(TrajsimError, match="assigned on different networks"):
        trajsim.compare(sides[0], replace(sides[1], network=sides[0].network))
