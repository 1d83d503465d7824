"""`Counts`: how many vehicles passed some roads and turns, and how far a model's flows are from that."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trajsim._support import (
    Array,
    Bools,
    Floats,
    Ints,
    PathLike,
    Report,
    clock,
    has_next,
    offsets_of,
    row_of,
    take_rows,
)
from trajsim.data.provenance import PUBLIC, Provenance
from trajsim.data.tidy import when_and_what, write_tidy
from trajsim.network import RoadNetwork
from trajsim.routing import Paths

if TYPE_CHECKING:
    import pandas as pd

    from trajsim.data.trips import Trips

DAY_S = 86_400
GOOD_GEH = 5.0


def _none() -> Array:
    return np.empty(0)


class Site(NamedTuple):
    """A place at which vehicles are counted. Its count is the sum over its roads and turns."""

    name: str
    links: tuple[tuple[int, int], ...]  # a road and -1, or the two roads of a turn
    street: str = ""
    screenline: str = ""
    position: tuple[float, float] | None = None  # where the file puts it, in the network's coordinates
    direction: str = ""  # as the file has it
    via: tuple[int, ...] = ()  # the roads inside a junction that may lie between the two roads of a turn

    @property
    def roads(self) -> list[int]:
        """The roads that it counts, and both roads of each turn."""
        return [road for link in self.links for road in link if road >= 0]

    def edges_on(self, network: RoadNetwork) -> str:
        """Name its roads and turns by their ids on the `network`."""
        ids = network.tables.edge_ids
        return " + ".join(" > ".join(ids[road] for road in link if road >= 0) for link in self.links)


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Traffic counts of a typical day. Each row has the vehicles that pass one site in one interval of local time."""

    network: RoadNetwork
    sites: list[Site]
    site: Ints
    begin_s: Ints  # since midnight
    end_s: Ints  # later, by a day at most
    count: Floats
    vclass: Array  # a SUMO class, or empty text for all motor vehicles
    is_off: Bools  # whether it is of a day off, and not of a working day
    report: Report = field(default_factory=Report)
    provenance: Provenance = PUBLIC  # or else that of the trips which they were added up from
    speed_kmh: Floats = field(default_factory=_none)  # the vehicles' mean speed, or NaN
    days: Ints = field(default_factory=_none)  # how many were averaged
    spread: Floats = field(default_factory=_none)  # the standard deviation between those days, or NaN for one day

    def __post_init__(self) -> None:
        for name, unknown in (("speed_kmh", np.nan), ("days", 1), ("spread", np.nan)):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self), unknown))

    def __len__(self) -> int:
        return len(self.count)

    def __repr__(self) -> str:
        return f"<Counts: {len(self):,} at {len(np.unique(self.site)):,} sites>"

    def __getitem__(self, rows: Array) -> "Counts":
        """Give the counts at `rows`, which are row numbers or a mask. The list of sites stays whole."""
        names = "site", "begin_s", "end_s", "count", "vclass", "is_off", "speed_kmh", "days", "spread"
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in names}
        return replace(self, **columns)

    @property
    def hours(self) -> Floats:
        """The length of each row's interval."""
        return np.asarray((self.end_s - self.begin_s) / 3600)

    @property
    def per_hour(self) -> Floats:
        """Each row's count, in vehicles an hour."""
        return np.asarray(self.count / self.hours)

    def to_dataframe(self) -> "pd.DataFrame":
        """Give the tidy table. A road's count has an `edge`, and a turn's has `from` and `to`."""
        import pandas as pd

        ids = self.network.tables.edge_ids
        places = []
        for site in self.sites:
            starts, ends = (
                " + ".join(dict.fromkeys(ids[r] for r in each if r >= 0)) for each in zip(*site.links, strict=True)
            )
            places.append(
                ("" if ends else starts, starts if ends else "", ends, site.name, site.street, site.screenline)
            )
        xy = np.array([site.position or (np.nan, np.nan) for site in self.sites]).reshape(-1, 2)
        is_placed = np.isfinite(xy).all(axis=1)
        if self.network.has_geography and is_placed.any():
            xy[is_placed] = self.network.to_lonlat(xy[is_placed])
        edge, start, end, name, street, screenline = np.array(places, object).reshape(-1, 6)[self.site].T
        columns = {"edge": edge, "from": start, "to": end}
        columns |= when_and_what(self.begin_s, self.end_s, self.is_off, self.vclass, self.count)
        columns |= {"speed_kmh": self.speed_kmh, "days": self.days, "spread": self.spread}
        columns |= {"site": name, "street": street, "screenline": screenline}
        table = pd.DataFrame(columns | dict(zip(("lon", "lat"), xy[self.site].T, strict=True)))
        return table.sort_values(["from", "to", "edge", "lon", "lat"], kind="stable", ignore_index=True)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the tidy table at `path` as CSV, which reads back the same. `force` lets it replace any other file."""
        write_tidy(self.to_dataframe(), self.provenance, path, "table of counts", force=force)

    def label(self, row: int) -> dict[str, str]:
        """Say where and when the count in a `row` was taken."""
        site = self.sites[self.site[row]]
        edges = site.edges_on(self.network)
        interval = "-".join(clock.format_time(1000 * int(each[row])) for each in (self.begin_s, self.end_s))
        named = {"site": site.name, "edge": edges, "time": interval + " on a day off" * bool(self.is_off[row])}
        return {name: text for name, text in (named | {"vclass": self.vclass[row]}).items() if text}

    def by_hour(self, *values: Floats) -> tuple["Counts", list[Floats]]:
        """Add up the rows that lie in one clock hour at one site, as GEH is a measure of hours.

        Args:
            *values: Other amounts for each row, which are added up alike.

        Returns:
            The counts, and the sums of the values. A row's interval is as long as its parts are together. Its
            spread is that of parts which vary apart from each other.
        """
        is_short = self.hours < 1
        keys = np.column_stack([
            self.site, self.is_off, np.unique(self.vclass, return_inverse=True)[1],
            np.where(is_short, self.begin_s // 3600 * 3600, self.begin_s), np.where(is_short, 0, self.end_s),
        ])  # fmt: skip
        _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        group = group.ravel()
        end_s = self.begin_s[first] + np.bincount(group, self.end_s - self.begin_s).astype(np.int64)
        count = np.bincount(group, self.count).astype(float)
        timed = self.count * np.isfinite(self.speed_kmh)
        with np.errstate(invalid="ignore"):
            speed_kmh = np.bincount(group, timed * np.nan_to_num(self.speed_kmh)) / np.bincount(group, timed)
        spread = np.sqrt(np.bincount(group, self.spread**2))
        summed = replace(self[first], end_s=end_s, count=count, speed_kmh=speed_kmh, spread=spread)
        return summed, [np.bincount(group, each).astype(float) for each in values]

    @cached_property
    def _links(self) -> tuple[Ints, Ints, Ints]:
        """The sites' links in order of their first road: the offsets of the roads, each one's next road and site."""
        links = np.array(sorted((*link, at) for at, site in enumerate(self.sites) for link in site.links), np.int64)
        road, onto, site = links.reshape(-1, 3).T
        return offsets_of(np.bincount(road, minlength=len(self.network))), onto, site

    @cached_property
    def _via(self) -> Ints:
        """A key for each site and each road that its turns may lead over."""
        return np.array([at * len(self.network) + road for at, site in enumerate(self.sites) for road in site.via], int)

    def passes(self, paths: Paths, exit_s: Floats) -> tuple[Ints, Ints, Floats]:
        """Find where some routes pass the sites.

        Args:
            paths: The routes.
            exit_s: For each road of each, the seconds from the departure until it is left.

        Returns:
            For each pass, the row of its route, its site, and the seconds since the departure. A road is passed in
            the middle of the time on it, and a turn at the end of the first road. A route makes a turn if nothing
            but the site's `via` lies between the two roads.
        """
        offsets, onto, site = self._links
        places = np.flatnonzero(np.diff(offsets)[paths.nodes])
        link, of_places = take_rows(offsets, paths.nodes[places])
        places = places[row_of(of_places)]
        is_followed = has_next(paths.offsets)
        goes_on = is_followed[places]
        is_road = onto[link] < 0
        is_pass = is_road | (goes_on & (paths.nodes[places + goes_on] == onto[link]))
        if len(self._via):
            # The routes that may yet make their turn all move on by one road at a time, until they leave the junction.
            pending = np.flatnonzero(goes_on & ~is_pass)
            at = places[pending] + 1
            while len(pending):
                is_inside = is_followed[at] & np.isin(
                    site[link[pending]] * len(self.network) + paths.nodes[at], self._via
                )
                pending, at = pending[is_inside], at[is_inside] + 1
                is_pass[pending] = is_out = paths.nodes[at] == onto[link[pending]]
                pending, at = pending[~is_out], at[~is_out]
        rows = np.searchsorted(paths.offsets, places, side="right") - 1
        enter_s = np.where(places > paths.offsets[rows], exit_s[places - 1], 0)
        seconds = np.where(is_road, (enter_s + exit_s[places]) / 2, exit_s[places])
        return rows[is_pass], site[link][is_pass], seconds[is_pass]

    def vehicles_of(self, trips: "Trips") -> Floats:
        """Count those of some `trips` that each row would have, whatever their date. Times wrap round at midnight."""
        depart_s = clock.to_local(trips.depart_ms, trips.timezone) % clock.DAY_MS / 1000
        row, site, later_s = self.passes(trips.paths, trips.exit_s)
        keys = 2 * DAY_S * site + (depart_s[row] + later_s) % DAY_S
        classes = trips.vclasses
        vehicles = np.zeros(len(self))
        for vclass in set(self.vclass):
            is_of_class = (classes == vclass if vclass else is_in_a_total(classes, self.network))[row]
            passes = np.sort(np.concatenate([keys[is_of_class], keys[is_of_class] + DAY_S]))
            first, last = np.searchsorted(passes, 2 * DAY_S * self.site + np.stack([self.begin_s, self.end_s]))
            vehicles += (last - first) * (self.vclass == vclass)
        return vehicles


def is_in_a_total(vclass: Array | str, network: RoadNetwork) -> Bools:
    """Tell whether a count without a class includes each `vclass`: motor vehicles, and the `network`'s own class."""
    return ~np.isin(vclass, [each for each in ("pedestrian", "wheelchair", "bicycle") if each != network.vclass])


