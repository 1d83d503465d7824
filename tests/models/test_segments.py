"""A model is a list of segments, and none of them changes the trips of another."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings, strategies as st

import trajsim
from schemes import flow_on, scheme
from support import same_trips
from trajsim import LogitRouteChoice, Segment, TrajsimError


@pytest.fixture(scope="module")
def lorries(logit_model, town):
    """Sixty a day, at night."""
    rate = np.zeros_like(logit_model.departures.rate)
    rate[:, 8:20] = 5
    departures = replace(logit_model.departures, rate=rate)
    route_choice = LogitRouteChoice(town.view("truck"))
    return Segment("lorries", departures, logit_model.demand, route_choice, logit_model.travel_times)


@pytest.fixture(scope="module")
def both(logit_model, lorries):
    return logit_model.replace(segments=[*logit_model.segments, lorries])


def of_segment(trips, key):
    """The trips of one segment, without the column of classes."""
    some = trips[np.array(pc.match_substring_regex(trips.trip_id, rf"^s\d+-{key and key + '-'}\d+$"))]
    return replace(some, extras={})


@settings(max_examples=6)
@given(st.integers(0, 2**40), st.sampled_from([0, 0.5, 3, 9]), st.sampled_from([1, 8]))
def test_adding_or_scaling_a_segment_leaves_the_others_as_they_were(logit_model, both, seed, factor, scale):
    cars, lorries = both.segments
    growth = cars.scaled(factor).replace(key="growth")
    grown = both.replace(segments=[cars, growth, lorries]).generate(seed=seed, scale=scale)
    assert (np.diff(grown.depart_ms) >= 0).all()
    assert len(set(grown.trip_id.to_pylist())) == len(grown) == grown.report["requested"]
    assert same_trips(of_segment(grown, ""), logit_model.generate(seed=seed, scale=scale))
    assert len(of_segment(grown, "growth")) == round(scale * factor * logit_model.departures.trips_per_day)
    fewer_cars = both.replace(segments=[cars.scaled(0.3), lorries]).generate(seed=seed, scale=scale)
    assert same_trips(of_segment(grown, "lorries"), of_segment(fewer_cars, "lorries"))
    assert np.sum(grown.vclasses == "truck") == 60 * scale


def test_a_copy_under_another_key_draws_other_trips(logit_model):
    (cars,) = logit_model.segments
    trips = logit_model.replace(segments=[cars, cars.replace(key="twin")]).generate()
    own, twins = (of_segment(trips, key) for key in ("", "twin"))
    assert len(own) == len(twins)
    assert np.mean(own.first_edge == twins.first_edge) < 0.3


def test_a_number_of_trips_is_shared_out_and_every_trip_is_accounted_for(both):
    share = 60 / both.departures.trips_per_day
    trips = both.generate(10_000, close=["c3-d3", "d3-c3"])
    left_out = trips.report["left_out_ids"]
    assert len(trips) + len(left_out) == 10_000
    assert 0 < len(left_out) == sum(trips.report["left_out"].values())
    assert np.sum(trips.vclasses == "truck") + sum("lorries" in each for each in left_out) == pytest.approx(
        10_000 * share, abs=1
    )
    assert set(both.generate(begin="02:00", end="03:00").vclasses) == {"truck"}


def test_the_departures_are_those_of_all_segments(both, logit_model):
    assert both.departures.trips_per_day == pytest.approx(logit_model.departures.trips_per_day + 60)
    doubled = both.replace(departures=replace(both.departures, rate=2 * both.departures.rate))
    assert [each.departures.trips_per_day for each in doubled.segments] == pytest.approx(
        [2 * logit_model.departures.trips_per_day, 120]
    )
    (lorries,) = both.other_classes
    parts = both.departures, both.demand, both.route_choice, both.travel_times
    assert same_trips(trajsim.TripModel.from_parts(*parts, other_classes=[lorries]).generate(), both.generate())
    assert set(both.replace(other_classes=[]).generate().vclasses) == {"passenger"}


def test_segments_keep_their_trips_through_a_scheme_and_a_file(both, lorries, town_file, tmp_path):
    slowed = scheme(town_file, tmp_path, edge='<edge id="c3-d3" speed="1.4"/>')
    adapted = trajsim.adapt(both, slowed)
    before, after = both.generate(seed=2), adapted.generate(seed=2)
    assert before.trip_id.equals(after.trip_id)
    assert flow_on(after, "c3-d3") < flow_on(before, "c3-d3") / 2
    grown = adapted.replace(segments=[*adapted.segments, adapted.segments[1].replace(key="more")])
    grown.save(tmp_path / "m.trajsim")
    drawn = trajsim.load(tmp_path / "m.trajsim").generate(seed=2)
    assert same_trips(drawn, grown.generate(seed=2))
    assert same_trips(of_segment(drawn, "lorries"), of_segment(after, "lorries"))
    # Another demand or route choice takes effect, though the baseline has neither.
    one_pair = np.zeros((2, len(slowed)))
    one_pair[[0, 1], slowed.index_of(["a0-b0", "f0-g0"])] = 1
    along_row_0 = adapted.replace(
        demand=trajsim.ODDemand.all_day(np.zeros(len(slowed), int), np.ones((1, 1)), one_pair)
    )
    assert set(of_segment(along_row_0.generate(), "").first_edge) == set(slowed.index_of(["a0-b0"]))
    closed = trajsim.avoiding(adapted.route_choice, trajsim.roads_at(slowed, ["e3-f3"]))
    rerouted = of_segment(adapted.replace(route_choice=closed).generate(seed=2), "")
    assert flow_on(rerouted[rerouted.first_edge != slowed.index_of(["e3-f3"])], "e3-f3") == 0 < flow_on(after, "e3-f3")


def test_a_second_segment_of_a_class_keeps_its_own_route_choice(logit_model, town, tmp_path):
    (cars,) = logit_model.segments
    banned = trajsim.avoiding(cars.route_choice, trajsim.roads_at(town, ["c3-d3"]))
    model = logit_model.replace(segments=[cars, cars.replace(key="banned", route_choice=banned)])
    rush = {"n": 1500, "begin": "07:55", "end": "08:05"}
    assigned = trajsim.assign(model, rounds=3, simulate=False, **rush)
    assert assigned.report["trips_rerouted"] > 100
    for trips in (assigned, model.generate(like=model.generate(**rush))):
        passing = trips[trips.first_edge != town.index_of(["c3-d3"])]
        assert flow_on(of_segment(passing, "banned"), "c3-d3") == 0 < flow_on(passing, "c3-d3")
    vehicles = pa.array(["trajsim.s0-banned-7.2", "s0-7", "theirs", "s0-banned-8"])
    choices = model.route_choices(vehicles, np.array(["passenger"] * 3 + ["bus"], object))
    assert choices == [banned, cars.route_choice, cars.route_choice, None]
    with pytest.raises(TrajsimError, match="'banned' is a second one of passenger"):
        trajsim.calibrate(model, counts=tmp_path / "counts.csv")


def test_segments_that_cannot_be_of_one_model_are_refused(both, lorries, other_town_file):
    cars = both.segments[0]
    other = trajsim.read_network(other_town_file)
    anywhere = trajsim.ODDemand.all_day(np.zeros(len(other), int), np.ones((1, 1)), np.ones((2, len(other))))
    elsewhere = Segment("far", cars.departures, anywhere, LogitRouteChoice(other), trajsim.TravelTimes.plain(other))
    later = lorries.replace(departures=replace(lorries.departures, nominal_day=lorries.departures.nominal_day + 1))
    for segments, message in (
        ([], "one Segment or more"),
        ([cars, cars], "Two segments have the key"),
        ([cars, elsewhere], "another network"),
        ([cars, later], "another calendar"),
        ([cars.scaled(0)], "not all 0"),
    ):
        with pytest.raises(TrajsimError, match=message):
            both.replace(segments=segments)
    with pytest.raises(TrajsimError, match="none negative"):
        cars.scaled(-1)
