"""The vehicle classes of a SUMO route file's types, which may be defined in the files beside it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from trajsim._support import Array, TrajsimError, log, root_tag, scan_xml
from trajsim.data import vehicle_class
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
        self._open: str | None = None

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
            if self._open:
                self._members[self._open].append((name, float(attributes.get("probability", 1))))

    def end(self, tag: str) -> None:
        if tag == "vTypeDistribution":
            self._open = None

    def classes_of(self, types: Sequence[str], path: Path, default: str, chosen: Mapping[str, str]) -> Array:
        """Find each vehicle's class.

        Args:
            types: Each vehicle's type, or distribution of types. It is empty if the vehicle names none.
            path: The route file.
            default: The class of a vehicle whose type names none.
            chosen: The user's classes for some types. They override the files'.

        Returns:
            The classes. Those of a distribution are dealt out evenly, in its proportions.
        """
        names, which = np.unique(np.array(types, str), return_inverse=True)
        if self.undefined(names.tolist()) - chosen.keys():
            self._read_beside(path)
        if unused := sorted(chosen.keys() - {*names, *self.classes}):
            raise TrajsimError(f"{path} has no vehicle type {unused[0]!r}; correct `classes`.")

        def class_of(name: str) -> str:
            if name in chosen:
                return vehicle_class(name, chosen) or default
            vclass = self.classes.get(name, _KNOWN_TYPES.get(name, ""))
            return default if vclass in ("", "ignoring") else vclass

        classes = np.empty(len(types), object)
        for number, name in enumerate(names.tolist()):
            rows = np.flatnonzero(which == number)
            members = (name not in chosen and self._members.get(name)) or [(name, 1.0)]
            bounds = np.cumsum([self._weights.get(each, 1.0) if weight is None else weight for each, weight in members])
            shares = (np.random.default_rng(0).permutation(len(rows)) + 0.5) / len(rows)
            dealt = np.searchsorted(bounds, shares * bounds[-1])
            classes[rows] = np.array([class_of(each) for each, _ in members], object)[dealt]
        return classes

    def undefined(self, names: Iterable[str]) -> set[str]:
        """Give those of the types `names`, and of their members, that no file has defined."""
        needed = {each for name in names for each, _ in self._members.get(name, [(name, None)])}
        return needed - self.classes.keys() - _KNOWN_TYPES.keys()

    def _read_beside(self, path: Path) -> None:
        """Add the types that the other SUMO files in the folder define. One on which they disagree stays unknown."""
        own = dict(self.classes)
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
