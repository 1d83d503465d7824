"""`Reading`: how real trips were read from their source. A trips file keeps it, since privacy depends on it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

Unit = Literal["person", "person-day", "trip"]
UNITS: tuple[Unit, ...] = get_args(Unit)  # from the largest to the smallest
SKIPPED_WORKSHEET = "worksheets"  # among the things that were judged: that a worksheet of numbers holds no fixes


@dataclass(frozen=True)
class Reading:
    """The layout of a source, and what about it had to be judged. A table of the user's own has the defaults."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the column of each role
    layout: Mapping[str, str] = field(default_factory=dict)  # any of separator, date_order, time_of_day and crs
    judged: Sequence[str] = ()  # the roles, and the keys of `layout`, that the rows' values decided
    person_is_named: bool = False  # whether the user chose the column of the person
    rival_ids: Sequence[str] = ()  # other columns that could name the person
    units: Sequence[str] = UNITS  # the privacy units whose trips were each matched from their own rows alone
    is_simulated: bool = False  # as the vehicles in SUMO's files are
    has_lost_its_people: bool = False  # as real trips have in our exports of routes
    has_lost_its_stops: bool = False  # as the vehicles of a route file have, if any of them stopped
    vehicle_types: Sequence[Mapping[str, str]] = ()  # the attributes of each vType that a route file defined and used
    assigned: Sequence[str] = ()  # the marks by which `assign` knows its own result

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Reading":
        """Open what `to_stored` gave, as it is `stored` in a file's metadata."""
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known.update({name: tuple(value) for name, value in known.items() if isinstance(value, list)})
        return cls(**known)

    def to_stored(self) -> dict[str, Any]:
        """Give the fields that differ from their defaults, as plain values."""
        defaults = asdict(Reading())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def joined(self, other: "Reading") -> "Reading":
        """Give this layout, with every doubt that the `other` one has too, and the vehicle types of both."""
        types = {frozenset(each.items()): each for each in (*self.vehicle_types, *other.vehicle_types)}
        return replace(
            self,
            judged=tuple(dict.fromkeys([*self.judged, *other.judged])),
            rival_ids=tuple(dict.fromkeys([*self.rival_ids, *other.rival_ids])),
            units=tuple(unit for unit in self.units if unit in other.units),
            is_simulated=self.is_simulated and other.is_simulated,
            has_lost_its_people=self.has_lost_its_people or other.has_lost_its_people,
            has_lost_its_stops=self.has_lost_its_stops or other.has_lost_its_stops,
            vehicle_types=tuple(types.values()),
        )

    def naming_options(self) -> dict[str, Any]:
        """Give the options that would name what was judged, by keyword."""
        options: dict[str, Any] = {name: self.layout[name] for name in self.judged if name in self.layout}
        roles = [name for name in self.judged if name not in (*self.layout, SKIPPED_WORKSHEET)]
        if roles:
            columns = {"person": self.columns.get("log", ""), **self.columns}
            options["columns"] = {role: columns.get(role, "") for role in roles}
        return options
