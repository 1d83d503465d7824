"""How a vehicle of one of SUMO's types drives: by what the type says, and else by SUMO's defaults for its class."""

from typing import NamedTuple

from trajsim.readers.routes.sumo_types import VehicleType


class Driving(NamedTuple):
    """The attributes of a vType that decide how much of a road it takes. The defaults are those of a car."""

    length: float = 5.0
    accel: float = 2.6
    decel: float = 4.5
    maxSpeed: float = 200 / 3.6
    minGap: float = 2.5
    sigma: float = 0.5
    tau: float = 1.0

    @classmethod
    def of(cls, kind: VehicleType) -> "Driving":
        """Give those of some `kind` of vehicle."""
        given = {name: float(value) for name, value in kind.attributes if name in cls._fields}
        return OF_CLASS.get(kind.vclass, cls())._replace(**given)


OF_CLASS = {
    "bus": Driving(12, 1.2, 4, 100 / 3.6),
    "coach": Driving(14, 2, 4, 100 / 3.6),
    "truck": Driving(7.1, 1.3, 4, 130 / 3.6),
    "trailer": Driving(16.5, 1.1, 4, 130 / 3.6),
    "delivery": Driving(6.5),
    "emergency": Driving(6.5),
    "motorcycle": Driving(2.2, 6, 10),
    "moped": Driving(2.1, 1.1, 7, 60 / 3.6),
    "bicycle": Driving(1.6, 1.2, 3, 20 / 3.6, 0.5),
    "scooter": Driving(1.2, 1.2, 3, 25 / 3.6, 0.5),
    "wheelchair": Driving(1.2, 1.5, 2, 30 / 3.6, 0.5),
    "tram": Driving(22, 1, 3, 80 / 3.6, 2.5, 0),
    "rail_urban": Driving(109.5, 1, 3, 100 / 3.6, 5, 0),
    "subway": Driving(109.5, 2.6, 4.5, 100 / 3.6, 5),
    "rail": Driving(135, 0.25, 1.3, 160 / 3.6, 5, 0),
    "rail_electric": Driving(200, 0.5, 1.3, 220 / 3.6, 5, 0),
    "rail_fast": Driving(200, 0.5, 1.3, 330 / 3.6, 5, 0),
    "ship": Driving(17, 0.1, 0.15, 8 / 1.94, 2.5, 0),
}
