"""A day's trips, kilometres and hours: the real ones beside the generated."""

from dataclasses import replace

from trajsim.data import Trips, in_legs
from trajsim.evaluation.tables import Table
from trajsim.models.contract import Model
from trajsim.models.demand.calendar import Calendar
from trajsim.models.demand.departures import Departures
from trajsim.models.options import DrawOptions
from trajsim.models.totals import daily_totals


def totals_table(source: Model | Trips, generated: Trips, real: Trips, drawing: DrawOptions) -> Table:
    """Give the totals of a day. Real trips count as a model learns them: in legs, and without parked time.

    Args:
        source: The model, or the finished trips.
        generated: Trips of the source.
        real: The real trips.
        drawing: What a model draws. Its `n` is only the size of the sample.

    Returns:
        The columns generated and real.
    """
    if isinstance(source, Trips):
        made = _of_an_average_day(source)
    else:
        whole = replace(drawing, n=None)
        if source.segments and not whole.changed().keys() & {"date", "begin", "end"}:
            count = drawing.scale * sum(each.trips_per_day for each in source.segments)  # not rounded
        else:  # a forecast of a decline makes fewer trips than are requested
            share_made = len(generated) / generated.report.get("requested", len(generated))
            count = share_made * source.stream(options=whole).requested
        made = daily_totals(count, [generated])
    return {"generated": made, "real": _of_an_average_day(real)}


def _of_an_average_day(trips: Trips) -> dict[str, float]:
    legs = [in_legs(some) for _, some in trips.by_class()]
    whole = Trips.concat(legs)
    calendar = Calendar.of(whole.depart_ms, trips.timezone, whole.extras.get("person_id"))
    return daily_totals(Departures.fit(whole.depart_ms, trips.timezone, calendar).trips_per_day, legs)
