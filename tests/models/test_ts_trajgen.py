from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import trajsim
from support import along, same_trips, turn_graph
from trajsim import TrajsimError, Trips
from trajsim._support.ragged import row_sums
from trajsim.evaluation.baselines import Baselines
from trajsim.evaluation.metrics import route_scores
from trajsim.models.journal import Journal
from trajsim.models.torch_tools import weights_of
from trajsim.models.ts_trajgen.adversarial import AdversarialTrainer
from trajsim.models.ts_trajgen.batches import Examples, batch_of
from trajsim.models.ts_trajgen.config import TSTrajGenConfig
from trajsim.models.ts_trajgen.decoding import Decoder
from trajsim.models.ts_trajgen.generator import Generator
from trajsim.models.ts_trajgen.policy import pack_policy
from trajsim.models.ts_trajgen.pretraining import TrainingTask
from trajsim.models.ts_trajgen.rewards import Yaw
from trajsim.models.weights import unprefixed

CPU = torch.device("cpu")
DECODES = ["sample", "best", "two-stage"]


def fresh_generator(model, noise, **settings):
    routes, config = model.route_choice, TSTrajGenConfig(**settings)
    cost = unprefixed("roads", routes.arrays)["cost"]
    torch.manual_seed(0)
    generator = Generator(routes.level, cost, config)
    with torch.no_grad():
        for weights in generator.parameters():
            weights += noise * torch.randn_like(weights)
    generator.h.store_representations()

    def decoder_for(weights):
        return Decoder(pack_policy(weights, routes.level, cost, attention=config.attention), routes.decoder.context)

    return generator, decoder_for


@pytest.mark.parametrize("settings", [{}, {"attention": False, "gat": False, "width": 18}])
def test_the_compiled_policy_draws_routes_as_often_as_torch_says(model, town, settings):
    generator, decoder_for = fresh_generator(model, 0.15, **settings)
    decoder, count = decoder_for(weights_of(generator)), 60_000
    origin, destination = (np.full(count, road) for road in town.index_of(["c0-d0", "f2-g2"]))
    keys = np.random.default_rng(0).integers(2**63, size=count)
    paths = decoder.sample(origin, destination, np.full(count, 9), keys)
    seen = Counter(tuple(path) for path in np.split(paths.nodes, paths.offsets[1:-1])).most_common(4)
    for path, times in seen:
        trip = Trips.from_routes(town, [town.edge_ids.take(list(path)).to_pylist()])
        chance = generator(batch_of(decoder.context, Examples(trip.paths, np.array([9])), CPU)).sum().exp().item()
        assert times / count == pytest.approx(chance, abs=4 * (chance / count) ** 0.5 + 0.001)
    assert tuple(decoder.best(origin[:1], destination[:1], np.array([9])).nodes) == seen[0][0]


def test_it_learns_habits_that_the_fastest_path_lacks(model, held_out, town):
    fastest = Baselines(town).fastest(held_out)
    made = {decode: model.generate(like=held_out, decode=decode) for decode in DECODES}
    overlap = {decode: route_scores(held_out, trips, None)["overlap"] for decode, trips in made.items()}
    plain = route_scores(held_out, fastest, fastest)
    assert overlap["best"] > overlap["sample"] > plain["overlap"] + 0.05
    assert overlap["two-stage"] > plain["overlap"]
    assert route_scores(held_out, made["sample"], model.generate(like=held_out, seed=1))["energy"] < plain["energy"] / 2


@pytest.mark.parametrize("decode", DECODES)
def test_like_keeps_ids_ends_and_departures_in_order(model, held_out, decode):
    like = held_out[::-1]
    made = model.generate(like=like, decode=decode).checked()
    assert (made.provenance, made.trip_id) == ("like-real", like.trip_id)
    for column in ("first_edge", "last_edge", "depart_ms"):
        np.testing.assert_array_equal(getattr(made, column), getattr(like, column))
    np.testing.assert_array_equal(made.paths.without_loops().sizes, made.sizes)


@given(st.integers(0, 10**6), st.integers(1, 70), st.sampled_from(DECODES))
def test_a_closure_leaves_out_exactly_the_trips_with_no_way(model, town, seed, closures, decode):
    closed = np.random.default_rng(seed).choice(len(town), closures, replace=False)
    before = model.generate(40, seed=seed)
    after = model.generate(40, seed=seed, decode=decode, close=town.edge_ids.take(closed).to_pylist()).checked()
    roads = turn_graph(town.graph, town.fastest_costs)
    roads.remove_nodes_from(closed)
    ends = zip(before.first_edge, before.last_edge, strict=True)
    possible = before[[a in roads and b in roads and nx.has_path(roads, a, b) for a, b in ends]]
    assert after.trip_id == possible.trip_id
    np.testing.assert_array_equal(after.last_edge, possible.last_edge)
    assert not np.isin(after.edges, closed).any()
    assert sum(after.report["left_out"].values()) == len(after.report["left_out_ids"]) == 40 - len(after)


