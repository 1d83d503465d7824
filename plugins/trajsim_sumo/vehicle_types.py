"""Our vehicle type, made live to match the one that a route file declares by its class alone."""

from trajsim_exporters.sumo_text import NO_REROUTING, type_id
from trajsim_sumo.link import Connection

_BUILT_IN = {"bicycle": "DEFAULT_BIKETYPE", "taxi": "DEFAULT_TAXITYPE", "pedestrian": "DEFAULT_PEDTYPE"}
# Setting a class over TraCI brings none of that class's defaults, so these repeat SUMO's.
SETTINGS = ("Length", "Width", "Accel", "Decel", "EmergencyDecel", "MaxSpeed", "SpeedDeviation", "ShapeClass")
CLASS_DEFAULTS = {
    "bus": (12.0, 2.5, 1.2, 4.0, 7.0, 100 / 3.6, 0.0, "bus"),
    "coach": (14.0, 2.6, 2.0, 4.0, 7.0, 100 / 3.6, 0.05, "bus/coach"),
    "truck": (7.1, 2.4, 1.3, 4.0, 7.0, 130 / 3.6, 0.05, "truck"),
    "trailer": (16.5, 2.55, 1.1, 4.0, 7.0, 130 / 3.6, 0.05, "truck/trailer"),
    "delivery": (6.5, 2.16, 2.6, 4.5, 9.0, 200 / 3.6, 0.05, "delivery"),
    "emergency": (6.5, 2.16, 2.6, 4.5, 9.0, 200 / 3.6, 0.0, "delivery"),
    "motorcycle": (2.2, 0.9, 6.0, 10.0, 10.0, 200 / 3.6, 0.1, "motorcycle"),
    "moped": (2.1, 0.78, 1.1, 7.0, 10.0, 60 / 3.6, 0.1, "moped"),
}


def ensure_type(connection: Connection, vclass: str) -> str:
    """Define our type for `vclass` over `connection`, and return its id.

    A type of that id which the user has defined is left as it is.
    """
    types = connection.vehicletype
    name = type_id(vclass)
    if name not in types.getIDList():
        types.copy(_BUILT_IN.get(vclass, "DEFAULT_VEHTYPE"), name)
        types.setVehicleClass(name, vclass)
        for setting, value in zip(SETTINGS, CLASS_DEFAULTS.get(vclass, ()), strict=False):
            getattr(types, f"set{setting}")(name, value)
        for key, text in NO_REROUTING.items():
            types.setParameter(name, key, text)
    return name
