from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import trajsim
from support import adding_up, drive
from trajsim import TrajsimError
from trajsim.data import moves_of
from trajsim.data.grid import Grid
from trajsim.demo.drivers import simulated_trips
from trajsim.models.csgan.clustering import Modalities, elbow
from trajsim.models.csgan.drawing import draw_days
from trajsim.models.csgan.mode_networks import ModeNetworks
from trajsim.models.csgan.networks import Discriminator, Generator, sampler_arrays
from trajsim.models.csgan.places import Places
from trajsim.models.csgan.sampling import Sampler

GRID = Grid(32633, 500.0)
PLACES = Places(GRID, np.array([0, 1, 2, 5, 9, GRID.columns + 1]))


@pytest.mark.parametrize("plain", [False, True])
def test_the_compiled_sampler_draws_as_torch_predicts(plain):
    torch.manual_seed(0)
    generator = Generator(PLACES, 6, 2, np.arange(6), plain=plain).eval()
    with torch.no_grad():
        for weights in generator.parameters():
            weights += 0.2 * torch.randn_like(weights)
    arrays = sampler_arrays(generator)
    count, day, ones = 40_000, np.array([[0, 1, 1, 3, 2, 0]]), np.ones(40_000, int)
    sampler = Sampler.of(arrays, PLACES.xy, 6, 2, plain=plain)
    drawn = sampler.complete(day.repeat(count, 0), 5 * ones, ones, np.arange(count) * 7919)
    chance = generator.next_place(torch.from_numpy(day), torch.tensor([1]))[0]
    np.testing.assert_allclose(np.bincount(drawn[:, 5], minlength=6) / count, chance[4] / chance[4].sum(), atol=0.01)
    taken = generator(torch.from_numpy(day), torch.tensor([1]))[0].exp().detach()
    np.testing.assert_allclose(chance[np.arange(5), day[0, 1:]], taken, atol=1e-5)


def test_the_reward_is_the_chance_of_any_real_class_or_of_the_wanted_one():
    discriminator, days = Discriminator(PLACES, 3).eval(), torch.tensor([[0, 1, 2], [3, 3, 4]])
    chance = discriminator(days).softmax(1).detach()
    assert chance.shape == (2, 4)
    torch.testing.assert_close(discriminator.reward(days, None), chance[:, :3].sum(1))
    torch.testing.assert_close(discriminator.reward(days, torch.tensor([2, 0])), chance[[0, 1], [2, 0]])


@pytest.mark.parametrize("method", ["S", "M", "E"])
def test_modalities_separate_walkers_from_drivers(real_days, method):
    label = Modalities.fit(real_days, method, 3, seed=0).assign(real_days)
    walker, _, driver = (
        np.array([int(p[1:]) % 3 == mode for p in real_days.person_id.to_pylist()]) for mode in range(3)
    )
    theirs = [np.bincount(label[who]) / who.sum() for who in (walker, driver)]
    assert theirs[0].argmax() < theirs[1].argmax()
    assert theirs[0][0] > theirs[1][0] + 0.5


def test_the_elbow_chooses_k(real_days):
    assert elbow(np.array([100, 60, 10, 8, 7, 6, 5])) == 2
    assert 2 <= len(Modalities.fit(real_days, "E", None, seed=0)) <= 5
    with pytest.raises(TrajsimError, match="needs mode labels"):
        Modalities.fit(replace(real_days, modes=None), "E", None, seed=0)


