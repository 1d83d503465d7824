"""Well-known layouts whose codes no file explains. Each is a set of the options that any user has."""

import re
from typing import Any, NamedTuple

from trajsim.readers.counts.sources import Source


class Layout(NamedTuple):
    """What is known of the files whose first row, with commas between its cells, has a `signature`."""

    name: str
    signature: str  # a regular expression
    options: dict[str, Any]


_CLOCKWISE = dict(zip("12345678", ("N", "NE", "E", "SE", "S", "SW", "W", "NW"), strict=True))

LAYOUTS = (
    Layout("trajsim's flows", ",vehicles_per_hour,trajsim_origin", {"repeats": "add"}),
    Layout("trajsim's matrix", "^origin,destination,begin,end,count,trajsim_origin", {"repeats": "add"}),
    Layout(
        "dfrouter's measures",
        "^(?=.*\\bDetector\\b)(?=.*\\bTime\\b)(?=.*\\bqPKW\\b)",
        {"time_unit": "minutes", "speed_unit": "km/h", "count_unit": "vehicles", "labelled_by": "begin"},
    ),
    Layout(
        "BASt's hourly counts",
        ",Zst,.*,Datum,.*,Stunde,KFZ_R1,",
        {"columns": {"count": "KFZ_R1+KFZ_R2+Lkw_R1+Lkw_R2"}, "date_format": "%y%m%d", "labelled_by": "end"},
    ),
    Layout(
        "BASt's sites",
        "DZ_Nr,.*Hi_Ri1,",
        {
            "columns": {"site": "DZ_Nr", "lon": "Koor_WGS84_E", "lat": "Koor_WGS84_N"},
            "directions": {"O": "E", "NO": "NE", "SO": "SE"},
        },
    ),
    Layout("FHWA's TMAS", ",travel_dir,travel_lane,", {"directions": _CLOCKWISE | {"9": "both", "0": "both"}}),
    Layout(
        "Transport for NSW's counts",
        ",cardinal_direction_seq,classification_seq,",
        {
            "columns": {"direction": "cardinal_direction_seq", "vclass": "classification_seq"},
            "directions": _CLOCKWISE | {"9": "both", "10": "both"},
            "classes": {"0": "all", "1": "all", "2": "passenger", "3": "truck"},
        },
    ),
    Layout(
        "Caltrans' PeMS",
        r"^\d\d/\d\d/\d{4} [\d:]+,\d+,\d+,\d+,[NSEW],[A-Z]{2},",
        {
            "columns": {"begin": "1", "site": "2", "direction": "5", "count": "10", "speed": "12"},
            "date_order": "month-first",
            "speed_unit": "mph",
        },
    ),
    Layout("Paris' counts", "^Identifiant arc,.*,Date et heure de comptage,", {"labelled_by": "end"}),
    Layout(
        "UTD19",
        "^day,interval,detid,flow,occ,",
        {"columns": {"begin": "interval"}, "time_unit": "seconds", "count_unit": "per-hour"},
    ),
    Layout("Telraam", ",uptime,.*,car_lft,", {"directions": {"lft": "both", "rgt": "both"}}),
)


def apply_layout(first_row: str, source: Source) -> None:
    """Give a `source` the options of the layout that its `first_row` shows, if it shows one."""
    for layout in LAYOUTS:
        if re.search(layout.signature, first_row, re.IGNORECASE):
            source.assume(layout.options)
            source.say(f"Its layout is known: {layout.name}.")
            return
