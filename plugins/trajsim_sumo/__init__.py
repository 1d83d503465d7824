"""Live injection of trips into a running SUMO.

injector = DemandInjector(traci, trajsim.load("city.trajsim")).attach()
while injector.active:
    traci.simulationStep()
"""

from typing import TYPE_CHECKING

from trajsim.lazy import lazy_names

if TYPE_CHECKING:
    from trajsim_sumo.injector import DemandInjector as DemandInjector
    from trajsim_sumo.plan import Closure as Closure
    from trajsim_sumo.runner import simulate as simulate
else:
    _HOMES = {"injector": "DemandInjector", "plan": "Closure", "runner": "simulate"}
    __all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
