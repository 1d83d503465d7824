import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import jensenshannon

import trajsim
from support import along
from trajsim import TrajsimError, Trips
from trajsim._support.divergence import jsd
from trajsim.evaluation import pictures
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.metrics import city_scores, radius_m, route_scores


@pytest.fixture(scope="module")
def evaluation(model, held_out, driven):
    return trajsim.evaluate(model, held_out, train=driven)


def test_divergence_is_scipys():
    first, second = np.array([3, 0, 5, 1]), np.array([1, 2, 0, 7])
    assert jsd(first, second) == pytest.approx(jensenshannon(first, second) ** 2)


def test_trips_score_perfectly_against_themselves(held_out):
    scores = city_scores(held_out, held_out) | route_scores(held_out, held_out, held_out)
    ones = {"flow_r2", "distance_ratio", "duration_ratio", "drivable", "same_ends", "overlap"}
    assert scores == pytest.approx({name: float(name in ones) for name in scores})


def test_scores_of_routes_worked_out_by_hand(town):
    real = Trips.from_routes(town, [along("a0 b0 c0 d0 e0")])
    made = Trips.from_routes(town, [along("a0 b0 c0 c1 d1 d0 e0")])
    scores = route_scores(real, made, real)
    assert scores["overlap"] == pytest.approx(2 * 3 / (4 + 6), abs=0.01)
    assert scores["energy"] == pytest.approx(0.2, abs=0.01)
    assert scores["hausdorff_km"] == pytest.approx(0.2, abs=0.002)
    assert radius_m(real) == pytest.approx([200], abs=1)
    broken = replace(real, edges=town.index_of(["a0-b0", "c0-d0", "d0-c0", "c0-d0"]))
    assert (city_scores(real, broken)["drivable"], city_scores(real, broken)["with_loop"]) == (0, 1)


def test_baselines_take_the_short_way_and_the_fast_way(town):
    like = Trips.from_routes(town, [along("a1 a2 b2 c2 d2 e2 f2 g2 g1")])
    assert Baselines(town).shortest(like).distance_m <= like.distance_m + 1
    fast = Trips.from_routes(town, [along("a1 a2 b2 c2 d2 e2 f2 g2 g3 g4")])
    assert "c3-d3" in Baselines(town).fastest(fast).route(0)
    assert Baselines(town).markov(like, like[[0] * 100], seed=0).route(0) == like.route(0)


def test_the_model_lies_between_the_floor_and_the_baselines(evaluation):
    free, same_ends = evaluation.tables["free"], evaluation.tables["same_ends"]
    assert list(free) == list(same_ends) == ["generated", "floor", "shortest", "fastest", "markov"]
    assert free["floor"]["flow_r2"] + 0.02 > free["generated"]["flow_r2"] > free["fastest"]["flow_r2"]
    assert same_ends["generated"]["energy"] < min(same_ends[name]["energy"] for name in list(free)[2:])
    assert same_ends["floor"]["overlap"] == pytest.approx(same_ends["generated"]["overlap"], abs=0.08)


def test_the_floor_from_resamples_is_near_the_floor_from_other_trips(evaluation, held_out):
    alone = trajsim.evaluate(evaluation.generated, held_out, utility=False).tables["free"]["floor"]
    for name in ("flow_jsd", "od_jsd"):
        assert alone[name] == pytest.approx(evaluation.tables["free"]["floor"][name], rel=0.6)


def test_synthetic_trips_teach_a_predictor_better_than_poor_ones(evaluation, held_out, driven, town):
    utility = evaluation.tables["utility"]
    assert utility["synthetic"]["recall@1"] > 0.95 * utility["real"]["recall@1"]
    assert utility["real"]["recall@1"] == utility["real"]["ndcg@1"] < utility["real"]["recall@2"]
    poor = trajsim.evaluate(Baselines(town).shortest(driven), held_out, train=driven).tables["utility"]
    assert poor["synthetic"]["recall@1"] < utility["synthetic"]["recall@1"] - 0.02


def test_finished_trips_like_the_real_ones_are_paired_in_any_order(model, held_out):
    first, second = (model.generate(like=held_out, seed=seed) for seed in (0, 1))
    scores = trajsim.evaluate(first.sorted()[::-1], held_out, second=second).tables["same_ends"]["generated"]
    assert scores["energy"] == route_scores(held_out, first, second)["energy"]
    with pytest.raises(TrajsimError, match="`like`"):
        trajsim.evaluate(model.generate(50), held_out, second=second)


def test_the_report_stands_alone_and_escapes_text(evaluation, tmp_path):
    trajsim.write_report(evaluation, tmp_path / "r.html", title="<script>x</script>")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert [link[:15] for link in re.findall('(?:src|href)="([^"]*)', page)] == ["data:image/png;"] * 3
    assert f"{evaluation.tables['free']['generated']['flow_r2']:.4f}" in page


def test_the_report_shows_no_individual(town, model, held_out, tmp_path):
    routes = [along("a0 b0 c0")] * 6 + [along("a5 b5 c5")] * 6 + [along("g0 g1 g2")] * 4
    people = pa.array([*"abcdef", *"gggggg", *"hijk"])
    real = replace(Trips.from_routes(town, routes), extras={"person_id": people})
    for flow in pictures.shown_flows(real, real):
        assert town.edge_ids.filter(flow > 0).to_pylist() == along("a0 b0 c0")
    trajsim.write_report(trajsim.evaluate(model.generate(like=held_out), held_out), tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 2
