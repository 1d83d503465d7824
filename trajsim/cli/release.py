from dataclasses import replace
from pathlib import Path

import click

import trajsim
from trajsim._support import Report
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.matching.options import RealTripsOptions
from trajsim.network import CityOptions
from trajsim.privacy.options import ReleaseOptions


@command()
@click.argument("data", type=PATH)
@output_flag("new folder for the partner")
@click.option("--report", type=PATH, help="The owner's page, which is not private.  [default: OUTPUT.owner.html]")
@click.option("--holdout", type=PATH, help="Units kept out by `trajsim split`, to audit the release against.")
@flags(terms=ReleaseOptions, city=CityOptions, gps=RealTripsOptions, without=["scheduler"])
def release(
    data: Path,
    output: Path,
    force: bool,
    report: Path | None,
    holdout: Path | None,
    terms: ReleaseOptions,
    city: CityOptions,
    gps: RealTripsOptions,
) -> Report:
    """Make a differentially private release of synthetic trips for a partner."""
    from trajsim.cli import sources
    from trajsim.privacy.owner import check_inputs, default_ledger, write_owner_report
    from trajsim.privacy.release import of_one_class, require_apart

    ledger = terms.ledger or default_ledger(data)
    report = report or Path(f"{output.resolve()}.owner.html")
    require_apart(output, ledger, report)
    check_output(report, "page", data, str(ledger), holdout, city.net, force=force)
    real, *others = sources.real_trips([data, holdout] if holdout else [data], city, gps)
    real = of_one_class(real, city.vclass)
    held = others[0] if holdout else None
    owner = check_inputs(real, held, unit=terms.unit, period=terms.period)
    if "vclass" in real.extras:
        real = real[real.vclasses == real.network.vclass]
        held = held and replace(held[held.vclasses == real.network.vclass], network=real.network)
    manifest = trajsim.release(real, output, terms, ledger=ledger)
    owner = owner.adding(write_owner_report(output, real, held, report, unit=terms.unit))
    shown = {name: manifest[name] for name in ("unit", "epsilon", "delta", "trips", "trips_per_day", "days_are")}
    books = trajsim.Ledger(ledger).describe()
    spending = {"file": str(ledger), "budget": books["budget"], "spent": books["spent"]}
    return Report({**shown, "output": str(output), "ledger": spending, "for_the_owner_only": owner})
