"""Live injection of trips into a running SUMO.

injector = DemandInjector(traci, trajsim.load("city.trajsim")).attach()
while injector.active:
    traci.simulationStep()
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
