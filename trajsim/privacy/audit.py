"""`audit`: how much more synthetic data tells of the records it was made from than of others like them."""

from typing import Any

import numpy as np
import pyarrow as pa

from trajsim._support import Bools, Floats, Ints, Report, TrajsimError, clock, stage
from trajsim.data import Days, Trips, are_tours
from trajsim.models.blur.people import likely_people
from trajsim.models.contract import Model
from trajsim.models.touring.drawing import touring_demand
from trajsim.privacy.attacks import Records, attack, rare_runs_of_stops, records_of
from trajsim.privacy.exposure import worst_exposed
from trajsim.privacy.options import AuditOptions
from trajsim.privacy.units import Data, units_of

_MOST_TARGETS = 20_000  # on each side
_DRAWN = (20_000, 200_000)  # from a model
FEWEST_UNITS = 10
_RESAMPLES = 400
_INTERVAL = (0.005, 0.995)  # wide, as eight attacks are judged at once
_TOLERATED_RISK = 0.01
_TOLERATED_AUC = 0.52


def audit(
    synthetic: Data | Model, train: Data, holdout: Data, options: AuditOptions | None = None, **keywords: Any
) -> Report:
    """Attack the training records and the held-out ones alike, with 99% intervals from resampling whole units.

    Args:
        synthetic: The trips or days that would be shared; or a model, from which many are drawn.
        train: The real data that they were made from.
        holdout: Units that were kept out of that at random, as `split` does.
        options: How to resample.
        **keywords: The same options, one by one: `seed`, and the `unit` of the split. That is by default the person
            if the two sets share none, and otherwise the single trip or day.

    Returns:
        The verdict, whether it `passed`, each attack's figures, and those of the `worst_exposed` person.
    """
    options = AuditOptions.of(options, **keywords)
    unit = options.unit
    synthetic = synthetic if isinstance(synthetic, Trips | Days) else _drawn(synthetic, train, options.seed)
    both = _joined(synthetic, train, holdout)
    rng = np.random.default_rng(options.seed)
    member = np.arange(len(both)) < len(train)
    if unit is None:
        named = (both.person_id if isinstance(both, Days) else both.extras.get("person_id")) is not None
        unit = "person" if named and not _shared(units_of(both, "person"), member) else "trip"
    number = units_of(both, unit) if unit != "trip" else np.arange(len(both))
    shared = _shared(number, member)
    # A unit that is on both sides counts as two.
    number = np.unique(2 * number + member, return_inverse=True)[1]
    sides = [_thinned(member, rng), _thinned(~member, rng)]
    if not len(synthetic) or min(len(np.unique(number[rows])) for rows in sides) < FEWEST_UNITS:
        raise TrajsimError(f"An audit needs synthetic data, and {FEWEST_UNITS} units on each side; give it more.")
    with stage("Attacking"):
        targets = np.concatenate(sides)
        records = records_of(both)
        made = records_of(synthetic)
        hits, scores = attack(made, records, number, targets)
        if isinstance(synthetic, Trips) and are_tours(synthetic):
            hits["rare_run_of_stops"] = rare_runs_of_stops(synthetic, both, number)[targets]
        exposed = worst_exposed(made, records, likely_people(both), member)
        units, which = np.unique(number[targets], return_inverse=True)
        in_training = np.bincount(which, member[targets]) > 0
        bootstrap = _Bootstrap(which, in_training, rng.poisson(1, (_RESAMPLES, len(units))).astype(np.float32))
        attacks = {name: bootstrap.risk(hit) for name, hit in hits.items()}
        membership = {name: bootstrap.membership(score) for name, score in scores.items()}
        control = bootstrap.membership(_control_scores(both, records, targets, which, in_training, options.seed))
    differs = control["leaks"] or shared
    attacks["home_and_work"]["leaks"] |= exposed["home_and_work"]["leaks"]
    leaks = [name for name, result in (attacks | membership).items() if result["leaks"]]
    leaks += ["worst_exposed_person"] * any(result["leaks"] for result in exposed.values())
    if differs:
        verdict = "the control is unfit, so nothing can be said"
    elif leaks:
        verdict = "leaks"
    else:
        verdict = "no leak found"
    figures = {
        "verdict": verdict,
        "passed": not (differs or leaks),
        "leaks": leaks,
        "unit": unit,
        "attacks": attacks,
        "membership": membership,
        "worst_exposed": exposed,
        "control": {
            "differs": differs,
            "shares_units": shared,
            "auc": control["auc"],
            "interval": control["auc_interval"],
        },
    }
    return Report(figures)


def _drawn(model: Model, train: Data, seed: int) -> Data:
    """Draw from a `model` enough records of the kind of `train` for rare habits to show, and any tours too."""
    count = int(np.clip(2 * len(train), *_DRAWN))
    if isinstance(train, Days):
        return model.generate_days(count, seed=seed)
    trips = model.generate(count, seed=seed)
    if not any(map(touring_demand, model.segments)):
        return trips
    scale = count / model.stream().requested
    return Trips.concat([trips, model.generate(tours=True, scale=scale, seed=seed ^ 1)])


