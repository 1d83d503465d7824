"""Learn how a city travels from GPS, and generate new road-network trips for SUMO.

    network = trajsim.read_network("city.net.xml")
    trips = trajsim.match(trajsim.read_traces("gps.csv"), network)
    demand = trajsim.TSTrajGen().fit(trips, seed=0).generate(10_000, seed=1)
    trajsim.export(demand, "sumo", "scenario/")

`__init__.pyi` lists the public names. Each is imported when it is first used, so importing the package is quick.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
