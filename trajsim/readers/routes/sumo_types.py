"""The vehicle classes of a SUMO route file's types, which may be defined in the files beside it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from trajsim._support import Array, Ints, TrajsimError, log, root_tag, scan_xml
from trajsim.data import Provenance, vehicle_class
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


class VehicleTypes:
    """Collects `vType` and `vTypeDistribution` elements."""

    def __init__(self) -> None:
        self.classes: dict[str, str] = {}  # empty for a type that names none
        self._weights: dict[str, float] = {}
        self._members: dict[str, list[tuple[str, float | None]]] = {}  # of each distribution, with their weights
        self._scales: dict[str, float] = {}
        self._open: str | None = None
        self.provenance: Provenance = "real"  # our own exports say otherwise

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "vTypeDistribution":
            self._open = attributes["id"]
            names = attributes.get("vTypes", "").split()
            weights = [*map(float, attributes.get("probabilities", "").split()), *[None] * len(names)]
            self._members[self._open] = list(zip(names, weights, strict=False))
        elif tag == "vType":
            name = attributes.get("id") or attributes["refId"]
            if "id" in attributes:
                self.classes[name] = attributes.get("vClass", self.classes.get(attributes.get("refId", ""), ""))
                self._weights[name] = float(attributes.get("probability", 1))
            if "scale" in attributes:
                self._scales[name] = float(attributes["scale"])
            if self._open:
                self._members[self._open].append((name, float(attributes.get("probability", 1))))
        elif tag == "param" and attributes.get("key") == "trajsim.origin":
            self.provenance = next((each for each in get_args(Provenance) if each == attributes.get("value")), "real")

    def end(self, tag: str) -> None:
        if tag == "vTypeDistribution":
            self._open = None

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
        if unused := sorted(chosen.keys() - {*types, *self.classes}):
            raise TrajsimError(f"{path} has no vehicle type {unused[0]!r}; correct `classes`.")
        for name in sorted(self._members.keys() & set(types) - chosen.keys()):
            rows = np.flatnonzero(resolved == name)
            members = self._members[name] or [("", 1.0)]
            bounds = np.cumsum([self._weights.get(each, 1.0) if weight is None else weight for each, weight in members])
            shares = (np.random.default_rng(0).permutation(len(rows)) + 0.5) / len(rows)
            resolved[rows] = np.array([each for each, _ in members], object)[
                np.searchsorted(bounds, shares * bounds[-1])
            ]
        return resolved

    def class_of(self, name: str, chosen: Mapping[str, str]) -> str | None:
        """Give the class of the type `name`, by the user's `chosen` classes or else the files; None if it has none."""
        vclass = vehicle_class(name, chosen) if name in chosen else self.classes.get(name, _KNOWN_TYPES.get(name))
        return None if vclass in ("", "ignoring") else vclass

    def copies(self, types: Array) -> Ints:
        """Give how often SUMO inserts each vehicle, by the `scale` of its one among `types`."""
        copies = np.ones(len(types), np.int64)
        for name, scale in self._scales.items():
            rows = np.flatnonzero(types == name)
            copies[rows] = np.diff(np.ceil(np.clip(scale, 0, 1e9) * np.arange(len(rows) + 1) - 1e-9))
        return copies

    def undefined(self, names: Iterable[str]) -> set[str]:
        """Give those of the types `names`, and of their members, that no file has defined."""
        needed = {each for name in names for each, _ in self._members.get(name, [(name, None)])}
        return needed - self.classes.keys() - _KNOWN_TYPES.keys()

    def _read_beside(self, path: Path) -> None:
        """Add the types that the other SUMO files in the folder define. One on which they disagree stays unknown."""
        own = dict(self.classes)
        provenance = self.provenance
        disputed = set[str]()
        for other in sorted([*path.parent.glob("*.xml"), *path.parent.glob("*.xml.gz")]):
            if other == path or not other.is_file() or other.stat().st_size > _LARGEST_NEIGHBOUR:
                continue
            before = dict(self.classes)
            try:
                with other.open("rb") as file:
                    if root_tag(file) in ("additional", "additionals", "add", "routes", "vTypes"):
                        scan_xml(file, str(other), self.start, self.end)
            except TrajsimError as error:
                log.info("No vehicle types are taken from a file beside the routes: %s", error)
            disputed |= {name for name, vclass in before.items() if self.classes[name] != vclass}
        self.classes = {name: vclass for name, vclass in self.classes.items() if name not in disputed} | own
        self.provenance = provenance
