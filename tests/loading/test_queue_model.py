"""The queue model, against arithmetic and against SUMO."""

import heapq

import numpy as np
import pytest

import trajsim
from junctions import at_random, configuration, crossroads, signal_plan, steady
from studies import line_network
from support import NOON_MS
from trajsim import clock
from trajsim.loading import load
from trajsim.loading.queues.agenda import Agenda, schedule, take_first
from trajsim.loading.queues.motion import braking_s, run, slowed

SIGNAL = 'type="traffic_light"'


def both(trips, **options):
    return [load(trips, simulate=simulate, **options) for simulate in (False, True)]


def arrived(flows, rows, minutes):
    """How many of some trips arrive from the second minute until the demand ends."""
    minute = ((flows.trips.depart_ms - NOON_MS) / 1000 + flows.trips.duration_s)[rows] / 60
    return np.sum((minute >= 2) & (minute < minutes))


@pytest.mark.parametrize(
    ("centre", "flows", "options"),
    [
        (SIGNAL, {"wc ce": 1200}, ()),
        (SIGNAL, {"wc ce": 1700, "sc cn": 60}, ("--tls.default-type", "actuated")),
        ('type="priority"', {"sc cn": 900, "wc ce": 450, "ec cw": 450}, ()),
        ('type="priority"', {"sc ce": 700, "wc ce": 600}, ()),
        ('type="priority_stop"', {"sc cn": 800}, ()),
        ('type="allway_stop"', {"sc cn": 700, "wc ce": 700, "ec cw": 700}, ()),
    ],
    ids=["signal", "actuated", "crossing", "merging", "stop line", "all-way stop"],
)
def test_a_saturated_junction_lets_through_as_many_as_in_sumo(tmp_path, centre, flows, options):
    network = crossroads(tmp_path, centre, *options)[0]
    trips = at_random(network, flows, 15)
    is_first = np.arange(len(trips)) < next(iter(flows.values())) // 4
    ours, sumos = (arrived(each, is_first, 15) for each in both(trips))
    assert ours == pytest.approx(sumos, rel=0.15)
    assert sumos < 0.82 * is_first.sum()


def test_the_plan_that_runs_is_the_last_one_loaded_until_a_timetable_switches_it(tmp_path):
    network, net = crossroads(tmp_path, SIGNAL)
    trips = steady(network, ["wc", "ce"], 400, 30)
    noon_s = (NOON_MS - clock.midnight_before(NOON_MS, network.timezone)) // 1000
    timetable = (
        f'<WAUT id="w" refTime="0" startProg="long"><wautSwitch time="{noon_s + 900}" to="short"/></WAUT>'
        '<wautJunction wautID="w" junctionID="c"/>'
    )
    delays = []
    for more in ("", timetable):
        (tmp_path / "plans.xml").write_text(f"<a>{signal_plan('long', 70)}{signal_plan('short', 30)}{more}</a>")
        sumocfg = configuration(tmp_path, net, additional='<include href="plans.xml"/>')
        ours, sumos = (each.trips.duration_s.reshape(2, -1).mean(axis=1) for each in both(trips, sumocfg=sumocfg))
        assert ours == pytest.approx(sumos, rel=0.08)
        delays.append(ours)
    assert delays[0][0] > delays[1][0] + 20 < delays[1][1]


def test_the_scenarios_own_vehicles_and_types_take_their_room(tmp_path):
    network, net = crossroads(tmp_path, SIGNAL)
    trips = steady(network, ["wc", "ce"], 450, 15)
    noon_s = (NOON_MS - clock.midnight_before(NOON_MS, network.timezone)) // 1000
    theirs = f'<flow id="f" from="wc" to="ce" begin="{noon_s}" end="{noon_s + 900}" number="90" departSpeed="max"/>'
    sumocfg = configuration(tmp_path, net, additional='<vType id="DEFAULT_VEHTYPE" tau="1.8"/>', routes=theirs, scale=2)
    ours, sumos = (each.vehicle_hours for each in both(trips, sumocfg=sumocfg))
    assert ours == pytest.approx(sumos, rel=0.15)
    assert ours > 2 * load(trips, simulate=False).vehicle_hours