def test_days_beat_the_baselines_and_copy_no_more_than_real_ones(day_model, real_days, tmp_path):
    held = np.arange(len(real_days)) % 4 == 0
    evaluation = trajsim.evaluate_days(day_model, real_days[held], train=real_days[~held])
    assert not evaluation.on_training_data
    assert trajsim.evaluate_days(day_model, real_days[~held], n=50).on_training_data
    scores, predicted = evaluation.tables["days"], evaluation.tables["next_location"]
    for name in ("P(d)", "P(v)", "P(h)"):
        assert scores["generated"][name] < (scores["markov"][name] + scores["floor"][name]) / 2 < scores["stay"][name]
    assert scores["generated"]["copies"] <= scores["floor"]["copies"]
    assert (
        predicted["generated"]["accuracy@8"] > predicted["stay"]["accuracy@8"] == np.mean(real_days[held].step_m == 0)
    )
    assert "modality_2" in evaluation.tables
    trajsim.write_report(evaluation, tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 2


def test_a_mix_of_ones_own(day_model):
    for each, described in enumerate(day_model.summary["modalities"].values()):
        days = day_model.generate_days(300, mix={each: 1})
        assert days.distance_km.mean() == pytest.approx(described["distance_km"], rel=0.1)
        assert np.mean(days.modality == each) > 0.97
        np.testing.assert_array_equal(days.modality, day_model.parts.modalities.assign(days))
    assert np.bincount(day_model.generate_days(2000, mix=[1, 0, 3]).modality) / 2000 == pytest.approx(
        [0.25, 0, 0.75], abs=0.04
    )
    assert days.person_id is None
    with pytest.raises(TrajsimError, match="3 shares"):
        day_model.generate_days(5, mix=[1, 1])


def test_a_mix_is_met_by_a_generator_that_seldom_makes_its_modality_or_else_refused(day_model):
    parts = day_model.parts
    farthest = int(parts.arrays["speed_kmh"].argmax())
    options = trajsim.DrawOptions(n=1000, mix={farthest: 1})

    def lingering(more):
        return replace(parts, arrays=parts.arrays | {"sampler/linger": parts.arrays["sampler/linger"] + more})

    assert np.mean(draw_days(lingering(4), day_model.nominal_date, options).modality == farthest) > 0.97
    with pytest.raises(TrajsimError, match=f"that many days of modality {farthest}"):
        draw_days(lingering(30), day_model.nominal_date, options)


def test_a_generator_that_stays_at_home_too_often_is_held_to_its_quotas(day_model):
    arrays = day_model.parts.arrays
    parts = replace(day_model.parts, arrays=arrays | {"sampler/linger": arrays["sampler/linger"] + 2.5})
    begun = np.tile(arrays["starts"][0].argsort()[-20:, None], (50, 42))  # the commonest homes
    bare = parts.sampler.complete(begun, np.ones(1000), np.zeros(1000), np.arange(1000) * 7919)
    held = draw_days(parts, day_model.nominal_date, trajsim.DrawOptions(n=1000))
    assert np.mean(held.visits == 1) < 0.02 < 0.1 < np.mean(np.ptp(bare, axis=1) == 0)


@pytest.mark.parametrize("at_once", [25, 1500])
def test_days_add_up_to_the_real_kilometres_and_places_however_few_are_drawn_at_once(day_model, real_days, at_once):
    drawn = [day_model.generate_days(at_once, seed=seed) for seed in range(1 + 375 // at_once)]
    for name in ("distance_km", "visits"):
        made = np.concatenate([getattr(each, name) for each in drawn])
        assert made.mean() == pytest.approx(getattr(real_days, name).mean(), rel=0.08)
        assert made.std() == pytest.approx(getattr(real_days, name).std(), rel=0.2)


def by_mode(trips, people):
    mode = np.array(trips.extras["mode"])
    return [
        each / people
        for name in ("walk", "bike", "drive")
        for each in (np.sum(mode == name), trips.driven_m[mode == name].sum())
    ]


def test_trips_and_kilometres_by_mode_are_those_of_the_real_days(day_model, real_days, berlin):
    real = by_mode(trajsim.trips_of_days(real_days, berlin), len(real_days))
    assert real[0] == pytest.approx(2 / 3, rel=0.1)  # a third of the people walk to work and back
    assert by_mode(day_model.generate(1500), 1500) == pytest.approx(real, rel=0.15)


def test_labels_keep_their_shares_when_the_lengths_of_the_moves_are_off(day_model):
    """Half of the real moves are said to be walks, nearly all of one cell. The generator makes few so short."""
    parts = day_model.parts
    counts = np.zeros_like(parts.arrays["labels"])
    walk, drive = (parts.mode_names.index(name) for name in ("walk", "drive"))
    counts[:, :, [walk, drive]] = 1, 10
    counts[:, 0, walk] += 9 * counts.shape[1]
    parts = replace(parts, arrays=parts.arrays | {"labels": counts})
    days = draw_days(parts, day_model.nominal_date, trajsim.DrawOptions(n=1000))
    assert np.mean(moves_of(days).main_label(days) == walk) == pytest.approx(0.5, abs=0.06)


def test_a_move_longer_than_all_the_real_ones_gets_no_label(day_model):
    counts = np.zeros_like(day_model.parts.arrays["labels"])
    counts[:, 0, 1] = 10
    parts = replace(day_model.parts, arrays=day_model.parts.arrays | {"labels": counts})
    days = draw_days(parts, day_model.nominal_date, trajsim.DrawOptions(n=200))
    moves = moves_of(days)
    np.testing.assert_array_equal(moves.main_label(days), moves.length_class(days) == 0)


def test_a_move_without_a_label_takes_after_those_that_have_one(real_days, berlin):
    some = replace(real_days, modes=real_days.modes * (np.arange(len(real_days)) % 4 == 0)[:, None])
    labelled, guessed = (trajsim.trips_of_days(each, berlin).report["modes"] for each in (real_days, some))
    assert guessed == pytest.approx(labelled, rel=0.15)


def test_seqgan_comes_from_the_same_code(real_days):
    model = trajsim.CSGAN(k=1, output="plain", conditional=False, epochs=3, adversarial_rounds=1).fit(real_days[:100])
    assert np.isin(model.generate_days(20).cells, model.parts.places.cells).all()
    with pytest.raises(TrajsimError, match="no road network"):
        model.generate(5)


def test_a_move_runs_from_stay_to_stay_and_ends_where_it_turns_round(real_days):
    one = replace(real_days[0], cells=np.array([[5, 5, 6, 8, 8, 12, 9, 9]]) + real_days.cells[0, 0])
    moves = moves_of(one)
    assert (moves.start.tolist(), moves.stop.tolist()) == ([1, 4, 5], [3, 5, 6])
    assert (moves.passed_cells(one) >= 0).ravel().tolist() == [True, False, False]


def test_a_move_that_bends_is_one_move_as_long_as_its_way(real_days):
    """It goes three cells north, four east, and one south."""
    north = 3 * real_days.frame.grid.columns
    one = replace(real_days[0], cells=np.array([[0, north, north + 4, 2 * north // 3 + 4]]) + real_days.cells[0, 0])
    assert moves_of(one).metres(one).tolist() == [8 * 200]


def test_a_persons_trips_join_up_and_never_overlap(day_model):
    trips = day_model.generate(400, seed=2).checked()
    assert trips.report["people"] == 400
    assert set(trips.extras["mode"].to_pylist()) == {"walk", "bike", "drive"}
    ordered = trips[np.argsort(np.array(trips.extras["person_id"]), kind="stable")]
    same = np.array(ordered.extras["person_id"][1:]) == np.array(ordered.extras["person_id"][:-1])
    assert (ordered.first_edge[1:] == ordered.last_edge[:-1])[same].all()
    assert (np.diff(ordered.depart_ms) > 1000 * ordered.duration_s[:-1])[same].all()
    walks = trips[trips.vclasses == "pedestrian"]
    assert np.median(walks.to_geodataframe().to_crs(32633).length / walks.distance_m) < 1.15


def test_without_labels_speed_and_length_pick_the_mode(real_days, berlin, town):
    trips = trajsim.trips_of_days(replace(real_days, modes=None), berlin)
    walked = trips.vclasses == "pedestrian"
    assert trips.provenance == "like-real"
    assert walked.any()
    assert trips.distance_m[walked].max() < 4000
    fast = trajsim.trips_of_days(replace(real_days, modes=None), berlin, speed_kmh=np.full(len(real_days), 30))
    assert fast.report["modes"]["drive"] > 3 * trips.report["modes"]["drive"]
    assert fast.report["modes"]["bike"] == 0
    assert list(ModeNetworks.of(town).views) == ["drive"]
    with pytest.raises(TrajsimError, match="same city"):
        trajsim.trips_of_days(real_days, town)


def test_a_router_drives_the_drivers(day_model, berlin):
    router = trajsim.TSTrajGen(epochs=0.2, cost_rounds=10, adversarial_rounds=0).fit(simulated_trips(berlin, 600, 0))
    plain, routed = (day_model.generate(100, router=each).checked() for each in (None, router))
    drivers = [trips[trips.vclasses == "passenger"] for trips in (plain, routed)]
    assert drivers[1].duration_s.mean() > 1.2 * drivers[0].duration_s.mean()


def test_the_commands_work_from_gps_to_people_in_sumo(cli, people, berlin, tmp_path):
    gps, model, net, out = (tmp_path / name for name in ("gps.parquet", "m.trajsim", "b.net.xml.gz", "out"))
    pq.write_table(people.filter(pa.compute.less(pa.compute.binary_length(people["person_id"]), 4)), gps)
    berlin.save(net)
    quick = ["--epochs", 8, "--adversarial-rounds", 0, "--cell", 200, "--slot", 30]
    assert len(cli("train", gps, "--model", "csgan", "--cluster", "E", "-k", 3, *quick, "-o", model)["modalities"]) == 3
    assert cli("generate", model, "-n", 30, "--mix", "0=1", "-o", tmp_path / "d.parquet")["days"] == 30
    assert len(cli("export", tmp_path / "d.parquet", "--csv", "--geojson", "-o", out)["files"]) == 2
    assert len((out / "days.csv").read_text().splitlines()) == 1 + 30 * 28
    assert "--net" in cli.refusal("export", model, "--sumo", "-o", out)
    assert "--decode has no effect on a csgan model" in cli.refusal(
        "generate", model, "--decode", "best", "-o", out / "x"
    )
    assert "P(r,t)" in cli("evaluate", model, "--real", gps)["days"]["generated"]
    trips = cli("export", model, "--net", net, "--sumo", "-n", 60, "-o", out)["trips"]
    counts = drive("-c", out / "scenario.sumocfg", folder=tmp_path)[0]
    driven = (tmp_path / "tripinfo.xml").read_text()
    assert counts["inserted"] + driven.count("<walk ") == trips > driven.count("<walk ") > 0
    assert 57 <= driven.count("<personinfo ") <= 60  # a blurred stay may lie off the network
    assert adding_up(cli("simulate", model, "--net", net, "-n", 60))["arrived"] == trips


def test_working_days_and_rest_days_differ_as_they_do_in_the_data(real_days):
    """In two weeks, half as many people are out on Fridays and Saturdays, and they set out three hours later."""
    days = real_days[np.arange(1400) % len(real_days)]
    date = np.arange(1400) % 14
    is_off = np.isin(date % 7, (4, 5))
    later = np.column_stack([np.repeat(days.cells[:, :1], 9, axis=1), days.cells[:, :-9]])
    days = replace(
        days, start_ms=real_days.start_ms.min() + 86_400_000 * date, cells=np.where(is_off[:, None], later, days.cells)
    )[~is_off | (np.arange(1400) % 28 < 14)]
    model = trajsim.CSGAN(k=1, epochs=12, adversarial_rounds=0).fit(days, keep_habits=True)
    assert model.summary["calendar"]["weekend"] == ["Friday", "Saturday"]
    sunday, friday = (model.generate_days(date=date) for date in ("2025-03-02", "2025-03-07"))
    assert (len(sunday), len(friday)) == (100, 50)
    first_move = [np.median((each.step_m > 0).argmax(axis=1)) for each in (sunday, friday)]
    assert first_move[1] - first_move[0] == pytest.approx(9, abs=2)


def commutes(like, count):
    """Days of so many people, who each have places of their own, leave at about 08:00 and return at about 16:00."""
    rng = np.random.default_rng(0)
    frame = replace(like.frame, begin_ms=6 * 3_600_000, slot_ms=900_000, slots=56)
    home, work = (
        like.cells[0, 0]
        + rng.integers(25, size=(2, count, 1))
        + frame.grid.columns * rng.integers(25, size=(2, count, 1))
    )
    leaves, returns = rng.normal([[[8]], [[40]]], 1.5, (2, count, 1))
    cells = np.where((leaves < np.arange(56)) & (np.arange(56) < returns), work, home)
    return replace(like[np.zeros(count, int)], frame=frame, cells=cells, modes=None, person_id=None)


def test_few_days_keep_their_peaks_and_their_trips(real_days):
    model = trajsim.CSGAN(k=1, adversarial_rounds=0).fit(commutes(real_days, 60), keep_habits=True)
    moves = moves_of(model.generate_days(1000))
    assert len(moves.day) == pytest.approx(2000, rel=0.05)
    assert np.mean(np.minimum(np.abs(moves.start - 8), np.abs(moves.start - 40)) <= 4) > 0.85


def walks_out_and_back(like, count):
    """Days that go one cell east in every slot, turn round after 3 to 12 slots, and come home the same way."""
    rng = np.random.default_rng(0)
    frame = replace(like.frame, begin_ms=6 * 3_600_000, slot_ms=1_800_000, slots=28)
    far, leaves, home = rng.integers([[[3]], [[0]], [[0]]], [[[13]], [[4]], [[8]]], (3, count, 1))
    cells = like.cells[0, 0] + home + np.maximum(far - np.abs(np.arange(28) - leaves - far), 0)
    return replace(like[np.zeros(count, int)], frame=frame, cells=cells, modes=None, person_id=None)


def test_nobody_jumps_home_where_real_days_walk(real_days):
    real = walks_out_and_back(real_days, 100)
    made = trajsim.CSGAN(k=1, adversarial_rounds=0).fit(real, keep_habits=True).generate_days(1000)
    comes_home = (made.cells[:, 1:] == made.cells[:, :1]) & (made.step_m > 0)
    assert comes_home.sum() == pytest.approx(1000, rel=0.1)
    assert np.mean(made.step_m[comes_home] > real.step_m.max()) < 0.02


def test_days_without_any_move_are_refused(real_days):
    with pytest.raises(TrajsimError, match="no travel to learn"):
        trajsim.CSGAN().fit(replace(real_days, cells=0 * real_days.cells + real_days.cells[:, :1]))
