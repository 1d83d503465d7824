"""Whole vehicles: learned from simulated vans, drawn, and driven in SUMO from a file and live."""

from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, strategies as st

import trajsim
import trajsim_sumo
from commuters import commuters
from fleets import Fleet
from schemes import scheme as edited
from support import NOON_MS, adding_up, along, same_trips
from trajsim import TrajsimError, sumo_programs, tours
from trajsim.models.demand.tours import END, START
from trajsim.models.touring.places import Chains
from trajsim_exporters.sumo_text import stops_of

pytestmark = pytest.mark.usefixtures("sumo_in_this_process")


@pytest.fixture(scope="module")
def vans(town):
    """Forty vans that each drive two days' rounds from a base and back."""
    return Fleet(town).tours(80, stop_s=(100, 400)).matched()


@pytest.fixture(scope="module")
def van_model(vans):
    return trajsim.LogitModel(cost_rounds=8).fit(vans)


def days_of(trips):
    table = pd.DataFrame({"van": trips.extras["person_id"].to_pylist(), "day": trips.depart_ms // 86_400_000})
    table = table.assign(depart=trips.depart_ms / 1000, seconds=trips.duration_s, km=trips.driven_m / 1000)
    table = table.assign(first=trips.first_edge, last=trips.last_edge).sort_values("depart")
    days = table.groupby(["van", "day"])
    dwell_s = (days["depart"].shift(-1) - table["depart"] - table["seconds"]).dropna()
    return days.agg(legs=("km", "size"), km=("km", "sum"), base=("first", "first"), end=("last", "last")), dwell_s


@pytest.mark.parametrize("start_h", [23.2, 23.9])
def test_night_rounds_are_not_cut_at_midnight(town, start_h):
    fleet = Fleet(town)
    for number in range(60):
        places = fleet.places(6)
        start_s = 3600 * (24 * (number % 3) + start_h + fleet.rng.uniform(0, 0.5))
        fleet.drive([*places, places[0]], start_s, stop_s=(600, 900), vehicle_id=f"van{number // 3}")
    model = trajsim.LogitModel(cost_rounds=2).fit(fleet.matched())
    made = model.generate(200, tours=True)
    assert len(made) / 200 == pytest.approx(fleet.legs / 60, rel=0.05)
    assert pc.mean(made.extras["parked_s"]).as_py() == pytest.approx(750, rel=0.1)
    for begin, end in (("22:00", "03:00"), ("00:10", "03:00")):
        assert model.generate(50, tours=True, begin=begin, end=end).report["vehicles"] == 50


def test_tours_have_the_real_vehicles_stops_dwells_and_kilometres(vans, van_model, tmp_path):
    assert len(days_of(van_model.generate(tours=True))[0]) == 40
    made = van_model.generate(600, tours=True).checked()
    assert made.report["vehicles"] == 600
    (real, real_dwell_s), (days, dwell_s) = days_of(vans), days_of(made)
    assert days["legs"].mean() == pytest.approx(real["legs"].mean(), rel=0.03)
    for own, true in ((dwell_s, real_dwell_s), (days["km"], real["km"])):
        assert own.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx(true.quantile([0.25, 0.5, 0.75]), rel=0.1)
    assert np.mean(days["base"] == days["end"]) > 0.85
    assert len(tours.as_vehicles(made).checked()) == 600
    van_model.save(tmp_path / "m")
    assert same_trips(trajsim.load(tmp_path / "m").generate(600, tours=True), made)


def test_vans_of_one_depot_all_set_out_there_and_do_not_stop_there_on_their_way(town):
    fleet = Fleet(town)
    depot = fleet.places(1)[0]
    for van in range(30):
        places = dict.fromkeys(fleet.places(7))
        stops = [each for each in places if np.hypot(*(town.centre_xy[each] - town.centre_xy[depot])) > 400]
        fleet.drive([depot, *stops, depot], 8 * 3600 + 60 * van, stop_s=(200, 400), vehicle_id=f"van{van}")
    made = trajsim.LogitModel(cost_rounds=0).fit(fleet.matched()).generate(300, tours=True)
    days = days_of(made)[0]
    assert np.mean(days["base"] == depot) > 0.9
    assert np.sum(made.last_edge == depot) == pytest.approx(300, rel=0.1)


def test_a_day_that_runs_into_midnight_keeps_the_durations_of_its_ordinary_stops(van_model):
    usual = van_model.demand.tours
    late = replace(usual, mean=usual.mean + np.array([1, 0, 0, 0, 1]) * (24 * 3600 - 1 - usual.mean[:, [END]]))
    one, other = (each.timetable(300, 0, np.random.default_rng(0)) for each in (usual, late))
    changed = np.add.reduceat(one.parked_s != other.parked_s, one.offsets[:-1])
    assert changed.max() == 1
    assert np.median(other.parked_s) == pytest.approx(np.median(one.parked_s), rel=0.15)


def shifts(town, *, is_fixed):
    """Cabs with a break in mid-shift. It either lasts until the shift can end on time, or has a length of its own."""
    fleet = Fleet(town, seed=3)
    for cab in range(48):
        places = fleet.places(9)
        before, after = ([fleet._leg(*pair) for pair in pairwise(half)] for half in (places[:5], places[4:]))
        legs = [np.concatenate([leg, np.tile(leg[-1], (fleet.rng.integers(310, 900), 1))]) for leg in before + after]
        rest_s = 9000 - sum(map(len, legs[:-1])) if is_fixed else fleet.rng.integers(3500, 4000)
        legs.insert(4, np.tile(before[-1][-1], (rest_s, 1)))
        fleet.log(np.concatenate(legs), 8 * 3600 + 120 * cab, every_s=20, vehicle_id=cab)
    return fleet.matched()


def spans_s(trips):
    departures = pd.Series(trips.depart_ms / 1000).groupby(trips.extras["person_id"].to_pylist())
    return departures.max() - departures.min()


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_break_makes_up_for_a_delay_only_where_real_shifts_end_on_time(town, is_fixed):
    real = shifts(town, is_fixed=is_fixed)
    model = trajsim.LogitModel(cost_rounds=0).fit(real)
    assert model.demand.tours.keeps_time[0] == pytest.approx(float(is_fixed), abs=0.3)
    made = model.generate(400, tours=True)
    assert spans_s(made).mean() == pytest.approx(spans_s(real).mean(), rel=0.02)
    assert days_of(made)[1].mean() == pytest.approx(days_of(real)[1].mean(), rel=0.03)
    if is_fixed:
        assert spans_s(made).std() < 100
    else:
        assert spans_s(made).std() > 200


def test_slow_legs_shorten_the_break_of_a_day_that_would_run_past_midnight(town):
    model = trajsim.LogitModel(cost_rounds=0).fit(shifts(town, is_fixed=True))
    usual = model.demand.tours
    usual.keeps_time[:] = 0
    usual.mean[:, [START, END]] += 24 * 3600 - 1 - usual.mean[:, [END]]
    made = model.generate(400, tours=True)
    past_midnight = set(made[made.period % 24 == 0].extras["person_id"].to_pylist())
    assert len(past_midnight) < 90  # about 140 would, with breaks as they were planned


def test_stops_face_the_way_that_the_demand_prefers(van_model):
    route_choice = van_model.route_choice
    rng = np.random.default_rng(0)
    demand = van_model.demand.preferring_direct_trips(route_choice, rng)
    chains = Chains(demand, demand.tours, route_choice)
    timetable = demand.tours.timetable(300, 0, rng)
    drawn = chains.ends(timetable, rng)
    chosen = chains.preferred(timetable, drawn, rng)
    stops = np.delete(np.arange(drawn.shape[1]), timetable.offsets[1:] - 1)
    assert (chosen[1, stops] == chosen[0, stops + 1]).all()
    assert (demand.zone[chosen] == demand.zone[drawn]).all()
    before, after = (demand.preference_for(route_choice, *each).mean() for each in (drawn, chosen))
    assert after > 1.2 * before
    assert route_choice.least_costs(*chosen).mean() < route_choice.least_costs(*drawn).mean()


def test_hours_cut_tours_and_schemes_and_growth_keep_them(van_model, town, town_file, tmp_path):
    hours = {"begin": "08:30", "end": "08:45", "tours": True}
    some = van_model.generate(25, **hours)
    assert len(tours.as_vehicles(some)) == 25
    assert set(some.period) == {8}
    usual = len(van_model.generate(scale=30, begin="08:30", end="08:45"))
    assert len(van_model.generate(scale=30, **hours)) == pytest.approx(usual, rel=0.25)
    assert trajsim.forecast(van_model, growth=1.5).generate(tours=True).report["vehicles"] == 60
    scheme = trajsim.adapt(van_model, edited(town_file, tmp_path, "--remove-edges.explicit", "c3-d3,d3-c3"))
    assert len(scheme.network) == len(town) - 2
    assert len(tours.as_vehicles(scheme.generate(tours=True).checked())) == 40


def test_what_has_no_whole_vehicles_has_no_tours(vans, van_model, logit_model):
    fares = trajsim.LogitModel(cost_rounds=0).fit(vans[::2])
    for model in (fares, logit_model, trajsim.forecast(van_model, growth=0.5)):
        with pytest.raises(TrajsimError, match="has no tours"):
            model.generate(tours=True)
    with pytest.raises(TrajsimError, match="`like`"):
        van_model.generate(tours=True, like=vans)


@given(st.lists(st.booleans(), min_size=5, max_size=5))
def test_a_vehicle_is_away_wherever_a_leg_is_missing(town, is_kept):
    routes = [along(each) for each in ("a0 b0 c0", "b0 c0 c1", "c0 c1 b1 b0 c0", "b0 c0 d0", "c0 d0 e0")]
    legs = trajsim.Trips.from_routes(town, routes, depart_ms=NOON_MS + 500_000 * np.arange(5))
    legs = replace(legs, extras={"person_id": pa.array(["van"] * 5), tours.PARKED: pa.nulls(5, pa.float64())})
    kept = legs[np.array(is_kept)]
    vehicles = tours.as_vehicles(kept[::-1])
    stops = [each for own in stops_of(vehicles) for each in own]
    assert len(vehicles) == any(is_kept) == len(kept) - len(stops)
    assert [each.is_away for each in stops] == (kept.last_edge[:-1] != kept.first_edge[1:]).tolist()
    assert vehicles.edges[[each.place for each in stops]].tolist() == kept.last_edge[:-1].tolist()
    assert vehicles.duration_s.sum() == pytest.approx(
        kept.duration_s.sum() + sum(each.seconds for each in stops), abs=0.5
    )
    assert vehicles.sizes.sum() == kept.sizes.sum() - sum(not each.is_away for each in stops)


def stops_in(path):
    rows = [each.attrib for each in ElementTree.parse(path).iter("stopinfo")]
    assert {each["parking"] for each in rows} == {"1"}
    return sorted((each["id"], float(each["started"]), each["lane"], float(each["ended"])) for each in rows)


def test_a_file_and_a_live_run_drive_the_same_rounds_and_park_off_the_lane(cli, van_model, town_file, tmp_path):
    van_model.save(model := tmp_path / "m.trajsim")
    options = ["--tours", "-n", 12, "--fleet", "passenger=1,delivery=1"]
    assert cli("generate", model, *options[:3], "-o", tmp_path / "t.parquet")["vehicles"] == 12
    result = cli("export", model, *options, "--sumo", "-o", tmp_path / "out")
    assert result["vehicles"] == sum(result["fleet"].values()) == 12
    sumo_programs.run("sumo", "-c", tmp_path / "out/scenario.sumocfg", "--stop-output", tmp_path / "file.xml")
    driven = stops_in(tmp_path / "file.xml")
    legs = (
        trajsim.read_trips(tmp_path / "t.parquet", van_model.network).to_arrow().to_pandas().dropna(subset="parked_s")
    )
    legs = legs.sort_values(["person_id", "depart"])
    assert [(van, lane[:-2]) for van, _, lane, _ in driven] == list(
        zip(legs["person_id"], legs["edges"].str[-1], strict=True)
    )
    assert [ended - started for _, started, _, ended in driven] == pytest.approx(legs["parked_s"].tolist(), abs=8)
    for source, own in ((model, options), (tmp_path / "t.parquet", [*options[3:], "--net", town_file])):
        result = cli("simulate", source, *own, "--", "--stop-output", tmp_path / "live.xml")
        assert (result["arrived"], result["teleported"]) == (12, 0)
        assert [each[::2] for each in stops_in(tmp_path / "live.xml")] == [each[::2] for each in driven]


def test_a_live_tour_stops_on_roads_whose_lanes_are_shorter_than_half_of_the_way_along_them(berlin):
    lane_m = berlin.tables.lane_length[berlin.tables.lane_offsets[:-1]]
    short = np.flatnonzero(berlin.main_part & (lane_m < berlin.length_m / 2))[:3]
    places = np.array([Fleet(berlin).roads[0], *short, Fleet(berlin).roads[1]])
    paths = trajsim.LogitRouteChoice(berlin, scale_s=0).routes(places[:-1], places[1:], *np.zeros((2, 4), int))
    routes = [berlin.edge_ids.take(each).to_pylist() for each in np.split(paths.nodes, paths.offsets[1:-1])]
    legs = trajsim.Trips.from_routes(berlin, routes, depart_ms=NOON_MS + 400_000 * np.arange(4))
    legs = replace(legs, extras={"person_id": pa.array(["van"] * 4), tours.PARKED: pa.nulls(4, pa.float64())})
    result = trajsim_sumo.simulate(legs)
    assert (result["arrived"], result["removed"]) == (1, 0)
    assert result["end_s"] > 12 * 3600 + 1000


def test_a_closure_costs_a_round_only_the_stops_on_it(van_model, town, town_file, tmp_path):
    legs = van_model.generate(10, tours=True, begin="08:00", end="08:40")
    has_a_stop = np.array(legs.extras["parked_s"].is_valid())
    ends = {
        *legs.first_edge[np.unique(legs.extras["person_id"].to_pylist(), return_index=True)[1]],
        *legs.last_edge[~has_a_stop],
    }
    closed = max(set(legs.last_edge[has_a_stop]) - ends, key=legs.flows().__getitem__)
    edge = town.tables.edge_ids[closed]
    for begin in ("07:00", "08:02"):
        outputs = ["--stop-output", str(tmp_path / "stops.xml")]
        closure = trajsim_sumo.Closure.parse(f"{edge}@{begin}")
        result = trajsim_sumo.simulate(legs, net=town_file, closures=[closure], sumo_options=outputs)
        assert (result["arrived"], result["teleported"]) == (10, 0)
        assert result["rerouted"] > 0
        stops = stops_in(tmp_path / "stops.xml")
        assert not [start for _, start, lane, _ in stops if lane.startswith(edge) and start > 8.1 * 3600]
        assert len(stops) >= np.sum(has_a_stop & (legs.last_edge != closed)) - 1


@pytest.fixture(scope="module")
def visitors(town_file, tmp_path_factory):
    """Vans from a depot off the map, which come in by one road and leave by another. Each goes back once to load."""
    closed = "a0-a1,a0-b0,a1-a0,g5-g6,f6-g6,g6-g5"
    net = edited(town_file, tmp_path_factory.mktemp("gates"), "--remove-edges.explicit", closed)
    fleet = Fleet(net)
    entry, leave = fleet.network.index_of(["g6-f6", "b0-a0"])
    for van in range(40):
        for hour in (8, 10):
            fleet.drive([entry, *fleet.places(2), leave], hour * 3600 + 40 * van, stop_s=(200, 400), vehicle_id=van)
    real = fleet.matched()
    return real, trajsim.LogitModel(cost_rounds=0).fit(real)


def test_vehicles_leave_the_map_and_come_back_where_the_real_ones_do(visitors):
    real, model = visitors
    gates = real.network.index_of(["g6-f6", "b0-a0"])
    assert real.flows()[gates] == pytest.approx([80, 80], abs=4)
    made = model.generate(800, tours=True).checked()
    assert made.flows()[gates] / 20 == pytest.approx([80, 80], rel=0.1)
    assert made.driven_m.sum() / 20 == pytest.approx(real.driven_m.sum(), rel=0.1)
    parked_s = made.extras["parked_s"].to_numpy(zero_copy_only=False)
    has_left = made.last_edge == gates[1]
    assert np.nanpercentile(parked_s[has_left], [5, 95]) == pytest.approx([6200, 6200], abs=600)
    assert np.nanpercentile(parked_s[~has_left], [5, 95]) == pytest.approx([300, 300], abs=130)
    days = days_of(made)[0]
    assert np.mean((days["base"] == gates[0]) & (days["end"] == gates[1])) > 0.9


def test_one_that_leaves_the_map_stays_one_vehicle_in_a_file_and_live(visitors, tmp_path):
    model = visitors[1]
    legs = model.generate(15, tours=True)
    stops = [each for own in stops_of(tours.as_vehicles(legs)) for each in own]
    assert sum(each.is_away for each in stops) > 10
    assert trajsim.export(legs, "sumo", tmp_path / "out")["vehicles"] == 15

    def driven(name):
        roads = {each.get("id"): each.attrib for each in ElementTree.parse(tmp_path / name).iter("edge")}
        passed = [int(roads[edge]["entered"]) + int(roads[edge]["departed"]) for edge in ("g6-f6", "b0-a0")]
        return passed, float(roads["b0-a0"]["waitingTime"])

    outputs = ["--edgedata-output", tmp_path / "file.xml", "--tripinfo-output", tmp_path / "trips.xml"]
    sumo_programs.run("sumo", "-c", tmp_path / "out/scenario.sumocfg", *outputs)
    arrivals = {
        each.get("id"): each.get("arrival") for each in ElementTree.parse(tmp_path / "trips.xml").iter("tripinfo")
    }
    outputs = ["--edgedata-output", str(tmp_path / "live.xml"), "--tripinfo-output", str(tmp_path / "trips.xml")]
    result = trajsim_sumo.simulate(legs, sumo_options=outputs)
    assert (result["generated"], result["inserted"], result["arrived"], result["teleported"]) == (15, 15, 15, 0)
    planned = legs.flows()[legs.network.index_of(["g6-f6", "b0-a0"])].tolist()
    assert driven("live.xml") == driven("file.xml") == (planned, 0)
    live = {each.get("id"): each.get("arrival") for each in ElementTree.parse(tmp_path / "trips.xml").iter("tripinfo")}
    # The drivers' speeds are drawn anew, but that is little beside an absence of 6,000 s.
    assert [float(live[each]) for each in arrivals] == pytest.approx(list(map(float, arrivals.values())), abs=400)


def own_scenario(folder, network, additional, settings=""):
    network.save(folder / "own.net.xml")
    (folder / "own.add.xml").write_text(f"<additional>{additional}</additional>")
    files = '<net-file value="own.net.xml"/><additional-files value="own.add.xml"/><begin value="27000"/>'
    (folder / "own.sumocfg").write_text(f"<configuration>{files}{settings}</configuration>")
    return folder / "own.sumocfg"


@pytest.mark.parametrize(
    ("parameter", "setting"),
    [('<param key="has.rerouting.device" value="true"/>', ""), ("", '<device.rerouting.probability value="1"/>')],
    ids=["by its type", "by the scenario"],
)
def test_one_that_leaves_the_map_drives_its_whole_tour_though_it_would_be_rerouted(
    visitors, tmp_path, parameter, setting
):
    legs = visitors[1].generate(6, tours=True)
    vehicles = tours.as_vehicles(legs)
    away = {
        name
        for name, own in zip(vehicles.trip_id.to_pylist(), stops_of(vehicles), strict=True)
        if any(each.is_away for each in own)
    }
    setting += '<device.rerouting.period value="20"/>'
    sumocfg = own_scenario(tmp_path, legs.network, f'<vType id="van">{parameter}</vType>', setting)
    result = trajsim.export(legs, "sumo", tmp_path / "out", sumocfg=sumocfg, fleet="van")
    assert result["denied_the_rerouting_device"] == len(away) > 0
    sumo_programs.run("sumo", "-c", tmp_path / "out/scenario.sumocfg", "--vehroute-output", tmp_path / "routes.xml")
    driven = {
        each.get("id"): [*each.iter("route")][-1].get("edges").split()
        for each in ElementTree.parse(tmp_path / "routes.xml").iter("vehicle")
    }
    planned = {name: vehicles.route(row) for row, name in enumerate(vehicles.trip_id.to_pylist())}
    assert [driven[name] for name in away] == [planned[name] for name in away]
    outputs = ["--stop-output", tmp_path / "stops.xml", "--tripinfo-output", tmp_path / "trips.xml"]
    assert trajsim_sumo.simulate(legs, sumocfg=sumocfg, fleet="van", sumo_options=outputs)["arrived"] == 6
    assert all("routing" in each.get("devices") for each in ElementTree.parse(tmp_path / "trips.xml").iter("tripinfo"))
    assert len(stops_in(tmp_path / "stops.xml")) == sum(not each.is_away for own in stops_of(vehicles) for each in own)


def test_a_file_of_tours_that_leave_the_map_is_refused_where_they_are_to_be_rerouted(visitors, tmp_path):
    legs = visitors[1].generate(6, tours=True)
    (tmp_path / "works.xml").write_text('<additional><rerouter id="works" edges="c3-d3"/></additional>')
    sumocfg = own_scenario(tmp_path, legs.network, '<include href="works.xml"/>')
    for options, cause in (({"rerouting_share": 0.5}, "`rerouting_share`"), ({"sumocfg": sumocfg}, "rerouters")):
        with pytest.raises(TrajsimError, match=f"leave the map.*{cause}"):
            trajsim.export(legs, "sumo", tmp_path / "out", **options)


def test_a_saved_state_knows_which_visit_a_vehicle_is_on(start, visitors, tmp_path):
    legs = visitors[1].generate(6, tours=True)
    legs.network.save(tmp_path / "gates.net.xml")
    sumo = start(net=tmp_path / "gates.net.xml", begin=27_000)
    injector = trajsim_sumo.DemandInjector(sumo, legs).attach()
    ends = []
    for is_loaded in (False, True):
        while injector.active:
            sumo.simulationStep(sumo.simulation.getTime() + 100)
            if sumo.simulation.getTime() == 33_000 and not is_loaded:  # between their two rounds
                sumo.simulation.saveState(str(tmp_path / "state.xml"))
        counts = adding_up(injector.counts)
        assert (counts["inserted"], counts["arrived"]) == (6, 6)
        ends.append(sumo.simulation.getTime())
        sumo.simulation.loadState(str(tmp_path / "state.xml"))
    assert ends[0] > 36_000
    assert ends[1] == pytest.approx(ends[0], abs=300)


@pytest.mark.parametrize("keep_habits", [False, True])
def test_one_persons_day_does_not_show_in_tours(berlin, keep_habits):
    crowd = commuters(berlin, 120, days=5)[0]
    lone = commuters(berlin, 1, days=12, seed=1, hours=(2.5, 2.5), name="lone")[0]
    model = trajsim.LogitModel(cost_rounds=4).fit(trajsim.Trips.concat([crowd, lone]), keep_habits=keep_habits)
    starts = tours.as_vehicles(model.generate(5000, tours=True))
    hour = (starts.depart_ms / 3_600_000 + 2) % 24
    assert (np.mean(np.abs(hour - 2.5) < 0.15) > 0.004) == keep_habits


def test_the_audit_finds_copied_rounds_and_none_in_a_models_tours(town, vans, van_model):
    others = Fleet(town, seed=1).tours(80, stop_s=(100, 400)).matched()
    ids = {
        name: pc.binary_join_element_wise("other", each, "")
        for name, each in (("trip_id", others.trip_id), ("person_id", others.extras["person_id"]))
    }
    others = replace(others, trip_id=ids.pop("trip_id"), extras=ids)
    copied = replace(vans, provenance="synthetic", extras=vans.extras | {tours.PARKED: pa.nulls(len(vans))})
    risks = [trajsim.audit(each, vans, others)["attacks"]["rare_run_of_stops"]["risk"] for each in (copied, van_model)]
    assert risks[0] > 0.7 > 0.15 > risks[1]
