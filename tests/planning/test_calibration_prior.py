"""What calibration believes before it loads anything: ends, zones, classes, days, and the solver."""

import json

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array

import trajsim
from schemes import flow_on
from studies import line_network, written
from support import routes
from trajsim import TrajsimError
from trajsim.planning.calibration.ends import STREET, Ends
from trajsim.planning.calibration.solver import KNEE, Observations, Terms, solve

HOUR = {"begin": "08:00", "end": "09:00"}
WITHOUT_SUMO = {"simulate": False, **HOUR}


def both_ways(name, start, end, more=""):
    return [(name, start, end, more), (f"-{name}", end, start, more)]


@pytest.mark.parametrize("seed", range(5))
def test_the_solver_meets_sums_that_some_weights_have(seed):
    rng = np.random.default_rng(seed)
    passes = csr_array((rng.random((60, 6)) < 0.3).astype(np.float32))
    true = passes.T @ (20 * np.exp(passes @ rng.normal(0, 0.5, 6)))
    seen = Observations(passes, csr_array(eye_array(6)), true, true, np.full(6, 0.2), np.full(6, KNEE))
    of_routes = csr_array(np.column_stack([np.ones(60), passes.toarray()]).astype(np.float32))
    terms = Terms(of_routes, np.ones(7), np.full(7, KNEE), np.ones((1, 1)), 1.0)
    solution = solve(np.full((60, 1), 10, np.float32), terms, seen, 200)
    assert solution.has_converged
    assert seen.sums(solution.weights) == pytest.approx(true, rel=0.01)
    assert not solve(np.full((60, 1), 10, np.float32), terms, seen, 1).has_converged


def test_both_carriageways_carry_their_counts_from_end_to_end(tmp_path):
    fast = 'numLanes="2" speed="33"'
    east = [(f"east{at}", (800 * at, 0), (800 * at + 800, 0), fast) for at in range(3)]
    west = [(f"west{at}", (2400 - 800 * at, 30), (1600 - 800 * at, 30), fast) for at in range(3)]
    network = line_network(tmp_path, *east, *west)
    counts = written(tmp_path / "c.csv", "edge,count", [("east1", 2000), ("west1", 1200)])
    trips = trajsim.calibrate(network, counts=counts, **WITHOUT_SUMO).generate(**HOUR)
    assert [flow_on(trips, "east1"), flow_on(trips, "west1")] == pytest.approx([2000, 1200], rel=0.03)
    assert set(trips.sizes) == {3}


def test_a_cul_de_sac_is_no_gate_and_nobody_turns_back(tmp_path):
    corners = [(0, 0), (2000, 0), (2000, 2000), (0, 2000)]
    ring = [road for at in range(4) for road in both_ways(f"ring{at}", corners[at], corners[at - 1])]
    gates = both_ways("west", (-300, 0), (0, 0)) + both_ways("east", (2000, 2000), (2300, 2000))
    inner = both_ways("lane", (2000, 0), (1200, 800)) + both_ways("close", (1200, 800), (1000, 1000))
    network = line_network(tmp_path, *ring, *gates, *inner)
    ends = Ends.of(network, network.index_of(["west"]), None)
    origins, destinations = (np.array(network.tables.edge_ids)[each != STREET].tolist() for each in ends.kind)
    assert (origins, destinations) == (["-east", "west"], ["-west", "east"])
    counts = written(tmp_path / "c.csv", "edge,count", [("west", 400)])
    trips = trajsim.calibrate(network, counts=counts, **WITHOUT_SUMO).generate(**HOUR)
    assert flow_on(trips, "close") < flow_on(trips, "west") / 4  # a street has about 60 of these trips
    assert not any(f"-{road}" in route for route in routes(trips) for road in route)


