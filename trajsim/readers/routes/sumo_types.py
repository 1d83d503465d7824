"""SUMO's vehicle types and distributions of them, as route files and additional files define them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from trajsim._support import Array, Ints, TrajsimError, existing_file, log, root_tag, scan_xml
from trajsim.data import Provenance, least_safe, provenance_named, shows_people, vehicle_class
from trajsim.network import VEHICLE_CLASSES

_KNOWN_TYPES = {  # SUMO's own, and those of our exports
    "": "",
    "DEFAULT_VEHTYPE": "",
    "DEFAULT_BIKETYPE": "bicycle",
    "DEFAULT_TAXITYPE": "taxi",
    "DEFAULT_RAILTYPE": "rail",
    **{f"trajsim_{vclass}": vclass for vclass in VEHICLE_CLASSES},
}
_LARGEST_NEIGHBOUR = 20 << 20  # bytes; a larger file holds vehicles, not only their types


class VehicleType(NamedTuple):
    """One of SUMO's vehicle types, with its share of the type or distribution that was asked for."""

    name: str
    vclass: str  # empty if it names none
    share: float = 1.0
    speed_factor: str = ""  # as the type gives it
    speed_deviation: str = ""
    scale: float = 1.0  # how often SUMO inserts each of its vehicles from a file
    attributes: tuple[tuple[str, str], ...] = ()  # all that it has, of which the last counts


