"""How trips are spelled for SUMO, alike in files and live."""

from xml.sax.saxutils import escape

import pyarrow as pa

from trajsim import Floats, Trips, sumo_ids
from trajsim_exporters.text import escaped

DEPART_LANE = "best"  # SUMO's defaults differ by version and interface, and insert few cars on a busy road
DEPART_SPEED = "max"
ORIGINAL_ID = "trajsim.trip_id"  # the parameter that holds an id which had to be encoded
NO_REROUTING = {"has.rerouting.device": "false"}  # such a device would swap a learned route for the fastest
REROUTING = {"has.rerouting.device": "true", "device.rerouting.period": "60"}
REROUTING_SUFFIX = "_rerouting"  # of the copy of a type for drivers who reroute
ID_PREFIX = "trajsim."  # in a scenario with route files, where a clash of ids would make SUMO quit

_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def opening(root: str, schema: str, remark: str) -> str:
    """Return the start of a SUMO file.

    Args:
        root: The root element.
        schema: The name of its schema. SUMO validates a file only if it names one.
        remark: A comment for the top of the file.

    Returns:
        The text up to the root's opening tag, included.
    """
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- {remark} -->\n'
        f'<{root} xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:noNamespaceSchemaLocation="http://sumo.dlr.de/xsd/{schema}.xsd">\n'
    )


def walk_positions(trips: Trips) -> tuple[Floats, Floats]:
    """Return where on its first and last road each of the `trips` begins and ends as a walk: half way."""
    middle = trips.network.tables.lane_length[trips.network.tables.lane_offsets[:-1]].astype(float) / 2
    return middle[trips.first_edge].round(2), middle[trips.last_edge].round(2)


def vehicle_ids(trip_ids: pa.StringArray) -> pa.StringArray:
    """Percent-encode the characters that SUMO forbids in `trip_ids`. Different ids stay different."""
    return escaped(trip_ids, sumo_ids.FORBIDDEN, sumo_ids.legal_vehicle_id)


def attribute_text(texts: pa.StringArray) -> pa.StringArray:
    """Make `texts` safe between the double quotes of an XML attribute."""
    unsafe = '[\\x00-\\x1f<>&"\ufffe\uffff]'
    return escaped(texts, unsafe, lambda text: escape(sumo_ids.xml_text(text), _ENTITIES))
