"""What a partner plans with: the tide, the kind of day, the classes and the tables. The commuters are made up."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trajsim
from commuters import commuters
from studies import quarters_file
from trajsim._support import row_cumsums

pytestmark = pytest.mark.usefixtures("seeded_noise")
FORTNIGHT = "2024-05-06..2024-05-19"


@pytest.fixture(scope="module")
def eastbound(town):
    """People who live in the west and work in the east, on the ten working days of a fortnight."""
    trips, (home, work, _) = commuters(town, 5000, days=12, hours=(7, 9))
    person = np.arange(len(trips)) // 24
    return trips[(town.centre_xy[work, 0] - town.centre_xy[home, 0] > 200)[person] & (trips.period < 24)]


def share_east(trips):
    x = trips.network.centre_xy[:, 0]
    return np.mean(x[trips.last_edge] > x[trips.first_edge])


def released(trips, folder, epsilon, **options):
    manifest = trajsim.release(trips, folder / "out", epsilon=epsilon, period=FORTNIGHT, ledger=folder / "l", **options)
    return manifest, trajsim.read_trips(folder / "out/trips.parquet", trips.network)


@pytest.mark.parametrize(("epsilon", "east", "off", "grade"), [(4, 0.85, 0.08, "good"), (0.4, 0.62, 0.25, "unfit")])
def test_the_tide_and_the_working_day_are_kept_as_far_as_the_budget_goes(
    eastbound, tmp_path, epsilon, east, off, grade
):
    manifest, trips = released(eastbound, tmp_path, epsilon)
    assert share_east(trips[trips.period < 12]) > east  # many of the trips are a block or two long
    assert share_east(trips[trips.period > 14]) < 1 - east
    ranges = manifest["ranges"]
    assert ranges["morning_peak"]["grade"] == ranges["evening_peak"]["grade"] == grade
    sheet = (tmp_path / "out/DATASHEET.md").read_text()
    assert f"morning peak 06:00-10:00 | {ranges['morning_peak']['count']} |" in sheet
    low, high = ranges["trips_on"]["working_day"]
    assert low < len(eastbound) / 10 < high
    assert len(trips) == manifest["trips_on"]["working_day"] == pytest.approx(len(eastbound) / 10, rel=off)
    assert manifest["trips_per_day"] == pytest.approx(len(eastbound) / 14, rel=off)
    model = trajsim.load(tmp_path / "out/model.trajsim")
    assert len(model.generate()) == len(model.generate(date="2024-05-06")) == len(trips)
    assert len(model.generate(date="2024-05-11")) < 2 * off * len(trips)


def test_the_tables_hold_the_truth_in_their_ranges_and_can_be_read_back(eastbound, town, tmp_path):
    is_slow = np.arange(len(town)) % 7 == 0
    spent_s = (eastbound.exit_s - eastbound.enter_s) * np.where(is_slow, 3, 1)[eastbound.edges]
    real = replace(eastbound, exit_s=row_cumsums(spent_s, eastbound.offsets).astype(np.float32))
    zones = trajsim.read_zones(zones_file := quarters_file(tmp_path / "z.xml", town), town)
    manifest, _ = released(real, tmp_path, 4, zones=zones_file)
    assert sum(each["rho"] for each in manifest["tables"].values()) == pytest.approx(manifest["rho"])

    def share_within(table, truth, low="low", high="high"):
        return np.mean((table[low] <= truth) & (truth <= table[high]))

    od = pd.read_csv(tmp_path / "out/od.csv")
    assert od.query("day_type == 'working_day'")["count"].sum() == pytest.approx(len(real) / 10, rel=0.08)
    morning = real[real.period < 10]
    names = np.array(zones.names)[zones.holding]
    true = pd.crosstab(names[morning.first_edge], names[morning.last_edge]).stack() / 10
    od = od.query("begin == '06:00' and day_type == 'working_day'").set_index(["origin", "destination"])
    true = true.reindex(od.index, fill_value=0)
    assert share_within(od, true) >= 0.8
    assert np.abs(od["count"] - true).sum() < 0.12 * true.sum()
    assert (od["high"] - od["low"]).sum() < 0.8 * true.sum()

    flows = pd.read_csv(tmp_path / "out/flows.csv").query("begin == '08:00' and day_type == 'working_day'")
    roads = town.index_of(flows["edge"])
    true = real[real.period == 8].flows()[roads] / 10
    assert share_within(flows, true) >= 0.85
    assert flows["count"].sum() == pytest.approx(true.sum(), rel=0.12)
    true_kmh = 3.6 * town.length_m[roads] / (1.5 * town.free_flow_s * np.where(is_slow, 3, 1))[roads]
    assert share_within(flows, true_kmh, "speed_low", "speed_high") >= 0.85
    is_busy = true > np.median(true)
    assert np.median(np.abs(flows["speed_kmh"] / true_kmh - 1)[is_busy & is_slow[roads]]) < 0.3

    whole = pd.read_csv(tmp_path / "out/od.csv")["count"].sum()
    assert trajsim.read_matrix(tmp_path / "out/od.csv", zones).count.sum() == pytest.approx(whole)
    counts = trajsim.read_counts(tmp_path / "out/flows.csv", town)
    assert counts.count.sum() == pytest.approx(pd.read_csv(tmp_path / "out/flows.csv")["count"].sum())


def test_classes_go_in_one_release_and_one_that_is_too_small_is_left_out(cli, eastbound, town_file, tmp_path):
    person = eastbound.extras["person_id"].dictionary_encode().indices.to_numpy()
    vclass = np.where(person < 3, "taxi", np.where(person % 4 == 0, "delivery", "passenger"))
    is_van = vclass == "delivery"
    depart_ms = eastbound.depart_ms + is_van * 4 * 3_600_000
    replace(eastbound, depart_ms=depart_ms, extras={**eastbound.extras, "vclass": pa.array(vclass)}).save(
        tmp_path / "t"
    )
    options = ["--net", town_file, "--epsilon", 4, "--period", FORTNIGHT]
    result = cli("release", tmp_path / "t", *options, "-o", tmp_path / "out")
    assert result["for_the_owner_only"]["trips_of_classes_with_too_few_units"] == {"taxi": 60}
    assert result["ledger"]["spent"] == 4
    trips = trajsim.read_trips(tmp_path / "out/trips.parquet", eastbound.network)
    for name, hour in (("passenger", 8), ("delivery", 12)):
        own = trips[trips.vclasses == name]
        assert len(own) == pytest.approx(np.sum(vclass == name) / 10, rel=0.15)
        assert np.mean(np.abs(own.period + 0.5 - hour) < 2) == pytest.approx(0.5, abs=0.1)
    assert "these vehicle classes: passenger, delivery." in (tmp_path / "out/DATASHEET.md").read_text()
    vans = cli(
        "release", tmp_path / "t", *options, "--vclass", "delivery", "--ledger", tmp_path / "l", "-o", tmp_path / "v"
    )
    assert vans["trips"] == pytest.approx(is_van.sum() / 10, rel=0.15)


def test_data_of_days_off_gives_a_day_off_and_zones_that_are_too_fine_are_graded_so(eastbound, town, tmp_path, caplog):
    first_days = eastbound[eastbound.depart_ms < eastbound.depart_ms.min() + 40 * 3_600_000]
    weekend = replace(first_days, depart_ms=first_days.depart_ms + 5 * 86_400_000)
    zones = trajsim.Zones.from_labels(town, np.arange(len(town)))
    manifest, trips = released(weekend, tmp_path, 4, zones=zones)
    assert (manifest["day"], manifest["nominal_date"]) == ("day_off", "2024-01-06")
    assert len(trips) == pytest.approx(len(weekend) / 4, rel=0.1)
    assert (manifest["ranges"]["main_roads"]["grade"], manifest["ranges"]["matrix"]["grade"]) == ("good", "unfit")
    assert trajsim.forecast_release(town, epsilon=4, people=1800, zones=zones)["matrix_would_be"] == "unfit"
    assert (
        "passes the ledger" in trajsim.forecast_release(town, epsilon=1, people=1800, ledger=tmp_path / "l")["forecast"]
    )
    assert set(pd.read_csv(tmp_path / "out/flows.csv").groupby(["edge", "day_type"]).size()) == {24}
    with caplog.at_level("INFO"):
        trajsim.load(tmp_path / "out/model.trajsim").generate(date="2024-05-06")
    assert "The data has no" not in caplog.text