class VehicleTypes:
    """Collects `vType` and `vTypeDistribution` elements.

    Attributes:
        types: Those that are defined, by name. The share of each is its weight in a distribution that gives none.
        marks: For those that trajsim wrote, the provenance of their trips.
    """

    def __init__(self) -> None:
        self.types: dict[str, VehicleType] = {}
        self.marks: dict[str, Provenance] = {}
        self._members: dict[str, list[tuple[str, float | None]]] = {}  # of each distribution, with their weights
        self._open: str | None = None  # the distribution that is being read
        self._last = ""  # the type that is being read

    def read(self, path: Path, *, within: Sequence[Path] = ()) -> None:
        """Add the types in the file at `path` and in those that it includes. It is included `within` some others."""

        def start(tag: str, attributes: dict[str, str]) -> None:
            self.start(tag, attributes)
            if tag == "include":
                self.read(path.parent / attributes["href"], within=[*within, path.resolve()])

        if path.resolve() in within:
            raise TrajsimError(f"{path} includes itself; remove that line.")
        with existing_file(path).open("rb") as file:
            scan_xml(file, str(path), start, self.end)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "vTypeDistribution":
            self._open = attributes["id"]
            names = attributes.get("vTypes", "").split()
            weights = [*map(float, attributes.get("probabilities", "").split()), *[None] * len(names)]
            self._members[self._open] = list(zip(names, weights, strict=False))
        elif tag == "vType":
            self._last = name = attributes.get("id") or attributes["refId"]
            weight = float(attributes.get("probability", 1))
            if "id" in attributes:
                like = self.types.get(attributes.get("refId", ""), VehicleType("", ""))
                speeds = (
                    attributes.get("speedFactor", like.speed_factor),
                    attributes.get("speedDev", like.speed_deviation),
                )
                scale = float(attributes.get("scale", like.scale))
                vclass = attributes.get("vClass", like.vclass)
                self.types[name] = VehicleType(
                    name, vclass, weight, *speeds, scale, (*like.attributes, *attributes.items())
                )
            if self._open:
                self._members[self._open].append((name, weight))
        elif tag.startswith("carFollowing-") and (kind := self.types.get(self._last)):
            nested = ("carFollowModel", tag.partition("-")[2]), *attributes.items()
            self.types[self._last] = kind._replace(attributes=(*kind.attributes, *nested))
        elif tag == "param" and attributes.get("key") == "trajsim.origin":
            self.marks[self._last] = provenance_named(attributes.get("value", ""))

    def end(self, tag: str) -> None:
        if tag == "vTypeDistribution":
            self._open = None

    def members(self, name: str, *, within: Sequence[str] = ()) -> list[VehicleType]:
        """Give the types in the distribution `name`, which lies `within` some others, or else that type alone."""
        if name not in self._members or name in within:
            return [self.types.get(name, VehicleType(name, ""))._replace(share=1.0)]
        weights = [
            (member, self.types.get(member, VehicleType(member, "")).share if weight is None else weight)
            for member, weight in self._members[name] or [("", 1.0)]
        ]
        total = sum(weight for _, weight in weights) or 1
        return [
            each._replace(share=each.share * weight / total)
            for member, weight in weights
            for each in self.members(member, within=[*within, name])
        ]

    def resolved(self, types: Sequence[str], path: Path, chosen: Mapping[str, str]) -> Array:
        """Find each vehicle's own type.

        Args:
            types: Each vehicle's type, or distribution of types. It is empty if the vehicle names none.
            path: The route file.
            chosen: The user's classes for some types.

        Returns:
            The types. Those of a distribution are dealt out in its proportions.
        """
        resolved = np.array(types, object)
        if self.undefined(set(types)) - chosen.keys():
            self._read_beside(path)
        if unused := sorted(chosen.keys() - {*types, *self.types}):
            raise TrajsimError(f"{path} has no vehicle type {unused[0]!r}; correct `classes`.")
        for name in sorted(self._members.keys() & set(types) - chosen.keys()):
            rows = np.flatnonzero(resolved == name)
            members = self.members(name)
            bounds = np.cumsum([each.share for each in members])
            shares = (np.random.default_rng(0).permutation(len(rows)) + 0.5) / len(rows)
            resolved[rows] = np.array([each.name for each in members], object)[
                np.searchsorted(bounds, shares * bounds[-1])
            ]
        return resolved

    def class_of(self, name: str, chosen: Mapping[str, str]) -> str | None:
        """Give the class of the type `name`, by the user's `chosen` classes or else the files; None if it has none."""
        defined = self.types[name].vclass if name in self.types else _KNOWN_TYPES.get(name)
        vclass = vehicle_class(name, chosen) if name in chosen else defined
        return None if vclass in ("", "ignoring") else vclass

    def defined_by_the_user(self) -> set[str]:
        """Give the names of the types and distributions so far, but for ours."""
        return {name for name in (*self.types, *self._members) if not name.startswith("trajsim_")} - self.marks.keys()

    def definition(self, name: str, vclass: str) -> dict[str, str]:
        """Give the attributes that define the type `name` by themselves, for vehicles that are read as of `vclass`."""
        kind = self.types[name]
        given = {key: value for key, value in kind.attributes if key not in ("refId", "probability", "scale")}
        return given | {"id": name, "vClass": "ignoring" if kind.vclass == "ignoring" else vclass}

    def users_own(self, types: Array, defined: Collection[str]) -> pa.Array | None:
        """Give those of some `types` that are the user's, with null for the others; None without any.

        One of SUMO's own is the user's if it is among those that the user has `defined`.
        """
        others = {*_KNOWN_TYPES, *self.marks}.difference(defined)
        own = [None if name in others else name for name in types]
        return pa.array(own, pa.string()) if any(own) else None

    def copies(self, types: Array) -> Ints:
        """Give how often SUMO inserts each vehicle, by the `scale` of its one among `types`.

        That of a type which trajsim wrote only undoes the scale of a scenario.
        """
        copies = np.ones(len(types), np.int64)
        for name in [name for name, each in self.types.items() if each.scale != 1 and name not in self.marks]:
            rows = np.flatnonzero(types == name)
            copies[rows] = scaled_copies(len(rows), self.types[name].scale)
        return copies

    def undefined(self, names: Iterable[str]) -> set[str]:
        """Give those of the types `names`, and of their members, that no file has defined."""
        needed = {each.name for name in names for each in self.members(name)}
        return needed - self.types.keys() - _KNOWN_TYPES.keys()

    def _read_beside(self, path: Path) -> None:
        """Add the types that the other SUMO files in the folder define. One on which they disagree stays unknown."""
        own = dict(self.types)
        marks = dict(self.marks)  # those in another file are of that file's trips
        disputed = set[str]()
        for other in sorted([*path.parent.glob("*.xml"), *path.parent.glob("*.xml.gz")]):
            if other == path or not other.is_file() or other.stat().st_size > _LARGEST_NEIGHBOUR:
                continue
            before = dict(self.types)
            try:
                with other.open("rb") as file:
                    if root_tag(file) in ("additional", "additionals", "add", "routes", "vTypes"):
                        scan_xml(file, str(other), self.start, self.end)
            except TrajsimError as error:
                log.info("No vehicle types are taken from a file beside the routes: %s", error)
            disputed |= {name for name, each in before.items() if self.types[name].vclass != each.vclass}
        self.types = {name: each for name, each in self.types.items() if name not in disputed} | own
        self.marks = marks

    def provenance(self, used: Iterable[str]) -> tuple[Provenance, bool]:
        """Give the provenance of the vehicles that have the types `used`, and whether they are taken as nobody's.

        A vehicle whose type has no mark is of unknown origin, so it counts as real. Yet it is taken as simulated, as
        SUMO's vehicles are, unless some mark says that the file shows real people.
        """
        marks = [self.marks.get(each.name, "real") for name in used for each in self.members(name)]
        return least_safe(*marks), not any(map(shows_people, self.marks.values()))


def scaled_copies(vehicles: int, scale: float) -> Ints:
    """Give how often SUMO inserts each of so many `vehicles` in a row, under a `scale`."""
    return np.asarray(np.diff(np.ceil(np.clip(scale, 0, 1e9) * np.arange(vehicles + 1) - 1e-9)), np.int64)


def read_vehicle_types(paths: Iterable[Path]) -> dict[str, list[VehicleType]]:
    """Give the members of each vType and vTypeDistribution in the files at some `paths`."""
    found = VehicleTypes()
    for path in paths:
        found.read(path)
    return {
        name: [
            each._replace(vclass=each.vclass or "passenger") for each in found.members(name) if each.name in found.types
        ]
        for name in [*found.types, *found._members]
    }
