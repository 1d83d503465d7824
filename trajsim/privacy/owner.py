"""What only the owner sees of a release: its utility and its audit, both computed from the real trips."""

from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import Balance, Report, TrajsimError, clock, listed, sift
from trajsim.data import Trips, read_trips
from trajsim.evaluation.report import write_report
from trajsim.evaluation.study import evaluate
from trajsim.privacy.audit import FEWEST_UNITS, audit
from trajsim.privacy.options import Unit
from trajsim.privacy.tables import DATES, parse_period
from trajsim.privacy.units import units_of

_MOST_SCORED = 20_000


def default_ledger(data: Path) -> Path:
    """Return the path of the ledger beside the file or folder `data`, after following any link to it."""
    if not data.exists():
        raise TrajsimError(f"{data} is not one file or folder for a ledger to lie beside; check it, or add `ledger`.")
    return Path(f"{data.resolve()}.ledger")


def check_inputs(real: Trips, holdout: Trips | None, *, unit: Unit, period: str | None) -> Report:
    """Count what a release would use. Mistakes are refused here, before they cost any of the budget.

    Args:
        real: The trips to release.
        holdout: The held-out trips for an audit, if there are any.
        unit: The privacy unit.
        period: The data's public dates as FROM..TO, if there are any.

    Returns:
        The number of units, and the trips that would not be counted, by cause.
    """
    span = parse_period(period) if period else DATES
    number = units_of(real, unit)
    day = clock.to_local(real.depart_ms, real.timezone) // clock.DAY_MS
    faults = {
        "without a person": number < 0,
        "outside the period": (day < span.start) | (day >= span.stop),
        f"not made by {real.network.vclass}": real.vclasses != real.network.vclass,
    }
    counted, unused = sift(faults)
    if not counted.any():
        raise TrajsimError(f"No trip would be counted ({listed(unused)}); check `period` and `vclass`.")
    if holdout is not None and min(len(np.unique(each)) for each in (number, units_of(holdout, unit))) < FEWEST_UNITS:
        raise TrajsimError(f"An audit needs {FEWEST_UNITS} units in the data and in the `holdout`; give it more.")
    figures = {"input": real.report, "units": len(np.unique(number[counted])), "trips_not_counted": unused}
    return Report(figures, trips=Balance(len(real), int(counted.sum()), unused))


def write_owner_report(folder: Path, real: Trips, holdout: Trips | None, page: Path, *, unit: Unit) -> dict[str, Any]:
    """Score and audit a release, and write the owner's page.

    Args:
        folder: The released folder.
        real: The trips that it was made from.
        holdout: The held-out trips. Without them no audit is run.
        page: The HTML file to write, which the caller has checked may be replaced.
        unit: The privacy unit.

    Returns:
        The headline figures of utility, the audit, and the page's path.
    """
    synthetic = read_trips(folder / "trips.parquet", real.network)
    evaluation = evaluate(
        synthetic, real[np.random.default_rng(0).permutation(len(real))[:_MOST_SCORED]], utility=False
    )
    scores = evaluation.to_dict()["free"]["generated"]
    utility = {name: scores[name] for name in ("flow_r2", "distance_ratio", "duration_ratio")}
    result: dict[str, Any] = {"utility": utility}
    if holdout is None:
        evaluation.notes.append("No audit was run: it needs held-out units, which `trajsim split` makes.")
    else:
        findings = audit(synthetic, real, holdout, unit=unit)
        result["audit"] = findings
        evaluation.notes.append(f"Audit: {findings['verdict']}.")
        evaluation.notes += [
            f"{name}: {figures}" for name, figures in (findings["attacks"] | findings["membership"]).items()
        ]
    write_report(evaluation, page, title="For the owner only: this page is not private", force=True)
    return {**result, "report": str(page)}
