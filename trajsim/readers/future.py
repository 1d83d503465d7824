"""The two tables of a forecast: factors of growth by zone, and the trips of a development."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import Bools, Floats, Ints, TrajsimError
from trajsim.data import DAY_S, DaysOff
from trajsim.network import RoadNetwork
from trajsim.readers.columns import find_columns, plain
from trajsim.readers.counts.amounts import BLANK, NUMBER, amounts_of
from trajsim.readers.counts.clocks import read_times
from trajsim.readers.counts.positions import positions_of
from trajsim.readers.counts.snapping import REACH_M, Snapper
from trajsim.readers.counts.sources import Source, some
from trajsim.readers.counts.tables import listed_columns, open_table
from trajsim.readers.counts.time_labels import are_off
from trajsim.readers.counts.words import BOTH, NO_CLASS, classes_of, id_key, is_total

_GROWTH = {
    "zone": "zone zoneid zonename taz tazid id name",
    "factor": "factor growth growthfactor",
    "origins": "origins origin originfactor productions",
    "destinations": "destinations destination destinationfactor attractions",
}
_DEVELOPMENT = {
    "edge": "edge edgeid access",
    "lon": "lon longitude lng long x",
    "lat": "lat latitude y",
    "begin": "begin start starttime from timerange period time",
    "end": "end endtime to",
    "arrivals": "arrivals arrival arrive inbound in entering",
    "departures": "departures departure depart outbound out exiting",
    "vclass": "class vclass vehicleclass vehicletype",
    "day_type": "daytype day",
    "land_use": "landuse use purpose phase plot building",
}
_LARGEST_FACTOR = 4.0  # more is a percentage that was taken for one


class Access(NamedTuple):
    """The rows of a development that have one access and one vehicle class."""

    roads: tuple[int, ...]  # the one that the file names, if it does, and then the street's other direction
    is_named: bool  # by its edge, and not by a position
    vclass: str
    begin_s: Ints  # per row
    end_s: Ints
    on_days: Bools  # (2, rows): whether it holds on a working day, and on a day off
    trips: Floats  # (2, rows): the departures, and the arrivals


def read_growth(source: Source, zones: Sequence[str]) -> Floats:
    """Read the factors in a `source` for some `zones`, as (2, zones): of origins and destinations. NaN is unlisted."""
    table, names = _opened(source, _GROWTH, "a table of zones and their factors")
    roles = ["origins", "destinations"] if "factor" not in names else ["factor"] * 2
    if "zone" not in names or not names.keys() >= set(roles):
        raise TrajsimError(
            f"{source} needs the columns zone and factor, or zone, origins and destinations ({listed_columns(table)}); "
            "name them with `columns={'factor': 'NAME'}`."
        )
    is_sum = np.array([is_total(name) and name not in zones for name in table[names["zone"]]])
    source.left_out["a row of totals"] += int(is_sum.sum())
    table = table[~is_sum] if not is_sum.all() else table
    if "factor" in names and names.keys() & {"origins", "destinations"}:
        raise TrajsimError(f"{source} has both one factor and factors of origins or destinations; keep one kind.")
    if percent := [cell for role in roles for cell in (names[role], *table[names[role]]) if "%" in cell]:
        raise TrajsimError(f"{source} has {percent[0]!r} for a factor; write 1.15 for a growth of 15%.")
    factors = _numbers(table, [names[role] for role in roles], source, may_be_blank=False)
    checked_factor(float(np.median(factors)), f"The median factor in {source}")
    index = {id_key(name): number for number, name in enumerate(zones)} | {name: at for at, name in enumerate(zones)}
    given = table[names["zone"]].tolist()
    zone = np.array([index.get(name, index.get(id_key(name), -1)) for name in given])
    if (zone < 0).any():
        unknown = some(name for name, number in zip(given, zone, strict=True) if number < 0)
        raise TrajsimError(
            f"{source} names zones that `zones` lacks: {unknown}. Those have {some(zones)}; correct one."
        )
    if (twice := np.bincount(zone) > 1).any():
        raise TrajsimError(f"{source} has the zone {zones[int(twice.argmax())]} twice; keep one row for each zone.")
    of_zones = np.full((2, len(zones)), np.nan)
    of_zones[:, zone] = factors
    return of_zones


def checked_factor(factor: float, what: str) -> float:
    """Give a `factor` of growth, unless it can't be one. `what` names it for the message."""
    if not 0 <= factor < _LARGEST_FACTOR:
        raise TrajsimError(f"{what} is {factor:g}; make it a factor under 4, such as 1.15 for a growth of 15%.")
    return float(factor)


