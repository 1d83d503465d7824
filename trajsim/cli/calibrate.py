from pathlib import Path

import click

import trajsim
from trajsim._support import Report, TrajsimError
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.tables import per_file_flag
from trajsim.cli.wording import Result, saying
from trajsim.network import CityOptions
from trajsim.planning.options import CalibrateOptions


def _verdict(result: Result) -> str:
    from trajsim.planning.calibration.verdict import verdict_text  # it loads NumPy, which `--help` does without

    return verdict_text(result)


_SHOW = saying(
    "Calibrated a {origin} model of {data.trips_per_day} trips a day.",
    _verdict,
    lambda result: "The solver stopped before it had converged." * (result.get("converged") is False),
    "Of {driven.hourly_counts?} hourly counts, {driven.geh_under_5:.1%} are met with a GEH under 5.",
    "Of the counted roads' speeds, {driven.speeds_within_20_percent:.0%} are within 20%.",
    "{needs_observed_speeds?:if}The map lacks what slows the traffic, such as its signals. "
    "So exports and live runs set SUMO's speed limits by the observed times.",
    "The trips take {driven.time_over_observed} times as long as was observed.",
    "Of counts on streets that were left out in turn, {left_out_streets.geh_under_5:.1%} are met.",
    "At {driven.totals.counts} totals of a day or of several hours, the root mean square error is "
    "{driven.totals.rmse_over_mean:.0%} of the mean count.",
    "At totals on streets that were left out in turn, it is {left_out_streets.totals.rmse_over_mean:.0%}, and their "
    "sum is off by {left_out_streets.totals.error_of_the_sum:+.0%}.",
    "Counted on a working day: {hours.working_day.counted}.",
    "Counted on a day off: {hours.day_off.counted}.",
    "From a usual daily profile: {hours.working_day.from_the_daily_profile}.",
    "The matrix has {matrix.trips} trips.",
)


@command(_SHOW)
@click.argument("model", type=PATH, required=False)
@output_flag("model")
@click.option(
    "--counts", type=PATH, multiple=True, help="Traffic counts: a table, or SUMO's output. It may be repeated."
)
@click.option("--od", type=PATH, multiple=True, help="A matrix: a table, OMX, VISUM, TNTP or XML. Several add up.")
@click.option("--zones", type=PATH, help="Zones of the matrix, or with population and jobs: a TAZ file, or polygons.")
@flags(options=CalibrateOptions, city=CityOptions)
@per_file_flag("options")
def calibrate(
    model: Path | None,
    output: Path,
    force: bool,
    counts: tuple[Path, ...],
    od: tuple[Path, ...],
    zones: Path | None,
    options: CalibrateOptions,
    city: CityOptions,
) -> Report:
    """Fit a model of all traffic to counts, a matrix or both. Without MODEL it starts from --net alone."""
    from trajsim.cli import sources

    inputs = model, *counts, *od, zones, city.net, options.sites, options.detectors, options.sumocfg
    check_output(output, "model", *inputs, force=force)
    city = sources.in_scenario(city, options.sumocfg)
    if not (model or city.net):
        raise TrajsimError("There is nothing to start from; name a model, or a network with `net`.")
    source = trajsim.load_for_city(model, city) if model else trajsim.read_city(city)
    calibrated = trajsim.calibrate(source, options, counts=counts or None, od=od or None, zones=zones)
    calibrated.save(output, force=force)
    summary = calibrated.summary
    return Report(
        {**summary["calibration"], "data": summary["data"], "origin": calibrated.provenance, "output": str(output)}
    )
