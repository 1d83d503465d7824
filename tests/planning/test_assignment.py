"""Assignment, against what theory says must happen, and the whole chain of a study."""

from dataclasses import replace

import numpy as np
import pytest

import trajsim
from schemes import converted, flow_on
from studies import click_road, counts_file, line_network, opened_in_a_browser, passing, quarters_file
from support import NOON_MS, along, routes
from trajsim import TrajsimError
from trajsim.data import geh
from trajsim.loading.sumo_runs import drive
from trajsim.planning.assignment.queues import waits_of

HOUR = ("--begin", "08:00", "--end", "09:00")
WIDE = 'numLanes="3" speed="14"'


def steady(network, route, per_hour, minutes=30):
    count = per_hour * minutes // 60
    return trajsim.Trips.from_routes(
        network, [route] * count, depart_ms=NOON_MS + 3_600_000 * np.arange(count) // per_hour
    )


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


def test_a_queue_grows_as_arithmetic_says(parallel):
    """Only the narrowest road delays: the last of n vehicles waits for n headways, less the time since the first."""
    trips = steady(parallel, ["short", "neck", "out"], 1500)
    usual_s = (trips.exit_s - trips.enter_s).astype(float)
    waits = waits_of(parallel, trips.paths, (trips.depart_ms - NOON_MS) / 1000, usual_s, np.ones(len(trips)))
    assert waits[-3:] == pytest.approx([0, 749 * ((1.5 + 7.5 / 2.83) / 0.94 - 2.4), 0], abs=0.1)


@pytest.mark.parametrize("main_flow", [300, 900])
def test_a_side_street_lets_out_as_many_as_in_sumo(tmp_path, main_flow):
    main, side = 'speed="14" priority="9"', 'speed="14" priority="1"'
    network = line_network(
        tmp_path,
        ("west", (-300, 0), (0, 0), main),
        ("east", (0, 0), (300, 0), main),
        ("south", (0, -300), (0, 0), side),
        ("north", (0, 0), (0, 300), side),
    )
    planned = [["west", "east"]] * (main_flow // 2) + [["south", "north"]] * 700
    depart_s = np.random.default_rng(0).integers(1800, size=len(planned)).astype(float)
    trips = trajsim.Trips.from_routes(network, planned, depart_ms=NOON_MS + 1000 * depart_s)
    usual_s = (trips.exit_s - trips.enter_s).astype(float)
    waits = waits_of(network, trips.paths, depart_s, usual_s, np.ones(len(trips)))[::2]
    is_side = takes(trips, "north")
    ours = (is_side & (depart_s + trips.duration_s + waits < 1800)).sum()
    driven = drive(trips).trips
    in_sumo = (takes(driven, "north") & ((driven.depart_ms - NOON_MS) / 1000 + driven.duration_s < 1800)).sum()
    assert ours == pytest.approx(in_sumo, rel=0.2)
    assert in_sumo < 600
    assert waits[~is_side].mean() < 3


def test_light_traffic_keeps_its_routes_and_times(parallel):
    trips = steady(parallel, ["in", "short", "neck", "out"], 400)
    assigned = trajsim.assign(trips)
    assert routes(assigned) == routes(trips)
    assert assigned.duration_s == pytest.approx(trips.duration_s)
    assert (assigned.report["gap"], assigned.report["trips_rerouted"]) == (0, 0)
    assert assigned.report["overflowing_roads"] == []


def test_a_queue_that_outgrows_its_road_is_named(parallel):
    """Of 1,500 cars an hour only some 800 pass the neck, which holds 13."""
    assigned = trajsim.assign(steady(parallel, ["short", "neck", "out"], 1500))
    assert assigned.report["overflowing_roads"] == ["neck"]


@pytest.mark.parametrize("options", [{}, {"simulate": True, "sumo_rounds": 5}], ids=["capacity model", "refined"])
def test_two_parallel_roads_fill_until_both_take_about_as_long_in_sumo(parallel, options):
    trips = steady(parallel, ["in", "short", "neck", "out"], 2000)
    assigned = trajsim.assign(trips, **options).checked()
    gaps = [each["gap"] for each in assigned.report["rounds"]]
    assert gaps[-1] < 0.01 < 0.3 < gaps[0]
    assert (assigned.trip_id, assigned.depart_ms.tolist()) == (trips.trip_id, trips.depart_ms.tolist())
    run = drive(assigned)
    is_late = run.trips.depart_ms > NOON_MS + 600_000
    short, long = (
        np.mean((run.trips.duration_s + run.waiting_s)[is_late & takes(run.trips, edge)]) for edge in ("neck", "up")
    )
    assert short == pytest.approx(long, rel=0.15 if options else 0.25)
    assert run.vehicle_hours < 0.6 * drive(trips).vehicle_hours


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
            steady(network, ["in", "sa", "ab", "bt", "out"] if link else ["in", "sa", "at", "out"], 1300, 60)
        )
        hours.append(assigned.duration_s[-1000:].mean())
    assert flow_on(assigned, "ab") > 100
    assert hours[1] > 1.3 * hours[0]


