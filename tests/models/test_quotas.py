"""Drawing days again brings a biased sample to its quotas."""

import numpy as np
import pytest

from trajsim.models.quotas import Quotas, Trait


@pytest.mark.parametrize("seed", range(4))
def test_a_biased_draw_meets_the_quotas_of_any_mix_of_groups(seed):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(5, 8), size=2)
    real_group = np.arange(2000) % 2
    real = np.array([rng.choice(5, p=shares[each]) for each in real_group])
    group = (rng.random(900) < rng.random()).astype(int)

    def draw(rows):
        visits = rng.integers(6, size=len(rows))  # no real day has 5
        return visits, {Trait.VISITS: visits.copy()}

    made = Quotas.of({Trait.VISITS: real}, real_group).met_by(draw, group, np.full(20, 0.5))
    wanted = sum(np.sum(group == each) * np.bincount(real[real_group == each], minlength=6) / 1000 for each in (0, 1))
    assert np.bincount(made, minlength=6) == pytest.approx(wanted, abs=3)


def test_a_rare_place_is_not_stored():
    places = np.array([7, 7, 7, 9, 9, 12])
    quotas = Quotas.of({Trait.PLACE: places}, np.zeros(6, int))
    assert (quotas.keys[0] & 0xFF, quotas.per_day.tolist()) == (7, [[0.5, 0.5]])


def test_a_total_is_met_though_no_class_tells_the_days_apart():
    rng = np.random.default_rng(0)
    group = np.zeros(1000, int)

    def draw(rows):
        metres = rng.integers(16_000, size=len(rows))
        return metres, {Trait.TOTAL_METRES: metres.copy()}

    made = Quotas.of({Trait.TOTAL_METRES: np.array([5000, 15_000])}, group[:2]).met_by(draw, group, np.full(5, 0.5))
    assert made.mean() == pytest.approx(10_000, rel=0.002)


def test_values_that_are_rare_leave_room_for_others_that_never_occurred():
    """A tenth of the real days each have a distance of their own, and the generator knows only other such ones."""
    rng = np.random.default_rng(0)
    real = np.append(np.zeros(90, int), np.arange(1, 11))

    def draw(rows):
        distance = rng.integers(11, 50, size=len(rows)) * (rng.random(len(rows)) < 0.3)
        return distance, {Trait.DISTANCE: distance.copy()}

    made = Quotas.of({Trait.DISTANCE: real}, 0 * real).met_by(draw, np.zeros(1000, int), np.full(10, 0.5))
    assert np.sum(made > 0) == pytest.approx(100, abs=2)
