"""Whatever is made from several inputs has the least safe provenance among them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import trajsim
from commuters import commuters, standing_out
from schemes import scheme
from studies import quarters_file
from support import same_trips
from trajsim import TrajsimError, Trips

ORDER = ["real", "like-real", "synthetic", "private"]


@pytest.fixture(scope="module")
def private(logit_model):
    return logit_model.replace(provenance="private")


@pytest.fixture(scope="module")
def with_habits(held_out):
    return trajsim.LogitModel(cost_rounds=2).fit(held_out, keep_habits=True)


@given(st.lists(st.sampled_from(ORDER), min_size=1, max_size=4))
def test_joined_trips(held_out, labels):
    parts = [replace(held_out[row : row + 1], provenance=label) for row, label in enumerate(labels)]
    assert Trips.concat(parts).provenance == min(labels, key=ORDER.index)


def test_batches_that_get_less_safe_are_not_written_under_the_first_label(held_out, town, tmp_path):
    early, late = held_out.sorted()[:5], held_out.sorted()[5:10]
    falling = [replace(early, provenance="private"), late]
    for write in (
        lambda: trajsim.write_trips(falling, tmp_path / "t"),
        lambda: trajsim.export(falling, "csv", tmp_path),
    ):
        with pytest.raises(TrajsimError, match="Real trips follow private ones"):
            write()
    assert not list(tmp_path.iterdir())
    trajsim.write_trips([early, replace(late, provenance="private")], tmp_path / "t")
    assert trajsim.read_trips(tmp_path / "t", town).provenance == "real"


@pytest.mark.parametrize(
    ("label", "expected"), [("real", "like-real"), ("synthetic", "synthetic"), ("private", "private")]
)
def test_counts_and_matrices_that_we_exported_keep_their_mark(held_out, town, label, expected, private, tmp_path):
    zones = trajsim.read_zones(quarters_file(tmp_path / "zones.xml", town), town)
    trajsim.export(replace(held_out.sorted()[:200], provenance=label), ["flows", "od"], tmp_path / "out", zones=zones)
    for name in ("flows.csv", "turns.csv", "flows.xml", "turns.xml", "od.csv", "od.xml"):
        moved = shutil.copy(tmp_path / "out" / name, tmp_path / f"agency-{name}")
        table = trajsim.read_matrix(moved, zones) if name.startswith("od") else trajsim.read_counts(moved, town)
        assert table.provenance == label
    assert trajsim.calibrate(private, od=table).generate(1).provenance == expected


def test_a_table_without_the_column_is_known_by_its_folder_and_an_agencys_is_public(held_out, town, private, tmp_path):
    trajsim.export(held_out.sorted()[:200], "flows", tmp_path / "out")
    table = "edge,begin,end,count\nc3-d3,08:00,09:00,90\n"
    for path, expected in ((tmp_path / "out" / "flows.csv", "like-real"), (tmp_path / "flows.csv", "private")):
        path.write_text(table)
        assert trajsim.calibrate(private, counts=path, simulate=False).provenance == expected


@pytest.mark.parametrize("part", ["departures", "demand", "route_choice", "travel_times"])
def test_a_part_that_keeps_habits_makes_its_model_like_real(logit_model, with_habits, part, tmp_path):
    with_habits.save(tmp_path / "m.trajsim")
    taken = getattr(trajsim.load(tmp_path / "m.trajsim"), part)
    edited = taken.with_costs(2 * taken.costs) if part == "route_choice" else replace(taken)
    assert logit_model.replace(**{part: edited}).generate(1).provenance == "like-real"
    parts = {name: getattr(logit_model, name) for name in ("departures", "demand", "route_choice", "travel_times")}
    assert trajsim.TripModel.from_parts(**parts | {part: edited}).provenance == "like-real"
    assert logit_model.replace(**parts).provenance == "synthetic"


def test_segments_a_router_and_observed_speeds_count_as_inputs(private, with_habits, tmp_path):
    (safe,) = private.segments
    assert private.replace(segments=[safe, safe.scaled(2).replace(key="more")]).provenance == "private"
    theirs = with_habits.segments[0].replace(key="theirs", departures=safe.departures)
    assert private.replace(segments=[safe, theirs]).generate(1).provenance == "like-real"
    trips = private.generate(20)
    assert trajsim.assign(trips).provenance == "private"
    assert trajsim.assign(trips, router=with_habits).provenance == "like-real"
    assert trajsim.export(trips, ["sumo", "csv"], tmp_path, observed_speeds=with_habits)["origin"] == "like-real"
    assert "private" not in (tmp_path / "trips.csv").read_text() + (tmp_path / "trips.rou.xml").read_text()


def test_a_model_of_routes_without_their_people_is_not_called_synthetic(berlin, tmp_path):
    trips, (homes, *_) = commuters(berlin, 20, days=10)
    trajsim.export(trips, "sumo", tmp_path)
    ours = tmp_path / "trips.rou.xml"
    (tmp_path / "other").mkdir()
    unknown = tmp_path / "other" / "r.rou.xml"
    unknown.write_text(ours.read_text().replace("trajsim.origin", "note"))
    trajsim.read_trips(ours, berlin).save(tmp_path / "t.parquet")
    shown = []
    for path in (tmp_path / "t.parquet", unknown):
        made = trajsim.LogitModel(cost_rounds=2).fit(trajsim.read_trips(path, berlin)).generate(10_000)
        assert made.provenance == "like-real"
        shown.append(standing_out(np.bincount(made.first_edge, minlength=len(berlin)), berlin, homes).sum())
    assert shown[0] <= 1, "the daily habits in our own export are blurred"
    assert shown[1] >= 15
    assert trajsim.LogitModel(cost_rounds=0).fit(made[:500]).provenance == "like-real"


def test_a_label_that_the_user_states_holds_and_changes_no_trip(with_habits, town_file, tmp_path):
    adapted = trajsim.adapt(with_habits, scheme(town_file, tmp_path, "--remove-edges.explicit", "c3-d3"))
    stated = adapted.replace(provenance="synthetic")
    assert same_trips(stated.generate(), adapted.generate())
    assert stated.replace(departures=replace(stated.departures)).provenance == "synthetic"
    assert with_habits.replace(departures=replace(with_habits.departures)).provenance == "like-real"


def test_a_route_file_has_the_least_safe_label_of_its_vehicles(town, tmp_path):
    def provenance(*marks):
        types = "".join(
            f'<vType id="t{number}">' + f'<param key="trajsim.origin" value="{mark}"/>' * bool(mark) + "</vType>"
            f'<vehicle id="{number}" type="t{number}" depart="{number}"><route edges="a0-b0"/></vehicle>'
            for number, mark in enumerate(marks)
        )
        (tmp_path / "r.rou.xml").write_text(f"<routes>{types}</routes>")
        return trajsim.read_trips(tmp_path / "r.rou.xml", town).provenance

    assert provenance("private", "private") == "private"
    assert provenance("synthetic", "private") == "synthetic"
    assert provenance("real", "private") == provenance("", "private") == "real"
