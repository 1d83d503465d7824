import numpy as np
import pytest

from support import NOON_MS, adding_up, along, run_out
from trajsim import Trips
from trajsim_sumo import DemandInjector

SEVEN = 7 * 3600


def busiest(trips, count):
    return trips.network.edge_ids.take(np.argsort(-trips.flows())[:count]).to_pylist()


def permissions(sumo):
    return {lane: (sumo.lane.getAllowed(lane), sumo.lane.getDisallowed(lane)) for lane in sumo.lane.getIDList()}


class Gate:
    """Notes the vehicles that enter some roads from now on."""

    def __init__(self, sumo, edges):
        self.sumo, self.edges = sumo, edges
        self.before, self.entered = self.present(), set()

    def present(self):
        return {(edge, vehicle) for edge in self.edges for vehicle in self.sumo.edge.getLastStepVehicleIDs(edge)}

    def __call__(self):
        self.entered |= self.present() - self.before


@pytest.mark.parametrize("with_model", [True, False])
def test_nobody_enters_closed_roads_and_permissions_come_back(start, model, rush, with_model):
    sumo = start()
    injector, roads = DemandInjector(sumo, rush, router=model if with_model else None), [*busiest(rush, 5), "b1-c1"]
    before = permissions(sumo)
    run_out(sumo, injector, until=SEVEN + 200)
    injector.close_roads(roads)
    assert "passenger" not in sumo.lane.getAllowed(f"{roads[0]}_0")
    gate = Gate(sumo, roads)
    counts = run_out(sumo, injector, until=SEVEN + 450, each_step=gate)
    assert not gate.entered
    assert counts["rerouted"] > counts["removed"] > 0
    injector.reopen_roads()
    assert permissions(sumo) == before
    assert run_out(sumo, injector, each_step=gate)["teleported"] == 0
    assert gate.entered


def test_overlapping_closures_end_with_the_last(start, rush):
    sumo = start()
    injector = DemandInjector(sumo, rush)
    injector.close_roads(["a0-b0", "b0-c0"])
    injector.close_roads("a0-b0")
    injector.reopen_roads(["a0-b0", "b0-c0"])
    assert ["passenger" in sumo.lane.getAllowed(lane) for lane in ("a0-b0_0", "b0-c0_0")] == [False, True]


def test_a_queue_on_the_closed_road_is_removed_and_one_behind_it_is_rerouted(start, town):
    routes = [along("a0 b0 c0 d0")] * 20 + [along("b0 c0 d0")] * 20
    sumo = start(begin=43_200)
    injector = DemandInjector(sumo, Trips.from_routes(town, routes, depart_ms=[NOON_MS] * 40))
    run_out(sumo, injector, until=43_205)
    injector.close_roads("b0-c0")
    counts = run_out(sumo, injector)
    assert counts["rerouted"] == 20
    assert counts["removed"] == counts["removed_before_departure"] > 15


@pytest.mark.parametrize("attached", [True, False])
def test_roads_closed_by_other_code_do_not_bring_sumo_down(start, rush, attached):
    sumo = start()
    injector = DemandInjector(sumo, rush[np.repeat(np.arange(300), 2)])  # so that vehicles queue
    if attached:
        injector.attach()
    first = rush.network.edge_ids.take(rush.first_edge[100:110]).to_pylist()
    while injector.active:
        if sumo.simulation.getTime() in (SEVEN + 200, SEVEN + 400):
            for edge in {*first, *busiest(rush, 2)}:
                sumo.edge.setDisallowed(edge, ["all"] if sumo.simulation.getTime() == SEVEN + 200 else [])
        if attached or injector.step():
            sumo.simulationStep()
    counts = adding_up(injector.counts)
    assert counts["rerouted"] > 0 < counts["removed"] < 200


@pytest.mark.parametrize("options", [[], ["--ignore-route-errors"], ["--device.rerouting.probability", 1]])
def test_the_users_own_vehicles_are_taken_round_or_out(start, rush, tmp_path, options):
    (tmp_path / "own.rou.xml").write_text(
        f"""<routes>
        <flow id="through" begin="{SEVEN}" end="{SEVEN + 500}" period="10">
            <route edges="a3-b3 b3-c3 c3-d3 d3-e3"/>
        </flow>
        <flow id="trips" begin="{SEVEN}" end="{SEVEN + 500}" period="25" from="a3-b3" to="f3-g3"/>
        <flow id="ending" begin="{SEVEN}" end="{SEVEN + 500}" period="50"><route edges="c2-c3 c3-d3"/></flow>
        <vehicle id="starting" depart="{SEVEN + 480}"><route edges="c3-d3 d3-e3"/></vehicle>
        </routes>"""
    )
    sumo = start("-r", tmp_path / "own.rou.xml", *options)
    injector = DemandInjector(sumo, rush[::5])
    run_out(sumo, injector, until=SEVEN + 100)
    injector.close_roads("c3-d3")
    gate = Gate(sumo, ["c3-d3"])
    counts = run_out(sumo, injector, each_step=gate)
    assert not gate.entered
    assert counts["other_vehicles_rerouted"] >= 40
    assert counts["other_vehicles_removed"] >= 8
