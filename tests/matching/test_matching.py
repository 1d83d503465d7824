import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given, strategies as st

import trajsim
from support import along, line, routes, same_trips, traces_at
from trajsim import Traces, TrajsimError
from trajsim._support import compiled
from trajsim._support.ragged import row_of
from trajsim.demo.drivers import simulated_gps, simulated_trips
from trajsim.matching import pipeline
from trajsim.matching.candidates import MAX_CANDIDATES, candidates_for, road_grid
from trajsim.routing.similarity import overlaps


def test_five_points_give_a_timed_route(town):
    trips = trajsim.match(traces_at([(0.5, 0), (1.5, 0), (2, 0.5), (2, 1.5), (2.5, 2)]), town)
    assert routes(trips) == [along("a0 b0 c0 c1 c2 d2")]
    np.testing.assert_allclose(trips.exit_s, [10, 30, 50, 70, 80], atol=0.3)
    assert trips.trip_id.to_pylist() == ["one"]
    assert trips.extras["quality"][0].as_py() > 0.99


def test_the_roads_between_sparse_fixes_are_filled_in_legally(town):
    trips = trajsim.match(traces_at([(0.5, 2), (1, 2.5)], every_s=120), town).checked()
    assert along("a2 b2 b3") != trips.route(0)
    assert "b1-c1" not in trajsim.match(traces_at([(0.5, 1), (2.5, 1)], every_s=90), town).route(0)


@pytest.mark.parametrize(("every_s", "noise_m", "least"), [(1, 8, 0.97), (10, 6, 0.97), (30, 10, 0.9)])
def test_noisy_gps_gives_back_the_routes_driven(berlin, tmp_path, every_s, noise_m, least):
    driven = simulated_trips(berlin, 150, seed=2)
    pq.write_table(simulated_gps(driven, 0, every_s=every_s, noise_m=noise_m), tmp_path / "gps.parquet")
    matched = trajsim.match(trajsim.read_traces(tmp_path / "gps.parquet"), berlin).checked()
    truth = driven[np.argsort(np.array(driven.trip_id, int))]
    assert matched.trip_id.equals(truth.trip_id)
    assert overlaps(matched.paths, truth.paths, berlin.length_m).mean() > least
    assert np.mean(matched.paths.without_loops().sizes < matched.sizes) < 0.03


def test_a_move_beyond_the_reach_of_the_hubs_takes_the_fastest_way(town):
    walkable = town.view("pedestrian")  # a block takes 144 s
    trips = trajsim.match(
        traces_at([(0.5, 0), (5.5, 0), (6, 0.5), (6, 4.5)], times_s=[0, 700, 840, 1400]), walkable
    ).checked()
    assert len(trips) == 1
    assert trips.distance_m == pytest.approx([11 * 200], rel=0.01)


@given(st.integers(0, 10**6), st.sampled_from([5.0, 50.0, 400.0]))
def test_candidates_are_the_nearest_roads_within_the_radius(berlin, seed, radius_m):
    rng, roads = np.random.default_rng(seed), np.flatnonzero(berlin.allowed)
    xy = berlin.start_xy[rng.choice(roads, 5)] + rng.normal(0, radius_m, (5, 2))
    lines = shapely.linestrings(berlin.tables.shape_xy, indices=row_of(berlin.tables.shape_offsets))[roads]
    found = candidates_for(road_grid(berlin, radius_m), xy)
    for fix, point in enumerate(shapely.points(xy)):
        nearest = np.sort(shapely.distance(point, lines))[:MAX_CANDIDATES]
        np.testing.assert_allclose(found.distance_m[fix, : found.size[fix]], nearest[nearest <= radius_m], atol=0.01)


def test_standing_at_a_junction_makes_no_loop(town):
    jitter = np.random.default_rng(0).normal((2, 0), 0.04, (90, 2)).tolist()
    trips = trajsim.match(traces_at(line((0.5, 0), (2, 0), 30) + jitter + line((2, 0), (3.5, 0), 30), every_s=1), town)
    assert routes(trips) == [along("a0 b0 c0 d0 e0")]
    assert trips.duration_s == pytest.approx([149])