def read_development(source: Source, network: RoadNetwork, days_off: DaysOff) -> list[Access]:
    """Read the trips in a `source` at each access on a `network`. `days_off` tells what the names of days mean."""
    table, names = _opened(source, _DEVELOPMENT, "a table of a development's arrivals and departures")
    has_a_place = "edge" in names or {"lon", "lat"} <= names.keys()
    if not (has_a_place and {"begin", "arrivals", "departures"} <= names.keys()):
        raise TrajsimError(
            f"{source} needs the columns edge (or lon and lat), begin, end, arrivals and departures "
            f"({listed_columns(table)}); name them with `columns={{'arrivals': 'NAME'}}`."
        )
    table = _without_sums(table, names, source)
    cells = pd.DataFrame({role: table[name].to_numpy(object) for role, name in names.items()})
    trips = _numbers(table, [names["departures"], names["arrivals"]], source, may_be_blank=True)
    begin_s, end_s = _intervals(cells, source)
    on_days = np.ones((2, len(cells)), np.bool_)
    if "day_type" in cells:
        is_given = (cells["day_type"] != "").to_numpy()
        is_off = are_off(cells["day_type"][is_given], names, source, days_off)
        on_days[:, is_given] = [~is_off, is_off]
    else:
        source.say("The development's trips are made on every day, as its table has no column day_type.")
    vclass = np.array(classes_of(cells.get("vclass", [""] * len(cells)), source), object)
    vclass[vclass == ""] = network.vclass
    source.left_out["of a class that is not asked for"] += int(np.sum(vclass == NO_CLASS))
    places = positions_of(cells, network, source).assign(edge=cells.get("edge", "")).reindex(columns=["edge", "x", "y"])
    accesses = []
    for (edge, x, y, own), rows in (
        places.assign(vclass=vclass).groupby([*places, "vclass"], dropna=False).indices.items()
    ):
        if own != NO_CLASS and trips[:, rows].any():
            roads = _roads_at(edge, np.array([x, y], float), network, own, source)
            accesses.append(
                Access(roads, bool(edge), own, begin_s[rows], end_s[rows], on_days[:, rows], trips[:, rows])
            )
            _refuse_overlaps(accesses[-1], cells.iloc[rows], source)
    if not accesses:
        raise TrajsimError(f"{source} has no arrivals and no departures; check its columns.")
    return accesses


def _opened(source: Source, usual: Mapping[str, str], kinds: str) -> tuple[pd.DataFrame, dict[str, str]]:
    """Open a `source` that is one of some `kinds`. Give it, and its name for each role that has these `usual` ones."""
    chosen = {role: name for role, name in source.options.columns.items() if role in usual}
    table = open_table(source, lambda names: len(find_columns(names, chosen, usual)), kinds)
    if not len(table):
        raise TrajsimError(f"{source} has no rows; fill it in.")
    names = {role: table.columns[at] for role, at in find_columns(list(table), chosen, usual).items()}
    for role, name in chosen.items():
        if name and role not in names:
            raise TrajsimError(f"{source} has no column {name!r} ({listed_columns(table)}); correct `columns`.")
        source.take("columns", role)
    for name in names.values():
        if alike := [
            each for each in table if each != name and plain(each) == plain(name) and name not in chosen.values()
        ]:
            raise TrajsimError(f"{source} has both {name!r} and {alike[0]!r}; choose one with `columns`.")
    source.columns = names
    if unused := [name for name in table if name not in names.values() and table[name].astype(bool).any()]:
        source.say(f"These columns are not used: {some(unused)}.")
    return table, names


def _without_sums(table: pd.DataFrame, names: Mapping[str, str], source: Source) -> pd.DataFrame:
    """Leave out the rows of a `table` from a `source`, with these `names`, that add up others.

    Such a row calls itself a total. If it has an interval, it must be the sum of the other rows of that interval.
    """
    labels = [name for name in table if name != names.get("day_type")]
    is_sum = np.any([table[name].map(is_total).astype(bool) for name in labels], axis=0)
    trips = _numbers(table, [names["departures"], names["arrivals"]], source, may_be_blank=True)
    when = table[[names[role] for role in ("begin", "end", "day_type") if role in names]].astype(str)
    interval = pd.factorize(when.agg(" ".join, axis=1))[0]
    is_dropped = is_sum & ~when[names["begin"]].str.contains(r"\d").to_numpy(bool)
    for each in np.intersect1d(interval[is_sum & ~is_dropped], interval[~is_sum]).tolist():
        totals, parts = (interval == each) & is_sum, (interval == each) & ~is_sum
        if (np.abs(trips[:, totals].sum(axis=1) - trips[:, parts].sum(axis=1)) > parts.sum() / 2).any():
            begin = when.iloc[totals.argmax(), 0]
            raise TrajsimError(f"In {source}, the total from {begin} is not the sum of the rows beside it; remove it.")
        is_dropped |= totals
    source.left_out["a row of totals"] += int(is_dropped.sum())
    return table[~is_dropped]


