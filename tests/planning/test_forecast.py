"""Growth and developments, on a town whose matrix is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import trajsim
from schemes import converted
from studies import quarters_file, written
from support import LAT, LON, STEP_LAT, STEP_LON, same_trips
from trajsim import TrajsimError, clock
from trajsim.cli import run
from trajsim.planning.forecasting.growth import _balanced
from trajsim_sumo import DemandInjector

ZONES = ["SW", "SE", "NW", "NE"]
HEADER = "edge,begin,end,arrivals,departures"


@pytest.fixture(scope="module")
def zones(town, tmp_path_factory):
    return trajsim.read_zones(quarters_file(tmp_path_factory.mktemp("zones") / "z.xml", town), town)


@pytest.fixture(scope="module")
def base(town, zones, tmp_path_factory):
    """250 trips from each quarter to each, in each of two hours."""
    rows = [(a, b, f"0{hour}:00,0{hour + 1}:00", 250) for a in ZONES for b in ZONES for hour in (7, 8)]
    od = written(tmp_path_factory.mktemp("od") / "od.csv", "origin,destination,begin,end,count", rows)
    return trajsim.calibrate(town, od=od, zones=zones)


@pytest.fixture(scope="module")
def with_an_access(town_file, tmp_path_factory):
    """The town with a cul-de-sac from b5, whose directions are `in` and `out`."""
    folder = tmp_path_factory.mktemp("access")
    x, y = trajsim.read_network(town_file).to_xy(np.array([LON + 1.5 * STEP_LON]), np.array([LAT + 5.5 * STEP_LAT]))[0]
    turns = [f'<connection from="{each}-b5" to="in" fromLane="0" toLane="0"/>' for each in ("a5", "c5", "b4", "b6")]
    return converted(
        town_file,
        folder,
        node=f'<node id="site" x="{x}" y="{y}"/>',
        edge='<edge id="in" from="b5" to="site" speed="8"/><edge id="out" from="site" to="b5" speed="8"/>',
        connection="".join(turns),
    )


def split(future, base):
    """The trips of a forecast that its base has too, and the others."""
    is_old = np.isin(future.trip_id.to_pylist(), base.trip_id.to_pylist())
    return future[is_old], future[~is_old]


def same(first, second):
    first, second = (each[np.argsort(each.trip_id.to_pylist())] for each in (first, second))
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in ("depart_ms", "edges", "exit_s"))


def ends_by_zone(trips, zones):
    return {
        name: [np.sum(zones.holding[roads] == number) for roads in (trips.first_edge, trips.last_edge)]
        for number, name in enumerate(zones.names)
    }


@pytest.mark.parametrize("source", ["base", "logit_model"])
def test_one_factor_multiplies_trips_and_kilometres_and_keeps_the_base(source, request):
    model = request.getfixturevalue(source)
    before = model.generate(seed=3)
    more, fewer = (trajsim.forecast(model, growth=factor).generate(seed=3) for factor in (1.5, 0.7))
    assert same(split(more, before)[0], before)
    assert len(more) == pytest.approx(1.5 * len(before), abs=1)
    assert more.driven_m.sum() == pytest.approx(1.5 * before.driven_m.sum(), rel=0.02)
    assert same(split(before, fewer)[0], fewer)
    assert len(fewer) == pytest.approx(0.7 * len(before), rel=0.06)
    assert fewer.report["left_out"]["no longer made in the forecast"] == len(before) - len(fewer)


def test_a_decline_lowers_the_totals_of_an_evaluation_in_any_hours(base):
    hours = {"begin": "07:00", "end": "09:00"}
    scores = trajsim.evaluate(trajsim.forecast(base, growth=0.5), base.generate(**hours), utility=False, **hours)
    assert scores.tables["totals"]["generated"]["trips_per_day"] == pytest.approx(4000, rel=0.05)


def test_a_row_of_totals_is_no_zone(base, zones, tmp_path):
    table = written(tmp_path / "g.csv", "zone,factor", [*((name, 1.5) for name in ZONES), ("Total", 1.5)])
    figures = trajsim.forecast(base, growth=table, zones=zones).summary["forecast"]
    assert (figures["trips_per_day"]["forecast"], figures["rows_dropped"]) == (12_000, {"a row of totals": 1})


def test_factors_by_zone_are_met_and_survive_a_file_and_a_scheme(base, zones, with_an_access, tmp_path):
    asked = {"SW": (1.5, 1.1), "SE": (1.1, 1.5), "NW": (1.2, 1.2), "NE": (0.9, 0.9)}
    table = written(tmp_path / "g.csv", "zone,origins,destinations", [(name, *each) for name, each in asked.items()])
    future = trajsim.forecast(base, growth=table, zones=zones)
    assert future.summary["data"]["trips_per_day"] == pytest.approx(8000 * 1.175, rel=0.01)
    before, after = (each.generate(scale=2) for each in (base, future))
    for name, ends in ends_by_zone(after, zones).items():
        assert np.divide(ends, 4000) == pytest.approx(asked[name], rel=0.025)
    gone = split(before, after)[1]
    assert (zones.holding[np.stack([gone.first_edge, gone.last_edge])] == zones.names.index("NE")).any(axis=0).all()
    assert same(split(after, before)[0], split(before, after)[0])

    future.save(tmp_path / "m.trajsim")
    assert same_trips(trajsim.load(tmp_path / "m.trajsim").generate(scale=2), after)
    scheme = trajsim.read_network(with_an_access)
    own_zones = trajsim.read_zones(quarters_file(tmp_path / "z.xml", base.network), scheme)
    on_the_scheme = trajsim.forecast(trajsim.adapt(base, scheme), growth=table, zones=own_zones)
    assert same(on_the_scheme.generate(), trajsim.adapt(future, scheme).generate())


def test_zones_without_a_factor_take_the_other_ends(base, zones, tmp_path):
    future = trajsim.forecast(base, growth=written(tmp_path / "g.csv", "zone;factor", [("sw;1,5",)]), zones=zones)
    old, new = split(future.generate(), base.generate())
    assert len(old) == 8000
    assert ends_by_zone(new, zones)["SW"] == pytest.approx([1000, 1000], rel=0.04)
    assert ends_by_zone(new, zones)["NE"] == pytest.approx([250, 250], rel=0.12)


@given(st.lists(st.floats(0.7, 1.6), min_size=10, max_size=10), st.integers(0, 99))
def test_balancing_meets_the_mean_total_and_takes_trips_only_from_zones_that_shrink(factors, seed):
    trips = np.random.default_rng(seed).uniform(50, 100, (5, 5))
    factors = np.reshape(factors, (2, 5))
    kept, added = _balanced(trips, factors, list("abcde"))
    wanted = (factors[0] @ trips.sum(axis=1) + factors[1] @ trips.sum(axis=0)) / 2
    assert np.sum(trips * (kept + added)) == pytest.approx(wanted, rel=1e-6)
    assert (kept[np.outer(*(factors >= 1))] == 1).all()
    assert added.min() >= 0


def test_a_development_on_a_new_road_gets_its_trips_in_their_intervals(cli, base, zones, with_an_access, tmp_path):
    base.save(tmp_path / "base.trajsim")
    rows = [
        ("in", "08:00", "08:15", 200, 20, "car"),
        ("in", "08:15", "09:00", 90, 60, "car"),
        ("in", "08:00", "09:00", 8, 0, "HGV"),
    ]
    options = "--add", written(tmp_path / "d.csv", f"{HEADER},class", rows), "-o", tmp_path / "m.trajsim"
    assert "give the scheme's network with --net" in cli.refusal("forecast", tmp_path / "base.trajsim", *options)
    zones_file = quarters_file(tmp_path / "z.xml", base.network)
    report = cli("forecast", tmp_path / "base.trajsim", "--net", with_an_access, "--zones", zones_file, *options)
    assert report["trips_per_day"] == {"base": 8000, "forecast": 8378}
    model = trajsim.load(tmp_path / "m.trajsim")
    before = trajsim.adapt(base, model.network).generate(seed=5)
    old, new = split(model.generate(seed=5), before)
    assert same(old, before)
    way_in, way_out = model.network.index_of(["in", "out"])
    arriving, leaving = new[new.last_edge == way_in], new[new.first_edge == way_out]
    assert (len(arriving), len(leaving), np.sum(new.vclasses == "truck")) == (298, 80, 8)
    quarters = [8, 8.25, 9]
    hours = clock.to_local(new.depart_ms, new.timezone) % clock.DAY_MS / clock.HOUR_MS
    arrived = np.histogram((hours + new.duration_s / 3600)[new.last_edge == way_in], quarters)[0]
    assert arrived == pytest.approx([202, 96], abs=6)
    assert np.histogram(hours[new.first_edge == way_out], quarters)[0] == pytest.approx([20, 60], abs=1)
    spread = next(
        each for each in report["development"] if each["trips"] == "arrivals" and each["class"] == "passenger"
    )
    assert spread["by_zone"] == pytest.approx(dict.fromkeys(ZONES, 0.25), abs=0.05)  # as the matrix has it
    assert spread["mean_km"] == pytest.approx(arriving.distance_m.mean() / 1000, rel=0.1)


def test_a_development_follows_the_trips_nearby_in_its_own_hour(town, zones, tmp_path):
    rows = [("SW", "NE", "07:00,08:00", 900), ("NW", "NE", "17:00,18:00", 900), ("SE", "SW", "07:00,08:00", 3000)]
    model = trajsim.calibrate(
        town, od=written(tmp_path / "od.csv", "origin,destination,begin,end,count", rows), zones=zones
    )
    place = LON + 5.5 * STEP_LON, LAT + 5 * STEP_LAT
    table = written(tmp_path / "d.csv", "lon,lat,begin,end,arrivals,departures", [(*place, "07:00", "08:00", 100, "")])
    (spread,) = trajsim.forecast(model, add=table, zones=zones).summary["forecast"]["development"]
    assert spread["by_zone"]["SW"] > 0.98
    assert {each["edge"] for each in spread["at"]} <= {"f5-g5", "g5-f5"}


def test_a_forecast_is_driven_live_and_compared(base, tmp_path):
    import libsumo

    future = trajsim.forecast(base, add=written(tmp_path / "d.csv", HEADER, [("c3-d3", "06:00", "06:10", 0, 30)]))
    base.network.save(tmp_path / "n.net.xml")
    libsumo.start(["sumo", "-n", str(tmp_path / "n.net.xml"), "--no-step-log"])
    try:
        injector = DemandInjector(libsumo, future, zero_at="06:00", end="06:30").attach()
        libsumo.simulationStep(1500)
        assert injector.counts["arrived"] == 30
    finally:
        libsumo.close()
    report = trajsim.compare(base, future, begin="06:00", end="07:10", simulate=False).report
    assert report["answer"][0] == "The scheme adds 30 trips of a development (edge c3-d3)."
    assert report["totals"]["trips"]["change"] == 30
    with pytest.raises(TrajsimError, match="as many trips as its base"):
        trajsim.compare(base, future, n=100)
    with pytest.raises(TrajsimError, match="calibrate its base"):
        trajsim.calibrate(
            future, counts=written(tmp_path / "c.csv", "edge,begin,end,count", [("c3-d3", "08:00,09:00", 5)])
        )


def test_a_total_beside_its_parts_counts_once_and_the_command_prints_the_zones(base, tmp_path, capfd):
    rows = [("c3-d3", "08:00", "09:00", 0, *each) for each in ((100, "office"), (10, "shop"), (110, "Total"))]
    base.save(tmp_path / "m")
    tables = (
        "--add",
        written(tmp_path / "d.csv", f"{HEADER},land_use", rows),
        "--growth",
        written(tmp_path / "g.csv", "zone,factor", [("SW", 1.5)]),
    )
    words = (
        "forecast",
        tmp_path / "m",
        *tables,
        "--zones",
        quarters_file(tmp_path / "z.xml", base.network),
        "-o",
        tmp_path / "f",
    )
    assert run(list(map(str, words))) == 0
    printed = capfd.readouterr().out
    assert "110 on a working day" in printed
    assert "Zones without a factor take the other ends of new trips" in printed


def test_zones_without_a_factor_make_up_for_those_that_shrink():
    trips = 50 * (1 - np.eye(4))
    kept, added = _balanced(trips, np.tile([0.9, 0.8, np.nan, np.nan], (2, 1)), list("WENS"))
    for axis in (0, 1):
        assert np.sum(trips * (kept + added), axis=axis)[:2] == pytest.approx([135, 120])


def test_a_workbook_with_a_total_and_day_types(base, tmp_path):
    rows = [
        ["c3-d3", "08:00-09:00", 10, 5, "weekday"],
        ["c3-d3", "08:00-09:00", 40, 0, "Saturday"],
        ["Total", "", 50, 5, ""],
    ]
    pd.DataFrame(rows, columns=["Edge", "Time", "In", "Out", "Day type"]).to_excel(tmp_path / "d.xlsx", index=False)
    future = trajsim.forecast(base, add=tmp_path / "d.xlsx")
    assert future.summary["forecast"]["rows_dropped"] == {"a row of totals": 1}
    added = [len(future.generate(date=day)) - len(base.generate(date=day)) for day in ("2024-05-06", "2024-05-11")]
    assert added == [15, 40]


@pytest.mark.parametrize(
    ("keyword", "header", "rows", "message"),
    [
        ("growth", "zone,factor", ["SW,1.2", "Mars,1.1"], "zones that `zones` lacks: Mars"),
        ("growth", "zone,factor", ["SW,1.2", "SW,1.1"], "the zone SW twice"),
        ("growth", "zone,factor", ["SW,15%"], "write 1.15"),
        ("growth", "zone,growth (%)", ["SW,2"], "write 1.15"),
        ("growth", "zone,factor", ["SW,15", "NE,5"], "a factor under 4"),
        ("add", HEADER, ["c3-d3,23:00,01:00,50,10", "c3-d3,00:00,01:00,30,5"], "overlap"),
        ("add", f"{HEADER},class", ["c3-d3,08:00,09:00,50,9,all", "c3-d3,08:00,09:00,5,0,truck"], "not the sum"),
        ("growth", "zone,factor", ["SW,"], "is no number"),
        ("growth", "zone,origins", ["SW,1.2"], "needs the columns"),
        ("add", HEADER, ["c3-d3,08:00,09:00,-5,1"], "is no number"),
        ("add", HEADER, ["c3-d3,08:00,noon,5,1"], "is no interval"),
        ("add", HEADER, ["c3-d3,07:00,10:00,50,10", "c3-d3,08:00,09:00,30,5"], "overlap"),
        ("add", HEADER, ["b1-c1,08:00,09:00,5,1"], "closed to passenger"),
        ("add", HEADER, ["x-y,08:00,09:00,5,1"], "No route for passenger"),
    ],
)
def test_a_table_that_cannot_be_meant_is_refused(base, zones, keyword, header, rows, message, tmp_path):
    with pytest.raises(TrajsimError, match=message):
        trajsim.forecast(base, zones=zones, **{keyword: written(tmp_path / "t.csv", header, [[row] for row in rows])})
