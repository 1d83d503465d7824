"""Our vehicle types, made live to match those that a route file declares."""

from collections.abc import Container

from trajsim import fleet_mix
from trajsim_exporters.sumo_text import DrivenType
from trajsim_sumo.link import Connection

_ELECTRIC = "Zero/default"
_DIESEL = "HBEFA3/HDV_D_EU0"
# Setting a class over TraCI brings none of that class's defaults, so these repeat SUMO's.
_SETTINGS = (
    "Length", "Width", "Height", "Mass", "Accel", "Decel", "EmergencyDecel", "MaxSpeed", "SpeedDeviation", "MinGap",
    "Imperfection", "ShapeClass", "EmissionClass",
)  # fmt: skip
_CAR = {"Length": 5, "Width": 1.8, "Height": 1.5, "SpeedDeviation": 0.1, "ShapeClass": "passenger"}
_VAN = "delivery", "HBEFA4/LCV_diesel_N1-III_Euro-6ab"
_DEFAULTS = {
    "bus": (12, 2.5, 3.4, 12_000, 1.2, 4, 7, 100 / 3.6, 0, 2.5, 0.5, "bus", "HBEFA4/UBus_Std_gt15-18t_Euro-VI_A-C"),
    "coach": (14, 2.6, 4, 25_000, 2, 4, 7, 100 / 3.6, 0.05, 2.5, 0.5, "bus/coach",
              "HBEFA4/Coach_3-Axes_gt18t_Euro-VI_A-C"),
    "truck": (7.1, 2.4, 2.4, 4500, 1.3, 4, 7, 130 / 3.6, 0.05, 2.5, 0.5, "truck", "HBEFA4/RT_le7.5t_Euro-VI_A-C"),
    "trailer": (16.5, 2.55, 4, 13_000, 1.1, 4, 7, 130 / 3.6, 0.05, 2.5, 0.5, "truck/trailer",
                "HBEFA4/TT_AT_gt34-40t_Euro-VI_A-C"),
    "delivery": (6.5, 2.16, 2.86, 5000, 2.6, 4.5, 9, 200 / 3.6, 0.05, 2.5, 0.5, *_VAN),
    "emergency": (6.5, 2.16, 2.86, 5000, 2.6, 4.5, 9, 200 / 3.6, 0, 2.5, 0.5, *_VAN),
    "motorcycle": (2.2, 0.9, 1.5, 200, 6, 10, 10, 200 / 3.6, 0.1, 2.5, 0.5, "motorcycle",
                   "HBEFA4/MC_4S_gt250cc_preEuro"),
    "moped": (2.1, 0.78, 1.7, 80, 1.1, 7, 10, 60 / 3.6, 0.1, 2.5, 0.5, "moped", "HBEFA4/Moped_le50cc_Euro-2"),
    "scooter": (1.2, 0.5, 1.7, 10, 1.2, 3, 7, 25 / 3.6, 0.1, 0.5, 0.5, "scooter", _ELECTRIC),
    "wheelchair": (1.2, 0.72, 1.2, 90, 1.5, 2, 5, 30 / 3.6, 0.1, 0.5, 0.5, "pedestrian", _ELECTRIC),
    "tram": (22, 2.4, 3.2, 37_900, 1, 3, 7, 80 / 3.6, 0, 2.5, 0, "rail/railcar", _ELECTRIC),
    "rail_urban": (109.5, 3, 3.6, 59_000, 1, 3, 7, 100 / 3.6, 0, 5, 0, "rail/railcar", _ELECTRIC),
    "subway": (109.5, 3, 3.6, 59_000, 2.6, 4.5, 9, 100 / 3.6, 0, 5, 0.5, "rail/railcar", _ELECTRIC),
    "rail": (135, 2.84, 3.75, 79_500, 0.25, 1.3, 5, 160 / 3.6, 0, 5, 0, "rail", _DIESEL),
    "rail_electric": (200, 2.95, 3.89, 83_000, 0.5, 1.3, 5, 220 / 3.6, 0, 5, 0, "rail", _ELECTRIC),
    "rail_fast": (200, 2.95, 3.89, 409_000, 0.5, 1.3, 5, 330 / 3.6, 0, 5, 0, "rail", _ELECTRIC),
    "ship": (17, 4, 4, 100_000, 0.1, 0.15, 1, 8 / 1.94, 0.1, 2.5, 0, "ship", _DIESEL),
}  # fmt: skip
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
        settings |= zip(_SETTINGS, _DEFAULTS.get(kind.vclass, ()), strict=False)
        settings |= _OTHER_DEFAULTS.get(kind.vclass, {})
        for setting, value in settings.items():
            getattr(types, f"set{setting}")(kind.name, value)
        if "Decel" in settings:
            types.setApparentDecel(kind.name, settings["Decel"])
    for key, text in kind.parameters.items():
        types.setParameter(kind.name, key, text)
    return kind.name