def geh(flow: Floats, count: Floats) -> Floats:
    """Give the GEH statistic of each modelled `flow` against its `count`, both in vehicles an hour."""
    return np.asarray(np.sqrt(2 * (flow - count) ** 2 / np.maximum(flow + count, 1e-9)))


def is_in_flow_band(flow: Floats, count: Floats) -> Bools:
    """Tell whether each `flow` is as near its `count` as TAG unit M3.1 asks: 100 an hour, 15%, or 400 an hour."""
    return np.asarray(np.abs(flow - count) <= np.select([count < 700, count <= 2700], [100, 0.15 * count], 400))


def count_scores(flow: Floats, count: Floats) -> dict[str, Any]:
    """Score each modelled `flow` against its `count`, both in vehicles an hour."""
    variance = np.sum((count - count.mean()) ** 2)
    total = max(float(count.sum()), 1e-9)
    scores = {
        "geh_under_5": np.mean(geh(flow, count) < GOOD_GEH),
        "in_flow_band": np.mean(is_in_flow_band(flow, count)),
        "r2": 1 - np.sum((flow - count) ** 2) / variance if variance else None,
        "error_over_total": np.abs(flow - count).sum() / total if count.any() else None,
        "flow_over_count": flow.sum() / total if count.any() else None,
    }
    return {"counts": len(count)} | {name: round(float(each), 3) for name, each in scores.items() if each is not None}