def _numbers(table: pd.DataFrame, names: list[str], source: Source, *, may_be_blank: bool) -> Floats:
    """Read the columns of a `table` from a `source` with these `names`, as rows. A cell that `may_be_blank` is 0."""
    amounts = amounts_of(table, names, source, are_whole=may_be_blank)
    for name, (codes, _, states) in amounts.items():
        if (is_bad := ~np.isin(states[codes], [NUMBER, *[BLANK] * may_be_blank])).any():
            cell = table[name].iloc[is_bad.argmax()]
            raise TrajsimError(f"In {source}, {cell!r} under {name!r} is no number from 0 up; correct it.")
    return np.nan_to_num([amounts[name][1][amounts[name][0]] for name in names])


def _intervals(cells: pd.DataFrame, source: Source) -> tuple[Ints, Ints]:
    """Give the seconds since midnight at which each row of the `cells` of a `source` begins and ends."""
    both = read_times(np.concatenate([cells[role] for role in ("begin", "end") if role in cells]), source)
    begin_s, *end_s = both.seconds.reshape(-1, len(cells))
    length_s = end_s[0] - begin_s if end_s else both.span_s
    length_s = np.where(length_s < 0, length_s + DAY_S, length_s)
    is_sound = (length_s > 0) & (length_s <= DAY_S) & ~both.is_dated.reshape(-1, len(cells)).any(axis=0)
    if not is_sound.all():
        times = " to ".join(repr(cells[role][is_sound.argmin()]) for role in ("begin", "end") if role in cells)
        raise TrajsimError(f"In {source}, {times} is no interval of a day; give a begin and an end such as 08:00.")
    return (begin_s % DAY_S).astype(np.int64), (begin_s % DAY_S + length_s).astype(np.int64)


def _roads_at(edge: str, xy: Floats, network: RoadNetwork, vclass: str, source: Source) -> tuple[int, ...]:
    """Find the roads of an access in a `source` that a `vclass` may use on a `network`, by its `edge` or else `xy`."""
    if vclass == "pedestrian" or not network.permits(vclass):
        raise TrajsimError(f"{source} has trips of the class {vclass}, which no lane is for; use `classes`.")
    network = network.view(vclass)
    snapper = Snapper(network)
    if not edge:
        if not (roads := snapper.roads_at(xy, BOTH)[0]):
            raise TrajsimError(
                f"An access in {source} has no edge, and no road for {vclass} within {REACH_M:.0f} m of its position; "
                "correct that, or give the scheme's network with `net`."
            )
        return tuple(roads)
    if (edge := edge.removeprefix("'")) not in network.tables.edge_ids:
        raise TrajsimError(
            f"The network has no edge {edge!r}, which {source} names; if the access is a new road, give the "
            "scheme's network with `net`."
        )
    road = int(network.index_of([edge])[0])
    if not network.allowed[road]:
        raise TrajsimError(f"The edge {edge!r} in {source} is closed to {vclass}; choose another, or open it.")
    return road, *(each for each in snapper.with_opposite(road) if each != road)


def _refuse_overlaps(access: Access, cells: pd.DataFrame, source: Source) -> None:
    """Refuse the rows of an `access` in a `source` if they overlap in time, unless their `cells` name other land uses.

    That is how a peak hour beside its period, or a day's total beside its hours, would be counted twice.
    """
    use = pd.factorize(cells["land_use"])[0] if "land_use" in cells else np.zeros(len(cells))
    has_trips = (access.on_days[:, None] & (access.trips > 0)).reshape(4, -1).astype(int)
    begins_within = (access.begin_s[:, None] - access.begin_s) % DAY_S < access.end_s - access.begin_s
    if (
        twice := np.triu((begins_within | begins_within.T) & (use[:, None] == use) & (has_trips.T @ has_trips > 0), 1)
    ).any():
        first, second = (cells["begin"].iloc[each[0]] for each in np.nonzero(twice))
        raise TrajsimError(
            f"In {source}, the rows from {first} and from {second} overlap at one access and on one kind of day, "
            "working day or day off; remove one, or if they add up, tell them apart by a column land_use."
        )