def zones_file(path, network, properties):
    """The western and the eastern half of a `network`."""
    (west, south), (east, north) = (
        network.to_lonlat(network.start_xy).min(0),
        network.to_lonlat(network.start_xy).max(0),
    )
    edges = [west - 0.01, (west + east) / 2, east + 0.01]
    features = [
        {
            "type": "Feature",
            "properties": {"zone": at, **own},
            "geometry": {
                "type": "Polygon",
                "coordinates": [
                    [
                        [edges[at + x], (south - 0.01, north + 0.01)[y]]
                        for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
                    ]
                ],
            },
        }
        for at, own in enumerate(properties)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_zones_send_the_morning_from_the_homes_to_the_jobs(town, tmp_path):
    zones = zones_file(tmp_path / "z.geojson", town, [{"population": 5000, "jobs": 0}, {"population": 0, "jobs": 2000}])
    counts = written(tmp_path / "c.csv", "edge,count", [("c2-c3", 60)])
    trips = trajsim.calibrate(town, counts=counts, zones=zones, **WITHOUT_SUMO).generate(**HOUR, scale=10)
    zone = trajsim.read_zones(zones, town).of_road
    to_work, to_home = (np.sum((zone[trips.first_edge] == a) & (zone[trips.last_edge] == 1 - a)) for a in (0, 1))
    assert to_work > 3 * to_home > 0
    zones_file(zones, town, [{"population": "many"}, {"population": "3"}])
    with pytest.raises(TrajsimError, match="population of some zones"):
        trajsim.calibrate(town, counts=counts, zones=zones, **WITHOUT_SUMO)


def test_counted_lorries_go_where_the_matrix_does_and_survive_new_counts_of_cars(tmp_path):
    network = line_network(
        tmp_path,
        *both_ways("w", (-400, 0), (0, 0)),
        *both_ways("e", (0, 0), (400, 0)),
        *both_ways("n", (0, 0), (0, 400)),
    )
    (tmp_path / "z.xml").write_text('<tazs><taz id="W" edges="w"/><taz id="E" edges="e"/></tazs>')
    od = written(tmp_path / "od.csv", "origin,destination,count", [("W", "E", 600)])
    first = trajsim.calibrate(
        network, od=od, zones=tmp_path / "z.xml",
        counts=written(tmp_path / "c.csv", "edge,class,count", [("w", "truck", 100)]), **WITHOUT_SUMO,
    )  # fmt: skip
    cars = written(tmp_path / "c.csv", "edge,class,count", [("w", "car", 700)])
    for model, wanted in ((first, 600), (trajsim.calibrate(first, counts=cars, **WITHOUT_SUMO), 700)):
        trips = model.generate(**HOUR)
        assert [np.sum(trips.vclasses == each) for each in ("passenger", "truck")] == pytest.approx(
            [wanted, 100], rel=0.04
        )
        assert {tuple(route) for route in routes(trips)} == {("w", "e")}


def test_a_day_off_without_counts_has_its_own_profile(town, tmp_path):
    model = trajsim.calibrate(town, counts=written(tmp_path / "c.csv", "edge,count", [("c3-d3", 300)]), **WITHOUT_SUMO)
    tuesday, sunday = (flow_on(model.generate(date=date, **HOUR), "c3-d3") for date in ("2024-05-14", "2024-05-19"))
    assert [tuesday, sunday] == pytest.approx([300, 300 * 0.8 * 3.7 / 7.2], abs=25)


def test_a_count_that_few_of_a_matrixs_trips_pass_does_not_multiply_them_all(town, tmp_path):
    west, east = (" ".join(edge for edge in town.tables.edge_ids if edge[0] in side) for side in ("abc", "defg"))
    (tmp_path / "z.xml").write_text(f'<tazs><taz id="A" edges="{west}"/><taz id="B" edges="{east}"/></tazs>')
    matrix = written(tmp_path / "od.csv", "origin,destination,begin,end,count", [("A", "B", "08:00", "09:00", 20)])
    counts = written(tmp_path / "c.csv", "edge,begin,end,count", [("d3-c3", "08:00", "09:00", 90)])  # the other way
    model = trajsim.calibrate(town, od=matrix, zones=tmp_path / "z.xml", counts=counts, simulate=False)
    trips = model.generate(begin="08:00", end="09:00")
    assert len(trips) == pytest.approx(20, abs=15)
    assert [each["edge"] for each in model.summary["calibration"]["not_met"]] == ["d3-c3"]
