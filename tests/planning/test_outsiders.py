"""A demand and a route choice from another package work wherever ours do."""

import libsumo
import numpy as np
import pytest

import trajsim
from outside.trajsim_outside.depot import DepotDemand
from outside.trajsim_outside.peak_toll import PEAK_HOUR, TolledRouteChoice
from schemes import flow_on, scheme
from studies import counts_file, passing
from support import run_out
from trajsim import TrajsimError, sumo_programs
from trajsim.data import geh
from trajsim_sumo import DemandInjector

DEPOT = "a3-b3"
CUSTOMERS = ["f3-g3", "f4-g4", "f2-g2"]
TOLLED = "c3-d3"


@pytest.fixture(scope="module")
def theirs(logit_model, town):
    demand = DepotDemand(town.index_of([DEPOT]), town.index_of(CUSTOMERS), len(town))
    route_choice = TolledRouteChoice(trajsim.LogitRouteChoice(town, scale_s=0), int(town.index_of([TOLLED])[0]))
    return logit_model.replace(demand=demand, route_choice=route_choice)


def test_they_follow_a_scheme(theirs, town_file, tmp_path):
    edited = scheme(town_file, tmp_path, "--remove-edges.explicit", "e3-f3,a0-a1")
    adapted = trajsim.adapt(theirs, edited)
    assert (type(adapted.demand), type(adapted.route_choice)) == (DepotDemand, TolledRouteChoice)
    trips = adapted.generate().checked()
    assert len(trips) == len(theirs.generate()) == flow_on(trips, DEPOT)
    assert flow_on(trips[trips.period == PEAK_HOUR], TOLLED) == 0 < flow_on(trips, TOLLED)


def test_a_route_choice_that_cannot_carry_itself_becomes_a_logit_and_says_so(
    theirs, town_file, tmp_path, monkeypatch, caplog
):
    monkeypatch.delattr(TolledRouteChoice, "carried")
    adapted = trajsim.adapt(theirs.replace(), scheme(town_file, tmp_path, "--remove-edges.explicit", "a0-a1"))
    assert type(adapted.route_choice) is trajsim.LogitRouteChoice
    assert "becomes a logit" in caplog.text


def test_they_are_cut_to_a_district(theirs, town, town_file, tmp_path):
    inside = [edge for edge in town.tables.edge_ids if all(end[0] in "cdefg" for end in edge.split("-"))]
    district = trajsim.adapt(theirs, scheme(town_file, tmp_path, "--keep-edges.explicit", ",".join(inside)))
    assert district.summary["adapted"]["as"] == "a cut-out"
    trips = district.generate(scale=3)
    assert len(trips) == pytest.approx(3 * theirs.departures.trips_per_day, rel=0.01)
    assert flow_on(trips, *CUSTOMERS) == pytest.approx(len(trips), rel=0.03)


def test_they_are_calibrated(theirs, town, tmp_path):
    true = passing(theirs.generate(900, begin="06:00", end="08:00"), 7, 8)
    counted = np.argsort(-true, kind="stable")[:30:2]
    calibrated = trajsim.calibrate(
        theirs, counts=counts_file(tmp_path / "c.csv", town, true, counted, "07:00,08:00"), simulate=False
    )
    found = passing(calibrated.generate(begin="06:00", end="08:00"), 7, 8)
    assert geh(found, true)[counted].max() < 5
    assert calibrated.summary["calibration"]["share_like_the_fleet"] > 0.5
    assert type(calibrated.route_choice) is TolledRouteChoice


def test_they_are_injected_with_a_closure_and_a_surge(theirs, town_file):
    libsumo.start([sumo_programs.program("sumo"), "-n", str(town_file), "-b", "25200", "--no-step-log"])
    try:
        injector = DemandInjector(libsumo, theirs, n=20, end="07:05")
        injector.close_roads(["d3-e3"])
        injector.add_surge(5, duration_s=60, origin=["a0-b0"])
        counts = run_out(libsumo, injector)
    finally:
        libsumo.close()
    assert (counts["arrived"], counts["teleported"]) == (25, 0)
    assert counts["rerouted"] >= 20


def test_a_demand_whose_model_is_not_registered_is_not_saved(logit_model, theirs, tmp_path):
    with pytest.raises(TrajsimError, match="depot"):
        logit_model.replace(demand=theirs.demand).save(tmp_path / "m.trajsim")
