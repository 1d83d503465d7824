import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import trajsim
from trajsim._support import Options, Report, refuse_unused
from trajsim.cli.declaring import PATH, flags, output_flag
from trajsim.cli.shell import check_output, command
from trajsim.cli.wording import MODEL, saying
from trajsim.matching.options import RealDataOptions
from trajsim.models.options import FitOptions
from trajsim.network import CityOptions


def _model_configs() -> dict[str, type[Options]]:
    from trajsim.models.contract import MODELS

    return {name: kind.config_type for name, kind in MODELS.working.items()}


_SHOW = saying(
    "Trained a {model} model on {data.trips} trips, in {seconds} s.",
    "{modalities:if}Trained a {model} model on {data.days} whole days, in {seconds} s.",
    *MODEL,
)


@command(_SHOW, plugins=_model_configs)
@click.argument("data", type=PATH)
@output_flag("model (.trajsim)")
@click.option(
    "--model",
    "kind",
    default="ts-trajgen",
    show_default=True,
    metavar="NAME",
    help="ts-trajgen, logit, csgan, or a model that another package adds.",
)
@flags(fitting=FitOptions, city=CityOptions, gps=RealDataOptions, without=["scheduler", "unit"])
def train(
    data: Path,
    output: Path,
    force: bool,
    kind: str,
    fitting: FitOptions,
    city: CityOptions,
    gps: RealDataOptions,
    plugin_options: dict[str, Any],
) -> Report:
    """Train a model on trips or days, or on GPS that is turned into them on the way.

    If TS-TrajGen's training is interrupted, the same command resumes it.
    """
    from trajsim.cli import sources
    from trajsim.models.contract import MODELS
    from trajsim.models.journal import discard_journals

    started = time.monotonic()
    check_output(output, "model", data, city.net, force=force)
    model_type = MODELS[kind]
    usable = [*model_type.config_type.names(), *model_type.fit_options]
    refuse_unused(plugin_options | fitting.changed(), usable, f"a {kind} model, which `kind` chooses")
    model = model_type(**plugin_options)
    real: trajsim.Trips | trajsim.Days
    if model.learns_from == "days":
        if city.net:
            fitting = replace(fitting, network=trajsim.read_city(city))
            city = CityOptions(timezone=city.timezone)
            gps = replace(gps, vclass=None)
        (real,) = sources.real_days([data], city, gps)
    else:
        (real,) = sources.real_trips([data], city, gps)
    journal = output.with_name(f"{output.name}.training")
    model.fit(real, fitting, journal=journal if "journal" in model.fit_options else None).save(output, force=force)
    discard_journals(journal)
    seconds = round(time.monotonic() - started)
    return Report(
        {
            "model": kind,
            "input": real.report,
            **model.summary,
            "origin": model.provenance,
            "seconds": seconds,
            "output": str(output),
        }
    )
