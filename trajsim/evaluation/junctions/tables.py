"""`JunctionTables`: the figures of all junctions and of some routes, with their intervals over the runs."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import PathLike, check_replaceable, stage
from trajsim.data import least_safe
from trajsim.data.tidy import write_tidy
from trajsim.evaluation.intervals import half_width
from trajsim.evaluation.junctions.journeys import journeys, routes_of
from trajsim.evaluation.junctions.measuring import WHOLE_APPROACH, movements
from trajsim.evaluation.junctions.period import Period
from trajsim.evaluation.junctions.places import Places
from trajsim.evaluation.options import JunctionOptions, routes_file
from trajsim.loading import LinkFlows
from trajsim.loading.surroundings import Surroundings
from trajsim.models.blur.evidence import FEWEST_PEOPLE

_SHOWN = 3  # junctions, if the user names none
_ORDER = ("all", "left", "through", "right", "U-turn", "other")
_DECIMALS = {"saturation": 2, "km": 2, "share": 2}


class Request:
    """The junctions and routes that some `options` name among these `places`. It is made before anything is driven."""

    def __init__(self, places: Places, options: JunctionOptions) -> None:
        self.places = places
        wanted = [options.junctions] if isinstance(options.junctions, str) else options.junctions
        self.junctions = list(dict.fromkeys(map(places.find, wanted)))
        self.route_names = list(options.routes)
        self.routes = routes_of(options.routes, places)


class Side(NamedTuple):
    """The runs of one network, in the order of their seeds."""

    runs: Sequence[LinkFlows]
    surroundings: Surroundings


class JunctionTables:
    """The flow, degree of saturation, mean delay and longest queue of each approach and movement, and journey times.

    `compare` and `validate` make it. Each figure is a mean over the runs, and the columns that end in `_low` and
    `_high` are its 95% interval. In a comparison each has a column `_before`, `_after` and `_change`.

    Attributes:
        period: The departures that the figures are of, as in 08:00-09:00.
        shown: The numbers of the junctions that were asked for, or else of those whose delay is or changes most.
    """

    def __init__(self, request: Request, sides: Sequence[Side], period: Period) -> None:
        self.period = str(period)
        self.places = places = request.places
        self._provenance = least_safe(*(side.runs[0].trips.provenance for side in sides))
        with stage("Measuring the junctions"):
            measured = [self._measured(side, *each, period) for side, each in enumerate(sides)]
            timed = [
                [journeys(run, routes, period) for run in side.runs if request.route_names]
                for side, routes in zip(sides, request.routes, strict=True)
            ]
        people = pd.concat([table.pop("people") for side in measured for table in side])
        self._rare = people.index[people < FEWEST_PEOPLE]
        self._figures = _summed_up(measured)
        self._figures.insert(0, "number", places.junction_at[self._figures.index.get_level_values(0)])
        self._journeys = _summed_up(timed).reindex(request.route_names) if request.route_names else pd.DataFrame()
        self._are_named = bool(request.junctions)
        self.shown = request.junctions or self._most_delayed()

    def _measured(self, side: int, runs: Sequence[LinkFlows], surroundings: Surroundings, period: Period) -> list[Any]:
        leaving, entering = self.places.numbers(side)
        tables = [movements(run, surroundings, self.places.junctions[side].is_inner, period) for run in runs]
        for table in tables:
            road, onto = (table.index.get_level_values(level) for level in (0, 1))
            table.index = pd.MultiIndex.from_arrays([entering[road], np.append(leaving, WHOLE_APPROACH)[onto]])
        return tables

    def discreet(self) -> "JunctionTables":
        """Give the tables without the approaches and movements that too few real people share, for a page."""
        tables = copy.copy(self)
        tables._figures = self._figures[~self._figures.index.isin(self._rare)]
        return tables

    def _most_delayed(self) -> list[int]:
        figures = self._figures[self._figures.index.get_level_values(1) == WHOLE_APPROACH].fillna(0)
        figures = figures[self.places.is_a_crossing[figures["number"]]]
        flow = figures.filter(regex=r"^flow_veh_h(_before|_after)?$").max(axis=1)
        delay_s = figures["delay_s_after"] - figures["delay_s_before"] if self.places.changes else figures["delay_s"]
        return list((flow * delay_s).groupby(figures["number"]).sum().abs().nlargest(_SHOWN).index)

    def rows(self, numbers: Sequence[int]) -> pd.DataFrame:
        """Give the table of the junctions with these `numbers`, indexed by the numbers of each row's two roads."""
        places = self.places
        figures = self._figures[self._figures["number"].isin(numbers)]
        junction, road = cache(places.junction), cache(places.road)
        labels = pd.DataFrame(
            [
                [*junction(number).values(), self.period, *road(entry).values(), "all", "", ""]
                if onto == WHOLE_APPROACH
                else [
                    *junction(number).values(),
                    self.period,
                    *road(entry).values(),
                    places.movement(entry, onto),
                    *road(onto).values(),
                ]
                for (entry, onto), number in figures["number"].items()
            ],
            figures.index,
            ["junction", "name", "period", "street", "edge", "movement", "to_street", "to"],
        )
        order = np.lexsort((labels["movement"].map(_ORDER.index), figures.index.get_level_values(0), figures["number"]))
        return pd.concat([labels, figures.drop(columns="number")], axis=1).iloc[order]

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each approach and each movement with traffic, at every junction."""
        with stage("Naming the junctions' movements"):
            return self.rows([*np.flatnonzero(self.places.is_a_crossing).tolist(), *self.shown]).reset_index(drop=True)

    def journey_times(self) -> pd.DataFrame:
        """Give a row for each route that was named."""
        return self._journeys.rename_axis("route").reset_index().assign(period=self.period)

    def save(self, path: PathLike, *, force: bool = False) -> list[Path]:
        """Write the junctions at `path` as CSV, and any routes beside it. `force` lets them replace any other file."""
        tables = {Path(path): self.to_dataframe()}
        if len(self._journeys):
            tables[routes_file(Path(path))] = self.journey_times()
        for each in tables:
            check_replaceable(each, "table of results", force=force)
        for each, table in tables.items():
            write_tidy(table, self._provenance, each, "table of results", force=force)
        return list(tables)

    def describe(self) -> dict[str, Any]:
        """Give the junctions that are shown and the routes as plain values, as `--json` prints them."""
        junctions = [
            self.places.junction(number) | {"rows": _records(self.rows([number]).iloc[:, 3:])} for number in self.shown
        ]
        routes = _records(self.journey_times())
        return {"period": self.period, "are_named": self._are_named, "junctions": junctions, "routes": routes}


def own_traffic_notes(surroundings: Surroundings) -> list[str]:
    """Say so if some `surroundings` have vehicles of their own, which no figure counts."""
    own = surroundings.own_traffic
    note = "The scenario's own vehicles, such as its buses, hold up the trips but are not counted in flows and totals."
    return [note] * bool(surroundings.scenario and (own.trips or not own.is_whole))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [{name: each for name, each in row.items() if each == each} for row in table.to_dict("records")]


def _summed_up(sides: Sequence[Sequence[pd.DataFrame]]) -> pd.DataFrame:
    """Give the means and intervals of the tables of the runs of some `sides`, the scheme first. Seeds are paired."""
    index = pd.concat([table for side in sides for table in side]).index.unique().sort_values()
    columns = {}
    for name in sides[0][0]:
        values = [np.column_stack([table[name].reindex(index) for table in side]) for side in sides]
        if name == "flow_veh_h":
            values = [np.nan_to_num(each) for each in values]
        named: Mapping[str, Any] = {"": values[0]}
        if len(sides) > 1:
            named = {"_before": values[1], "_after": values[0], "_change": values[0] - values[1]}
        for side, runs in named.items():
            mean, half = pd.DataFrame(runs).mean(axis=1).to_numpy(), half_width(runs)
            ends = {"_low": (mean - half).clip(-np.inf if side == "_change" else 0), "_high": mean + half}
            for end, column in (
                {"": mean} | (ends if runs.shape[1] > 1 and name not in ("km", "share_driven") else {})
            ).items():
                columns[name + side + end] = column.round(_DECIMALS.get(name.partition("_")[0], 1)) + 0.0
    return pd.DataFrame(columns, index)