def test_a_queue_fills_its_road_blocks_the_junction_behind_and_then_waits_outside(tmp_path):
    network = line_network(
        tmp_path,
        ("in", (0, 0), (200, 0), 'speed="14"'),
        ("full", (200, 0), (350, 0), 'speed="14"'),
        ("neck", (350, 0), (450, 0), 'speed="2"'),
        ("free", (200, 0), (350, 150), 'speed="14"'),
    )
    trips = at_random(network, {"in full neck": 900, "in free": 300}, 15)
    turns_off = trips.last_edge == network.index_of(["free"])
    ours, sumos = both(trips)
    assert ours.trips.duration_s[turns_off].mean() == pytest.approx(sumos.trips.duration_s[turns_off].mean(), rel=0.2)
    assert ours.waiting_s.mean() == pytest.approx(sumos.waiting_s.mean(), rel=0.25)
    assert ours.waiting_s.mean() > 60
    roads = ours.roads()
    assert 10 <= roads.queue[roads.road == network.index_of(["full"])[0]].max() <= 150 / 7.5 + 1


@pytest.mark.parametrize("seed", range(4))
def test_in_any_jam_all_arrive_in_order_and_no_faster_than_they_can(logit_model, seed):
    trips = logit_model.generate(500 * (seed + 1), begin="08:00", end="08:10", seed=seed)
    flows = load(trips, simulate=False, seed=seed)
    driven = flows.trips.checked()
    assert flows.has_arrived.all()
    assert (driven.edges == trips.edges).all()
    assert flows.roads().vehicles.sum() == len(trips.edges) == flows.turns().vehicles.sum() + len(trips)
    if not flows.figures["teleports"]:
        assert (driven.duration_s > 0.55 * trips.network.free_flow_exits(*trips.paths)[trips.offsets[1:] - 1]).all()
    assert (load(trips, simulate=False, seed=seed).trips.exit_s == driven.exit_s).all()


def test_link_flows_count_what_a_plain_tally_does(town):
    trips = trajsim.Trips.from_routes(town, [["a0-b0", "b0-c0"]] * 3, depart_ms=NOON_MS + np.array([0, 5000, 50_000]))
    free_s = town.free_flow_s[trips.edges[0]]
    exit_s = np.array([free_s + 30, 2 * free_s + 30] * 2 + [np.nan] * 2)
    flows = trajsim.LinkFlows.of_a_run(trips, np.array([0, 10, np.nan]), exit_s, np.full(3, 100.0))
    first = flows.roads(3600, NOON_MS).iloc[0]
    assert (first.vehicles, first.departed, first.delay_s, first.queue) == (2, 2, pytest.approx(25), 2)
    assert flows.vehicle_hours == pytest.approx((4 * free_s + 160) / 3600, rel=1e-3)
    assert (flows.has_arrived.tolist(), len(flows.driven())) == ([True, True, False], 2)


def test_the_agenda_is_a_heap_whose_times_can_be_brought_forward():
    rng = np.random.default_rng(0)
    agenda = Agenda.for_vehicles(30)
    due = {}
    for _ in range(2000):
        if due and rng.random() < 0.4:
            first = heapq.nsmallest(1, due, key=due.get)[0]
            assert take_first(agenda) == first
            del due[first]
        else:
            vehicle, time_s = int(rng.integers(30)), rng.random()
            schedule(agenda, vehicle, time_s)
            due[vehicle] = min(due.get(vehicle, 1), time_s)


@pytest.mark.parametrize(("metres", "speed"), [(10.0, 0.0), (200.0, 3.0), (50.0, 14.0)])
def test_motion_is_what_small_steps_give(metres, speed):
    speeds = np.minimum(speed + 2 * np.arange(0, 60, 0.001), 14)
    steps = np.searchsorted(np.cumsum(speeds) / 1000, metres)
    assert run(metres, speed, 14.0, 2.0) == pytest.approx((steps / 1000, speeds[steps]), abs=0.01)
    assert slowed(14.0, braking_s(14.0, speed, 4.5), 4.5) == pytest.approx(speed, abs=1e-6)


def test_the_scenarios_buses_hold_up_a_single_lane_at_their_stop(tmp_path):
    network, net = crossroads(tmp_path, 'type="priority"')
    trips = steady(network, ["wc", "ce"], 700, 15)
    noon_s = (NOON_MS - clock.midnight_before(NOON_MS, network.timezone)) // 1000
    stop = '<vType id="bus" vClass="bus"/><busStop id="s" lane="ce_0" startPos="200" endPos="220"/>'
    buses = f'<flow id="f" type="bus" begin="{noon_s}" end="{noon_s + 900}" period="100" departSpeed="max">'
    buses += '<route edges="wc ce"/><stop busStop="s" duration="30"/></flow>'
    ours, sumos = (
        each.vehicle_hours for each in both(trips, sumocfg=configuration(tmp_path, net, additional=stop, routes=buses))
    )
    assert ours == pytest.approx(sumos, rel=0.1)
    assert ours > 1.2 * load(trips, simulate=False).vehicle_hours
