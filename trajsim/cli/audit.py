from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import GRID, PATH, flags
from trajsim.cli.shell import command
from trajsim.cli.wording import saying
from trajsim.matching.options import RealDataOptions
from trajsim.network import CityOptions
from trajsim.privacy.options import AuditOptions

_SHOW = saying(
    "By {unit}, the verdict is: {verdict}.",
    "These attacks succeed more on the training data than on the holdout: {leaks:all}.",
    "{control.differs?:if}The holdout differs from the training data; hold it out at random, from the same dates.",
    "{control.shares_units?:if}The two sets share units; make them with `trajsim split`.",
)


@command(_SHOW, passed=lambda result: bool(result["passed"]))
@click.argument("synthetic", type=PATH)
@click.option("--train", type=PATH, required=True, help="The real data that it was made from.")
@click.option("--holdout", type=PATH, required=True, help="Units kept out of that at random, by `trajsim split`.")
@flags(options=AuditOptions, city=CityOptions, gps=RealDataOptions, without=["scheduler", *GRID])
def audit(
    synthetic: Path, train: Path, holdout: Path, options: AuditOptions, city: CityOptions, gps: RealDataOptions
) -> Report:
    """Measure what a model, or synthetic trips or days, leak of the data behind them.

    If the audit does not pass, the exit code is 3.
    """
    from trajsim.cli import sources

    made, frame = sources.to_be_judged(synthetic, city)
    if frame:
        train_days, held_days = sources.real_days([train, holdout], city, gps, frame)
        return trajsim.audit(made, train_days, held_days, options)
    train_trips, held_trips = sources.real_trips([train, holdout], city, gps, made.network)
    return trajsim.audit(made, train_trips, held_trips, options)
