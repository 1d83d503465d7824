"""The whole chain, offline: simulated drivers on the real Berlin network that comes with SUMO."""

from trajsim.demo.chain import run_demo

__all__ = ["run_demo"]