def test_a_row_that_cannot_be_routed_is_reported(model, town):
    from dataclasses import replace

    like = Trips.from_routes(town, [along("a0 b0 c0")] * 3)
    like = replace(like, edges=town.index_of(["a0-b0", "x-y", "a0-b0", "b1-c1", "a0-b0", "g5-g6"]))
    made = model.generate(like=like)
    assert made.trip_id.to_pylist() == ["2"]
    assert made.report["left_out"] == {
        "begins or ends on a road that passenger may not use": 1,
        "cut off from its destination": 1,
    }


def test_even_a_wild_policy_always_arrives(model, held_out):
    generator, decoder_for = fresh_generator(model, 2.0, cost_to_go=False)
    ends = held_out.first_edge, held_out.last_edge
    paths = decoder_for(weights_of(generator)).sample(*ends, held_out.period, np.arange(len(held_out)))
    np.testing.assert_array_equal(paths.destinations, held_out.last_edge)
    assert not (held_out.network.graph.arcs_along(*paths) == -2).any()


def trainer_on(model, driven, held_out, **settings):
    generator, _ = fresh_generator(model, 0.0)
    with torch.no_grad():
        generator.h.regret_weight.fill_(-1)
    task = TrainingTask(
        name="roads",
        level=model.route_choice.level,
        cost=model.route_choice.costs,
        zone=model.demand.zone,
        length=driven.network.length_m,
        training=Examples(driven.paths, driven.period),
        validation=Examples(held_out.paths, held_out.period),
        config=TSTrajGenConfig(**settings),
        seed=0,
        device=CPU,
        journal=Journal(None),
    )
    return AdversarialTrainer(generator, task)


def test_the_rewards_alone_improve_a_poor_generator(model, driven, held_out, monkeypatch):
    monkeypatch.setattr("trajsim.models.ts_trajgen.adversarial._LIKELIHOOD_WEIGHT", 0.0)
    trainer = trainer_on(model, driven, held_out, adversarial_rounds=4, learning_rate=0.3)
    report = trainer.run(lambda done: None)
    assert min(report["energy_by_round"]) < report["energy_by_round"][0] - 0.02
    kept = trainer.validation_energy(trainer.task.decoder(weights_of(trainer.generator)))
    assert kept == pytest.approx(min(report["energy_by_round"]), abs=1e-4)


def test_adversarial_weights_that_score_worse_are_not_kept(model, driven, held_out, monkeypatch):
    trainer = trainer_on(model, driven, held_out, adversarial_rounds=1)
    before = weights_of(trainer.generator)
    monkeypatch.setattr(trainer, "train_round", lambda *_: trainer.generator.h.regret_weight.data.fill_(1))
    assert trainer.run(lambda done: None)["round_kept"] == 0
    np.testing.assert_equal(weights_of(trainer.generator), before)


def test_yaw_is_zero_on_a_real_route_and_grows_with_a_detour(town):
    real = Trips.from_routes(town, [along("a0 b0 c0 d0 e0"), along("a4 b4 c4")])
    made = Trips.from_routes(town, [along(f"a0 b0 {way} d0 e0") for way in ("c0", "c0 c1 d1", "c0 c1 c2 d2 d1")])
    yaw = Yaw(real.paths, np.arange(len(town)), town.centre_xy)
    distance = yaw.distance(made.paths, yaw.references(np.array([0, 0, 0])))
    assert 0 == distance[0] < distance[1] < distance[2]
    assert row_sums(yaw.references(np.array([1])).nodes == 0, np.array([0, 2])) == 0


@pytest.mark.parametrize("writes", [6, 11])  # within pre-training, and within the adversarial phase
def test_interrupted_training_resumes_to_the_same_model(driven, tmp_path, monkeypatch, writes):
    settings, trips, write, written = (
        {"epochs": 0.3, "cost_rounds": 4, "adversarial_rounds": 3},
        driven[:200],
        Journal.write,
        [],
    )

    def counted(journal, name, arrays):
        write(journal, name, arrays)
        written.append(name)
        if len(written) == writes and stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "write", counted)
    stop = False
    whole, needed = trajsim.TSTrajGen(**settings).fit(trips, device="cpu"), len(written)
    written.clear()
    stop = True
    with pytest.raises(KeyboardInterrupt):
        trajsim.TSTrajGen(**settings).fit(trips, device="cpu", journal=tmp_path)
    resumed = trajsim.TSTrajGen(**settings).fit(trips, device="cpu", journal=tmp_path)
    assert len(written) == needed
    assert same_trips(resumed.generate(300), whole.generate(300))


def test_bad_settings_are_named():
    with pytest.raises(TrajsimError, match="`epochs` is 0"):
        trajsim.TSTrajGen(epochs=0)
