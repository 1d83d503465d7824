"""What only the owner sees of a release: its utility and its audit, both computed from the real trips."""

from pathlib import Path
from typing import Any

import numpy as np

from trajsim._support import TrajsimError
from trajsim.data import Trips, Unit, read_trips
from trajsim.evaluation.report import write_report
from trajsim.evaluation.study import evaluate
from trajsim.privacy.audit import FEWEST_UNITS, audit
from trajsim.privacy.units import units_of

_MOST_SCORED = 20_000


def default_ledger(data: Path) -> Path:
    """Return the path of the ledger beside the file or folder `data`, after following any link to it."""
    if not data.exists():
        raise TrajsimError(f"{data} is not one file or folder for a ledger to lie beside; check it, or add `ledger`.")
    return Path(f"{data.resolve()}.ledger")


def require_auditable(real: Trips, holdout: Trips, unit: Unit) -> None:
    """Refuse, before anything is spent, `real` trips and a `holdout` that have too few of this `unit` for an audit."""
    if min(len(np.unique(units_of(each, unit))) for each in (real, holdout)) < FEWEST_UNITS:
        raise TrajsimError(f"An audit needs {FEWEST_UNITS} units in the data and in the `holdout`; give it more.")


def write_owner_report(folder: Path, real: Trips, holdout: Trips | None, page: Path, *, unit: Unit) -> dict[str, Any]:
    """Score the release in `folder` against the `real` trips that it was made from, and audit it if given a `holdout`.

    Write the owner's `page`, which the caller has checked may be replaced. Give the headline figures of utility, the
    audit, and the page's path.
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
            f"{name}: {figures}"
            for name, figures in (
                findings["attacks"] | findings["membership"] | {"worst_exposed": findings["worst_exposed"]}
            ).items()
        ]
    write_report(evaluation, page, title="For the owner only: this page is not private", force=True)
    return {**result, "report": str(page)}
