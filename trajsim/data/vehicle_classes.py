"""SUMO's vehicle classes, from the names that people give their vehicles."""

import re
from collections.abc import Mapping

from trajsim._support import TrajsimError
from trajsim.network import VEHICLE_CLASSES

# A name with one of these words is of that class. The first that fits counts, so a "delivery truck" is a truck.
_WORDS = {
    "trailer": "trailer semitrailer artic sattelzug",
    "truck": "truck lorry hgv hdv lkw camion",
    "coach": "coach",
    "bus": "bus minibus autobus",
    "delivery": "delivery van lcv transporter lieferwagen",
    "taxi": "taxi cab",
    "emergency": "emergency ambulance",
    "motorcycle": "motorcycle motorbike motorrad",
    "moped": "moped",
    "bicycle": "bicycle bike ebike fahrrad",
    "tram": "tram",
    "rail": "rail train",
    "passenger": "passenger car auto pkw sedan saloon hatchback suv minivan",
}


def vehicle_class(name: str, chosen: Mapping[str, str]) -> str | None:
    """Give the SUMO class that a type's `name` stands for, by the user's `chosen` classes or else by its words."""
    for label, vclass in chosen.items():
        if vclass not in VEHICLE_CLASSES:
            raise TrajsimError(f"{vclass!r} in `classes` is not a vehicle class; use {', '.join(VEHICLE_CLASSES)}.")
        if label.casefold() == name.casefold():
            return vclass
    plain = re.sub(r"motor\W+(?=bike|cycle)", "motor", name.casefold())
    if plain in VEHICLE_CLASSES:
        return plain
    words = set(re.findall("[a-z]+", plain))
    words |= {word.removesuffix("s") for word in words}
    return next((vclass for vclass, names in _WORDS.items() if words.intersection(names.split())), None)
