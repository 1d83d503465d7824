"""A poor match stops and names its cause, and the advice works. An ordinary one does not stop."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import trajsim
from fleets import HOUR, Fleet, km_of
from trajsim import TrajsimError, sumo_programs


def moved(fleet, east_m, north_m):
    gps = fleet.gps
    xy = fleet.network.to_xy(gps["lon"].to_numpy(), gps["lat"].to_numpy()) + np.array([east_m, north_m])
    return with_positions(gps, fleet.network, xy)


def with_positions(gps, network, xy):
    lon, lat = network.to_lonlat(xy).T
    return trajsim.read_traces(gps.drop_columns(["lon", "lat"]).append_column("lon", [lon]).append_column("lat", [lat]))


@pytest.mark.parametrize(("vans", "every_s"), [(2, 5), (8, 10), (3, 60)])
def test_mixed_vehicles_are_named_with_their_column(berlin, tmp_path, cli, vans, every_s):
    fleet = Fleet(berlin)
    for van in range(vans):
        fleet.drive(fleet.places(30), 8 * HOUR + 7 * van, every_s=every_s, depot="north", Wagen=f"W{van}")
    pyarrow.csv.write_csv(fleet.gps, tmp_path / "gps.csv")
    berlin.save(tmp_path / "net.xml")
    command = ["match", tmp_path / "gps.csv", "--net", tmp_path / "net.xml", "-o", tmp_path / "trips.parquet"]
    message = cli.refusal(*command)
    assert "Several vehicles" in message
    assert not (tmp_path / "trips.parquet").exists()
    advice = re.search(r"--columns \w+=\w+", message)[0]
    assert advice == "--columns person=Wagen"
    assert cli(*command, *advice.split())["km"] == pytest.approx(fleet.km, rel=0.15)


@pytest.mark.parametrize("errands", [5, 150])
@pytest.mark.parametrize("shift", [(480, -150), (-90, 130), (25, 25), (1259, 795), (-1500, 0), (3000, -2500)])
def test_a_shifted_datum_is_measured(berlin, shift, errands):
    with pytest.raises(TrajsimError, match="datum") as refusal:
        trajsim.match(moved(Fleet(berlin).errands(errands), *shift), berlin)
    found = re.search(r"(\d+) m (\w+) and (\d+) m (\w+)", str(refusal.value))
    signs = {"east": 1, "west": -1, "north": 1, "south": -1}
    assert (int(found[1]) * signs[found[2]], int(found[3]) * signs[found[4]]) == pytest.approx(shift, abs=8)


@pytest.mark.parametrize("every_s", [5, 60])
def test_no_shift_leaves_trips_on_a_corner_of_the_map(berlin, every_s):
    fleet = Fleet(berlin).errands(40, every_s=every_s)
    rng = np.random.default_rng(0)
    for angle, metres in zip(rng.uniform(0, 2 * np.pi, 10), rng.uniform(800, 1800, 10), strict=True):
        with pytest.raises(TrajsimError, match="seems shifted"):
            trajsim.match(moved(fleet, metres * np.cos(angle), metres * np.sin(angle)), berlin)


def test_on_an_even_grid_the_shift_is_told_from_those_by_whole_blocks(town):
    with pytest.raises(TrajsimError, match=r"by 9[45]\d m east and 4[01]\d m north;"):
        trajsim.match(moved(Fleet(town).errands(), 950, 410), town)


def test_a_sliver_of_foreign_gps_on_the_map_is_refused(berlin, town):
    gps = Fleet(berlin).errands().gps
    xy = berlin.to_xy(gps["lon"].to_numpy(), gps["lat"].to_numpy())
    overlapping = with_positions(gps, town, xy - np.median(xy, axis=0) + town.centre_xy.max(axis=0) + 150)
    assert 0 < trajsim.match(overlapping, town, keep_poor=True).report["rows_matched"] < len(gps) / 10
    with pytest.raises(TrajsimError, match="does not follow the network's roads"):
        trajsim.match(overlapping, town)


@pytest.mark.parametrize(("errands", "noise_m"), [(1, 5), (1, 20), (60, 5), (60, 20)])
def test_gps_that_mostly_lies_outside_a_cut_out_is_not_taken_for_shifted(town, town_file, tmp_path, errands, noise_m):
    inside = ",".join(edge for edge in town.tables.edge_ids if set(edge) <= set("cde234-"))
    sumo_programs.run("netconvert", "-s", town_file, "--keep-edges.explicit", inside, "-o", tmp_path / "cut.xml")
    fleet = Fleet(town).errands(errands - 1, noise_m=noise_m)
    fleet.drive(town.index_of(["a3-b3", "f3-g3"]), 8 * HOUR, noise_m=noise_m, trip_id="through")
    trips = fleet.matched(trajsim.read_network(tmp_path / "cut.xml"))
    assert "through" in trips.trip_id.to_pylist()
    assert trips.report["rows_dropped"]["far from any road"] > len(fleet.gps) / 4


def test_the_network_of_another_town_is_named(berlin, town):
    gps = Fleet(town).errands().gps
    xy = town.to_xy(gps["lon"].to_numpy(), gps["lat"].to_numpy())
    with pytest.raises(TrajsimError, match="does not follow the network's roads"):
        trajsim.match(with_positions(gps, berlin, xy - xy.mean(axis=0) + np.median(berlin.centre_xy, axis=0)), berlin)


def test_fixes_that_are_too_sparse_are_refused_unless_they_are_wanted(berlin):
    fleet = Fleet(berlin).tours(stop_s=(420, 900), every_s=300)
    with pytest.raises(TrajsimError, match=r"too sparse.*every 2 minutes"):
        fleet.matched()
    assert 0 < km_of(fleet.matched(keep_poor=True)) < fleet.km


@pytest.mark.parametrize(("noise_m", "every_s"), [(20, 10), (25, 30), (15, 1)])
def test_noisy_gps_is_no_reason_to_stop(berlin, noise_m, every_s):
    fleet = Fleet(berlin).errands(60, noise_m=noise_m, every_s=every_s)
    assert km_of(fleet.matched()) == pytest.approx(fleet.km, rel=0.12)


def test_fixes_outside_the_map_are_counted_and_no_reason_to_stop(berlin, town):
    fleet = Fleet(berlin).errands(20)
    elsewhere = Fleet(town).errands(200).gps
    fleet.tables.append(
        elsewhere.set_column(3, "trip_id", [[f"far{name}" for name in elsewhere["trip_id"].to_pylist()]])
    )
    trips = fleet.matched()
    assert trips.report["rows_dropped"]["far from any road"] == len(elsewhere)
    assert km_of(trips) == pytest.approx(fleet.km, rel=0.05)


def test_gps_of_which_most_rows_are_unusable_is_refused(town):
    gps = Fleet(town).errands(30).gps
    lon = pa.array(gps["lon"].to_numpy(), mask=np.arange(len(gps)) > len(gps) / 3)
    traces = trajsim.read_traces(gps.set_column(1, "lon", lon))
    with pytest.raises(TrajsimError, match="no readable coordinates"):
        trajsim.match(traces, town)
    assert len(trajsim.match(traces, town, keep_poor=True)) == pytest.approx(10, abs=3)


def test_a_route_file_of_which_most_routes_are_lost_is_refused(town, tmp_path):
    edges = ["a0-b0 b0-c0", "p-q q-r", "p-q"]
    vehicles = "".join(
        f'<vehicle id="{n}" depart="{n}"><route edges="{each}"/></vehicle>' for n, each in enumerate(edges)
    )
    (tmp_path / "r.rou.xml").write_text(f"<routes>{vehicles}</routes>")
    with pytest.raises(TrajsimError, match="2 on a road that the network lacks"):
        trajsim.real_trips(tmp_path / "r.rou.xml", town)
    assert len(trajsim.real_trips(tmp_path / "r.rou.xml", town, keep_poor=True)) == 1
