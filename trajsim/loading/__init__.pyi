from . import fleet_mix as fleet_mix, sumo_configuration as sumo_configuration, vehicle_kinds as vehicle_kinds
from .capacity import slowest_limits as slowest_limits
from .link_flows import LinkFlows as LinkFlows
from .loader import load as load
from .options import LoadOptions as LoadOptions
