"""A network's tables as plain arrays, for a model that keeps the network it was adapted from."""

import json
from collections.abc import Mapping

import numpy as np

from trajsim._support import Array
from trajsim.network.net_file import NetTables
from trajsim.network.roads import RoadNetwork

_OTHER_FIELDS = "json"
_FILE = "file"


def network_arrays(network: RoadNetwork) -> dict[str, Array]:
    """Give the tables of a `network` by name, and its SUMO file."""
    values = vars(network.tables)
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    others = {name: value for name, value in values.items() if name not in arrays}
    text = json.dumps({"vclass": network.vclass, "timezone": network.timezone, "tables": others})
    return arrays | {
        name: np.frombuffer(each, np.uint8)
        for name, each in ((_OTHER_FIELDS, text.encode()), (_FILE, network.compressed))
    }


def network_of_arrays(arrays: Mapping[str, Array]) -> RoadNetwork:
    """Open the network that `network_arrays` gave these `arrays` for."""
    stored = json.loads(arrays[_OTHER_FIELDS].tobytes())
    tables = NetTables(
        **stored["tables"] | {name: each for name, each in arrays.items() if name not in (_OTHER_FIELDS, _FILE)}
    )
    tables.check()
    return RoadNetwork(tables, arrays[_FILE].tobytes(), vclass=stored["vclass"], timezone=stored["timezone"])
