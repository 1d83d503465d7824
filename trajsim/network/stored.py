"""A network's tables as plain arrays, for a model that keeps the network it was adapted from."""

from collections.abc import Mapping

import numpy as np

from trajsim._support import Array
from trajsim.network.net_file import NetTables
from trajsim.network.roads import RoadNetwork

_FILE = "file"


def network_arrays(network: RoadNetwork) -> dict[str, Array]:
    """Give the tables of a `network` by name, and its SUMO file."""
    arrays = network.tables.to_arrays(vclass=network.vclass, timezone=network.timezone)
    return arrays | {_FILE: np.frombuffer(network.compressed, np.uint8)}


def network_of_arrays(arrays: Mapping[str, Array]) -> RoadNetwork:
    """Open the network that `network_arrays` gave these `arrays` for."""
    tables, notes = NetTables.from_arrays({name: each for name, each in arrays.items() if name != _FILE})
    return RoadNetwork(tables, arrays[_FILE].tobytes(), vclass=notes["vclass"], timezone=notes["timezone"])
