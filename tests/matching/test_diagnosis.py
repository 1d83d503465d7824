"""A poor match stops and names its cause, and the advice works. An ordinary one does not stop."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import trajsim
from fleets import HOUR, Fleet, km_of
from trajsim import TrajsimError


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


@pytest.mark.parametrize("shift", [(480, -150), (-90, 130), (25, 25)])
def test_a_shifted_datum_is_measured(berlin, shift):
    with pytest.raises(TrajsimError, match="datum") as refusal:
        trajsim.match(moved(Fleet(berlin).errands(), *shift), berlin)
    found = re.search(r"(\d+) m (\w+) and (\d+) m (\w+)", str(refusal.value))
    signs = {"east": 1, "west": -1, "north": 1, "south": -1}
    assert (int(found[1]) * signs[found[2]], int(found[3]) * signs[found[4]]) == pytest.approx(shift, abs=8)


def test_the_network_of_another_town_is_named(berlin, town):
    gps = Fleet(town).errands().gps
    xy = town.to_xy(gps["lon"].to_numpy(), gps["lat"].to_numpy())
    with pytest.raises(TrajsimError, match="does not follow the network's roads"):
        trajsim.match(with_positions(gps, berlin, xy - xy.mean(axis=0) + np.median(berlin.centre_xy, axis=0)), berlin)


def test_fixes_that_are_too_sparse_are_refused_unless_they_are_wanted(berlin):
    fleet = Fleet(berlin).tours(stop_s=(420, 900), every_s=300)
    with pytest.raises(TrajsimError, match=r"too sparse.*every 300 s"):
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