def test_a_tunnel_is_bridged_and_a_pause_is_not(town):
    points = [(0.2, 0), (0.8, 0), (6, 5.2), (6, 5.8)]
    assert len(trajsim.match(traces_at(points, times_s=[0, 15, 330, 345], as_trip=False), town)) == 1
    assert len(trajsim.match(traces_at(points, times_s=[0, 15, 2000, 2015], as_trip=False), town)) == 2


def test_spikes_and_outliers_are_passed_by_and_counted(town):
    points = line((0.5, 0), (5.5, 0), 11)
    points[3], points[7] = (40, 40), (4, 2.5)
    trips = trajsim.match(traces_at(points, every_s=10), town)
    assert routes(trips) == [along("a0 b0 c0 d0 e0 f0 g0")]
    assert trips.report["rows_dropped"] == {"speed spike": 1, "off the plausible route": 1}
    assert trips.extras["quality"][0].as_py() < 0.95


def test_leaving_the_map_cuts_the_trip(town):
    trips = trajsim.match(traces_at([(4.5, 0), (5.5, 0), (7, 0), (9, 0), (9, 2), (7, 2), (5.5, 2), (4.5, 2)]), town)
    assert routes(trips) == [along("e0 f0 g0"), along("g2 f2 e2")]
    assert trips.trip_id.to_pylist() == ["one", "one#2"]
    assert trips.report["rows_dropped"] == {"far from any road": 4}


@given(st.lists(st.tuples(st.floats(-4, 7), st.floats(-1, 7), st.integers(1, 400)), max_size=25), st.booleans())
def test_any_track_gives_drivable_trips_and_accounts_for_every_row(town, wild, as_trip):
    fixes = np.array([(0.2, 0, 0), (1.5, 0, 25), (2.5, 0, 20), *wild])
    traces = traces_at(fixes[:, :2], times_s=fixes[:, 2].cumsum(), as_trip=as_trip)
    trips = trajsim.match(traces, town, keep_poor=True).checked()
    assert trips.report["rows_matched"] + sum(trips.report["rows_dropped"].values()) == len(fixes)


def test_threads_and_shards_change_nothing(town, gps_file, monkeypatch):
    traces = trajsim.read_traces(gps_file)
    whole = trajsim.match(traces, town)
    monkeypatch.setattr(pipeline, "_SHARD_FIXES", 100)
    monkeypatch.setattr(compiled, "thread_count", lambda: 3)
    assert same_trips(trajsim.match(traces, town), whole)


def test_gps_elsewhere_and_swapped_columns_are_named(town):
    here = traces_at([(0.5, 0), (1.5, 0)])
    with pytest.raises(TrajsimError, match="swapped"):
        trajsim.match(Traces.from_fixes(here.lat, here.lon, here.time_ms), town)
    with pytest.raises(TrajsimError, match="far from every road"):
        trajsim.match(Traces.from_fixes(here.lon + 3, here.lat, here.time_ms), town)
    with pytest.raises(TrajsimError, match="No trip could be matched"):
        trajsim.match(traces_at([(0.5, 0)]), town)


@pytest.mark.parametrize("seed", range(20))
def test_any_track_gives_drivable_trips_within_its_own_time(town, seed):
    """Each track stands, zigzags, drives, turns back and leaves the map at random."""
    rng = np.random.default_rng(seed)
    moves = rng.choice([0, 0, 0.1, 0.3, 0.5, 2], 40)[:, None] * rng.choice([-1, 0, 1], (40, 2))
    moves[1::3] = -moves[:-1:3]
    points = np.cumsum(np.repeat(moves, rng.integers(1, 8), axis=0), axis=0) + 3
    points = np.vstack([line((0.5, 3), (3, 3), 6), points + rng.normal(0, rng.choice([0, 0.02, 0.1]), points.shape)])
    traces = traces_at(points, every_s=int(rng.choice([5, 10, 60])))
    trips = trajsim.match(traces, town, keep_poor=True).checked()
    arrive_ms = trips.depart_ms + 1000 * trips.duration_s.astype(float)
    assert traces.time_ms[0] - 20 <= trips.depart_ms[0]
    assert (arrive_ms <= np.append(trips.depart_ms[1:], traces.time_ms[-1]) + 20).all()
    assert trips.report["rows_matched"] + sum(trips.report["rows_dropped"].values()) == len(points)
