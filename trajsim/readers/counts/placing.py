"""Find the roads or the turns that each line of a table counts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trajsim._support import TrajsimError
from trajsim.data import Site
from trajsim.network import MOVEMENTS, Junction, Junctions, RoadNetwork
from trajsim.readers.columns import plain
from trajsim.readers.counts.snapping import REACH_M, Snapper
from trajsim.readers.counts.sources import Source
from trajsim.readers.counts.words import ALONG, BOTH, bearing_of, is_a_heading, is_total, split_movement

OUTSIDE = "outside the network"
_TEXTS = ["edge", "from", "to", "direction", "junction", "approach", "movement"]
_LABELS = ["site", "detector", "street", "screenline", "position"]
_ACROSS = 0.25  # a cosine; a direction this near a right angle to a street doesn't tell its two sides apart

Links = tuple[tuple[int, int], ...]
Place = Mapping[str, Any]


class _Unplaced(Exception):
    """A place is not on the network, for the cause in its message."""


class _Found(NamedTuple):
    links: Links
    via: tuple[int, ...] = ()
    metres: float | None = None  # from the position, if that was snapped


class Placer:
    """Places the lines of any number of files on a `network`. Lines of the same roads share a site."""

    def __init__(self, network: RoadNetwork) -> None:
        self.network = network
        self.sites: list[Site] = []
        self.snapped: list[dict[str, Any]] = []
        self.index = {edge: road for road, edge in enumerate(network.tables.edge_ids)}
        self._of_links = defaultdict[Links, list[int]](list)

    @cached_property
    def _snapper(self) -> Snapper:
        return Snapper(self.network)

    @cached_property
    def _junctions(self) -> Junctions:
        return Junctions(self.network)

    @cached_property
    def _bounds(self) -> tuple[Any, Any]:
        xy = self.network.tables.shape_xy
        return xy.min(axis=0) - REACH_M, xy.max(axis=0) + REACH_M

    def place(self, lines: pd.DataFrame, source: Source) -> pd.DataFrame:
        """Place the `lines` of a `source`.

        Returns:
            For each line: `site`, or -1; `fault`, why it has none; `place`, as the file has it; and `approach`, the
            site of the edge that it is one movement of, if the file has all movements of that edge.
        """
        absent = {"x": np.nan, "y": np.nan} | dict.fromkeys([*_TEXTS, *_LABELS], "")
        lines = lines.assign(**{name: value for name, value in absent.items() if name not in lines})
        which = lines.groupby([*_TEXTS, "x", "y"], sort=False, dropna=False).ngroup().to_numpy()
        places = lines.iloc[np.unique(which, return_index=True)[1]].to_dict("records")
        directions = lines.groupby("edge")["direction"].nunique()
        movements = defaultdict[str, set[str]](set)
        rows = []
        for place in places:
            for role in ("direction", "approach", "movement"):  # any of these may hold both, as NBL does
                heading, movement = split_movement(place[role])
                if movement:
                    place |= {role: "", "movement": movement} | ({"approach": heading} if heading else {})
            if np.isnan(bearing_of(place["direction"])) and (place["movement"] or place["junction"]):
                place |= {"approach": place["approach"] or place["direction"], "direction": ""}  # such as West Leg
            place["movement"] = "" if is_total(place["movement"]) else place["movement"]
            movements[place["edge"]].add(place["movement"])
            try:
                site, fault = self._site(self._find(place, directions[place["edge"]] > 1, source), place), ""
            except _Unplaced as cause:
                site, fault = -1, str(cause)
            name = " ".join(filter(None, (place[each] for each in ("site", "detector", "position", *_TEXTS))))
            rows.append([site, fault, name, -1])
        for place, row in zip(places, rows, strict=True):
            if place["movement"] and place["edge"] in self.index and not (place["approach"] or place["direction"]):
                road = self.index[place["edge"]]
                junction = self._junctions.at_end_of(road)
                legal = {each for each in MOVEMENTS[:3] if junction.exits(road, each)}
                if "" not in movements[place["edge"]] and legal <= movements[place["edge"]]:
                    row[3] = self._site(_Found(((road, -1),)), place)
        return pd.DataFrame(rows, columns=["site", "fault", "place", "approach"]).iloc[which].reset_index(drop=True)

    def _site(self, found: _Found, place: Place) -> int:
        """Give the number of a site. Stations that lie well apart on one road are sites of their own."""
        position = (place["x"], place["y"]) if np.isfinite(place["x"] + place["y"]) else None
        if found.metres is not None:
            ids = self.network.tables.edge_ids
            at = " ".join(filter(None, (place["site"], place["position"], place["direction"])))
            edge = " + ".join(ids[road] for road, _ in found.links)
            self.snapped.append({"position": at, "edge": edge, "metres": round(found.metres)})
        for number in self._of_links[found.links]:
            other = self.sites[number].position
            if not (position and other) or np.hypot(*np.subtract(position, other)) <= REACH_M:
                return number
        self._of_links[found.links].append(len(self.sites))
        direction = " ".join(filter(None, (place["approach"] or place["direction"], place["movement"])))
        name = place["site"] or place["junction"] or place["detector"]
        self.sites.append(Site(name, found.links, place["street"], place["screenline"], position, direction, found.via))
        return len(self.sites) - 1

    def _roads(self, text: str) -> list[int]:
        """Give the roads that a `text` lists, or none if it has anything but ids of edges."""
        edges = [text] if text in self.index else re.split(r"\s*[+;|,]\s*|\s+", text)
        return sorted({self.index[each] for each in edges}) if all(each in self.index for each in edges) else []

    def _find(self, place: Place, has_directions: bool, source: Source) -> _Found:
        """Find a `place` of a `source`. `has_directions` says that its edge is listed with several."""
        starts, ends, roads = (self._roads(place[role]) for role in ("from", "to", "edge"))
        if ends and (starts or roads):
            return self._turn(starts or roads, ends)
        if (
            not roads
            and place["from"]
            and place["to"]
            and (road := self._junctions.joining(place["from"], place["to"])) >= 0
        ):
            roads = [road]
        xy = np.array([place["x"], place["y"]])
        has_position = bool(np.isfinite(xy).all())
        if has_position and not roads and ((xy < self._bounds[0]) | (xy > self._bounds[1])).any():
            raise _Unplaced(OUTSIDE)
        is_between_arms = bearing_of(place["from"]) >= 0 and bearing_of(place["to"]) >= 0
        if place["movement"] or is_between_arms or (not roads and (place["approach"] or place["junction"])):
            return self._at_a_junction(place, roads or starts, xy, source)
        if roads:
            return _Found(tuple((road, -1) for road in self._directed(roads, place, has_directions, source)))
        if not has_position:
            is_named = place["edge"] or place["from"] or place["to"]
            raise _Unplaced("on an edge that the network lacks" if is_named else "without a place")
        roads, metres = self._snapper.roads_at(xy, _bearing(place["direction"], source))
        if len(roads) > 1 and not place["direction"]:
            source.say("A position without a direction stands for both directions together.")
        if not roads:
            raise _Unplaced(f"no road of that direction within {REACH_M:g} m")
        return _Found(tuple((road, -1) for road in roads), metres=metres)

    def _directed(self, roads: list[int], place: Place, has_directions: bool, source: Source) -> list[int]:
        """Give the side of a street that a `place` means, where its `roads` stand for the whole street."""
        direction = place["direction"]
        is_known = plain(direction) in ALONG or not np.isnan(bearing_of(direction))
        if not direction or len(roads) > 1 or not (is_known or has_directions):
            return roads
        if plain(direction) in ALONG:
            agreement = 1.0 if ALONG[plain(direction)] else -1.0
        elif (bearing := _bearing(direction, source, "along", "against")) == BOTH:
            return self._snapper.with_opposite(roads[0])
        else:
            agreement = self._snapper.agreement(roads[0], bearing)
        if abs(agreement) < _ACROSS and has_directions:
            raise _Unplaced("in a direction that its edge does not run in")
        if agreement > -_ACROSS:
            return roads
        if not (opposite := [road for road in self._snapper.with_opposite(roads[0]) if road not in roads]):
            raise _Unplaced("against the direction of a one-way edge")
        source.say("A count whose direction is against its edge is on the street's other side.")
        return opposite

    def _turn(self, starts: list[int], ends: list[int]) -> _Found:
        ways = {(road, onto): self._junctions.between(road, onto) for road in starts for onto in ends}
        if not (legal := {link: via for link, via in ways.items() if via is not None}):
            raise _Unplaced("a turn that the network lacks")
        return _Found(tuple(legal), tuple(sorted({road for via in legal.values() for road in via})))

    def _at_a_junction(self, place: Place, roads: list[int], xy: Any, source: Source) -> _Found:
        if place["movement"] and place["movement"] not in MOVEMENTS:
            raise TrajsimError(
                f"In {source}, the movement {place['movement']!r} is not known; say what the file's codes mean, as in "
                f"`directions={{{place['movement']!r}: 'left'}}`, with left, through, right or u for each."
            )
        arm = place["approach"] or (place["from"] if bearing_of(place["from"]) >= 0 else "")
        roads = roads or self._roads(arm)
        junction: Junction | None
        if roads:
            junction = self._junctions.at_end_of(roads[0])
        else:
            junction = self._junctions.named(place["junction"]) if np.isnan(xy).any() else self._junctions.near(xy)
        if junction is None:
            raise _Unplaced("at a junction that the network lacks")
        if not roads:
            bearing = bearing_of(arm, of_an_arm=True) if arm else np.nan
            bearing = _bearing(arm or place["direction"], source) if np.isnan(bearing) else bearing
            if bearing == BOTH and not place["movement"]:
                return _Found(tuple((road, -1) for road in junction.entering))
            if arm and not is_a_heading(arm) and bearing != BOTH:
                source.say("An approach such as north is the arm that traffic comes from.")
                bearing = (bearing + 180) % 360
            roads = [junction.entry(bearing) if bearing != BOTH else -1]
            if roads[0] < 0:
                raise _Unplaced("on an approach that its junction lacks")
        if place["movement"]:
            return self._turn(roads, [onto for road in roads for onto in junction.exits(road, place["movement"])])
        if bearing_of(place["to"]) >= 0:
            return self._turn(roads, [onto for onto in [junction.exit(bearing_of(place["to"]))] if onto >= 0])
        return _Found(tuple((road, -1) for road in roads))


def _bearing(direction: str, source: Source, *examples: str) -> float:
    """Read a `direction` of a `source`, or refuse it with some `examples` of what it may mean."""
    if np.isnan(bearing := bearing_of(direction)):
        first, second = examples or ("N", "E, S, W")
        what = "may be a code or degrees" if direction.isdecimal() else "is not known"
        raise TrajsimError(
            f"In {source}, the direction {direction!r} {what}; say what each of the file's directions means, "
            f"in the form `directions={{{direction!r}: {first!r}}}`. Others are {second}, both, or degrees."
        )
    return bearing