def _joined(synthetic: Data, train: Data, holdout: Data) -> Data:
    if isinstance(train, Trips):
        train.network.require_same(synthetic.network.fingerprint, "The synthetic data")
        return Trips.concat([train, holdout])
    synthetic.frame.require_same(train.frame, holdout.frame)
    named = train.person_id is not None and holdout.person_id is not None
    return Days(
        train.frame,
        pa.concat_arrays([train.day_id, holdout.day_id]),
        np.concatenate([train.start_ms, holdout.start_ms]),
        np.concatenate([train.cells, holdout.cells]),
        person_id=pa.concat_arrays([train.person_id, holdout.person_id]).cast(pa.string()) if named else None,
    )


def _shared(number: Ints, member: Bools) -> bool:
    """Tell whether some unit has records both in training and held out."""
    return bool(np.intersect1d(number[member & (number >= 0)], number[~member]).size)


def _thinned(side: Bools, rng: np.random.Generator) -> Ints:
    """Return the rows of one side, thinned at random to a number that can be attacked quickly."""
    return np.sort(rng.permutation(np.flatnonzero(side))[:_MOST_TARGETS])


class _Bootstrap:
    """Statistics over units. Each row of `resamples` weighs the units anew, as a bootstrap does."""

    def __init__(self, unit: Ints, in_training: Bools, resamples: Floats) -> None:
        self.unit = unit
        self.in_training = in_training
        self.weights = np.vstack([np.ones(len(in_training), np.float32), resamples])

    def _per_unit(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.unit, values) / np.bincount(self.unit))

    def _rate(self, values: Floats | Bools, side: Bools) -> Floats:
        return np.asarray(self.weights @ (values * side).astype(np.float32) / np.maximum(self.weights @ side, 1))

    def risk(self, hit: Bools) -> dict[str, Any]:
        """Compare an attack's `hit` rates: the risk is (training - control) / (1 - control)."""
        members, control = (self._rate(self._per_unit(hit), side) for side in (self.in_training, ~self.in_training))
        risk, interval = _with_interval((members - control) / np.maximum(1 - control, 1e-3))
        rates = {"training": round(float(members[0]), 4), "control": round(float(control[0]), 4)}
        return {**rates, "risk": risk, "interval": interval, "leaks": interval[0] > _TOLERATED_RISK}

    def membership(self, score: Floats) -> dict[str, Any]:
        """Measure how well a `score` tells training units from held-out ones.

        Guessing gives an AUC of 0.5, and a true positive rate of 0.01.
        """
        level = np.unique(self._per_unit(score), return_inverse=True)[1]
        aucs = []
        rates = []
        for weight in self.weights:
            members = _distribution(level, weight * self.in_training)
            others = _distribution(level, weight * ~self.in_training)
            aucs.append(members @ (np.cumsum(others) - others / 2))
            false_positive, true_positive = (np.append(0, np.cumsum(each[::-1])) for each in (others, members))
            rates.append(np.interp(0.01, false_positive, true_positive))
        auc, auc_interval = _with_interval(np.array(aucs))
        rate, rate_interval = _with_interval(np.array(rates))
        has_a_high_rate = rate_interval[0] > 0.01 + _TOLERATED_RISK and rate > self._rate_by_chance()
        leaks = auc_interval[0] > _TOLERATED_AUC or has_a_high_rate
        return {
            "auc": auc,
            "auc_interval": auc_interval,
            "tpr_at_1%_fpr": rate,
            "tpr_interval": rate_interval,
            "leaks": leaks,
        }

    def _rate_by_chance(self) -> float:
        """Give the highest true positive rate that guessing may have.

        Its threshold is among the very highest scores of the controls. Resampling them can't show how much that varies.
        """
        from scipy.stats import betabinom

        members, controls = int(self.in_training.sum()), int((~self.in_training).sum())
        above = controls // 100 + 1
        return float(betabinom.ppf(_INTERVAL[1], members, above, controls + 1 - above) / members)


def _distribution(level: Ints, weight: Floats) -> Floats:
    """Return the share of the weight at each level of a score."""
    totals = np.bincount(level, weight)
    return totals / max(float(totals.sum()), 1)


def _with_interval(estimates: Floats) -> tuple[float, list[float]]:
    """Return the first estimate, which is of the data itself, and the interval of the resampled ones."""
    return round(float(estimates[0]), 4), [round(float(bound), 4) for bound in np.quantile(estimates[1:], _INTERVAL)]


def _control_scores(
    both: Trips | Days, records: Records, targets: Ints, unit: Ints, in_training: Bools, seed: int
) -> Floats:
    """Estimate each target's probability of being a training record, without the synthetic data.

    If this classifier succeeds, the two sides differ anyway, and the held-out records are no fair control.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    day = (both.start_ms if isinstance(both, Days) else both.depart_ms) // clock.DAY_MS
    features = np.column_stack([day, records.time_ms, records.route.sizes, records.od_xy.reshape(-1, 4)])[targets]
    fold = np.empty(len(in_training), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(in_training))
    fold[shuffled[np.argsort(in_training[shuffled], kind="stable")]] = np.arange(len(in_training)) % 2
    score = np.empty(len(targets))
    for held in (fold[unit] == 0, fold[unit] == 1):
        classifier = HistGradientBoostingClassifier(max_iter=30, max_depth=4, early_stopping=False, random_state=0)
        score[held] = classifier.fit(features[~held], in_training[unit[~held]]).predict_proba(features[held])[:, 1]
    return score
