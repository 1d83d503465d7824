"""`forecast`: a model of a future year, or with a development."""

import numbers
from collections import Counter
from typing import Any

from trajsim._support import PathLike, TrajsimError, nonzero, stage
from trajsim.models.contract import Model
from trajsim.models.totals import rounded
from trajsim.models.trip_model import TripModel
from trajsim.network import Names, Zones
from trajsim.planning.forecasting.development import Development
from trajsim.planning.forecasting.growth import grown, grown_by_zone
from trajsim.planning.forecasting.sample import Sample
from trajsim.planning.options import FutureOptions
from trajsim.readers.counts.sources import Sources, understood
from trajsim.readers.future import checked_factor, read_development, read_growth
from trajsim.readers.matrices.zones import read_zones
from trajsim.readers.options import CountOptions


def forecast(
    model: Model,
    options: FutureOptions | None = None,
    *,
    growth: float | PathLike | None = None,
    add: PathLike | None = None,
    zones: Zones | PathLike | None = None,
    **keywords: Any,
) -> TripModel:
    """Make the model of a future year, or add a development to it. With the same seed, its base trips stay the same.

    Args:
        model: A trip model. If a development's access is a new road, adapt the model to that network first.
        options: What the files can't say about themselves, and the seed.
        growth: One factor for all trips; or a table with `zone, factor`, or with `zone, origins, destinations`.
        add: A development's table: `edge` or `lon, lat`; `begin, end, arrivals, departures`; and perhaps `class` and
            `day_type`. The growth does not apply to it.
        zones: Those of the growth, or their file. A development's spread is given by them too.
        **keywords: The same options, one by one; see `FutureOptions`.

    Returns:
        A model like any other. Its `summary["forecast"]` has the factors that were reached, and where the
        development's trips come from and go to.
    """
    options = FutureOptions.of(options, **keywords)
    if not isinstance(model, TripModel):
        kind = getattr(model, "kind", type(model).__name__)
        raise TrajsimError(f"A {kind} has no forecast; use a trip model, such as a calibrated one.")
    if growth is None and add is None:
        raise TrajsimError("There is nothing to forecast; give `growth`, `add` or both.")
    factor = checked_factor(float(growth), "`growth`") if isinstance(growth, numbers.Real) else None
    table: Any = None if factor is not None else growth
    if factor == 0:
        raise TrajsimError("`growth` is 0, which leaves no trip; make it 1 for no change, or 1.15 for 15% more.")
    if table is None and add is None:
        options.refuse_unused((), "one factor of growth")
    network = model.network
    zones = _zones_of(zones, model, options, are_needed=table is not None, are_used=table is not None or bool(add))
    sources = Sources(CountOptions.among(vars(options)), files=1)
    with sources.reading():
        factors = None if table is None or not zones else read_growth(sources.open(table)[0], zones.names)
        accesses = read_development(sources.open(add)[0], network, model.days_off) if add else []
    keys = {each.key for each in model.segments}

    def new_key(wanted: str) -> str:
        key = next(each for each in (wanted, *(f"{wanted}-{2 + at}" for at in range(len(keys)))) if each not in keys)
        keys.add(key)
        return key

    segments = list(model.segments)
    with stage("Finding where the model's trips go"):
        samples = [Sample.of(each, options.seed) for each in segments] if sources.opened else []
    figures: dict[str, Any] = {}
    if factor is not None:
        segments = grown(segments, factor, new_key)
        figures["growth"] = {"factor": factor}
    elif zones and factors is not None:
        segments, figures["growth"] = grown_by_zone(segments, samples, zones, factors, new_key)
    for access in accesses:
        added, spread = Development(access, model.segments, samples).segments(zones, new_key, options.seed)
        segments += added
        figures.setdefault("development", []).extend(spread)
    before, after = (rounded(sum(each.trips_per_day for each in side)) for side in (model.segments, segments))
    figures |= {"trips_per_day": {"base": before, "forecast": after}}
    if sources.opened:
        left_out = nonzero(sum((each.left_out for each in sources.opened), Counter[str]()))
        figures |= understood(sources.opened) | {"rows_dropped": left_out}
    return model.with_segments(segments, {"forecast": Names(network).added_to(figures)})


def _zones_of(
    zones: Zones | PathLike | None, model: Model, options: FutureOptions, *, are_needed: bool, are_used: bool
) -> Zones | None:
    """Open any `zones` on the network of a `model`, by the `options`. Refuse them unless they `are_used`."""
    if zones is None:
        if are_needed:
            raise TrajsimError("Factors by zone need the zones; name them with `zones`.")
        if options.zone_column:
            raise TrajsimError("`zone_column` has no effect without `zones`; add them, or drop it.")
        return None
    if not are_used:
        raise TrajsimError("`zones` has no effect on one factor of growth; drop it.")
    if not isinstance(zones, Zones):
        return read_zones(zones, model.network, column=options.zone_column)
    options.refuse_unused(set(options.names()) - {"zone_column"}, "zones that have been read already")
    model.network.require_same(zones.network.fingerprint, "The table of `zones`")
    return zones
