"""Our vehicle type, made live to match the one that a route file declares by its class alone."""

from trajsim import fleet_mix
from trajsim_exporters.sumo_text import NO_REROUTING, REROUTING, REROUTING_SUFFIX
from trajsim_sumo.link import Connection

_BUILT_IN = {"bicycle": "DEFAULT_BIKETYPE", "taxi": "DEFAULT_TAXITYPE", "pedestrian": "DEFAULT_PEDTYPE"}
_ELECTRIC = "Zero/default"
_DIESEL = "HBEFA3/HDV_D_EU0"
# Setting a class over TraCI brings none of that class's defaults, so these repeat SUMO's.
_SETTINGS = (
    "Length", "Width", "Height", "Mass", "Accel", "Decel", "EmergencyDecel", "MaxSpeed", "SpeedDeviation", "MinGap",
    "Imperfection", "ShapeClass", "EmissionClass",
)  # fmt: skip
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


def ensure_type(connection: Connection, vclass: str) -> str:
    """Define our type for `vclass` over `connection`, and return its id.

    A type of that id which the user has defined is left as it is.
    """
    types = connection.vehicletype
    name = fleet_mix.type_id(vclass)
    if name not in types.getIDList():
        types.copy(_BUILT_IN.get(vclass, "DEFAULT_VEHTYPE"), name)
        types.setVehicleClass(name, vclass)
        settings = dict(zip(_SETTINGS, _DEFAULTS.get(vclass, ()), strict=False)) | _OTHER_DEFAULTS.get(vclass, {})
        for setting, value in settings.items():
            getattr(types, f"set{setting}")(name, value)
        if "Decel" in settings:
            types.setApparentDecel(name, settings["Decel"])
        for key, text in NO_REROUTING.items():
            types.setParameter(name, key, text)
    return name


def ensure_rerouting_type(connection: Connection, base: str) -> str:
    """Define a copy of the type `base` whose drivers reroute, over `connection`, and return its id."""
    name = base + REROUTING_SUFFIX
    if name not in connection.vehicletype.getIDList():
        connection.vehicletype.copy(base, name)
        for key, text in REROUTING.items():
            connection.vehicletype.setParameter(name, key, text)
    return name
