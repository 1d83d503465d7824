from . import fleet_mix as fleet_mix, sumo_configuration as sumo_configuration
