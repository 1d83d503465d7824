"""Our vehicle types, made live to match those that a route file declares."""

from collections.abc import Container

from trajsim import fleet_mix, vehicle_kinds
from trajsim_exporters.sumo_text import DrivenType
from trajsim_sumo.link import Connection

_ELECTRIC = "Zero/default"
_DIESEL = "HBEFA3/HDV_D_EU0"
# Setting a class over TraCI brings none of that class's defaults, so these repeat SUMO's.
_DRIVING = "Length", "Accel", "Decel", "MaxSpeed", "MinGap", "Imperfection"  # in the order of `vehicle_kinds.Driving`
_SETTINGS = "Width", "Height", "Mass", "EmergencyDecel", "SpeedDeviation", "ShapeClass", "EmissionClass"
_CAR = {"Length": 5, "Width": 1.8, "Height": 1.5, "SpeedDeviation": 0.1, "ShapeClass": "passenger"}
_DEFAULTS = {
    "bus": (2.5, 3.4, 12000, 7, 0, "bus", "HBEFA4/UBus_Std_gt15-18t_Euro-VI_A-C"),
    "coach": (2.6, 4, 25000, 7, 0.05, "bus/coach", "HBEFA4/Coach_3-Axes_gt18t_Euro-VI_A-C"),
    "truck": (2.4, 2.4, 4500, 7, 0.05, "truck", "HBEFA4/RT_le7.5t_Euro-VI_A-C"),
    "trailer": (2.55, 4, 13000, 7, 0.05, "truck/trailer", "HBEFA4/TT_AT_gt34-40t_Euro-VI_A-C"),
    "delivery": (2.16, 2.86, 5000, 9, 0.05, "delivery", "HBEFA4/LCV_diesel_N1-III_Euro-6ab"),
    "emergency": (2.16, 2.86, 5000, 9, 0, "delivery", "HBEFA4/LCV_diesel_N1-III_Euro-6ab"),
    "motorcycle": (0.9, 1.5, 200, 10, 0.1, "motorcycle", "HBEFA4/MC_4S_gt250cc_preEuro"),
    "moped": (0.78, 1.7, 80, 10, 0.1, "moped", "HBEFA4/Moped_le50cc_Euro-2"),
    "scooter": (0.5, 1.7, 10, 7, 0.1, "scooter", _ELECTRIC),
    "wheelchair": (0.72, 1.2, 90, 5, 0.1, "pedestrian", _ELECTRIC),
    "tram": (2.4, 3.2, 37900, 7, 0, "rail/railcar", _ELECTRIC),
    "rail_urban": (3, 3.6, 59000, 7, 0, "rail/railcar", _ELECTRIC),
    "subway": (3, 3.6, 59000, 9, 0, "rail/railcar", _ELECTRIC),
    "rail": (2.84, 3.75, 79500, 5, 0, "rail", _DIESEL),
    "rail_electric": (2.95, 3.89, 83000, 5, 0, "rail", _ELECTRIC),
    "rail_fast": (2.95, 3.89, 409000, 5, 0, "rail", _ELECTRIC),
    "ship": (4, 4, 100000, 1, 0.1, "ship", _DIESEL),
}
_OTHER_DEFAULTS: dict[str, dict[str, float | str]] = {
    "scooter": {"LateralAlignment": "right", "MinGapLat": 0.35},
    "evehicle": {"ShapeClass": "evehicle", "EmissionClass": _ELECTRIC},
    **{vclass: {"SpeedDeviation": 0} for vclass in ("authority", "army", "cable_car")},
}


def ensure_type(connection: Connection, kind: DrivenType, theirs: Container[str]) -> str:
    """Define a `kind` of vehicle over a `connection`, unless SUMO has it, and return its id.

    A class's defaults are taken from none of the types that the user defines, which are `theirs`.
    """
    types = connection.vehicletype
    if kind.name == kind.like or kind.name in types.getIDList():
        return kind.name
    if kind.like:
        types.copy(kind.like, kind.name)
    else:
        base = fleet_mix.DEFAULT_TYPES.get(kind.vclass, "DEFAULT_VEHTYPE")
        types.copy("DEFAULT_CONTAINERTYPE" if base in theirs else base, kind.name)  # that is a car but for its body
        types.setVehicleClass(kind.name, kind.vclass)
        settings: dict[str, object] = dict(_CAR) if base in theirs else {}
        if kind.vclass in _DEFAULTS:
            settings |= zip(_DRIVING, vehicle_kinds.OF_CLASS[kind.vclass], strict=False)
        settings |= zip(_SETTINGS, _DEFAULTS.get(kind.vclass, ()), strict=False)
        settings |= _OTHER_DEFAULTS.get(kind.vclass, {})
        for setting, value in settings.items():
            getattr(types, f"set{setting}")(kind.name, value)
        if "Decel" in settings:
            types.setApparentDecel(kind.name, settings["Decel"])
    for key, text in kind.parameters.items():
        types.setParameter(kind.name, key, text)
    return kind.name
