"""The whole chain, offline: simulated drivers on the real Berlin network that comes with SUMO."""

from trajsim.demo.chain import berlin, run_demo
from trajsim.demo.people import simulated_people

__all__ = ["berlin", "run_demo", "simulated_people"]
