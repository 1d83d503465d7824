from . import sumo_ids as sumo_ids
from .areas import Places as Places, roads_at as roads_at
from .graph import NO_ARC as NO_ARC, Graph as Graph
from .junctions import MOVEMENTS as MOVEMENTS, Junction as Junction, Junctions as Junctions
from .lane_changes import passes_any as passes_any
from .names import COMPASS as COMPASS, Names as Names, labelled as labelled
from .net_file import (
    VEHICLE_CLASSES as VEHICLE_CLASSES,
    NetTables as NetTables,
    parse_net as parse_net,
    permissions as permissions,
)
from .options import CityOptions as CityOptions
from .regions import partition as partition
from .road_map import Changes as Changes, RoadMap as RoadMap
from .roads import (
    RoadNetwork as RoadNetwork,
    class_bit as class_bit,
    read_city as read_city,
    read_network as read_network,
)
from .stored import network_arrays as network_arrays, network_of_arrays as network_of_arrays
from .streets import streets_of as streets_of
from .sumo_ids import legal_id as legal_id, xml_text as xml_text
from .zones import Zones as Zones, cluster as cluster, k_means as k_means