def test_closed_roads_stay_closed_under_load(logit_model):
    assigned = trajsim.assign(logit_model, n=5000, begin="08:00", end="08:20", close="c3-d3", rounds=8).checked()
    assert assigned.report["trips_rerouted"] > 200
    assert flow_on(assigned, "c3-d3") == 0


@pytest.fixture(scope="module")
def city(logit_model, town, tmp_path_factory):
    """A calibrated town, some of whose roads are well filled."""
    folder = tmp_path_factory.mktemp("city")
    flows = passing(logit_model.generate(9000, begin="07:00", end="09:00"), 8, 9)
    counts = counts_file(folder / "counts.csv", town, flows, np.argsort(-flows)[:60:3])
    trajsim.calibrate(logit_model, counts=counts).save(folder / "city.trajsim")
    return folder


def test_the_congestion_that_counts_hold_is_not_counted_twice(city, town):
    model = trajsim.load(city / "city.trajsim")
    counts = trajsim.read_counts(city / "counts.csv", town)
    assigned = trajsim.assign(model, begin="07:00", end="09:00")
    assert assigned.report["trips_rerouted"] == 0
    assert geh(trajsim.validate(assigned, counts).flow, counts.count).max() < 5
    assert trajsim.assign(model, begin="08:00", end="08:15", scale=3, rounds=5).report["trips_rerouted"] > 100


def test_whatever_is_added_to_a_calibrated_model_adds_to_its_congestion(city, town):
    model = trajsim.load(city / "city.trajsim")

    def delay_hours(source, **more):
        """The hours that assignment adds to those of the trips as they are drawn."""
        hours = {"begin": "08:00", "end": "08:15", **more}
        assigned = trajsim.assign(source, rounds=0, **hours)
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
        "compare", folder / "base.parquet", folder / "scheme.parquet", "--net", town_file, "--scheme-net", net, *more
    )


def test_an_edit_that_changes_nothing_shows_no_difference(cli, city, town_file, tmp_path):
    report = study(cli, city, town_file, converted(town_file, tmp_path, "--prefix", "new"), tmp_path)
    assert [each["percent"] for each in report["totals"].values()] == pytest.approx([0] * 4, abs=0.05)
    assert report["roads_that_gain"] == report["roads_that_lose"] == report["notes"] == []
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
    hours = (scheme.duration_s.sum() - base.duration_s.sum()) / 3600
    assert report["totals"]["vehicle_hours"]["change"] == pytest.approx(hours, abs=0.02)
    assert sum(
        each["change_in_hours"] for each in report["zones_that_gain"] + report["zones_that_lose"]
    ) == pytest.approx(hours, abs=0.05)
    with opened_in_a_browser(tmp_path / "page.html") as page:
        assert f"change in vehicles: {-before}" in click_road(page, "c3-d3 (removed)")
        page.select_option("#layer", label="After")
        assert page.inner_text("#details").splitlines()[1] == "vehicles after: 0"


def test_sumo_gives_each_difference_its_interval(town):
    direct, round_about = (steady(town, along(way), 300, 10) for way in ("a3 b3 c3 d3", "a3 b3 b4 c4 c3 d3"))
    report = trajsim.compare(direct, round_about, simulate=True, seeds=3).report
    assert report["totals"]["vehicle_km"]["change"] == pytest.approx(50 * 0.4, rel=0.01)
    low, high = report["totals"]["vehicle_hours"]["interval"]
    assert 0.5 < low < high < 1.2
    assert report["diverted"]["where"] == [{"after": "a3-b3", "onto": "b3-b4", "trips": 50}]
    assert trajsim.compare(direct, direct, simulate=True, seeds=2).report["totals"]["vehicle_hours"]["interval"] == [
        0,
        0,
    ]
    with pytest.raises(TrajsimError, match="`seeds` has no effect"):
        trajsim.compare(direct, direct, seeds=2)
