"""What only the owner sees of a release: its utility and its audit, both computed from the real trips."""

from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import Balance, Report, TrajsimError, clock, listed
from trajsim.data import Trips, read_trips
from trajsim.evaluation.report import write_report
from trajsim.evaluation.study import evaluate
from trajsim.privacy.audit import FEWEST_UNITS, audit
from trajsim.privacy.options import Unit
from trajsim.privacy.tables import DATES, parse_period
from trajsim.privacy.units import units_of

_MOST_SCORED = 20_000


def default_ledger(data: Path) -> Path:
    """Beside the data, wherever a link to it may lie."""
    if not data.exists():
        raise TrajsimError(f"{data} is not one file or folder for a ledger to lie beside; check it, or add `ledger`.")
    return Path(f"{data.resolve()}.ledger")


def check_inputs(real: Trips, holdout: Trips | None, *, unit: Unit, period: str | None) -> Report:
    """What a release would count. Mistakes are refused here, before they cost any of the budget."""
    span = parse_period(period) if period else DATES
    number = units_of(real, unit)
    day = clock.to_local(real.depart_ms, real.timezone) // clock.DAY_MS
    counted = np.ones(len(real), np.bool_)
    unused = {}
    for cause, hit in (
        ("without a person", number < 0),
        ("outside the period", (day < span.start) | (day >= span.stop)),
        (f"not made by {real.network.vclass}", real.vclasses != real.network.vclass),
    ):
        if (counted & hit).any():
            unused[cause] = int((counted & hit).sum())
        counted &= ~hit
    if not counted.any():
        raise TrajsimError(f"No trip would be counted ({listed(unused)}); check `period` and `vclass`.")
    if holdout is not None and len(np.unique(units_of(holdout, unit))) < FEWEST_UNITS:
        raise TrajsimError(f"The `holdout` has under {FEWEST_UNITS} units, too few for an audit; hold out more.")
    figures = {"input": real.report, "units": len(np.unique(number[counted])), "trips_not_counted": unused}
    return Report(figures, trips=Balance(len(real), int(counted.sum()), unused))


def write_owner_report(folder: Path, real: Trips, holdout: Trips | None, page: Path, *, unit: Unit) -> dict[str, Any]:
    """Write the page, and give its headline figures."""
    made = read_trips(folder / "trips.parquet", real.network)
    result = dict[str, Any]()
    evaluation = evaluate(made, real[np.random.default_rng(0).permutation(len(real))[:_MOST_SCORED]], utility=False)
    scores = evaluation.to_dict()["free"]["generated"]
    result["utility"] = {name: scores[name] for name in ("flow_r2", "distance_ratio", "duration_ratio")}
    if holdout is None:
        evaluation.notes.append("No audit was run: it needs held-out units, which `trajsim split` makes.")
    else:
        result["audit"] = found = audit(made, real, holdout, unit=unit)
        evaluation.notes.append(f"Audit: {found['verdict']}.")
        evaluation.notes += [f"{name}: {figures}" for name, figures in (found["attacks"] | found["membership"]).items()]
    write_report(evaluation, page, title="For the owner only: this page is not private")
    return {**result, "report": str(page)}
